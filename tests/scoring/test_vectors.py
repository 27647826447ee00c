import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import arrays

import voice_detect as vd

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
numbers = st.floats(-1e300, 1e300)
vectors = arrays(np.float64, 7, elements=numbers).filter(np.any)


@seeded
@given(vectors, vectors)
def test_cosine_is_symmetric_and_bounded_at_any_scale(a, b):
    assert -1 <= vd.cosine(a, b) == vd.cosine(b, a) <= 1
    assert (vd.cosine(a, a), vd.cosine(a, -a)) == (1, -1)
    assert np.linalg.norm(vd.normalize(a)) == pytest.approx(1, abs=1e-14)
    assert vd.cosine(vd.normalize(a), b) == pytest.approx(vd.cosine(a, b), abs=1e-14)


def test_single_precision_vectors_are_scored_in_double():
    a, b = np.float32([1, 0]), np.float32([1, 2**-15])
    assert 1 - vd.cosine(a, b) == pytest.approx(2**-31, rel=1e-5)


def test_average_weighs_directions_equally():
    assert vd.average([[1000, 0], [0, 0.001]]) == pytest.approx([0.5**0.5] * 2)
    assert vd.average(iter([[3, 4]])) == pytest.approx([0.6, 0.8])


@pytest.mark.parametrize(
    ("vector", "cause"),
    [
        ([], "empty"),
        ([0, 0], "zero"),
        ([1, np.nan], "NaN"),
        ([1, np.inf], "infinite"),
        ([1, 2, 3], "differ in length"),
        (["1", "2"], "real numbers"),
        ([1j, 1], "real numbers"),
    ],
)
def test_unusable_vectors_are_errors(vector, cause):
    for call in vd.cosine, vd.Scorer().score:
        with pytest.raises(vd.InputError, match=cause):
            call([1, 2], vector)
    with pytest.raises(vd.InputError):
        vd.average([[1, 2], vector])


@pytest.mark.parametrize("vectors", [[], [[1, 2], [-3, -6]], [[0.1, 0.7], [-0.3, -2.1]]])
def test_no_vectors_and_a_mean_of_zero_have_no_average(vectors):
    with pytest.raises(vd.InputError):
        vd.average(vectors)
