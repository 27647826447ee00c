"""The simulator, and the fit on vectors whose channels are known."""

import numpy as np
import pytest

import voice_detect as vd
from voice_detect.arrays import unit
from voice_detect.evaluation.channels import CLEAN, Excerpts, fit_channel_model
from voice_detect.evaluation.simulation import CODECS, random_channels


def test_every_kind_of_channel_keeps_the_length_and_follows_its_seed():
    samples, kinds = np.random.default_rng(0).normal(0, 0.3, 5001).astype(np.float32), set()
    for channel, twin in zip(random_channels(70), random_channels(70), strict=True):
        changed = channel(samples)
        assert changed.shape == samples.shape and 0 < abs(changed).max() <= max(
            1, abs(samples).max()
        )
        assert np.array_equal(changed, twin(samples))
        kinds |= channel.steps.keys()
    assert kinds > {*CODECS, "room", "noise", "band-pass", "clipping", "upsampling", "hiss"}
    assert kinds > {"shape", "images", "curve", "spectra"}


def excerpts(seed):
    """Forty new people and sixty new channels, which always lie in the same three directions."""
    random, axes = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(3, 64))
    channels = np.repeat([CLEAN] * 10 + list(range(60)), 30)
    speakers = random.integers(40, size=len(channels))
    clean = unit(random.normal(size=(40, 64))[speakers] + 0.7 * random.normal(size=(2100, 64)))
    shifts = np.vstack([random.normal(size=(60, 3)) @ axes / 14, np.zeros(64)])
    sessions = 1 << random.integers(8, size=2100)
    return Excerpts(
        unit(clean + shifts[channels]),
        clean,
        np.full(2100, 4.0),
        speakers,
        sessions,
        channels,
        channels >= 50,
    )


@pytest.mark.parametrize("cohort", [None, vd.Cohort(excerpts(3).clean[:200])])
def test_the_fit_holds_for_other_people_and_channels(cohort):
    scorer, others = vd.Scorer(cohort=cohort), excerpts(2)
    model, *_ = fit_channel_model(excerpts(1), scorer)
    trials = others.trials()
    left, right = others.channels[[trials.left, trials.right]]
    trials = trials[(left == right) & (left != CLEAN)]
    scores = trials.apply(scorer.pairs, scorer.prepare(others.vectors))
    slopes, offsets = trials.apply(model.line, model.sides(others.vectors, others.seconds))
    accepted = slopes * scores + offsets >= model.accept
    assert accepted[~trials.same].mean() < 0.003
    assert accepted[trials.same].mean() > (0.6 if cohort else 0.8)
    assert vd.error_rates(scores, trials.same).min_dcf > 0.5
