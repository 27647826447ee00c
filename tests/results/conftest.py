from pathlib import Path

import numpy as np
import pytest

from voice_detect.diarization.result import Diarization, Speaker, Turn, talk_times


@pytest.fixture(scope="session")
def data():
    return Path(__file__).parent / "data"


@pytest.fixture(scope="session")
def make_result():
    """A diarization from (start, end, speaker) rows; in overlap, the earlier turn leads."""

    def make(*rows, vectors=None, duration=None, file="call.wav", **fields):
        turns = tuple(sorted((Turn(*row) for row in rows), key=lambda turn: turn.start))
        exclusive, clock = [], 0.0
        for turn in turns:
            if turn.end > clock:
                exclusive.append(Turn(max(clock, turn.start), turn.end, turn.speaker))
                clock = turn.end
        speakers = {
            label: Speaker(label, seconds, _unit((vectors or {}).get(label)))
            for label, seconds in talk_times(turns).items()
        }
        duration = clock if duration is None else duration
        return Diarization(turns, tuple(exclusive), speakers, duration, file=file, **fields)

    return make


def _unit(vector):
    return None if vector is None else np.float32(vector / np.linalg.norm(vector))


@pytest.fixture
def run(run):
    """Also checks the command's exit status."""

    def checked(*args, status=0, stdin=None):
        result = run(*args, stdin=stdin)
        assert result.exit_code == status, result.output
        assert "internal error" not in result.stderr
        return result

    return checked
