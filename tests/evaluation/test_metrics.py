from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import voice_detect as vd
from voice_detect.evaluation.det import det_svg
from voice_detect.evaluation.metrics import Curve, OperatingPoint, compare


def point_at(threshold, scores, labels):
    accepted, same = np.asarray(scores) >= threshold, np.asarray(labels, bool)
    return OperatingPoint(threshold, np.mean(~accepted[same]), np.mean(accepted[~same]))


seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
tied_scores = st.lists(st.integers(-6, 6).map(lambda n: n / 7), min_size=1, max_size=30)


def labelled(true, false):
    return [*true, *false], [True] * len(true) + [False] * len(false)


def cost(point):
    return (0.01 * point.miss_rate + 0.99 * point.false_accept_rate) / 0.01


@seeded
@given(tied_scores, tied_scores)
def test_rates_agree_with_trying_every_threshold(true, false):
    trials = labelled(true, false)
    points = [point_at(t, *trials) for t in [*sorted({*true, *false}), np.inf]]
    rates = vd.error_rates(*trials)
    assert rates.min_dcf == pytest.approx(min(map(cost, points)))
    assert cost(point_at(rates.min_dcf_threshold, *trials)) == pytest.approx(rates.min_dcf)
    misses, accepts = np.array([(p.miss_rate, p.false_accept_rate) for p in points]).T
    assert rates.eer == pytest.approx(np.interp(0, misses - accepts, misses))


def test_known_values():
    apart = vd.error_rates(*labelled([0.8, 0.9], [0.1, 0.2]))
    assert (apart.eer, apart.min_dcf, apart.eer_threshold, apart.min_dcf_threshold) == (
        0,
        0,
        0.5,
        0.5,
    )
    assert vd.error_rates(*labelled([1, 1], [1, 1, 1])).eer == 0.5
    assert vd.error_rates(*labelled([0], [1])).min_dcf == 1
    # The rates step from (0, 1/2) to (1/3, 0) across the tie at 2, and cross at 1/5.
    assert vd.error_rates(*labelled([2, 3, 3], [1, 2])).eer == pytest.approx(0.2)


def test_neighbouring_floats_are_told_apart():
    trials = labelled([np.nextafter(1, 2)], [1.0])
    assert cost(point_at(vd.error_rates(*trials).min_dcf_threshold, *trials)) == 0


def test_a_false_accept_rate_is_held_with_the_fewest_misses():
    trials = labelled(np.arange(50, 150), np.arange(100))
    point = point_at(Curve(*trials).threshold_for(0.05), *trials)
    assert (point.false_accept_rate, point.miss_rate) == (0.05, 0.45)
    with pytest.raises(vd.InputError, match="100 different-speaker trials cannot show"):
        Curve(*trials).threshold_for(0.001)


def test_the_bootstrap_agrees_with_resampling_trials_one_by_one():
    random = np.random.default_rng(0)
    same = np.arange(1000) < 500
    first = (random.normal(size=1000) + 3 * same).round(2)
    second = first + random.normal(size=1000)

    def difference(rows):
        a, b = (vd.error_rates(scores[rows], same[rows]) for scores in (first, second))
        return b.eer - a.eer, b.min_dcf - a.min_dcf

    slow = [difference(random.integers(500, size=1000) + 500 * ~same) for _ in range(1000)]
    lows, highs = np.percentile(slow, [2.5, 97.5], axis=0)
    found = compare(first, second, same)
    assert found == compare(first, second, same)
    figures = found.eer, found.min_dcf
    for figure, value, low, high in zip(figures, difference(slice(None)), lows, highs, strict=True):
        assert figure.value == pytest.approx(value)
        assert (figure.low, figure.high) == pytest.approx((low, high), abs=(high - low) / 8)
    itself = compare(second, 2 * second, same).eer
    assert (itself.low, itself.high) == (0, 0)  # which only a paired one gives


def test_the_plot_is_small_and_keeps_names_as_text():
    same = np.arange(200_000) % 2 == 0
    curve = Curve(np.random.default_rng(0).normal(size=len(same)) + 4 * same, same)
    svg = det_svg([("<script>&\0", curve)])
    assert len(svg) < 100_000
    root = ElementTree.fromstring(svg)
    assert "<script>&?" in "".join(root.itertext())
    # Normal scores of equal spread give a straight line at right angles to the diagonal.
    line = root.find("{*}polyline").get("points").replace(",", " ").split()
    x, y = np.array(line, float).reshape(-1, 2).T
    assert np.ptp((x - y)[(x > 250) & (y < 320) & (x < 450) & (y > 100)]) < 10
