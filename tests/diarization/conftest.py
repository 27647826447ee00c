import numpy as np
import pytest

import voice_detect as vd
from voice_detect.audio import load


@pytest.fixture(scope="session")
def diarizer():
    with vd.Diarizer() as loaded:
        yield loaded


@pytest.fixture(scope="session")
def voices(samples):
    """Two clips of Alice and one of Bob."""
    return tuple(load(samples / name) for name in ("a1.flac", "a2.flac", "b1.flac"))


@pytest.fixture(scope="session")
def dialogue(voices):
    """Alice, Bob, Alice."""
    return np.concatenate([voices[0], voices[2], voices[1]])


@pytest.fixture(scope="session")
def check():
    """Asserts what must hold for every result."""

    def milliseconds(turns, duration):
        active = np.zeros(int(duration * 1000) + 1, int)
        for turn in turns:
            active[round(turn.start * 1000) : round(turn.end * 1000)] += 1
        return active

    def invariants(result):
        for turns in (result.turns, result.exclusive):
            assert [t.start for t in turns] == sorted(t.start for t in turns)
            for turn in turns:
                assert 0 <= turn.start < turn.end <= result.duration
                assert (turn.start, turn.end) == (round(turn.start, 3), round(turn.end, 3))
                assert 0 <= turn.confidence <= 1
        labels = list(dict.fromkeys(turn.speaker for turn in result.turns))
        assert labels == list(result.speakers) == [f"SPEAKER_{i:02d}" for i in range(len(labels))]
        everyone = milliseconds(result.turns, result.duration)
        assert np.array_equal(milliseconds(result.exclusive, result.duration), everyone > 0)
        for label, speaker in result.speakers.items():
            own, alone = (
                milliseconds([t for t in turns if t.speaker == label], result.duration)
                for turns in (result.turns, result.exclusive)
            )
            assert own.max() == 1
            assert (alone <= own).all()
            assert speaker.talk_time == pytest.approx(own.sum() / 1000)
            assert speaker.vector is None or np.linalg.norm(speaker.vector) == pytest.approx(1)
        return result

    return invariants
