"""The generated references are those of the present code."""

import inspect
import re
import typing

import pytest

import voice_detect as vd
from manual.write_reference import FOLDER, pages


@pytest.mark.parametrize("name", ["cli.md", "python.md"])
def test_the_page_is_not_stale(name):
    fresh = (FOLDER / name).read_text(encoding="utf-8") == pages()[FOLDER / name]
    assert fresh, "run python scripts manual.write_reference"


def test_every_function_shows_every_keyword_that_it_takes():
    page = pages()[FOLDER / "python.md"]
    for name in vd.__all__:
        assert f"vd.{name}" in page or f"\n{name} = " in page
        if inspect.isfunction(function := getattr(vd, name)):
            expected = set()
            for parameter in inspect.signature(function).parameters.values():
                if typing.get_origin(parameter.annotation) is typing.Unpack:
                    expected |= typing.get_args(parameter.annotation)[0].__annotations__.keys()
                else:
                    expected.add(parameter.name)
            [signature] = re.findall(rf"```text\nvd\.{name}\((.*?)```", page, re.S)
            assert expected <= set(re.findall(r"(\w+): ", signature)), name
