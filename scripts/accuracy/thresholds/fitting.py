"""The default thresholds that some readers give, and the error rates of a table on others."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from accuracy.thresholds.conditions import LENGTHS, WHOLE, Readers
from voice_detect import Voiceprint, error_rates, normalize
from voice_detect.arrays import Float64
from voice_detect.scoring.decision import BANDS, GALLERY, SECONDS, Table, case_threshold

PAIR_RATE = 0.0002  # false accepts to hold: about those of the minDCF point
IMPOSTOR_RATE = 0.0005  # named among a GALLERY: a quarter of the 0.2% promised, as a margin
MISS_RATE = 0.015  # not named among a GALLERY: three quarters of the 2% allowed
CLIPS = 3  # to enrol from
BAND_PAIRS = list(itertools.combinations_with_replacement(range(len(BANDS)), 2))


def halves(readers: Readers, seed: int) -> Iterator[tuple[Readers, Readers]]:
    """A seeded half with as many women as men, and the rest; then the two swapped."""
    random = np.random.default_rng(seed)
    sexes = (np.unique(readers.speakers[side]) for side in (readers.female, ~readers.female))
    chosen = np.isin(readers.speakers, np.concatenate([random.permutation(s)[::2] for s in sexes]))
    yield from itertools.permutations((readers[chosen], readers[~chosen]))


def pair_scores(readers: Readers, bands: tuple[int, int], length: int) -> Float64:
    scores: Float64 = readers.units[bands[0], length] @ readers.units[bands[1], length].T
    return scores


def min_dcf_threshold(readers: Readers) -> float:
    trials = np.triu(readers.target | readers.nontarget)
    scores = pair_scores(readers, (0, 0), WHOLE)[trials]
    return error_rates(scores, readers.target[trials]).min_dcf_threshold


def fit_table(readers: Readers, ordinary: float) -> Table:
    """`ordinary` is the threshold for whole wideband utterances."""
    lengths = [*map(LENGTHS.index, SECONDS[:-1]), WHOLE]
    nontargets = [
        pair_scores(readers, b, n)[readers.nontarget] for b in BAND_PAIRS for n in lengths
    ]
    pairs = _holding(PAIR_RATE, nontargets).reshape(len(BAND_PAIRS), -1)
    pairs[0, -1] = ordinary
    # This far out the cases' tails do differ, so each also has to hold the rate on its own scores.
    targets, impostors = zip(*(_against_voices(readers, b) for b in BAND_PAIRS), strict=True)
    rate = IMPOSTOR_RATE / GALLERY
    galleries = [_holding(rate, impostors), np.quantile(impostors, 1 - rate, axis=1), pairs[:, -1]]
    # A few readers may include no two who sound alike, but they do show the misses. So a search
    # is also as strict as its misses allow.
    galleries.append(np.quantile(targets, MISS_RATE, axis=1))
    rows = np.column_stack([pairs, np.max(galleries, axis=0)]).round(3)
    # Real lines form a continuum, so one taken for narrow may be much like one taken for a line.
    alike, mixed = BAND_PAIRS.index((1, 1)), BAND_PAIRS.index((1, 2))
    rows[mixed] = np.maximum(rows[mixed], rows[alike])
    keys = [(BANDS[a], BANDS[b]) for a, b in BAND_PAIRS]
    return dict(zip(keys, map(tuple, rows.tolist()), strict=True))


def _holding(rate: float, cases: Sequence[Float64]) -> Float64:
    """Each case's threshold for this rate of false accepts.

    One case has too few errors to place it. But on Fisher's scale the cases differ mostly in mean
    and deviation, so one quantile of all standardised scores serves them all.
    """
    fisher = [np.arctanh(scores) for scores in cases]
    quantile = np.quantile(np.concatenate([(z - z.mean()) / z.std() for z in fisher]), 1 - rate)
    return np.array([np.tanh(z.mean() + quantile * z.std()) for z in fisher])


def _against_voices(readers: Readers, bands: tuple[int, int]) -> tuple[Float64, Float64]:
    """Scores of voices against their owners' other utterances, and against other people's."""
    targets, impostors = [], []
    for seed in range(40):
        clips = shuffled_clips(readers, seed)
        voices = normalize(readers.units[bands[0], WHOLE][clips[:, :CLIPS]].mean(axis=1))
        scores = readers.units[bands[1], WHOLE] @ voices.T
        targets.append(np.take_along_axis(scores.T, clips[:, CLIPS:], axis=1).ravel())
        impostors.append(scores[readers.speakers[:, None] != readers.speakers[clips[:, 0]]])
    return np.concatenate(targets), np.concatenate(impostors)


def shuffled_clips(readers: Readers, seed: int) -> NDArray[np.intp]:
    """[readers, utterances], both in a seeded order."""
    random = np.random.default_rng(seed)
    order = random.permutation(np.unique(readers.speakers))
    return np.array([random.permutation(np.flatnonzero(readers.speakers == s)) for s in order])


def pair_errors(
    table: Table | float, readers: Readers, bands: tuple[int, int], length: int
) -> tuple[float, float]:
    """The false-accept and miss rates, with the thresholds that `verify` would pick."""
    limits = table if isinstance(table, float) else _limits(table, readers, bands, length)
    accepted = pair_scores(readers, bands, length) >= limits
    return float(accepted[readers.nontarget].mean()), float(1 - accepted[readers.target].mean())


def _limits(table: Table, readers: Readers, bands: tuple[int, int], length: int) -> Float64:
    sides = []
    for band in bands:
        prints = [readers.voiceprint(band, length, clip) for clip in range(len(readers.speakers))]
        sides.append([(min(round(p.seconds, 1), SECONDS[-1]), p.band) for p in prints])
    cases = sorted({*sides[0], *sides[1]})
    prints = [Voiceprint([1], *case) for case in cases]
    limits = np.array([[case_threshold(table, a, b) for b in prints] for a in prints])
    return limits[np.ix_(*([cases.index(case) for case in side] for side in sides))]
