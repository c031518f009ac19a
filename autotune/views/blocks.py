"""What a command says, as plain text in a few shapes. The terminal, Markdown and the page each render these."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

BAR_CHARACTERS = 18

# A `path` is never folded, so that it can be copied. The last four colour the label, or else the whole text.
Style = Literal["heading", "lead", "plain", "aside", "path", "note", "warning", "good", "bad"]


@dataclass(frozen=True)
class Text:
    """One paragraph, which may start with a `label` such as "Warning"."""

    style: Style
    text: str
    label: str = ""


@dataclass(frozen=True)
class Code:
    """Lines to copy."""

    text: str
    language: str = ""


@dataclass(frozen=True)
class Items:
    """A list in which each item is a subject, then the lines that are said of it."""

    items: Sequence[tuple[str, ...]]


@dataclass(frozen=True)
class ShownColumn:
    title: str
    cells: Sequence[str]
    is_figure: bool = True
    spare: int = 0  # a narrow terminal drops columns, the highest first, but none at 0


@dataclass(frozen=True)
class Table:
    """Columns, of which the first `keys` say what a row is. Rows in `breaks` start a new part."""

    columns: Sequence[ShownColumn]
    keys: int = 1
    breaks: Sequence[int] = ()
    bold: Sequence[int] = ()
    bars: Sequence[tuple[float, float]] = ()  # for each row, a time before and after, to be drawn to one scale

    def with_drawn_bars(self) -> Sequence[ShownColumn]:
        """The columns, and then the bars in characters: solid for the time that remains, and light for the saving."""
        if not (longest := max((max(bar) for bar in self.bars), default=0)):
            return self.columns
        lengths = [[round(BAR_CHARACTERS * time / longest) for time in bar] for bar in self.bars]
        bars = ["".ljust(after, "\N{FULL BLOCK}").ljust(before, "\N{LIGHT SHADE}") for before, after in lengths]
        return [*self.columns, ShownColumn("", bars, is_figure=False, spare=1)]


@dataclass(frozen=True, kw_only=True)
class ListEntry:
    """One entry of a list, with labelled lines. A terminal leaves out its code, and the page can open its layer."""

    title: str
    summary: str
    lines: Sequence[tuple[str, str]]
    code: str
    layer: int | None


Block = Text | Code | Items | Table | ListEntry


def table_of(
    rows: Sequence[Mapping[str, str]],
    *,
    words: Collection[str] = (),
    spare: Sequence[str] = (),
    keys: int = 1,
    bold: Sequence[int] = (),
    bars: Sequence[tuple[float, float]] = (),
) -> Table:
    """A table of rows that each map titles to cells, without the columns that stay empty.

    The first column and those in `words` hold text, and the others figures. A narrow terminal drops the columns in
    `spare`, the last one first.
    """
    titles = dict.fromkeys(title for row in rows for title in row)
    columns = [
        ShownColumn(
            title,
            [row.get(title, "") for row in rows],
            is_figure=place > 0 and title not in words,
            spare=spare.index(title) + 1 if title in spare else 0,
        )
        for place, title in enumerate(titles)
    ]
    return Table([column for column in columns if any(column.cells)], keys=keys, bold=bold, bars=bars)


def noted(sentences: Iterable[str]) -> list[Block]:
    return [Text("note", sentence, "Note") for sentence in sentences]


def first_items(items: Sequence[tuple[str, ...]], most: int) -> list[Block]:
    return [Items(items[:most]), *and_more(len(items) - most)] if items else []


def and_more(count: int, rest: str = "raise --top to see them") -> list[Block]:
    return [Text("aside", f"And {count:,} more; {rest}.")] if count > 0 else []
