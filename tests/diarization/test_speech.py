"""Where speech is: by a threshold, or as the user says."""

import numpy as np
import pytest

import voice_detect as vd

RATE = 16000
REGIONS = [(0.0, 4.0), (5.5, 7.5), (9.0, 9.1)]


def covered(result):
    spans = [(turn.start, turn.end) for turn in result.exclusive]
    return vd.results.join_spans(np.reshape(spans, (-1, 2)))[0]


@pytest.mark.parametrize("kind", ["pairs", "rttm", "uem", "folder"])
def test_given_speech_is_labelled_whole_and_nothing_else(diarizer, samples, tmp_path, check, kind):
    rows = (f"SPEAKER dialogue 1 {a} {b - a} <NA> <NA> x <NA> <NA>\n" for a, b in REGIONS)
    (tmp_path / "a.rttm").write_text("".join(rows))
    (tmp_path / "a.uem").write_text("".join(f"dialogue 1 {a} {b}\n" for a, b in REGIONS))
    speech = {"pairs": [*REGIONS[::-1], (1, 2)], "folder": tmp_path}.get(
        kind, tmp_path / f"a.{kind}"
    )
    result = check(diarizer.diarize(samples / "dialogue.m4a", speech=speech))
    np.testing.assert_allclose(covered(result), REGIONS, atol=0.02)
    assert len(result.speakers) == 2


@pytest.mark.parametrize(("length", "speech"), [(RATE, []), (RATE, [(5, 6)]), (2000, [(0, 1)])])
def test_speech_that_is_not_in_the_audio_gives_no_turns(diarizer, dialogue, length, speech):
    assert diarizer.diarize(dialogue[:length], sample_rate=RATE, speech=speech).turns == ()


@pytest.mark.parametrize(
    "speech", [[(2, 1)], [(-1, 1)], [(0, np.nan)], [1, 2], {"other": [(0, 1)]}]
)
def test_bad_regions_are_refused_before_the_audio_is_opened(diarizer, speech):
    with pytest.raises(vd.InputError, match="speech"):
        diarizer.diarize("absent.wav", speech=speech)


def test_a_lower_threshold_finds_more_speech_in_both_calls(dialogue):
    found = []
    for threshold in 0.1, 0.5, 0.95:
        options = {"sample_rate": RATE, "speech_threshold": threshold, "precision": "fast"}
        found.append(vd.vad(dialogue, **options).speech_seconds)
        assert np.diff(covered(vd.diarize(dialogue, **options))).sum() == pytest.approx(
            found[-1], abs=0.3
        )
    assert found[0] > found[1] > found[2]
    for call in vd.vad, vd.diarize:
        with pytest.raises(vd.InputError, match="speech threshold"):
            call("absent.wav", speech_threshold=1)
