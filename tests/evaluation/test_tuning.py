"""Tuning, and the settings file that it writes."""

import json
from dataclasses import replace

import pytest
from scipy.io import wavfile

import voice_detect as vd
from mixes import RATE, conversation
from voice_detect.arrays import unit
from voice_detect.diarization.labelling import Method
from voice_detect.diarization.settings import SHIPPED, shipped
from voice_detect.diarization.timeline import evidence_of
from voice_detect.evaluation import fitting, tuning
from voice_detect.evaluation.der import DiarizationErrors


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made, rows = tmp_path_factory.mktemp("labelled"), []
    for people in 2, 3, 4:
        mix = conversation(people, 7)
        wavfile.write(made / f"mix {people}.wav", RATE, mix.samples)
        rows += [
            f"SPEAKER mix_{people} 1 {t.start} {t.duration} <NA> <NA> {t.speaker} <NA> <NA>\n"
            for t in mix.turns
        ]
    (made / "all.rttm").write_text("".join(rows))
    return made


def test_tuned_settings_are_saved_and_used(folder, tmp_path):
    found = vd.tune(folder)
    assert len(found.cross_validated.recordings) == 3
    assert found.cross_validated.der < found.default.der + 0.02 < 0.25
    found.settings.save(path := tmp_path / "settings.json")
    assert vd.DiarizationSettings.load(path) == found.settings != shipped()
    assert len(vd.diarize(folder / "mix 2.wav", settings=path).speakers) == 2
    replace(found.settings, first_share=1, cluster_distance=0.999).save(path)
    assert len(vd.diarize(folder / "mix 2.wav", settings=path).speakers) == 1


def test_the_scale_of_an_unknown_encoder_is_found():
    """This one's vectors have so much in common that any two have a cosine above 0.8."""
    examples = []
    with vd.Diarizer() as diarizer:
        for mix in (conversation(2 + seed % 3, seed) for seed in range(16)):
            [heard] = evidence_of(diarizer.diarize(mix.samples, sample_rate=RATE))
            vectors = heard.vectors + 0.2 * heard.vectors.any(axis=1, keepdims=True).astype("f4")
            other = replace(heard, vectors=unit(vectors), subsegments=heard.subsegments[:, :0])
            examples.append(tuning.Example(other, list(mix.turns), None))
    start = replace(shipped(), identity="other", nonspeech=())
    before, after = (
        sum((each.score(each.result(Method(k))) for each in examples[10:]), DiarizationErrors())
        for k in (start, fitting.fit(examples[:10], start))
    )
    assert before.confusion > 0.4 * before.speech
    assert after.confusion < 0.1 * after.speech


def test_tuning_needs_labels(folder, tmp_path):
    (tmp_path / "a.wav").write_bytes((folder / "mix 2.wav").read_bytes())
    with (
        pytest.warns(vd.VoiceDetectWarning, match="left out"),
        pytest.raises(vd.InputError, match="two labelled"),
    ):
        vd.tune(tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": "other"}, "not a settings file"),
        ({"version": 1}, "version 1"),
        ({"belde": 0.5}, "'belde' is unknown"),
        ({"bleed": 7}, "bleed must be a number from"),
        ({"noise_seconds": "3"}, "noise_seconds must be a number"),
        ({"centre": [1, None]}, "list of numbers"),
        ({"merging": []}, "must hold `inputs` and `outputs`"),
        ({"merging": {"inputs": {"reach": [1]}, "outputs": [1]}}, "must hold 2 numbers"),
        ({"merging": {"inputs": {"colour": [1, 1]}, "outputs": [1]}}, "no term 'colour'"),
        ({"nonspeech": [1, 2]}, "must hold 194"),
        ({"model": "ecapa", "identity": "ecapa-1"}, "tuned for ecapa"),
    ],
)
def test_bad_settings_are_refused(tmp_path, change, cause):
    (path := tmp_path / "settings.json").write_text(
        json.dumps(json.loads(SHIPPED.read_text()) | change)
    )
    with pytest.raises(vd.InputError, match=cause):
        vd.Diarizer(settings=path)


def test_a_recording_with_no_segment_to_cut_can_be_learnt_from(folder):
    with vd.Diarizer() as diarizer:
        example = tuning.Example.of(diarizer, *next(iter(tuning.labelled_files(folder).items())))
    example.evidence.segments.counts[:] = 2
    taught = fitting.lessons([example], shipped())
    assert not len(taught["changes"].weights) and len(taught["speakers"].weights)
