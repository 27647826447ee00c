"""Fits the settings that come with the package, and says what each term is worth on unseen data.

    python scripts accuracy.fit_diarization FITTING... --unseen UNSEEN... --write

Each argument is a folder of recordings with their RTTM files. The fit is that of `voice-detect
tune`. It starts from the settings as they are, and with no FITTING they stay so.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import voice_detect as vd
from accuracy.measure_diarization import examples
from markdown_tables import Row, Table, add_write_option
from voice_detect.diarization.labelling import Method
from voice_detect.diarization.settings import SHIPPED, DiarizationSettings, shipped
from voice_detect.evaluation import tuning
from voice_detect.evaluation.tuning import Example

TERMS = Table("der-terms", "Settings | DER | False alarm | Confusion | Counts right")
CONFIDENCE = Table("der-confidence", "Confidence | Share of speech | Mean | Labels right")
EXCERPT_SECONDS = 30
# The values that take each term out.
WITHOUT: dict[str, object] = {
    "noise_seconds": 0.01,
    "drift": 1,
    **dict.fromkeys((each.name for each in tuning.SEARCHED if each.metadata["least"] == 0), 0),
    "overlap_seconds": 100,
    "change_gain": 100,
    "nonspeech": (),
}
del WITHOUT["cluster_distance"]


def excerpts(example: Example) -> Iterator[Example]:
    """Short clips, in which many people say only a few words."""
    spans = example.evidence.spans
    for start in range(0, int(spans.max(initial=0)) - EXCERPT_SECONDS, 2 * EXCERPT_SECONDS):
        rows = np.flatnonzero((spans[:, 0] >= start) & (spans[:, 1] <= start + EXCERPT_SECONDS))
        if len(rows):
            first, last = spans[rows[0], 0], spans[rows[-1], 1]
            turns = [t for t in example.turns if min(t.end, last) - max(t.start, first) > 0.1]
            yield Example(example.evidence.take(rows), turns, [(first, last)])


def term_rows(unseen: list[Example], fitted: DiarizationSettings) -> Iterator[Row]:
    variants = {f"without `{k}`": replace(fitted, **{k: v}) for k, v in WITHOUT.items()}  # type: ignore[arg-type]
    for name, settings in {"as fitted": fitted, **variants}.items():
        method = Method(settings)
        scores = (example.score(example.result(method)) for example in unseen)
        report = vd.DiarizationReport({str(k): errors for k, errors in enumerate(scores)})
        total = report.total
        rates = total.der, total.false_alarm / total.speech, total.confusion / total.speech
        right = f"{report.counts_right} of {len(unseen)}"
        yield [name, *(f"{100 * rate:.2f}" for rate in rates), right]


def confidence_rows(unseen: list[Example], settings: DiarizationSettings) -> Iterator[Row]:
    """Of the turns as users get them, weighted by their length."""
    rows = []
    for example in unseen:
        turns = example.result(Method(settings)).turns
        spans = np.reshape([(turn.start, turn.end) for turn in turns], (-1, 2))
        labels = np.unique([turn.speaker for turn in turns], return_inverse=True)[1]
        seconds, right = np.diff(spans)[:, 0], example.right_seconds(spans, labels)
        rows.append(np.stack([[turn.confidence for turn in turns], seconds, right > seconds / 2]))
    confidence, seconds, right = np.hstack(rows)
    for low, high in (0, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 0.97), (0.97, 1):
        weights = seconds * (low < confidence) * (confidence <= high)
        means = (f"{np.average(each, weights=weights):.2f}" for each in (confidence, right))
        yield [f"{low} to {high}", f"{weights.sum() / seconds.sum():.1%}", *means]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fitting", type=Path, nargs="*")
    parser.add_argument("--excerpts", type=Path, nargs="+", default=[], help="also fit on clips")
    parser.add_argument("--unseen", type=Path, nargs="+", required=True)
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--cache", type=Path, help="a folder to keep the networks' evidence in")
    add_write_option(parser)
    args = parser.parse_args()
    diarizer = vd.Diarizer()
    fitting, whole, unseen = (
        [
            example
            for folder in folders
            for example in examples(diarizer, folder, args.cache).values()
        ]
        for folders in (args.fitting, args.excerpts, args.unseen)
    )
    fitting += [clip for example in whole for clip in excerpts(example)]
    settings = shipped()
    if fitting:
        settings = tuning.fit(fitting, replace(settings, nonspeech=()), args.rounds)
    print(settings)
    if args.write:
        settings.save(SHIPPED)
    TERMS.report(term_rows(unseen, settings), write=args.write)
    CONFIDENCE.report(confidence_rows(unseen, settings), write=args.write)


if __name__ == "__main__":
    main()
