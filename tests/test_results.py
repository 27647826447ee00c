import numpy as np
import pytest

import voice_detect as vd

TURNS = (vd.Turn(0, 1, "A", 1), vd.Turn(1.1, 1.3, "B"), vd.Turn(1.5, 4.5, "A", 0.6))
SPEAKERS = {
    "A": vd.Speaker("A", 4, np.float32([1, 0])),
    "B": vd.Speaker("B", 0.2, np.float32([0, 1])),
}
RESULT = vd.Diarization(TURNS, TURNS, SPEAKERS, 5)


def test_gaps_are_joined_but_not_across_somebody_else_in_the_exclusive_view():
    assert RESULT.join_gaps(0.5) == RESULT
    joined = RESULT.join_gaps(0.6)
    assert joined.turns == (vd.Turn(0, 4.5, "A", 0.7), TURNS[1])
    assert (joined.exclusive, joined.speakers) == (TURNS, SPEAKERS)


@pytest.mark.parametrize("gap", [-1, float("nan"), float("inf")])
def test_a_bad_gap_is_refused(gap):
    with pytest.raises(vd.InputError, match="min_gap"):
        RESULT.join_gaps(gap)


def test_one_name_makes_one_speaker():
    [ann] = RESULT.rename({"A": "Ann", "B": "Ann"}).speakers.values()
    assert (ann.label, ann.talk_time) == ("Ann", 4.2)
    np.testing.assert_allclose(ann.vector, np.array([4, 0.2]) / np.hypot(4, 0.2), rtol=1e-6)
    assert [t.speaker for t in RESULT.rename({"A": "B", "B": "A"}).turns] == ["B", "A", "B"]
    with pytest.raises(vd.InputError, match="no speaker is labelled C"):
        RESULT.rename({"C": "Cy"})
