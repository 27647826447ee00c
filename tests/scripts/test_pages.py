"""The pages' tables against the scripts, which are only parsed because some need torch."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RESULTS, PARITY = ((ROOT / page).read_text("utf-8") for page in ("docs/results.md", "PARITY.md"))
MARKED = re.compile(r"^<!-- ([\w-]+) -->\n(.*?)^<!-- /\1 -->$", re.M | re.S)

# The name and header of each Table(...).
DECLARED = [
    (node.args[0].value, node.args[1].value)
    for script in [*ROOT.glob("scripts/**/*.py"), *ROOT.glob("tests/**/bench.py")]
    for node in ast.walk(ast.parse(script.read_text("utf-8")))
    if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == "Table"
]


def test_each_marker_belongs_to_exactly_one_script():
    marked = [name for name, _ in MARKED.findall(RESULTS + PARITY)]
    assert len(set(marked)) == len(marked) == (RESULTS + PARITY).count("<!--") / 2
    assert sorted(marked) == sorted(name for name, _ in DECLARED)


@pytest.mark.parametrize(("name", "header"), DECLARED, ids=[name for name, _ in DECLARED])
def test_a_table_has_the_columns_that_its_script_writes(name, header):
    lines = dict(MARKED.findall(RESULTS + PARITY))[name].splitlines()
    assert lines[0] == f"| {header} |"
    assert {line.count(" | ") for line in lines if line.startswith("|")} == {header.count(" | ")}


def test_every_result_is_in_a_script_s_table_and_names_its_machine():
    _, _, results = RESULTS.partition("\n## ")
    assert "\n|" not in MARKED.sub("", results)
    for name, table in MARKED.findall(results):
        assert table.splitlines()[-1].startswith("Measured on "), name


def test_the_pages_commands_exist():
    commands = set(re.findall(r"python scripts (\w+)\.(\w+)", RESULTS + PARITY))
    assert commands
    for folder, script in commands:
        assert '"__main__"' in (ROOT / "scripts" / folder / f"{script}.py").read_text("utf-8")
