"""Measures the default verdicts and names on speakers and channels that their fit has not seen.

DATA is that of fit_channels. CHANNELS is a Python file whose `CHANNELS` maps names to functions of
16 kHz samples and a random generator. It needs "clean" and "phone".
"""

import itertools
import runpy
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import voice_detect as vd
from accuracy.fit_channels import Corpus, arguments, cached
from markdown_tables import Row, Table, add_write_option
from voice_detect.arrays import Ints, Samples
from voice_detect.audio import SAMPLE_RATE
from voice_detect.evaluation.channels import Excerpts, fit_channel_model
from voice_detect.evaluation.trials import Trials
from voice_detect.scoring.calibration import Impostors
from voice_detect.scoring.decision import DecisionPolicy, Verdicts

VERIFICATION = Table(
    "verification",
    "Channel | False accepts | With its kind left out | Not accepted | Called different"
    " | Impostors called different",
)
IDENTIFICATION = Table("identification", "Channel | Named | Misnamed | Impostors named")
CALLS = Table("calls", "On the telephone | Count")

Channel = Callable[[Samples, np.random.Generator], Samples]
Prints = list[vd.Voiceprint | None]  # None for a clip with too little speech
Fold = tuple[Ints, vd.Calibration]  # the speakers that a fit has not seen

# The steps of a random channel that are of one kind with each measured channel.
KINDS = {
    "phone": {"companding", "band-pass"},
    "phone, hiss": {"hiss"},
    "phone, clipped": {"clipping"},
    "phone, upsampled": {"upsampling"},
    "opus 8k": {"opus"},
    "mp3 16k": {"mp3"},
    "room": {"room"},
    "noise": {"noise"},
}
GROUPS, GALLERY, CLIPS, DRAWS = 4, 30, 3, 3


def folds(verifier: vd.Verifier, excerpts: Excerpts) -> list[Fold]:
    """Each two groups of speakers are left out in turn, so every pair of people is tested."""
    groups = np.random.default_rng(0).permutation(excerpts.speakers.max() + 1) % GROUPS
    blank = vd.Calibration(
        verifier.extractor.origin, "cosine", 0, vd.Logistic(0, 0), Impostors(0, 0)
    )
    found = []
    for pair in itertools.combinations(range(GROUPS), 2):
        unseen = np.flatnonzero(np.isin(groups, pair))
        model, *_ = fit_channel_model(excerpts[~np.isin(excerpts.speakers, unseen)], vd.Scorer())
        found.append((unseen, replace(blank, channels=model)))
    return found


def embed(verifier: vd.Verifier, corpus: Corpus, channel: Channel, seconds: float = 5) -> Prints:
    """The start of each clip, as `verify` takes it."""
    random, end = np.random.default_rng(0), round(seconds * SAMPLE_RATE)
    clips = (vd.Clip(channel(clip[:end], random), sample_rate=SAMPLE_RATE) for clip in corpus.clips)
    found = verifier.extractor.embed_each(clips)
    return [p if isinstance(p, vd.Voiceprint) and p.seconds >= 1 else None for p in found]


def rates(corpus: Corpus, fits: list[Fold], first: Prints, second: Prints) -> list[float]:
    """False accepts, targets not accepted and called different, and impostors called different."""
    usable = np.flatnonzero([bool(a and b) for a, b in zip(first, second, strict=True)])
    left, right = np.triu_indices(len(usable), 1)
    speakers, sessions = corpus.speakers[usable], corpus.sessions[usable]
    same = speakers[left] == speakers[right]
    prints = [p for side in (first, second) for row in usable if (p := side[row])]
    trials = Trials(left, right + len(usable), same)[~same | (sessions[left] != sessions[right])]
    judged = trials.within(np.array([not p.several_speakers for p in prints]))
    accepted, different = np.zeros((2, len(trials)), bool)
    for unseen, calibration in fits:
        policy = DecisionPolicy(calibration.origin, calibration=calibration)
        rows = policy.prepare(np.array([p.vector for p in prints]), [p.seconds for p in prints])
        own = judged & trials.within(np.isin(np.tile(speakers, 2), unseen))
        verdicts = Verdicts(*trials[own].apply(policy.judge, rows))
        accepted[own], different[own] = verdicts.accepted, verdicts.different
    same = trials.same
    return [x.mean() for x in (accepted[~same], ~accepted[same], different[same], different[~same])]


def galleries(
    verifier: vd.Verifier, corpus: Corpus, fits: list[Fold], prints: Prints, draws: int
) -> Iterator[tuple[vd.Registry, dict[str, Ints]]]:
    """Some unseen people enrolled, and the clips of all unseen people that enrolment left."""
    random = np.random.default_rng(0)
    single = np.array([bool(p and not p.several_speakers) for p in prints])
    for (unseen, calibration), _ in itertools.product(fits, range(draws)):
        voices, left = vd.Registry(verifier.extractor.encoder, calibration=calibration), {}
        for speaker in random.permutation(unseen):
            own = random.permutation(np.flatnonzero((corpus.speakers == speaker) & single))
            if len(voices) < GALLERY and len(own) > CLIPS:
                voices.enroll_vectors({str(speaker): [p for n in own[:CLIPS] if (p := prints[n])]})
                own = own[CLIPS:]
            left[str(speaker)] = own
        yield voices, left


