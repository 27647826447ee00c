import pytest

import voice_detect as vd
from make_mixes import RECIPES, make
from measure_diarization import reference, score
from voice_detect.evaluation.diarization import DiarizationErrors, score_turns


def test_conversations(diarizer, shared):
    errors, files = DiarizationErrors(), sorted(shared.glob("conversations/*.opus"))
    for audio in files:
        result = diarizer.diarize(audio)
        assert len(result.speakers) == len({turn.speaker for turn in reference(audio)}), audio.name
        errors += score(audio, result)
    assert len(files) == 8
    assert errors.der <= 0.10


def test_meetings(diarizer, shared):
    errors = [score(audio, diarizer.diarize(audio)) for audio in shared.glob("meetings/*.flac")]
    assert len(errors) == 10
    assert sum(errors, DiarizationErrors()).der <= 0.19


# The two callers of this seed are alike enough to be merged at the wide band's distance.
@pytest.mark.parametrize(
    ("name", "seed"), [("one-sentence", 0), ("overlap", 0), ("rapid", 100), ("telephone", 3)]
)
def test_hard_mixes(diarizer, shared, name, seed):
    mix, placed = make(RECIPES[name], shared / "speakers", [seed, list(RECIPES).index(name)])
    turns = [vd.Turn(at / 16000, (at + len(sound)) / 16000, who) for at, sound, who in placed]
    result = diarizer.diarize(mix, sample_rate=16000)
    errors = score_turns(turns, result)
    assert len(result.speakers) == len({turn.speaker for turn in turns})
    assert errors.confusion < 0.1 * errors.speech
