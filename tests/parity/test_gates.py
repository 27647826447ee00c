"""The gates themselves: each can fail, and the command's exit status says what happened."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import parity
from gates import table
from gates.baseline import Baseline, Case, Origin
from gates.clips import Clip, read_recordings
from gates.compare import compare
from voice_detect.native import Network


def failures(expected, actual, precision="exact", kind="speech", samples=16000):
    def arrays(stages):
        return {name: np.array(values, np.float32) for name, values in stages.items()}

    cases = [
        Case(Clip(kind, samples, i), np.zeros(1), arrays(each)) for i, each in enumerate(expected)
    ]
    return compare(cases, {"alone": list(map(arrays, actual))}, precision).failures


@pytest.mark.parametrize(
    ("stage", "kind", "precision", "limit"),
    [
        ("fbank", "speech", "exact", 1e-3),
        ("encoder_out", "speech", "exact", 1e-3),
        ("probabilities", "speech", "exact", 1e-5),
        ("probabilities", "tone", "exact", 5e-5),
        ("probabilities", "speech", "fast", 1e-2),
        ("probabilities", "speech", "int8", 0.1),
        ("age", "speech", "exact", 0.01),
    ],
)
def test_limits(stage, kind, precision, limit):
    zero = [{stage: [[0, 0]]}]
    assert not failures(zero, [{stage: [[0, 0.99 * limit]]}], precision, kind)
    assert "at [0, 1]" in failures(zero, [{stage: [[0, -1.01 * limit]]}], precision, kind)[0]


@pytest.mark.parametrize("precision", ["exact", "fast"])
@pytest.mark.parametrize(
    ("ours", "fault"),
    [({}, "missing"), ({"fbank": [[0]]}, "shape"), ({"fbank": [[0, np.nan]]}, "not finite")],
)
def test_a_stage_that_cannot_be_compared_fails(ours, fault, precision):
    assert failures([{"fbank": [[0, 0]]}], [ours], precision)[0].startswith(f"fbank: {fault}")


def test_another_top_class_fails_within_the_limit():
    close = [0.5 + 1e-6, 0.5 - 1e-6]
    assert "top class" in failures([{"probabilities": close}], [{"probabilities": close[::-1]}])[0]


def at_angles(*angles):
    return [{"embedding": [np.cos(angle), np.sin(angle)]} for angle in angles]


def test_cosine_gate():
    assert not failures(at_angles(0), at_angles(0.014), "fast")
    assert failures(at_angles(0), at_angles(0.0143), "fast")[0].startswith("cosine")


def test_int8_is_held_to_its_cosine_from_one_second():
    assert not failures(at_angles(0), at_angles(0.099), "int8")
    assert failures(at_angles(0), at_angles(0.101), "int8")[0].startswith("cosine")
    assert not failures(at_angles(0), at_angles(0.101), "int8", samples=15999)
    assert failures(at_angles(0), at_angles(0.101), "fast", samples=15999)


def test_a_verdict_can_fail_where_the_cosine_holds():
    assert not failures(at_angles(0, 1.5), at_angles(0, 1.504), "fast")
    [failure] = failures(at_angles(0, 1.5), at_angles(0, 1.506), "fast")
    assert failure.startswith("verdict")


@pytest.fixture
def baseline(real, tmp_path):
    """Our own CAM++ as its reference, with the model beside it."""
    shutil.copy(real("campplus"), tmp_path / "own.gguf")
    network, recordings = Network(real("campplus")), read_recordings()
    clips = {clip: clip.render(recordings) for clip in (Clip("speech", 8000), Clip("speech", 720))}
    cases = [Case(clip, samples, network.stages(samples)) for clip, samples in clips.items()]
    path = tmp_path / "own.baseline.gguf"
    Baseline(Origin("own", "own", "ours", "", {"fbank": 2e-3}), cases).write(path)
    return path


def check(*arguments):
    return parity.main([*map(str, arguments), "--precision", "exact"])


def test_77_is_only_for_absent_files(baseline, tmp_path):
    absent, model = tmp_path / "absent.baseline.gguf", tmp_path / "own.gguf"
    assert check(baseline) == 0
    assert check(absent) == check(baseline, "-m", absent) == check(baseline, absent) == 77
    assert check(baseline, "--device", "none") == check(model, "-m", model) == 1
    model.write_bytes(model.read_bytes()[:-100])
    assert check(baseline) == check(baseline, absent) == 1


def test_the_first_failing_stage_is_named(baseline, capsys):
    stored = Baseline.read(baseline)
    first, second = stored.cases
    first = replace(first, stages=first.stages | {"embedding": -first.stages["embedding"]})
    stages = second.stages | {"encoder_out": second.stages["encoder_out"] + 1}
    Baseline(stored.origin, [first, replace(second, stages=stages)]).write(baseline)
    assert check(baseline) == 1
    assert "fails at encoder_out: max|d| 1.00e+00" in capsys.readouterr().out


def test_the_shortest_accepted_clip_must_be_covered(baseline, capsys):
    stored = Baseline.read(baseline)
    Baseline(stored.origin, stored.cases[:1]).write(baseline)
    assert check(baseline) == 1
    assert "accepts 7999 samples" in capsys.readouterr().out


def test_the_gates_write_their_row(baseline, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "PAGE", shutil.copy(table.PAGE, tmp_path / "PARITY.md"))
    assert check(baseline, "--write") == check(baseline, "--write") == 0
    figures, reference = [
        line for line in table.PAGE.read_text("utf-8").splitlines() if line.startswith("| own ")
    ]
    assert "| exact | own |" in figures and "†" in figures and figures.endswith("| pass |")
    assert "`fbank` (2.0e-03)" in reference
