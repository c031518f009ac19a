"""Blocks in a terminal. No figure is ever cut short: a narrow table loses its spare columns, then goes on below."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.table import Table as RichTable
from rich.text import Text as RichText

from autotune.support.text import folded, printable
from autotune.views.blocks import Block, Code, Items, ListEntry, ShownColumn, Table, Text

GAP = 2
TEXT_SHARE = 0.3  # of the width; where a table is too wide, longer text is folded
_STYLES = {
    "heading": "bold underline",
    "lead": "bold",
    "aside": "dim",
    "note": "yellow",
    "warning": "yellow",
    "good": "bold green",
    "bad": "bold red",
}


def render(console: Console, blocks: Iterable[Block]) -> None:
    """Print the blocks. In a file or a pipe, each paragraph stays on one line."""
    previous = None
    for block in blocks:
        if previous and _stand_apart(previous, block):
            console.print()
        previous = block
        match block:
            case Text():
                console.print(_paragraph(block), soft_wrap=block.style == "path" or not console.is_terminal)
            case Code(text):
                lines = map(printable, text.strip("\n").split("\n"))
                console.print(RichText("\n".join(lines), "cyan"), soft_wrap=True)
            case Items(items):
                _print_items(console, items)
            case ListEntry():
                title = RichText.assemble((printable(block.title), "bold"), " ", printable(block.summary))
                console.print(title, soft_wrap=not console.is_terminal)
                _print_items(console, [(f"   {label}", text) for label, text in block.lines], "dim")
            case Table():
                for place, band in enumerate(_bands(block, console.width)):
                    if place:
                        console.print()
                    console.print(_table(band, block, console.width))


def _stand_apart(previous: Block, block: Block) -> bool:
    """Whether an empty line goes between two blocks. A heading, and a line that ends in a colon, lead into the next."""
    if isinstance(block, Text) and block.style in ("heading", "aside"):
        return block.style == "heading"
    if isinstance(previous, Text) and (previous.style == "heading" or previous.text.endswith(":")):
        return False
    return not (type(previous) is type(block) and isinstance(block, Text | ListEntry))


def _paragraph(block: Text) -> RichText:
    style, text = _STYLES.get(block.style, ""), printable(block.text)
    return RichText.assemble((printable(block.label), style), " ", text) if block.label else RichText(text, style)


def _print_items(console: Console, items: Sequence[tuple[str, ...]], style: str = "bold") -> None:
    """Subjects stand in a column of their own. One that is too long for it stands above its lines."""
    lengths = [cell_len(printable(subject)) for subject, *_ in items]
    indent = max((length for length in lengths if length <= console.width * TEXT_SHARE), default=0) + GAP
    for (subject, *said), length in zip(items, lengths, strict=True):
        margin = RichText(printable(subject), style)
        lines = [RichText(printable(line)) for line in said]
        if console.is_terminal:
            lines = [part for line in lines for part in line.wrap(console, console.width - indent)]
        if length > indent - GAP or not lines:
            console.print(margin, soft_wrap=not console.is_terminal)
            margin = RichText()
        for line in lines:
            console.print(RichText.assemble(margin, " " * (indent - margin.cell_len), line), soft_wrap=True)
            margin = RichText()


def _least_width(column: ShownColumn, screen: int) -> int:
    """A column's width in a tight table. Titles fold between words, and only text folds within one."""
    title = min(max(map(cell_len, printable(column.title).split(" "))), int(screen * TEXT_SHARE))
    cells = max(cell_len(printable(cell)) for cell in column.cells)
    return max(title, cells if column.is_figure else min(cells, int(screen * TEXT_SHARE)))


def _room(columns: Sequence[ShownColumn], screen: int) -> int:
    return screen + GAP - sum(_least_width(column, screen) + GAP for column in columns)


def _bands(table: Table, screen: int) -> list[list[ShownColumn]]:
    """The columns that are shown, as tables that stand one below the other and each repeat the keys."""
    columns = list(table.with_drawn_bars())
    while _room(columns, screen) < 0 and (sparest := max(columns, key=lambda column: column.spare)).spare:
        columns.remove(sparest)
    bands = [columns[: table.keys + 1]]
    for column in columns[table.keys + 1 :]:
        if _room([*bands[-1], column], screen) < 0:
            bands.append(columns[: table.keys])
        bands[-1].append(column)
    return bands if columns else []


def _table(columns: Sequence[ShownColumn], block: Table, screen: int) -> RichTable:
    table = RichTable(
        box=box.HORIZONTALS, border_style="dim", show_edge=False, pad_edge=False, padding=(0, 0, 0, GAP - 1)
    )
    room, widths = max(_room(columns, screen), 0), []
    for column in columns:
        least = _least_width(column, screen)
        widths.append(min(least + room, max(cell_len(printable(cell)) for cell in (column.title, *column.cells))))
        room -= widths[-1] - least
        justify: JustifyMethod = "right" if column.is_figure else "left"
        table.add_column(RichText(printable(column.title)), justify=justify, overflow="fold", width=widths[-1])
    for place, row in enumerate(zip(*(column.cells for column in columns), strict=True)):
        cells = (RichText(folded(printable(cell), width)) for cell, width in zip(row, widths, strict=True))
        table.add_row(*cells, end_section=place + 1 in block.breaks, style="bold" if place in block.bold else None)
    return table
