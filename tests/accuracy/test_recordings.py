"""Diarization of the long conversations and the real meetings and calls in ../shared/data."""

import numpy as np
import pytest

import voice_detect as vd
from accuracy.measure_diarization import reference, score
from voice_detect.diarization.labelling import assign
from voice_detect.diarization.timeline import evidence_of
from voice_detect.results import SpeakerCount


@pytest.fixture(scope="module")
def diarizer():
    with vd.Diarizer() as loaded:
        yield loaded


def test_conversations(diarizer, shared):
    errors, files = vd.DiarizationErrors(), sorted(shared.glob("conversations/*.opus"))
    for audio in files:
        result = diarizer.diarize(audio)
        assert len(result.speakers) == len({turn.speaker for turn in reference(audio)}), audio.name
        errors += score(audio, result)
    assert len(files) == 8
    assert errors.der <= 0.10


def test_meetings(diarizer, shared):
    errors = [score(audio, diarizer.diarize(audio)) for audio in shared.glob("meetings/*.flac")]
    assert len(errors) == 10
    assert sum(errors, vd.DiarizationErrors()).der <= 0.17


def test_real_calls_have_the_right_count(diarizer, shared):
    files = sorted(shared.glob("talk/*.opus"))
    assert [len(diarizer.diarize(audio).speakers) for audio in files] == [2, 2, 2, 1]


def test_hours_of_the_same_people_are_as_many_people(diarizer, shared):
    [evidence] = evidence_of(diarizer.diarize(shared / "conversations" / "mix_4spk_room.opus"))
    laps, rows = np.divmod(np.arange(24 * len(evidence.spans)), len(evidence.spans))
    longer = evidence.take(rows)
    longer.segments.spans[:] += 40_000 * laps[:, None]
    longer.segments.windows[:] += 200 * laps[:, None]
    assert len(set(assign(longer, SpeakerCount(), diarizer._method).speakers[:, 0])) == 4
