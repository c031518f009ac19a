"""A report in a terminal. No figure is ever cut short: a narrow table loses its spare columns, then goes on below."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from autotune.api.report import Report
from autotune.support.text import folded, printable
from autotune.views import blocks
from autotune.views.blocks import ShownColumn

GAP = 2
TEXT_SHARE = 0.3  # of the width; a longer name is folded
_STYLES = {"heading": "bold underline", "lead": "bold", "aside": "dim"}


def show(console: Console, report: Report, out: Path | None) -> None:
    for previous, block in zip((None, *report.blocks), report.blocks, strict=False):
        if previous and _starts_a_part(previous, block):
            console.print()
        for renderable in _set(block, console.width):
            console.print(renderable)
    if out:
        console.print(f"\nWritten to {printable(out)}", soft_wrap=True)


def _starts_a_part(previous: blocks.Block, block: blocks.Block) -> bool:
    before, kind = (getattr(each, "style", "table") for each in (previous, block))
    return kind == "heading" or (kind == "table" and before != "heading") or (kind == "note" and before != "note")


def _set(block: blocks.Block, width: int) -> Iterator[RenderableType]:
    match block:
        case blocks.Text("note", text):
            yield Text.assemble(("Note ", "yellow"), printable(text))
        case blocks.Text(style, text):
            yield Text(printable(text), style=_STYLES.get(style, ""))
        case blocks.Items(items):
            grid = Table.grid(padding=(0, GAP, 0, 0))
            grid.add_column(style="bold", overflow="fold", max_width=int(width * TEXT_SHARE))
            grid.add_column(overflow="fold")
            for subject, *lines in items:
                grid.add_row(printable(subject), "\n".join(map(printable, lines)))
            yield grid
        case blocks.Table():
            for place, band in enumerate(_bands(block, width)):
                yield Padding(_table(band, block.breaks, width), (int(place > 0), 0, 0, 0), expand=False)


def _width(column: ShownColumn, screen: int) -> int:
    """Titles fold between words, and only text folds within one."""
    title = min(max(map(cell_len, printable(column.title).split(" "))), int(screen * TEXT_SHARE))
    cells = max(cell_len(printable(cell)) for cell in column.cells)
    return max(title, cells if column.is_figure else min(cells, int(screen * TEXT_SHARE)))


def _fits(columns: Sequence[ShownColumn], screen: int) -> bool:
    return sum(_width(column, screen) + GAP for column in columns) - GAP <= screen


def _bands(table: blocks.Table, screen: int) -> list[list[ShownColumn]]:
    columns = list(table.columns)
    while not _fits(columns, screen) and (sparest := max(columns, key=lambda column: column.spare)).spare:
        columns.remove(sparest)
    keys = columns[: table.keys]
    bands = [columns[: table.keys + 1]]
    for column in columns[table.keys + 1 :]:
        if not _fits([*bands[-1], column], screen):
            bands.append([*keys])
        bands[-1].append(column)
    return bands


def _table(columns: Sequence[ShownColumn], breaks: Sequence[int], screen: int) -> Table:
    table = Table(box=box.HORIZONTALS, border_style="dim", show_edge=False, pad_edge=False, padding=(0, 0, 0, GAP - 1))
    widths = [_width(column, screen) for column in columns]
    for column, width in zip(columns, widths, strict=True):
        justify: JustifyMethod = "right" if column.is_figure else "left"
        table.add_column(printable(column.title), justify=justify, overflow="fold", width=width)
    for place, row in enumerate(zip(*(column.cells for column in columns), strict=True), start=1):
        cells = (folded(printable(cell), width) for cell, width in zip(row, widths, strict=True))
        table.add_row(*cells, end_section=place in breaks)
    return table
