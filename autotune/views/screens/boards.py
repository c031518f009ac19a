"""What `boards` shows."""

from collections.abc import Iterator

import polars as pl

from autotune.views.blocks import Block, Text, table_of


def boards_screen(boards: pl.DataFrame, *, with_sources: bool) -> Iterator[Block]:
    figures = boards.drop("sources", "l1_reserved_bytes")
    yield table_of([{name.replace("_", " "): _cell(row[name]) for name in row} for row in figures.to_dicts()])
    if not with_sources:
        yield Text("plain", "Each is one chip. `autotune boards n150` gives the source of each figure.")
        return
    for name, sources in boards.select("name", "sources").iter_rows():
        yield from (Text("plain", f"{name} {figure}: {source}") for figure, source in sources.items())


def _cell(value: object) -> str:
    return f"{value:,.10g}" if isinstance(value, int | float) else str(value)
