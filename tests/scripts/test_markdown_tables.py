import pytest

import markdown_tables
from markdown_tables import Table, cpu_name, duration

BEFORE, AFTER = "before\n<!-- t -->\n", "<!-- /t -->\n<!-- u -->\n| its own |\n<!-- /u -->\n"
HEAD = "| A | B | C |\n| --- | --- | --- |\n"
KEYED = Table("t", "A | B | C", keys=2)


@pytest.fixture
def page(tmp_path, monkeypatch):
    (page := tmp_path / "page.md").write_text(BEFORE + AFTER)
    monkeypatch.setattr(markdown_tables, "RESULTS", page)
    return page


def test_a_row_replaces_its_own_and_joins_its_group(page):
    KEYED.write(page, [["a", "x", "1"], ["b", "x", "2"]])
    KEYED.write(page, [["a", "y", "3"], ["a", "x", "4"]])
    assert page.read_text() == f"{BEFORE}{HEAD}| a | x | 4 |\n| a | y | 3 |\n| b | x | 2 |\n{AFTER}"


def test_ordered_rows_come_first(page):
    Table("t", "A | B | C", keys=1, order=["b"]).write(page, ["ax1", "bx2"])
    assert "| b | x | 2 |\n| a | x | 1 |\n" in page.read_text()


@pytest.mark.parametrize("table", [Table("t", "A | B | C"), Table("t", "A | B | D", keys=2)])
def test_no_old_row_stays_without_keys_or_under_a_new_header(page, table):
    KEYED.write(page, [["old", "x", "1"]])
    table.write(page, [["new", "x", "2"]])
    assert "| new |" in page.read_text() and "| old |" not in page.read_text()


def test_each_row_keeps_the_machine_that_it_came_from(page):
    KEYED.write(page, ["ax1", "bx2"], machine="one")
    KEYED.write(page, ["bx3"], machine="another, v1.2")
    first = f"{HEAD}| a | x | 1 |\n\nMeasured on one.\n"
    second = f"{HEAD}| b | x | 3 |\n\nMeasured on another, v1.2.\n"
    assert page.read_text() == f"{BEFORE}{first}\n{second}{AFTER}"
    KEYED.write(page, ["ax4"], machine="another, v1.2")
    both = f"{HEAD}| a | x | 4 |\n| b | x | 3 |\n\nMeasured on another, v1.2.\n"
    assert page.read_text() == BEFORE + both + AFTER


def test_a_bar_in_a_cell_stays_text(page):
    for figure in "12":
        KEYED.write(page, [["a | b", "x", figure]])
    assert page.read_text() == f"{BEFORE}{HEAD}| a \\| b | x | 2 |\n{AFTER}"


def test_a_report_prints_and_writes_only_when_asked(page, capsys):
    KEYED.report(["ax1"], write=False)
    assert "| a | x | 1 |" in capsys.readouterr().out
    assert page.read_text() == BEFORE + AFTER
    Table("t", "A | B | C").report(iter(["ax1", "bx2"]), write=True, setup="2 threads")
    rows = f"| a | x | 1 |\n| b | x | 2 |\n\nMeasured on {cpu_name()}; 2 threads.\n"
    assert page.read_text() == BEFORE + HEAD + rows + AFTER


@pytest.mark.parametrize(
    ("table", "message"), [(Table("v", "A"), "no table marked v"), (KEYED, "does not fit")]
)
def test_a_refused_table_leaves_the_page_alone(page, table, message):
    with pytest.raises(ValueError, match=message):
        table.write(page, [["a"]])
    assert page.read_text() == BEFORE + AFTER


def test_durations():
    shown = [duration(seconds) for seconds in (0.002, 0.0382, 0.214, 2.44, 9.97, 154.2)]
    assert shown == ["2 ms", "38 ms", "0.21 s", "2.4 s", "10 s", "154 s"]