def naming(found: Iterator[tuple[vd.Registry, dict[str, Ints]]], probes: Prints) -> Row:
    known, impostors = [], []
    for voices, left in found:
        for speaker, rows in left.items():
            names = [voices.identify_vector(p, top=0).name for n in rows if (p := probes[n])]
            if speaker in voices:
                known += [(name == speaker, name not in (speaker, None)) for name in names]
            else:
                impostors += [name is not None for name in names]
    right, wrong = np.mean(known, axis=0)
    return [f"{right:.1%}", f"{wrong:.2%}", f"{np.mean(impostors):.2%}"]


def calls(
    verifier: vd.Verifier, corpus: Corpus, fits: list[Fold], clean: Prints, phone: Channel
) -> list[Row]:
    """Two people take turns for up to a minute, with clips that they were not enrolled from."""
    diarizer, random = vd.Diarizer(verifier.extractor.encoder), np.random.default_rng(0)
    counts, totals = Counter[str](), Counter[str]()

    def through(rows: Ints | list[int], seconds: int) -> vd.Clip:
        samples = np.concatenate([corpus.clips[row] for row in rows])[: seconds * SAMPLE_RATE]
        return vd.Clip(phone(samples, random), sample_rate=SAMPLE_RATE)

    def count(title: str, outcome: bool) -> None:
        counts[title] += outcome
        totals[title] += 1

    # The first and the last fold hold everybody once.
    for voices, left in galleries(verifier, corpus, [fits[0], fits[-1]], clean, 1):
        # Those with the most speech are paired, so that as many calls as possible last a minute.
        lengths = {n: sum(len(corpus.clips[row]) for row in rows) for n, rows in left.items()}
        people = sorted(filter(lengths.get, lengths), key=lambda name: -lengths[name])
        for pair in zip(people[::2], people[1::2], strict=False):
            turns = itertools.chain(*itertools.zip_longest(*(left[name] for name in pair)))
            call = through([row for row in turns if row is not None], 60)
            labels = vd.name_speakers(diarizer.diarize(call), voices).speakers.keys()
            seconds = sum(lengths[name] for name in pair) / SAMPLE_RATE
            kind = "call of 50 to 60 s" if seconds >= 50 else "shorter call"
            for name in filter(voices.__contains__, pair):
                count(f"Enrolled people named in a {kind}", name in labels)
            count("Calls with a wrong name", any(n in voices and n not in pair for n in labels))
            count("Calls found to be a blend", verifier.voiceprint(call).several_speakers)
    for speaker in np.unique(corpus.speakers):
        alone = through(np.flatnonzero(corpus.speakers == speaker), 25)
        count("One person taken for a blend", verifier.voiceprint(alone).several_speakers)
    return [[title, f"{counts[title]} of {total}"] for title, total in totals.items()]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("channels", type=Path)
    add_write_option(parser)
    args = parser.parse_args()
    warnings.simplefilter("ignore", vd.VoiceDetectWarning)
    verifier, corpus = vd.Verifier(args.model, threads=args.threads), Corpus.read(args.data)
    channels: dict[str, Channel] = runpy.run_path(args.channels)["CHANNELS"]
    excerpts, identity = corpus.excerpts(verifier, args.cache), verifier.extractor.origin.identity
    prints = {
        name: cached(args.cache, f"{identity} {name}", partial(embed, verifier, corpus, channel))
        for name, channel in channels.items()
    }
    fits = folds(verifier, excerpts)

    def row(name: str, figures: list[float], left_out: str = "-") -> Row:
        return [name, f"{figures[0]:.3%}", left_out, *(f"{share:.1%}" for share in figures[1:])]

    def without_kind(name: str) -> str:
        if name not in KINDS:
            return "-"
        banned = [n for n, each in enumerate(corpus.channels) if KINDS[name] & each.steps.keys()]
        others = folds(verifier, excerpts[~np.isin(excerpts.channels, banned)])
        return f"{rates(corpus, others, prints[name], prints[name])[0]:.3%}"

    measured = {name: rates(corpus, fits, each, each) for name, each in prints.items()}
    rows = [row(name, figures, without_kind(name)) for name, figures in measured.items()]
    rows.append(row("all of these", np.mean(list(measured.values()), axis=0).tolist()))
    rows.append(row("clean against phone", rates(corpus, fits, prints["clean"], prints["phone"])))
    for name in "clean", "phone":
        make = partial(embed, verifier, corpus, channels[name], 1.6)
        short = cached(args.cache, f"{identity} {name} short", make)
        rows.append(row(f"{name}, 1 to 1.6 s", rates(corpus, fits, short, short)))
    VERIFICATION.report(rows, write=args.write)

    cases = {name: (name, name) for name in prints} | {"phone, enrolled clean": ("clean", "phone")}
    IDENTIFICATION.report(
        (
            [
                title,
                *naming(galleries(verifier, corpus, fits, prints[enrolled], DRAWS), prints[probed]),
            ]
            for title, (enrolled, probed) in cases.items()
        ),
        write=args.write,
    )
    CALLS.report(
        calls(verifier, corpus, fits, prints["clean"], channels["phone"]), write=args.write
    )


if __name__ == "__main__":
    main()
