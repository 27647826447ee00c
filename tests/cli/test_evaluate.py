"""evaluate verification and calibrate, mostly on ready vectors."""

import csv
import json
import shutil
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import voice_detect as vd
from mixes import telephone
from voice_detect.audio import load

NAMES = [f"people/{speaker}/{clip}.wav" for speaker in range(40) for clip in range(6)]


def save_vectors(path, noise, *, seed=0, identity=None):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(40, 192)).repeat(6, 0) + noise * random.normal(size=(240, 192))
    identity = identity or vd.Registry().origin.identity
    vd.Embeddings(NAMES, np.float32(rows), "campplus", identity, True).save(path)
    return dict(zip(NAMES, np.float32(rows), strict=True))


def table(path, separator="\t"):
    return list(csv.DictReader(Path(path).read_text().splitlines(), delimiter=separator))


def test_drawn_trials_their_scores_and_the_report_agree(run):
    vectors = save_vectors("v.npz", 2)
    result = run("evaluate", "verification", "v.npz", "-o", "s.tsv", "--det", "det.svg", "--json")
    line, rows = json.loads(result.stdout), table("s.tsv")
    assert (result.exit_code, line["true_pairs"], line["false_pairs"]) == (0, 600, 600)
    scores = [vd.cosine(vectors[row["enroll"]], vectors[row["test"]]) for row in rows]
    assert [float(row["score"]) for row in rows] == pytest.approx(scores, abs=1e-14)
    same = [Path(row["enroll"]).parent == Path(row["test"]).parent for row in rows]
    assert same == [row["label"] == "target" for row in rows]
    assert 0 < line["eer"] == vd.error_rates(scores, same).eer
    assert f"EER {line['eer']:.2%}" in Path("det.svg").read_text()


def test_two_models_are_compared(run):
    save_vectors("good.npz", 1.5)
    save_vectors("poor.npz", 2.5, identity="other")
    result = run("evaluate", "verification", "good.npz", "--vectors", "poor.npz", "--json")
    good, poor = map(json.loads, result.stdout.splitlines())
    difference = poor["minus_first"]["eer"]
    assert difference["value"] == pytest.approx(poor["eer"] - good["eer"])
    assert 0 < difference["low"] < difference["value"] < difference["high"]


def test_failed_trials_are_counted_named_and_written(run):
    np.savez("v.npz", **{"=a": [1.0, 0], "b,c": [1.0, 1], "d": [0, 1.0], "zero": [0.0, 0]})
    Path("list").write_text("=a b,c target\n=a d nontarget\nd gone target\nzero d nontarget\n")
    result = run("evaluate", "verification", "list", "--vectors", "v.npz", "-o", "s.csv")
    assert (result.exit_code, "2 more failed" in result.stdout) == (2, True)
    assert all(words in result.stderr for words in ("no vector for gone", "vector for zero"))
    rows = table("s.csv", ",")
    assert (
        [bool(row["score"]) for row in rows] == [not row["error"] for row in rows] == [1, 1, 0, 0]
    )
    assert (rows[0]["enroll"], rows[0]["test"]) == ("'=a", "b,c")
    with pytest.warns(vd.VoiceDetectWarning, match="2 of 4 trials failed"):
        assert vd.evaluate_verification("list", vectors="v.npz").failed_trials == 2


@pytest.mark.parametrize("speech", [False, True])
def test_each_listed_file_is_embedded_once(tmp_path, samples, speech):
    (path := tmp_path / "trials").write_text("a1 a2 target\na1 b1 nontarget\na2 b1 nontarget\n")
    steps = []
    result = vd.evaluate_verification(
        path, root=samples, speech=speech, progress=lambda *step: steps.append(step)
    )
    assert (steps, result.rates.eer) == ([(1, 3), (2, 3), (3, 3)], 0)
    expected = vd.verify(samples / "a1.flac", samples / "a2.flac").score
    assert result.models[0].scores[0] == pytest.approx(expected, abs=1e-6)


def test_a_folder_of_speakers(run, samples):
    for name in "a1", "a2", "b1":
        Path("people", name[0]).mkdir(parents=True, exist_ok=True)
        shutil.copy(samples / f"{name}.flac", Path("people", name[0]))
    assert "1 true and 1 false pairs" in run("evaluate", "verification", "people").stdout
    assert "4 or more speakers" in run("calibrate", "people").stderr


