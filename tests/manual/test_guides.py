"""Runs the code of every guide. "The manual" in docs/architecture.md has the conventions."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import voice_detect as vd

ROOT = Path(__file__).parents[2]
GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
FENCE = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.M | re.S)


def present(need):
    """Whether a catalogued model is stored, a file exists, or a module can be imported."""
    models = {model.name: model for model in vd.list_models()}
    if need in models:
        return models[need].path is not None
    if not need.isidentifier():
        return Path(need).exists()
    return importlib.util.find_spec(need) is not None


@pytest.fixture
def follow(tmp_path, samples, monkeypatch, capfd):
    """Runs a page's blocks in what looks like a clone after scripts/test.sh; counts those run."""
    shutil.copytree(samples, tmp_path / "samples")
    if store := os.environ.get("VOICE_DETECT_MODELS"):
        (tmp_path / "build").mkdir()
        (tmp_path / "build/models").symlink_to(Path(store).resolve())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    def follow(page):
        names, printed, count = {"__name__": "__main__"}, None, 0
        for language, words, code in FENCE.findall(page):
            marks = dict(word.partition("=")[::2] for word in words.split())
            assert marks.keys() <= {"needs", "exit", "output"}, f"unknown mark in{words}"
            if "output" in marks and printed is not None:
                assert all(line in printed for line in code.splitlines()), f"{code}\n{printed}"
            if language not in ("sh", "python"):
                continue
            if "needs" in marks and not all(map(present, marks["needs"].split(","))):
                printed = None
                continue
            status = 0
            if language == "sh":
                status = subprocess.run(["bash", "-euo", "pipefail", "-c", code]).returncode
            else:
                exec(code, names)
            printed, errors = capfd.readouterr()
            assert status == int(marks.get("exit", 0)), f"{code}\n{printed}{errors}"
            count += 1
        return count

    return follow


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_guide(follow, guide):
    if not follow(guide.read_text(encoding="utf-8")):
        pytest.skip("every block needs something that is absent")


def test_readme(follow):
    assert follow((ROOT / "README.md").read_text(encoding="utf-8").partition("\n## Use\n")[2])


@pytest.mark.parametrize(
    "page",
    [
        "```sh\nfalse\ntrue\n```",
        "```sh exit=1\ntrue\n```",
        "```sh needs=campplus,numpy,samples/a1.flac\nfalse\n```",
        "```sh neds=aasist\ntrue\n```",
        "```python\nassert False\n```",
        "```sh\necho one\n```\n```text output\ntwo\n```",
    ],
)
def test_a_wrong_guide_fails(follow, page):
    with pytest.raises(AssertionError):
        follow(page)
