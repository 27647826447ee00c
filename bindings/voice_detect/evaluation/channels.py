"""Learning what channels do to an encoder's vectors, and how to judge a pair in spite of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from ..arrays import Float64, Ints, Mask, Samples, unit
from ..audio import SAMPLE_RATE, Monitor
from ..scoring.calibration import Logistic, log_loss, regression
from ..scoring.compensation import TERMS, TRAITS, ChannelModel, Compensation
from ..scoring.scorer import Scorer
from ..speakers.extractor import EmbeddingExtractor
from .metrics import PRIOR
from .simulation import OddChannel, RandomChannel
from .trials import Trials, draw_trials

CHANNELS = 400
CLEAN = -1  # in place of a channel's number
ACCEPT = float(np.log(110))  # odds at which about 1 stranger in 1,200 passes
COMMON_AXES = 10
_STEP = SAMPLE_RATE // 100
_MARGIN = 20  # steps kept before the first word and after the last
_DRAWN = 60_000  # trials of each kind
# Of the loss: trials that are clean, share a channel, have two, and share an odd one.
_SHARES = np.array([0.25, 0.55, 0.2, 0.01])
_BREVITIES = 0.7, 0.9, 1.1, 1.3, 1.5  # bounds on the sum of both sides' seconds ** -0.5


@dataclass(frozen=True, eq=False)
class Excerpts:
    """Vectors of short excerpts, as they are and through random channels. A row for each."""

    vectors: Float64  # of unit length
    clean: Float64  # the same excerpt's, with no channel
    seconds: Float64
    speakers: Ints
    sessions: Ints  # a bit for each of the speaker's sessions that it comes from
    channels: Ints
    odd: Mask  # whether its channel is

    def __getitem__(self, chosen: Mask | Ints) -> Self:
        return type(self)(*(column[chosen] for column in vars(self).values()))

    @classmethod
    def simulate(
        cls,
        extractor: EmbeddingExtractor,
        clips: Sequence[Samples],
        speakers: Ints,
        sessions: Ints,
        channels: Sequence[RandomChannel],
        monitor: Monitor,
    ) -> Self:
        """Each channel gets three excerpts from each of a dozen people. `sessions` counts from 0
        for each speaker: clips that were recorded together make no target trial."""
        sources, audio, seconds = zip(*_cut(extractor, clips), strict=True)

        def embed(excerpts: Sequence[Samples]) -> Float64:
            found = extractor.encoder.embed_many(excerpts, sample_rate=SAMPLE_RATE)
            return found.vectors.astype(np.float64)

        owners, vectors = speakers[list(sources)], [embed(audio)]
        rows, numbers = list(range(len(audio))), [CLEAN] * len(audio)
        for number, channel in enumerate(channels):
            if channel.steps:
                random, people = np.random.default_rng([1, number]), np.unique(owners)
                chosen = [
                    short + (random.uniform() < 0.65)  # the longer excerpt follows the short one
                    for person in random.choice(people, min(12, len(people)), replace=False)
                    for short in random.permutation(np.flatnonzero(owners == person)[::2])[:3]
                ]
                vectors.append(embed([channel(audio[row]) for row in chosen]))
                rows, numbers = rows + chosen, numbers + [number] * len(chosen)
            monitor.report(number + 1, len(channels))
        bits = 1 << sessions[list(sources)] % 62
        facts = np.array(seconds)[rows], owners[rows], bits[rows], np.array(numbers)
        odd = np.isin(numbers, [n for n, c in enumerate(channels) if isinstance(c, OddChannel)])
        made = cls(np.vstack(vectors), vectors[0][rows], *facts, odd)
        return made[np.flatnonzero(np.isfinite(made.vectors + made.clean).all(axis=1))]

    def with_averages(self) -> Self:
        """Adds long speech, as in an enrolled voice: the mean of half a person's sessions."""
        odd = (self.sessions & int("10" * 31, 2)) > 0
        keys = np.column_stack([self.channels, self.speakers, odd])
        _, first, group, counts = np.unique(keys, True, True, True, axis=0)

        def joined(column: NDArray[Any], join: np.ufunc = np.add) -> NDArray[Any]:
            join.at(sums := np.zeros_like(column[first]), group.ravel(), column)
            return sums

        vectors, seconds = unit(joined(self.vectors)), joined(self.seconds)
        sessions = joined(self.sessions, np.bitwise_or)
        means = replace(self[first], vectors=vectors, seconds=seconds, sessions=sessions)
        columns = zip(vars(self).values(), vars(means[counts > 1]).values(), strict=True)
        return type(self)(*map(np.concatenate, columns))

    def trials(self) -> Trials:
        """All pairs within each channel, and drawn ones that are clean or of two channels."""
        clean, parts = self.channels == CLEAN, []
        for channel in np.unique(self.channels[~clean]):
            rows = np.flatnonzero(self.channels == channel)
            parts.append(rows[np.array(np.triu_indices(len(rows), 1))])
        some = np.random.default_rng(0).uniform(size=len(clean)) < clean.mean()
        for among in clean, clean | some & ~self.odd:
            drawn = draw_trials(np.where(among, self.speakers, -1), _DRAWN, 0, balanced=False)
            parts.append(np.array([drawn.left, drawn.right]))
        left, right = np.hstack(parts)
        same = self.speakers[left] == self.speakers[right]
        together = same & (self.sessions[left] & self.sessions[right] > 0)
        return Trials(left, right, same)[~together & (self.seconds[[left, right]] >= 1).all(axis=0)]


