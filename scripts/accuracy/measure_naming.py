"""Measures `diarize --voices` and `--link` on labelled conversations.

DATA holds conversations/ (audio with RTTM) and speakers/ (a folder of clips for each person,
called as in the RTTM).
"""

import argparse
import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import voice_detect as vd
from markdown_tables import Row, Table, add_write_option
from voice_detect.audio import SAMPLE_RATE, load
from voice_detect.audio.listing import audio_files, files_by_speaker

NAMING = Table(
    "naming",
    "Recordings | Enrolled, named | Enrolled, misnamed | Impostors named | Target pairs linked"
    " | Non-target pairs linked",
)
STRAYS = Table(
    "strays",
    "Turns | Count | Named wrongly, by speaker | By turn | Named rightly, by speaker | By turn",
)

Case = tuple[vd.Diarization, list[vd.Turn]]  # a result, and the true turns

Prints = dict[str, list[vd.Voiceprint]]  # of each person's clips

SPLITS, ENROLLED, CLIPS = 50, 30, 3


def who(turns: Iterable[vd.Turn], truth: Sequence[vd.Turn]) -> str:
    """The person who talks most in these turns, if anyone does."""
    shared = defaultdict[str, float](float)
    for turn, true in itertools.product(turns, truth):
        if (seconds := min(turn.end, true.end) - max(turn.start, true.start)) > 0:
            shared[true.speaker] += seconds
    return max(shared, key=shared.__getitem__, default="")


def diarized(diarizer: vd.Diarizer, folder: Path, seconds: int | None) -> Iterator[Case]:
    """Each recording whole, or cut into parts of `seconds`."""
    truth = vd.read_rttm(folder)
    for file in audio_files(folder):
        samples = load(file)
        step = seconds * SAMPLE_RATE if seconds else len(samples)
        for at in range(0, len(samples) - step + 1, step):
            result = diarizer.diarize(samples[at : at + step], sample_rate=SAMPLE_RATE)
            start = at / SAMPLE_RATE
            turns = (t for t in truth[Path(file).stem] if t.end > start)
            yield (
                result,
                [replace(t, start=max(0, t.start - start), end=t.end - start) for t in turns],
            )


def new_labels(before: vd.Diarization, after: vd.Diarization) -> dict[str, str]:
    """What each label became: the new label of its longest exclusive turn."""
    longest = {t.speaker: t for t in sorted(before.exclusive, key=lambda turn: turn.duration)}
    return {label: label_at(after, turn.start) for label, turn in longest.items()}


def label_at(result: vd.Diarization, time: float) -> str:
    return next((t.speaker for t in result.exclusive if t.start <= time < t.end), "")


def gallery(seed: int, encoder: vd.Encoder, prints: Prints) -> vd.Registry:
    rng, voices = random.Random(seed), vd.Registry(encoder)
    known = rng.sample(sorted(prints), ENROLLED)
    voices.enroll_vectors({name: rng.sample(prints[name], CLIPS) for name in known}, force=True)
    return voices


def stray_turns(diarizer: vd.Diarizer, files: dict[str, list[str]], prints: Prints) -> list[Row]:
    """Two people talk, and a third says 2 s. All are enrolled or not, as the draw has it."""
    counts: dict[str, list[list[bool]]] = {"Of the two": [], "Stray": []}
    for seed in range(len(files)):
        a, b, stray = random.Random(-seed - 1).sample(sorted(files), 3)
        order = [(a, 0), (b, 0), (a, 1), (stray, 0), (b, 1), (a, 2), (b, 2)]
        clips = [load(files[n][k])[8000 : 40_000 if n == stray else 88_000] for n, k in order]
        clips = [np.pad(clip, SAMPLE_RATE // 4) for clip in clips]
        result = diarizer.diarize(np.concatenate(clips), sample_rate=SAMPLE_RATE)
        voices = gallery(seed, diarizer.encoder, {n: own[3:] for n, own in prints.items()})
        named = [vd.name_speakers(r, voices) for r in (replace(result, _segments=()), result)]
        edges = np.cumsum([0, *map(len, clips)]) / SAMPLE_RATE
        for (name, _), span in zip(order, itertools.pairwise(edges), strict=True):
            times = np.arange(*span, 0.1)
            heard = [Counter(filter(None, (label_at(r, t) for t in times))) for r in named]
            given = [max(each, key=each.__getitem__, default="") for each in heard]
            wrong = [label != name and label in voices for label in given]
            counts["Stray" if name == stray else "Of the two"].append(
                wrong + [label == name for label in given]
            )
    return [
        [kind, str(len(rows)), *map(str, np.sum(rows, axis=0))] for kind, rows in counts.items()
    ]


def naming(cases: Sequence[Case], encoder: vd.Encoder, prints: Prints) -> Row:
    """Shares of the time, turn by turn: one label's turns may get different names."""
    rows = []
    for seed in range(SPLITS):
        voices = gallery(seed, encoder, prints)
        known = {name for name in prints if name in voices}
        for result, truth in cases:
            for turn in vd.name_speakers(result, voices).exclusive:
                if person := who([turn], truth):
                    facts = person in known, turn.speaker in known, turn.speaker == person
                    rows.append((turn.duration, *facts))
    seconds, enrolled, named, right = np.transpose(rows)
    shares = (right, enrolled), (named - right, enrolled), (named, 1 - enrolled)
    return [f"{np.average(part, weights=seconds * among):.2%}" for part, among in shares]


def linking(cases: Sequence[Case], encoder: vd.Encoder) -> Row:
    linked = vd.link_speakers([result for result, _ in cases], model=encoder)
    speakers = [
        (at, who((t for t in result.turns if t.speaker == label), truth), name)
        for at, ((result, truth), after) in enumerate(zip(cases, linked, strict=True))
        for label, name in new_labels(result, after).items()
    ]
    pairs = Counter(
        (a[1] == b[1], a[2] == b[2]) for a, b in itertools.combinations(speakers, 2) if a[0] != b[0]
    )
    return [
        f"{pairs[target, True]:,} of {pairs[target, True] + pairs[target, False]:,}"
        for target in (True, False)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--threads", type=int)
    add_write_option(parser)
    args = parser.parse_args()
    diarizer = vd.Diarizer(threads=args.threads)
    verifier = vd.Verifier(diarizer.encoder)
    files = files_by_speaker(args.data / "speakers")
    prints = {name: list(map(verifier.voiceprint, own)) for name, own in files.items()}
    encoder, rows = diarizer.encoder, list[Row]()
    STRAYS.report(stray_turns(diarizer, files, prints), write=args.write)
    for seconds in None, 60:
        cases = list(diarized(diarizer, args.data / "conversations", seconds))
        title = f"{len(cases)} {f'parts of {seconds} s' if seconds else 'whole'}"
        rows.append([title, *naming(cases, encoder, prints), *linking(cases, encoder)])
    NAMING.report(rows, write=args.write)


if __name__ == "__main__":
    main()
