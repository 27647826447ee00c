"""Writes docs/reference/cli.md and docs/reference/python.md from the code."""

from pathlib import Path

from manual import cli_page, python_page

FOLDER = Path(__file__).parents[2] / "docs" / "reference"
NOTICE = "<!-- Generated: change the code, then run `python scripts manual.write_reference`. -->"


def pages() -> dict[Path, str]:
    makers = {"cli.md": cli_page.paragraphs, "python.md": python_page.paragraphs}
    return {FOLDER / name: "\n\n".join([NOTICE, *make()]) + "\n" for name, make in makers.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
