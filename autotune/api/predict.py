"""`predict`: the result columns for every row of a table."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from autotune.model.listing import Listing
from autotune.readers.inputs import Source, load_listing, naming_cells
from autotune.readers.profiler.window import AFTER_LAST_SIGNPOST, Window
from autotune.results.calibration_files import load_calibration
from autotune.search.loop import Progress
from autotune.search.tuning import evaluate_default
from autotune.tables import columns
from autotune.tables.cells import parse_cell
from autotune.tables.frames import schema_of
from autotune.tables.kinds import kind_of
from autotune.tables.results import result_cells
from autotune.tables.rows import Row, read_row, with_defaults
from cost_models.columns import Column, cells_of, stored
from cost_models.cycles.calibration import Calibration
from cost_models.errors import InputError
from cost_models.evaluation import Evaluation, evaluate
from cost_models.problem.hardware import Board
from cost_models.versions import FORMAT_VERSION


def predict(
    table: Source | Listing,
    *,
    board: Board | Path | str | None = None,
    defaults: Mapping[str, object] | None = None,
    window: Window = AFTER_LAST_SIGNPOST,
    calibration: Calibration | Path | str | None = None,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """The table's rows, in order, with their plans completed and the result columns added.

    `table` may be a profiler's CSV, of which `window` chooses a part. `board` serves the rows that name none, and
    `defaults` fill other empty cells. A row with an `op`, and no m, k or n, is a move or an element-wise op.
    """
    calibration, defaults = load_calibration(calibration), {**(defaults or {}), **naming_cells(board)}
    listing = table if isinstance(table, Listing) else load_listing(table, cells=defaults, window=window)
    given = [column for column in columns.INPUT if column.name in (*listing.table.columns, *defaults)]
    rows, inputs = [], []
    for place, cells in zip(listing.places, listing.table.iter_rows(named=True), strict=True):
        try:
            row, typed = _read(cells, defaults, given)
        except InputError as error:
            raise InputError(f"{place} of the table: {error}") from None
        rows.append(row)
        inputs.append(typed)

    default_of = cache(partial(evaluate_default, calibration=calibration))
    predicted = []
    for row, typed in zip(rows, inputs, strict=True):
        found = _matmul_cells(row, calibration, default_of) if isinstance(row, Row) else row(calibration)
        predicted.append({**typed, **found})
        if progress:
            progress(len(predicted), len(rows))
    return listing.table.with_columns(
        *pl.DataFrame(predicted, schema=schema_of((*given, *columns.PLAN, *columns.RESULT))),
        calibration=pl.lit(calibration.identity),
        format_version=pl.lit(FORMAT_VERSION, pl.Int64),
    )


def _read(
    cells: Mapping[str, object], defaults: Mapping[str, object], given: Sequence[Column]
) -> tuple[Row | Callable[[Calibration], Mapping[str, Any]], dict[str, Any]]:
    """What a row says, and its cells in the columns' own types. A move's formats, such as uint32, stay as written."""
    kind = kind_of(cells)
    texts = [column.name for column in kind.columns if column.kind is str] if kind else []
    as_written = {name: cells[name] for name in texts if name in cells}
    filled = with_defaults({name: cell for name, cell in cells.items() if name not in as_written}, defaults)
    typed = {column.name: stored(parse_cell(column, filled.get(column.name))) for column in given}
    return partial(kind.results, kind.read({**filled, **as_written})) if kind else read_row(filled), typed | as_written


def _matmul_cells(row: Row, calibration: Calibration, default_of: Callable[..., Evaluation | None]) -> dict[str, Any]:
    timed: dict[str, Any] = {"timing": row.timing, "calls_per_sync": row.calls_per_sync}
    try:
        case = row.case()
        evaluation = evaluate(case, calibration, **timed)
    except InputError as error:
        return {"legal": 0, "reason": str(error)}
    return cells_of(case.plan) | result_cells(evaluation, default_of(row.given, row.board, **timed))
