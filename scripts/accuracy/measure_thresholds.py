"""Measures an encoder's default thresholds, and their error rates.

FOLDER holds readers' utterances and an index.tsv with the columns path, speaker, chapter and sex.
"""

import argparse
from pathlib import Path

import numpy as np

import markdown_tables
from accuracy.thresholds import fitting
from accuracy.thresholds.conditions import LENGTHS, WHOLE, Readers, embed_readers
from voice_detect import normalize
from voice_detect.scoring.decision import BANDS, SECONDS, Table, case_threshold
from voice_detect.speakers.database import Voice
from voice_detect.speakers.extractor import EmbeddingExtractor

THRESHOLDS = markdown_tables.Table(
    "thresholds", "Bands | 1 s | 1.5 s | 2 s | 3 s or more | Gallery of 30"
)
VERIFICATION = markdown_tables.Table(
    "verification", "Bands | Speech | Held out | As shipped | At one fixed threshold"
)
IDENTIFICATION = markdown_tables.Table(
    "identification", "Enrolled, clip | Speech | Held out | As shipped"
)

SPLITS = 25  # each is used both ways round
DRAWS = 50  # of who is enrolled, in each held-out half; impostors pass too rarely for fewer
CASES = [((0, 0), length) for length in reversed(range(len(LENGTHS)))] + [
    (bands, length) for bands in fitting.BAND_PAIRS[1:] for length in (WHOLE, LENGTHS.index(2.0))
]
SEARCHES = [((0, 0), WHOLE), ((0, 0), LENGTHS.index(2.0))] + [
    (bands, WHOLE) for bands in [(1, 1), (2, 2), (0, 1), (0, 2)]
]


def search_rates(
    table: Table, readers: Readers, bands: tuple[int, int], length: int, seeds: range
) -> tuple[float, float, float]:
    """Enrols three readers in four: their other clips named rightly and wrongly, and impostors'."""
    outcomes: dict[bool, list[tuple[bool, bool]]] = {True: [], False: []}
    limits: dict[object, float] = {}  # three utterances always hold enough speech for a voice
    for seed in seeds:
        clips = fitting.shuffled_clips(readers, seed)
        count = len(clips) * 3 // 4
        voices = [
            Voice.of("", [readers.voiceprint(bands[0], WHOLE, c) for c in own]).voiceprint
            for own in clips[:count, : fitting.CLIPS]
        ]
        scores = readers.units[bands[1], length] @ normalize(np.array([v.vector for v in voices])).T
        for reader, own in enumerate(clips):
            for clip in own[fitting.CLIPS if reader < count else 0 :]:
                best, probe = scores[clip].argmax(), readers.voiceprint(bands[1], length, clip)
                case = (
                    min(probe.seconds, SECONDS[-1]),
                    probe.band,
                    *voices[best].clips_by_band.items(),
                )
                if case not in limits:
                    limits[case] = case_threshold(table, probe, voices[best], count)
                named = scores[clip, best] >= limits[case]
                outcomes[reader < count].append(
                    (named and best == reader, named and best != reader)
                )
    right, wrong = np.mean(outcomes[True], axis=0)
    return right, wrong, np.mean(outcomes[False], axis=0)[1]


def describe(bands: tuple[int, int], length: int) -> list[str]:
    speech = "whole" if length == WHOLE else f"{LENGTHS[length]:g} s"
    return [", ".join(BANDS[band] for band in bands), speech]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("-m", "--model")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--cache", type=Path, help="an .npz file that keeps the vectors")
    markdown_tables.add_write_option(parser)
    args = parser.parse_args()
    setup = f"`{args.model or 'campplus'}`"
    readers = embed_readers(
        args.folder, EmbeddingExtractor(args.model, None, {"threads": args.threads}), args.cache
    )

    splits = [split for seed in range(SPLITS) for split in fitting.halves(readers, seed)]
    points = [fitting.min_dcf_threshold(fit) for fit, _ in splits]
    ordinary = round(float(np.mean(points)), 2)
    table = fitting.fit_table(readers, ordinary)
    held_out = [
        (fitting.fit_table(fit, point), test)
        for (fit, test), point in zip(splits, points, strict=True)
    ]
    print(f"minDCF point: mean {np.mean(points):.3f}, {min(points):.2f} to {max(points):.2f}")
    targets, nontargets = readers.target.sum() // 2, readers.nontarget.sum() // 2
    print(f"{targets} target trials, {nontargets} non-target trials")
    right = readers.bands[:, WHOLE] == np.arange(len(BANDS))[:, None]
    print(f"band recognised: {dict(zip(BANDS, right.mean(axis=1).tolist(), strict=True))}")
    rows = [[", ".join(bands), *(f"{v:.3f}" for v in row)] for bands, row in table.items()]
    THRESHOLDS.report(rows, write=args.write, setup=setup)

    rows = []
    for case in CASES:
        rates = [
            np.mean(
                [fitting.pair_errors(fitted, test, *case) for fitted, test in held_out], axis=0
            ),
            fitting.pair_errors(table, readers, *case),
            fitting.pair_errors(ordinary, readers, *case),
        ]
        rows.append([*describe(*case), *(f"{a:.3%} / {miss:.1%}" for a, miss in rates)])
    VERIFICATION.report(rows, write=args.write, setup=setup)

    rows = []
    for case in SEARCHES:
        others = [
            search_rates(*each, *case, range(n * DRAWS, (n + 1) * DRAWS))
            for n, each in enumerate(held_out)
        ]
        shares = np.mean(others, axis=0), search_rates(table, readers, *case, range(200))
        rows.append([*describe(*case), *(f"{a:.1%} / {b:.2%} / {c:.2%}" for a, b, c in shares)])
    IDENTIFICATION.report(rows, write=args.write, setup=setup)


if __name__ == "__main__":
    main()
