"""Tables of measured figures that scripts keep up to date inside a Markdown page."""

from collections.abc import Iterable, Sequence
from pathlib import Path

Row = Sequence[str]


def render(header: Row, rows: Sequence[Row]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def update(
    page: Path, name: str, header: Row, rows: Sequence[Row], *, keys: int, order: Iterable[str] = ()
) -> None:
    """Merge `rows` into the table between `<!-- name -->` and `<!-- /name -->`.

    A row replaces the one whose first `keys` cells are the same. Rows that share their first
    cell stay together, those in `order` first.
    """
    opening, closing = f"<!-- {name} -->\n", f"<!-- /{name} -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(opening)
    table, closed, after = rest.partition(closing)
    if not closed:
        raise ValueError(f"{page}: has no table marked {name}")
    old = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]
    merged = {tuple(row[:keys]): row for row in [*old, *rows]}
    groups = [*order, *(key[0] for key in merged)]
    ordered = sorted(merged.values(), key=lambda row: groups.index(row[0]))
    page.write_text(before + opening + render(header, ordered) + closing + after, encoding="utf-8")
