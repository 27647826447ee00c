"""`tune`, and the options for people with their own data."""

import json
from pathlib import Path

from scipy.io import wavfile

import voice_detect as vd
from mixes import RATE, conversation


def test_tune_writes_settings_that_diarize_takes(expect):
    Path("labelled").mkdir()
    for seed in range(2):
        mix = conversation(2, seed)
        wavfile.write(f"labelled/{seed}.wav", RATE, mix.samples)
        result = vd.Diarization(mix.turns, mix.turns, {}, 60, file=f"{seed}.wav")
        vd.save(result, rttm := f"labelled/{seed}.rttm")
    assert "also an input" in expect("tune", "labelled", "-o", rttm, status=2).stderr
    report = json.loads(expect("tune", "labelled", "-o", "settings.json", "--json").stdout)
    assert report["cross_validated"]["counts_right"] == 2
    options = "--settings", "settings.json", "--speech", "labelled"
    expect("diarize", "labelled", *options, "--format", "rttm", "-o", "found/")
    scored = json.loads(expect("evaluate", "diarization", "labelled", "found", "--json").stdout)
    assert scored["missed"] + scored["false_alarm"] < 0.03 * scored["speech"]
    assert scored["counts_right"] == 2


def test_vad_takes_a_threshold(expect, samples):
    def seconds(threshold):
        done = expect("vad", samples / "a1.flac", "--speech-threshold", threshold, "--json")
        return sum(turn["end"] - turn["start"] for turn in json.loads(done.stdout)["turns"])

    assert seconds(0.05) > seconds(0.95)
    expect("vad", samples / "a1.flac", "--speech-threshold", 2, status=2)
