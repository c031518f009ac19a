"""`predict`: the result columns for every row of a table."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from autotune.model.listing import Listing
from autotune.readers.inputs import Source, load_listing, naming_cells
from autotune.readers.profiler.window import AFTER_LAST_SIGNPOST, Window
from autotune.results.calibration_files import load_calibration
from autotune.tables import columns
from autotune.tables.cells import parse_cell
from autotune.tables.frames import FrameBuilder, schema_of
from autotune.tables.groups import VARYING, RowGroups, scored_in_parts
from autotune.tables.kinds import ROW_KINDS, kind_of
from autotune.tables.results import result_cells
from autotune.tables.rows import Row, read_row, with_defaults
from cost_models.columns import cells_of, stored
from cost_models.cycles.calibration import Calibration
from cost_models.errors import InputError
from cost_models.evaluation import evaluate, evaluate_default
from cost_models.plans.distinct import Places
from cost_models.problem.hardware import Board
from cost_models.versions import FORMAT_VERSION

Cells = Mapping[str, Any]
Scorer = Callable[[Places], Cells]  # gives the result columns of some rows of one group


def predict(
    table: Source | Listing,
    *,
    board: Board | Path | str | None = None,
    defaults: Mapping[str, object] | None = None,
    window: Window = AFTER_LAST_SIGNPOST,
    calibration: Calibration | Path | str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> pl.DataFrame:
    """The table's rows, in order, with their plans completed and the result columns added.

    `table` may be a profiler's CSV, of which `window` chooses a part. `board` serves the rows that name none, and
    `defaults` fill other empty cells. A row with an `op`, and no m, k or n, is another kind of op.
    """
    calibration = load_calibration(calibration)
    defaults = {**(defaults or {}), **naming_cells(board)}
    listing = table if isinstance(table, Listing) else load_listing(table, cells=defaults, window=window)
    groups = RowGroups(listing.table, defaults)
    height = listing.table.height
    own_columns = [column for kind in ROW_KINDS for column in kind.columns]
    inputs, results = (FrameBuilder(height, schema_of((*own_columns, *columns.COLUMNS.values()))) for _ in range(2))
    scorers = list(_read_groups(listing, groups, defaults, calibration, inputs))
    done = 0
    for places, scorer in scorers:
        for part, cells in scored_in_parts(scorer, places):
            results.put(part, cells)
            done += len(part)
            if progress:
                progress(done, height)
    varying = [groups.varying[name] for name in VARYING if name in listing.table or name in defaults]
    return _with_results(listing.table.with_columns(*inputs.frame(), *varying), results.frame()).with_columns(
        calibration=pl.lit(calibration.identity), format_version=pl.lit(FORMAT_VERSION, pl.Int64)
    )


def _read_groups(
    listing: Listing, groups: RowGroups, defaults: Cells, calibration: Calibration, inputs: FrameBuilder
) -> Iterator[tuple[Places, Scorer]]:
    """Read each group's first row, and put the cells that the group shares into `inputs`, in their own types."""
    given = [each for each in columns.INPUT if each.name in (*listing.table.columns, *defaults)]
    shared = [column for column in given if column.name not in VARYING]
    for places in groups:
        cells = listing.table.row(int(places[0]), named=True)
        try:
            kind = kind_of(cells)
            # Another kind of row may have words that a matmul lacks, such as the format uint32
            texts = {each.name: cells.get(each.name) for each in kind.columns if each.kind is str} if kind else {}
            filled = with_defaults({name: cell for name, cell in cells.items() if name not in texts}, defaults)
            if kind:
                scorer = partial(_other_cells, kind.results, kind.read(filled | texts), calibration)
            else:
                scorer = partial(_matmul_cells, groups, read_row(filled), calibration)
            typed = {each.name: stored(parse_cell(each, filled.get(each.name))) for each in shared}
        except InputError as error:
            raise InputError(f"{listing.places[places[0]]} of the table: {error}") from None
        inputs.put(places, {name: texts.get(name, cell) for name, cell in typed.items()})
        yield places, scorer


def _other_cells(
    results: Callable[[Any, Calibration], Cells], row: object, calibration: Calibration, _: Places
) -> Cells:
    return results(row, calibration)


def _matmul_cells(groups: RowGroups, first: Row, calibration: Calibration, places: Places) -> Cells:
    rows = groups.rows(first, places)
    timed: dict[str, Any] = {"timing": rows.timing, "calls_per_sync": rows.calls_per_sync}
    try:
        evaluation = evaluate(rows.case(), calibration, **timed)
    except InputError as error:
        return {"legal": 0, "reason": str(error)}
    default = evaluate_default(rows.given, rows.board, calibration, **timed)
    return cells_of(evaluation.case.plans) | result_cells(evaluation, default)


def _with_results(table: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """Result columns replace those of an earlier prediction. Completed cells fill the columns that describe a row."""
    described = schema_of(column for column in columns.PLAN if column.name not in table)
    blanks = (pl.lit(None, dtype).alias(name) for name, dtype in (described | schema_of(columns.RESULT)).items())
    table = table.with_columns(blanks)
    return table.with_columns(
        cells.cast(table[cells.name].dtype).fill_null(table[cells.name])
        if cells.name in table and table[cells.name].count()
        else cells
        for cells in found
    )
