"""Transcribes labelled recordings, and counts the words that get the right speaker.

    python scripts accuracy.measure_words DATA/conversations/*.opus --whisper FOLDER

Each recording needs an RTTM file beside it. Who said a word is known without trusting its time:
each person's speech outside overlap is also transcribed alone, and the two texts are aligned.
"""

import argparse
import difflib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

import voice_detect as vd
from accuracy.measure_diarization import reference
from markdown_tables import Row, Table, add_write_option
from voice_detect.arrays import Ints, Samples
from voice_detect.audio import SAMPLE_RATE, load
from voice_detect.words import bare

WORDS = Table("words", "Recording | Words written | Aligned | Right speaker | Share", keys=1)
STEP = SAMPLE_RATE // 100
MATCH_SECONDS = 2.0  # a common word may also align with another use of it


def own_words(
    transcriber: vd.Transcriber, samples: Samples, turns: Sequence[vd.Turn]
) -> list[tuple[float, str, int]]:
    """(time, word, person) in order, from each person's speech with everyone else's silenced."""
    people = sorted({turn.speaker for turn in turns})
    talking = np.zeros((len(people), -(-len(samples) // STEP)), bool)
    for turn in turns:
        talking[people.index(turn.speaker), round(turn.start * 100) : round(turn.end * 100)] = True
    found = []
    for person, own in enumerate(talking):
        alone = (own & (talking.sum(axis=0) == 1)).repeat(STEP)[: len(samples)]
        heard = transcriber.transcribe(samples * alone, sample_rate=SAMPLE_RATE, speakers=1)
        assert heard.transcript
        found += [((w.start + w.end) / 2, bare(w.text), person) for w in heard.transcript.words]
    return sorted(found)


def count_words(
    transcriber: vd.Transcriber,
    samples: Samples,
    turns: Sequence[vd.Turn],
    speakers: int | None = None,
) -> Ints:
    """How many words align, how many of those have the right speaker, and how many there are."""
    result = transcriber.transcribe(samples, sample_rate=SAMPLE_RATE, speakers=speakers)
    assert result.transcript
    words, truth = result.transcript.words, own_words(transcriber, samples, turns)
    texts = [bare(word.text) for word in words], [text for _, text, _ in truth]
    pairs = [
        (words[a + at], truth[b + at])
        for a, b, size in difflib.SequenceMatcher(None, *texts, False).get_matching_blocks()
        for at in range(size)
        if words[a + at].start - MATCH_SECONDS
        < truth[b + at][0]
        < words[a + at].end + MATCH_SECONDS
    ]
    labels = list(result.speakers)
    shared = np.zeros((len(labels), len({turn.speaker for turn in turns})), int)
    for word, (_, _, person) in pairs:
        if word.speaker is not None:
            shared[labels.index(word.speaker), person] += 1
    right = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return np.array([len(pairs), right, len(words)])


def measure(transcriber: vd.Transcriber, audio: Path) -> Row:
    aligned, right, written = count_words(transcriber, load(audio), reference(audio))
    return [f"`{audio.stem}`", str(written), str(aligned), str(right), f"{right / aligned:.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, nargs="+")
    parser.add_argument("--whisper", required=True)
    parser.add_argument("--threads", type=int)
    add_write_option(parser)
    args = parser.parse_args()
    transcriber = vd.Transcriber(args.whisper, language="en", threads=args.threads)
    rows = (measure(transcriber, audio) for audio in args.recordings)
    WORDS.report(rows, write=args.write, setup=Path(args.whisper).name)


if __name__ == "__main__":
    main()
