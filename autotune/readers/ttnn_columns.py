"""A table's columns that are not the vocabulary's: ttnn's own names are read, and the others are named."""

import difflib
from contextlib import suppress
from dataclasses import replace

import polars as pl

from autotune.model.listing import Listing, text_frame
from autotune.readers.pasted.keywords import LOOSE_COLUMNS, short
from autotune.readers.ttnn_text import KEYWORD_OF_ATTRIBUTE, read_recorded
from autotune.support.listed import listed
from autotune.tables import columns
from autotune.tables.cells import parse_cell
from autotune.tables.files import KNOWN_NAMES
from autotune.tables.idle import placeholder_notes
from autotune.tables.kinds import own_columns
from autotune.tables.sheets import fold
from codegen.ttnn_calls.spellings import GRID
from cost_models.errors import InputError
from cost_models.vocabulary import Grid

_KEYWORDS = {name: name for name in LOOSE_COLUMNS} | KEYWORD_OF_ATTRIBUTE
TTNN_COLUMNS = {  # by folded name: ttnn's keyword
    name.lower(): keyword
    for name, keyword in _KEYWORDS.items()
    if keyword in LOOSE_COLUMNS and name.lower() not in (*columns.COLUMNS, "bias_tensor")
}
_OF_TIMINGS = ("source_id", "cores_used", "config_source", "separate_activation", "activation_follows", "padded_shape")
_SETTINGS = [column.name for column in (*columns.WORKLOAD, *columns.PLAN)]
_SPELLINGS = {name: name for name in (*(column.name for column in columns.INPUT), "scenario")} | {
    name: "grid_x" if LOOSE_COLUMNS[keyword] == GRID else LOOSE_COLUMNS[keyword]
    for name, keyword in TTNN_COLUMNS.items()
}


def with_ttnn_columns(listing: Listing) -> Listing:
    """The listing with the vocabulary's columns filled from ttnn's, and notes on that and on all that is not read."""
    table, notes, unused = listing.table, [], []
    read = {*KNOWN_NAMES, *_OF_TIMINGS, *(own_columns() if "op" in table.columns else ())}
    for name in listing.table.columns:
        if fold(name) in TTNN_COLUMNS:
            table, note = _filled(table, name)
            notes.append(note)
        elif name not in read:
            nearest = nearest_column(name)
            if "format_version" not in table.columns or nearest in _SETTINGS:  # a result has many columns of its own
                unused.append(f"{short(name)} (did you mean {nearest}?)" if nearest else short(name))
    if unused:
        notes.append(f"Not used, and only passed through: {listed(unused, most=50)}.")
    return replace(listing, table=table, notes=(*listing.notes, *notes, *placeholder_notes(table, listing.places)))


def ttnn_column_cells(name: str, cell: object) -> dict[str, object]:
    """A cell under one of `TTNN_COLUMNS`, written as a table or as ttnn would. One that is neither stays as it is."""
    keyword = TTNN_COLUMNS[name]
    column = LOOSE_COLUMNS[keyword]
    with suppress(InputError):
        if column == GRID and cell is not None:
            return dict(zip(("grid_x", "grid_y"), Grid.parse(cell, keyword), strict=True))
        if column != GRID:
            return {column: parse_cell(columns.COLUMNS[column], cell)}
    with suppress(InputError):
        return read_recorded(f"{keyword} = {cell}").cells
    return {_SPELLINGS[name]: cell}


def nearest_column(name: str) -> str | None:
    """The column nearest in spelling, or else the longest that the name holds, as `batch_size` holds `batch`."""
    folded = fold(name)[:100]
    held = [known for known in _SPELLINGS if len(known) > 1 and f"_{known}_" in f"_{folded}_"]
    close = difflib.get_close_matches(folded, _SPELLINGS, n=1, cutoff=0.85 if held else 0.7)
    if close:
        return _SPELLINGS[close[0]]
    return _SPELLINGS[max(held, key=len)] if held else None


def _filled(table: pl.DataFrame, name: str) -> tuple[pl.DataFrame, str]:
    """Where the table has both, the vocabulary's cell stands."""
    cells = table[name].to_list()
    read = {text: ttnn_column_cells(fold(name), cell) for text, cell in {str(cell): cell for cell in cells}.items()}
    filled = text_frame([read[str(cell)] for cell in cells])
    both = [column for column in filled.columns if column in table.columns]
    for column in filled:
        own = table[column.name].cast(pl.String) if column.name in both else column
        table = table.with_columns(own.fill_null(column))
    note = f"The column {name} is read as {listed(filled.columns or [_SPELLINGS[fold(name)]])}"
    if both:
        note += " where that is empty, and is not used elsewhere"
    if fold(name) == "dtype":
        note += ", as in ttnn; A and B have a_dtype and b_dtype"
    return table, f"{note}."