def _cut(
    extractor: EmbeddingExtractor, clips: Sequence[Samples]
) -> Iterator[tuple[int, Samples, float]]:
    """A short and a longer excerpt of each clip: its number, the samples, the seconds of speech."""
    random = np.random.default_rng(0)
    for number, samples in enumerate(clips):
        speech = extractor.segmenter.segment(samples, sample_rate=SAMPLE_RATE).speech
        steps = [step for a, b in speech for step in range(round(100 * a), round(100 * b))]
        if len(steps) >= 80:
            for seconds in random.uniform(0.8, 2.5), random.uniform(2.5, 6):
                count = min(len(steps), round(100 * seconds))
                first = int(random.integers(len(steps) - count + 1))
                start = max(0, steps[first] - _MARGIN * (first == 0))
                end = steps[first + count - 1] + _MARGIN * (first + count == len(steps))
                yield number, samples[start * _STEP : end * _STEP], count / 100


def fit_channel_model(
    excerpts: Excerpts, scorer: Scorer, known: ChannelModel | None = None
) -> tuple[ChannelModel, Float64, Mask]:
    """The model for this scorer, and the log odds and labels of the trials within a channel.

    A `known` model of the encoder lends its directions, and the fewer the speakers, its weights.
    """
    model = known or _fit_directions(excerpts)
    trials = (excerpts := excerpts.with_averages()).trials()
    rows, sides = scorer.prepare(excerpts.vectors), model.sides(excerpts.vectors, excerpts.seconds)
    scores, a, b = trials.apply(scorer.pairs, rows), sides[trials.left], sides[trials.right]
    shared = (a * b)[:, TRAITS:] @ np.eye(TERMS)[model.term_of_column]
    shared[:, -2:] *= scorer.is_cosine  # a cohort or a PLDA discounts common voices by itself
    traits, (left, right) = (a + b)[:, :TRAITS], excerpts.channels[[trials.left, trials.right]]
    kinds = np.where(left == right, left != CLEAN, 2) + 2 * excerpts.odd[trials.left]
    weights = _weights(trials.same, kinds, np.digitize(traits[:, 1], _BREVITIES))

    # In units of a cosine, so that one starting point and one penalty serve every scorer.
    scale = np.polyfit(trials.apply(np.vecdot, excerpts.vectors), scores, 1)[0]
    start, first = model.weights, np.eye(TRAITS)[0]
    if not (known and scorer.is_cosine):
        removal = np.array([1, -2, -1, 0, 0, 0])  # the terms that `Compensation.remove` takes off
        plain = Logistic.fit(scores / scale - shared @ removal, trials.same)
        offset = plain.offset - np.log(trials.same.sum() / (~trials.same).sum())
        start = np.r_[removal, np.log(max(plain.slope, 1)) / 2 * first, offset / 2 * first]
    # Held more firmly where the start is known, or the terms only approximate the scorer's.
    pull = (0.01 if scorer.is_cosine and not known else 0.1) / len(np.unique(excerpts.speakers))
    penalty = pull * np.r_[np.ones(TERMS), 1 - first, 1 - first]

    def loss(x: Float64) -> tuple[float, Float64]:
        slopes = np.exp(traits @ x[TERMS:-TRAITS])
        scaled = slopes * (scores / scale - shared @ x[:TERMS])
        odds = scaled + traits @ x[-TRAITS:] + np.log(PRIOR / (1 - PRIOR))
        value, slope = log_loss(odds, trials.same, weights)
        gradient = np.r_[-(slope * slopes) @ shared, (slope * scaled) @ traits, slope @ traits]
        return value + penalty @ (x - start) ** 2 / 2, gradient + penalty * (x - start)

    fitted = minimize(loss, start, jac=True, tol=1e-5).x
    fitted[:TERMS] *= scale
    fitted[TERMS] -= np.log(scale) / 2
    model = replace(model, weights=fitted)
    slopes, offsets = model.line(a, b)
    return model, (slopes * scores + offsets)[kinds == 1], trials.same[kinds == 1]


def _fit_directions(excerpts: Excerpts) -> ChannelModel:
    """All but the weights, rounded as a file holds them."""
    every, excerpts = excerpts, excerpts[~excerpts.odd]
    compensation = Compensation.fit(excerpts.clean, excerpts.vectors, excerpts.channels)
    rest = Compensation.fit(every.clean, every.vectors, every.channels, compensation.directions)
    clean = excerpts.channels == CLEAN
    voices = compensation.remove(excerpts.vectors[clean])
    common = np.linalg.svd(voices, full_matrices=False)[2][:COMMON_AXES]
    inputs = np.column_stack([excerpts.vectors, np.ones(len(clean))])
    cleanness = regression(inputs, clean, 0.5 / np.bincount(clean)[clean.astype(int)], 3e-5)
    blank = np.zeros(TERMS + 2 * TRAITS)
    model = ChannelModel(compensation, common, cleanness, rest.readout, blank, ACCEPT)
    return ChannelModel.from_dict(model.to_dict())


def _weights(same: Mask, kinds: Ints, lengths: Ints) -> Float64:
    """Each kind of trial gets its share, and at each length the targets get the detection cost's.

    Long speech makes fewer target trials, which the fit would otherwise take for evidence.
    """
    strata = kinds * (len(_BREVITIES) + 1) + lengths
    of_stratum, of_kind, alike = (np.bincount(k)[k] for k in (strata, kinds, 2 * strata + same))
    balance = np.where(same, 1, (1 - PRIOR) / PRIOR) / alike
    return np.asarray(_SHARES[kinds] * of_stratum / of_kind * balance)