def test_an_output_never_replaces_an_input(run):
    save_vectors("v.npz", 1)
    for command in ("evaluate", "verification"), ("calibrate",):
        for output, cause in ("v.npz", "also an input"), ("clip.wav", "like a recording"):
            result = run(*command, "v.npz", "-o", output)
            assert (result.exit_code, cause in result.stderr) == (2, True)


def test_calibration_is_fitted_on_some_speakers_and_reported_on_others(run):
    save_vectors("v.npz", 1.5)
    report = json.loads(run("calibrate", "v.npz", "--far", "1%", "--json").stdout)
    fitted, held_out = report["fitted"], report["held_out"]
    assert (fitted["speakers"], held_out["speakers"]) == (20, 20)
    assert fitted["at_threshold"]["false_accept_rate"] == 68 / 6840
    assert 0.004 < held_out["at_threshold"]["false_accept_rate"] < 0.02
    assert (
        vd.calibrate("v.npz", false_accept_rate=0.01).calibration.threshold == report["threshold"]
    )
    assert vd.calibrate("v.npz", seed=1).fitted != (default := vd.calibrate("v.npz")).fitted
    assert default.calibration.threshold == default.fitted.rates.min_dcf_threshold
    assert default.calibration.threshold != default.held_out.rates.min_dcf_threshold


@pytest.mark.parametrize("method", [[], ["--cohort", "others.npz"], ["--plda", "plda.npz"]])
def test_every_command_takes_the_calibration(run, samples, method):
    save_vectors("v.npz", 0.8)
    save_vectors("others.npz", 0.8, seed=1)
    assert run("calibrate", "others.npz", "--fit-plda", "-o", "plda.npz").exit_code == 0
    assert run("calibrate", "v.npz", *method, "-o", "cal.json").exit_code == 0
    run("enroll", "ann", samples / "a1.flac", "--voices", "v.db")
    verified, identified, evaluated = (
        json.loads(run(*command, *method, "--calibration", "cal.json", "--json").stdout)
        for command in [
            ("verify", samples / "a1.flac", samples / "a2.flac"),
            ("identify", samples / "a2.flac", "--voices", "v.db"),
            ("evaluate", "verification", "v.npz"),
        ]
    )
    calibration = vd.Calibration.load("cal.json")
    assert {each["threshold"] for each in (verified, identified, evaluated)} == {
        calibration.threshold
    }
    assert verified["score"] == pytest.approx(identified["score"], rel=1e-6)
    assert verified["probability"] == calibration.logistic.probability(verified["score"])


@pytest.mark.parametrize("command", [["calibrate"], ["evaluate", "verification"]])
def test_a_dash_makes_no_file_of_that_name(run, command):
    save_vectors("v.npz", 2)
    assert run(*command, "v.npz", "-o", "-").exit_code == 2
    assert not Path("-").exists()


def test_speech_is_not_ignored_for_ready_vectors(run):
    save_vectors("v.npz", 2)
    result = run("evaluate", "verification", "v.npz", "--speech")
    assert result.exit_code == 2 and "--speech needs audio" in result.stderr


def test_the_report_names_its_pipeline_and_rates_the_decisions_of_verify(run, samples):
    Path("list").write_text("a1 a2 target\na1 b1 nontarget\ndialogue dialogue target\n")
    command = "evaluate", "verification", "list", "--root", samples
    whole, speech = (json.loads(run(*command, *o, "--json").stdout) for o in ([], ["--speech"]))
    assert (whole["pipeline"], whole["decisions"], speech["pipeline"]) == ("whole", None, "verify")
    assert list(speech["decisions"].values()) == [0, 1 / 2, 0, 1 / 3]
    assert "unlike verify" in run(*command).stdout


def test_no_calibration_of_clean_speech_lets_in_strangers_on_the_telephone(samples):
    verifier, files = vd.Verifier(), sorted(samples.glob("readers/*/*"))
    calls = [verifier.voiceprint(telephone(load(file)), sample_rate=16000) for file in files[::2]]
    new = vd.calibrate(samples / "readers").calibration
    old = replace(new, channels=None)
    default, with_new, with_old = (
        [each.verify(*pair) for pair in combinations(calls, 2)]
        for each in (verifier, vd.Verifier(calibration=new), vd.Verifier(calibration=old))
    )
    assert sum(pair.score >= new.threshold for pair in default) >= 5
    assert not any(with_new)
    assert all(a.threshold >= b.threshold for a, b in zip(with_old, default, strict=True))
