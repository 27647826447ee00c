"""Tables of measured figures, which scripts keep up to date between markers in a Markdown page.

To add one, declare a `Table` in the script that measures it, and put `<!-- NAME -->` and
`<!-- /NAME -->` on two lines of docs/results.md, beside its method and its command.
"""

import argparse
import platform
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

RESULTS = Path(__file__).parents[1] / "docs" / "results.md"

Row = Sequence[str]

# A header, its rule, its rows, and perhaps the machine that they come from.
_BLOCK = re.compile(r"^\| (.*) \|\n\| ---.*\n((?:\|.*\n)*)(?:\nMeasured on (.*)\.\n)?", re.M)


@dataclass(frozen=True)
class Table:
    name: str
    header: str  # "Job | Threads | Time"
    keys: int = 0  # the leading cells that identify a row; with none, a run replaces every row
    order: Collection[str] = ()  # first cells, whose rows come first and in this order

    def report(self, rows: Iterable[Row], *, write: bool, setup: str = "") -> None:
        """Prints each row as it comes, and with `write` puts it in docs/results.md.

        `setup` is what the figures depend on besides the CPU, such as the number of threads.
        """
        titles, done = self.header.split(" | "), list[Row]()
        for row in rows:
            if not done:
                print(f"\n{_line(titles)}")
            print(_line(map(str.ljust, row, map(len, titles))), flush=True)
            done.append(row)
            if write:
                self.write(RESULTS, done, machine="; ".join(filter(None, [cpu_name(), setup])))

    def write(self, page: Path, rows: Sequence[Row], *, machine: str = "") -> None:
        """Merges `rows` into the page. The rows that stay keep the machine that they came from."""
        if any(len(row) != len(self.header.split(" | ")) for row in rows):
            raise ValueError(f"{self.name}: a row does not fit the header {self.header}")
        opening, closing = f"<!-- {self.name} -->\n", f"<!-- /{self.name} -->"
        before, _, rest = page.read_text(encoding="utf-8").partition(opening)
        old, closed, after = rest.partition(closing)
        if not closed:
            raise ValueError(f"{page}: has no table marked {self.name}")

        lines = [(_line(cell.replace("|", r"\|") for cell in row), machine) for row in rows]
        if self.keys:
            lines = self._merged([*self._lines_of(old), *lines])
        blocks = [
            self._block([line for line, its in lines if its == each], each)
            for each in dict.fromkeys(its for _, its in lines)
        ]
        page.write_text(before + opening + "\n".join(blocks) + closing + after, encoding="utf-8")

    def _lines_of(self, text: str) -> list[tuple[str, str]]:
        """Each row and its machine. Rows under another header are out of date."""
        return [
            (line, machine)
            for header, lines, machine in _BLOCK.findall(text)
            for line in lines.splitlines()
            if header == self.header
        ]

    def _merged(self, lines: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """The last row of each key. Rows that share their first cell stay together."""
        by_key = {tuple(line[2:].split(" | ")[: self.keys]): (line, its) for line, its in lines}
        groups = [*self.order, *(key[0] for key in by_key)]
        return [by_key[key] for key in sorted(by_key, key=lambda key: groups.index(key[0]))]

    def _block(self, lines: list[str], machine: str) -> str:
        titles = self.header.split(" | ")
        caption = ["", f"Measured on {machine}."] if machine else []
        return "\n".join([_line(titles), _line(["---"] * len(titles)), *lines, *caption, ""])


def add_write_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--write", action="store_true", help="put the figures in docs/results.md")


def duration(seconds: float) -> str:
    """To two digits, or to the second if it has more."""
    value, unit = (seconds * 1000, "ms") if seconds < 0.0995 else (seconds, "s")
    return f"{value:.2g} {unit}" if value < 10 else f"{value:.0f} {unit}"


def cpu_name() -> str:
    """With its family and model numbers, since virtual machines give only a vague name."""
    if not (path := Path("/proc/cpuinfo")).exists():
        return platform.processor()
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", path.read_text(), re.MULTILINE))
    if "model name" not in facts:
        return platform.machine()
    return f"{facts['model name']}, family {facts.get('cpu family')}, model {facts.get('model')}"


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
