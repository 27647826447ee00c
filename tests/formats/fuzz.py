"""Fuzzes every text parser. Anything but a VoiceDetectError is a finding.

pip install atheris
python tests/formats/fuzz.py CORPUS_FOLDER -max_total_time=600 -timeout=10 -rss_limit_mb=2000
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["voice_detect"]):
    import voice_detect as vd
    from voice_detect.audio.listing import listed_files
    from voice_detect.diarization.settings import SHIPPED
    from voice_detect.evaluation.der import score_turns
    from voice_detect.evaluation.trials import read_trials
    from voice_detect.formats.render import FORMATS, encoded, render, write
    from voice_detect.formats.rttm import read_rttm, read_uem
    from voice_detect.formats.transcripts.attribution import assign_speakers
    from voice_detect.formats.transcripts.reading import read_transcript
    from voice_detect.results import Diarization, Speaker, Turn
    from voice_detect.scoring.calibration import Calibration, Impostors, Logistic
    from voice_detect.scoring.compensation import ChannelModel, Compensation
    from voice_detect.scoring.embeddings import ModelIdentity
    from voice_detect.speakers.excerpts import speaker_samples

TURNS = Turn(0, 1, "A"), Turn(1.2, 1.5, "B"), Turn(1.5, 3, "A")
SPEAKERS = {"A": Speaker("A", 2.5, channel=0), "B": Speaker("B", 0.3)}
RESULT = Diarization(TURNS, TURNS, SPEAKERS, 3.0, file="call.wav")
SAMPLES = np.zeros(48_000, np.float32)


def rttm(path):
    for turns in read_rttm(path).values():
        assert score_turns(turns, TURNS, collar=0.25).der >= 0


def uem(path):
    for spans in read_uem(path).values():
        assert score_turns(TURNS, TURNS, uem=spans).der == 0


def transcript(path):
    before = read_transcript(path)
    after = assign_speakers(RESULT, before)
    texts = (
        "".join(part.text for part in parts) for parts in (before.cues, after.cues, after.words)
    )
    read, cues, words = ("".join(text.split()) for text in texts)
    assert cues == words and (read == cues or any(cue.label in SPEAKERS for cue in after.cues))
    written = {
        format: write(RESULT, format, transcript=after) for format in FORMATS if format != "docx"
    }
    assert len(json.loads(written["json"])["segments"]) == len(after.cues)
    assert written["vtt"].count("-->") == written["srt"].count("-->") == written["vtt"].count("<v ")
    assert written["html"].count("<script") == 2  # the data, and the code


def saved(path):
    for result in vd.load_results(path):
        corrected = result.assign(1, 2, "C").rename({"C": "A"})
        written = {format: write(corrected, format) for format in FORMATS if format != "docx"}
        (again := path.with_name("again")).write_bytes(encoded(written["json"]))
        assert vd.load_result(again).turns == corrected.turns
    speaker_samples(SAMPLES, path, "A", sample_rate=16_000)


def calibration(path):
    loaded = Calibration.load(path)
    assert np.isfinite(loaded.impostors.raised(loaded.threshold, 100))
    assert 0 <= loaded.logistic.probability(0.5) <= 1
    if model := loaded.channels:
        sides = model.sides(np.eye(2, model.common.shape[1]), [1, 60])
        assert np.isfinite(model.line(sides, sides[:1])).all()


def settings(path):
    loaded = vd.DiarizationSettings.load(path)
    loaded.require("campplus", loaded.identity, 192)
    loaded.save(again := path.with_name("again"))
    assert vd.DiarizationSettings.load(again) == loaded


# The first byte says what the rest is.
PARSERS = [rttm, uem, transcript, saved, calibration, settings, read_trials, listed_files]


def seeds(path):
    words = [{"word": " Hi,", "start": 0, "end": 1}, {"word": " 42"}, {"word": "你", "start": 2}]
    segment = {"start": 0, "end": 3, "text": " Hi, 42你"}
    facts = ModelIdentity("m", "i"), "cosine", 0.5, Logistic(9.0, -4.0), Impostors(0.1, 0.1)
    axes = np.eye(2, 3)
    channels = ChannelModel(Compensation(axes, axes), axes, np.ones(4), axes, np.ones(18), 5.0)
    for model in None, channels:
        Calibration(*facts, channels=model).save(path)
        yield calibration, path.read_text()
    yield settings, SHIPPED.read_text()
    yield rttm, render(RESULT, "rttm")
    yield rttm, "title\n" + render(RESULT, "rttm").replace(" ", ";").replace(".", ",")
    yield uem, 'file,channel,start,end\n"call",1,0.5,2\ncall,1,2,3\n'
    yield transcript, json.dumps({"segments": [segment | {"words": words}, segment]})
    yield transcript, json.dumps({"segments": [segment], "words": words})
    yield transcript, json.dumps({"chunks": [{"text": " a.", "timestamp": [0, None]}] * 2})
    yield (
        transcript,
        json.dumps({"transcription": [{"text": "a b", "offsets": {"from": 0, "to": 9}}]}),
    )
    yield transcript, "1\n00:00:00,000 --> 00:00:03,000\n<i>a b. - c</i>\n\n2\n0:3,0 --> 0:4,0\nd\n"
    yield transcript, "WEBVTT\n\nid\n00:00.000 --> 00:03.000 a:b\n<v A>a &amp; b\n\nNOTE c\n"
    for texts in [
        ("a b", "a b\nc<00:01.500><c> d</c>", "c d\ne", "e\nวันนี้ ตลาด"),
        ("<u>a</u> b", "a b", "a <u>b</u>", "<u>a</u> b"),
        ("Ann: a\n- [Bob]: b", "[Music] c", ">> Ann?: " + "d e " * 30, "(speaker 1) f"),
    ]:
        cues = (f"0:0{at}.0 --> 0:0{at + 1}.0\n{text}\n\n" for at, text in enumerate(texts))
        yield transcript, "WEBVTT\n\n" + "".join(cues)
    tokens = [{"text": t, "offsets": {"from": 5, "to": 9}, "p": 1} for t in ("[_BEG_]", " a", "b")]
    yield transcript, json.dumps({"transcription": [segment | {"tokens": tokens, "speaker": "1"}]})
    yield transcript, json.dumps({"segments": [["a b", t, t + 1] for t in (2, 0, 9, 1, 3)]})
    yield saved, render(RESULT, "json")
    yield saved, render(RESULT, "json", transcript=[segment | {"words": words}], embeddings=True)
    yield saved, render(RESULT, "rttm")
    yield read_trials, "1 a.wav b.wav\n0 a.wav c.wav\n"
    yield read_trials, 'enroll,test,label\n"a a",b,target\na,c,nontarget\n'
    yield listed_files, 'file\na.wav\n"b c.flac"\n# d\n'


def main():
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", vd.VoiceDetectWarning)
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "input"
        for number, (parser, text) in enumerate(seeds(path)):
            (corpus / f"seed{number}").write_bytes(bytes([PARSERS.index(parser)]) + text.encode())

        def run(data):
            path.write_bytes(data[1:])
            try:
                PARSERS[sum(data[:1]) % len(PARSERS)](path)
            except vd.VoiceDetectError as error:
                assert str(error)

        atheris.Setup(sys.argv, run)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
