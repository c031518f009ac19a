"""Writing an experiment's figures into the manual."""

from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """In Markdown. The first column is text, and the others are figures."""
    lines = [titles, ["---", *["--:"] * (len(titles) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def rewrite(page: str, marker: str, text: str) -> None:
    """Print the text, and put it between `<!-- marker -->` and `<!-- /marker -->` in that page of docs/."""
    print(text)
    path, start, end = ROOT / "docs" / page, f"<!-- {marker} -->\n", f"<!-- /{marker} -->"
    before, rest = path.read_text(encoding="utf-8").split(start)
    path.write_text(f"{before}{start}{text}\n{end}{rest.split(end)[1]}", encoding="utf-8")
