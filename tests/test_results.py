import itertools

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import voice_detect as vd
from voice_detect.results import join_turns, one_at_a_time, talk_times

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


@pytest.fixture
def talk(make_result):
    result = make_result((0, 4, "A", 0.9), (3, 6, "B", 0.3), (7, 9, "A", 0.8), duration=12)
    words = [("one", 0, 1), ("two", 1.5, 2.5), ("three", 4.5, 5.5), ("four", 7, 8)]
    return result.with_transcript(vd.assign_speakers(result, words))


def rows(turns):
    return [(turn.start, turn.end, turn.speaker) for turn in turns]


def said(result):
    return [(cue.speaker, cue.text) for cue in result.transcript.dialogue]


def times(result):
    return {name: speaker.talk_time for name, speaker in result.speakers.items()}


def test_words_follow_a_new_name(talk):
    assert said(talk.rename({"A": "Ann"})) == [("Ann", "one two"), ("B", "three"), ("Ann", "four")]
    with pytest.raises(vd.InputError, match="needs a name"):
        talk.rename({"A": " "})


def test_a_span_goes_to_one_speaker_and_its_pauses_stay(talk):
    result = talk.assign(1.5, 7.2, "C")
    assert result.turns == (
        vd.Turn(0, 1.5, "A", 0.9),
        vd.Turn(1.5, 6, "C", 1),
        vd.Turn(7, 7.2, "C", 1),
        vd.Turn(7.2, 9, "A", 0.8),
    )
    assert rows(result.exclusive) == rows(result.turns)
    assert times(result) == {"A": 3.3, "C": 4.7}
    assert said(result) == [("A", "one"), ("C", "two three"), ("A", "four")]


def test_missed_speech_becomes_a_turn(talk):
    result = talk.assign(10, 99, "B")
    assert (result.turns[-1], result.duration) == (vd.Turn(10, 12, "B"), 12)
    assert times(result) == {"A": 6, "B": 5}


@pytest.mark.parametrize("span", [(2, 1), (1, 1), (-1, 1), (12, 13), (np.nan, 1), (0, np.nan)])
def test_an_impossible_span_is_refused(talk, span):
    with pytest.raises(vd.InputError, match="cannot assign"):
        talk.assign(*span, "A")


def test_the_floor_passes_to_whoever_is_left(talk):
    result = talk.remove("A")
    assert rows(result.turns) == rows(result.exclusive) == [(3, 6, "B")]
    assert (times(result), said(result)) == ({"B": 3}, [("B", "three")])
    with pytest.raises(vd.InputError, match="no speaker is labelled A; there are: B"):
        result.remove("A")


def test_an_edit_elsewhere_keeps_the_floor_the_vectors_and_measured_talk_times():
    turns = vd.Turn(0, 4, "A"), vd.Turn(3, 6, "B"), vd.Turn(8, 9, "C")
    floor = vd.Turn(0, 3, "A"), *turns[1:]
    speakers = SPEAKERS | {"B": vd.Speaker("B", 2.5), "C": vd.Speaker("C", 1)}
    result = vd.Diarization(turns, floor, speakers, 9).remove("C")
    assert (result.exclusive, times(result)) == (floor[:2], {"A": 4, "B": 2.5})
    assert result.speakers["A"].vector is SPEAKERS["A"].vector


SPANS = st.tuples(st.integers(0, 19), st.integers(1, 6), st.sampled_from("ABC"))


@settings(deadline=None)
@given(st.lists(SPANS, max_size=8), st.lists(SPANS, min_size=1, max_size=3))
def test_views_stay_in_step(spans, edits):
    def voices(turns):
        return [{t.speaker for t in turns if t.start <= at < t.end} for at in range(25)]

    turns = join_turns(vd.Turn(start, start + length, who) for start, length, who in spans)
    speakers = {name: vd.Speaker(name, seconds) for name, seconds in talk_times(turns).items()}
    result, expected = vd.Diarization(turns, one_at_a_time(turns), speakers, 25), voices(turns)
    for start, length, who in edits:
        result, part = result.assign(start, start + length, who), expected[start : start + length]
        expected[start : start + length] = [{who} if v or not any(part) else v for v in part]
    assert voices(result.turns) == expected
    assert times(result) == talk_times(result.turns)
    for floor, talking in zip(voices(result.exclusive), expected, strict=True):
        assert floor <= talking and bool(floor) == bool(talking)
    assert all(a.end <= b.start for a, b in itertools.pairwise(result.exclusive))


def test_annotation(talk):
    annotation = talk.to_annotation()
    tracks = [(s.start, s.end, name) for s, _, name in annotation.itertracks(yield_label=True)]
    assert (annotation.uri, tracks) == ("call", rows(talk.turns))
    assert annotation.get_overlap().duration() == 1
    assert not talk.to_annotation(exclusive=True).get_overlap()
