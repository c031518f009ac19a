"""A table's rows in groups that differ only in their sizes, so that each group is read once and scored in one call."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from autotune.tables.cells import parse_cell
from autotune.tables.columns import COLUMNS, INPUT
from autotune.tables.frames import as_text, schema_of
from autotune.tables.rows import MAX_COUNT, Row
from cost_models.columns import Column
from cost_models.errors import InputError
from cost_models.plans.arrays import Divergence, Figure
from cost_models.plans.distinct import Places
from cost_models.plans.plan import SIZE_COLUMNS
from cost_models.plans.workloads import WORKLOAD_SIZES, Workloads
from cost_models.problem.workload import MAX_TILE_PRODUCTS
from cost_models.vocabulary import TILE_SIDE

SIZES = (*WORKLOAD_SIZES, *SIZE_COLUMNS)
VARYING = (*SIZES, "name", "count", "duration_ns")  # within a group
ROWS_AT_ONCE = 20_000  # whose temporaries take some tens of megabytes
COMMON_ROWS = 2000  # a shape with this many rows has groups of its own, in which ttnn's default is worked out once
LARGEST_USUAL_TILES = (
    2**15
)  # products of larger plan sizes could pass 64 bits, so those rows are scored as Python's ints

_PLAIN_NUMBERS = {int: r"^[0-9]{1,15}$", float: r"^[0-9]{1,15}(\.[0-9]+)?$"}
_USUAL = {
    **{name: COLUMNS[name].bounds or () for name in WORKLOAD_SIZES},
    **dict.fromkeys(SIZE_COLUMNS, (0, LARGEST_USUAL_TILES)),
    "count": (0, MAX_COUNT),
}

Scores = TypeVar("Scores")


class RowGroups:
    """The groups of one table. A row that is no matmul, or whose varying cells are at all unusual, stands alone.

    So whoever reads the first row of each group, in order, meets the table's first bad cell.
    """

    def __init__(self, table: pl.DataFrame, defaults: Mapping[str, object]) -> None:
        self._table = table
        parsed = {name: _parsed(self._cells(name), COLUMNS[name], defaults.get(name)) for name in VARYING}
        self.varying = pl.DataFrame({name: values for name, (values, _) in parsed.items()})
        self._is_unreadable = pl.DataFrame({name: bad for name, (_, bad) in parsed.items()}).max_horizontal()
        self._sizes = {name: self.varying[name].fill_null(1).to_numpy() for name in SIZES}

    def __iter__(self) -> Iterator[Places]:
        """The places of each group's rows, by the order of their first."""
        shared = [self._cells(each.name) for each in INPUT if each.name in self._table and each.name not in VARYING]
        is_alone = pl.lit(self._is_unreadable) | pl.lit(self._is_no_matmul()) | _is_unusual()
        keys = self.varying.select(
            *shared,
            *(pl.col(name).is_null() for name in SIZES),
            common_shape=pl.when(pl.len().over(WORKLOAD_SIZES) >= COMMON_ROWS).then(pl.struct(WORKLOAD_SIZES)),
            has_batches=pl.col("batch").fill_null(1) > 1,
            alone=pl.when(is_alone).then(pl.int_range(pl.len())),
        )
        groups = keys.with_row_index("places").group_by(keys.columns, maintain_order=True).agg("places")
        for places in groups["places"]:
            yield places.to_numpy().astype(np.intp)

    def rows(self, first: Row, places: Places) -> Row:
        """The rows at `places` of the group whose `first` row is given, as one row whose sizes are columns."""
        sizes = {
            name: _scalar_if_equal(self._sizes[name][places])
            for name in (*WORKLOAD_SIZES, *first.plan_cells)
            if name in SIZES
        }
        shape = {name: sizes.pop(name) for name in WORKLOAD_SIZES}
        workload, given = Workloads.like(first.workload, **shape), Workloads.like(first.given, **shape)
        return replace(first, workload=workload, given=given, plan_cells=first.plan_cells | sizes)

    def _cells(self, name: str) -> pl.Series:
        if name not in self._table:
            return pl.repeat(None, self._table.height, dtype=pl.String, eager=True).alias(name)
        return as_text(self._table[name]).str.strip_chars().replace("", None)

    def _is_no_matmul(self) -> pl.Series:
        return self._cells("op").is_not_null() & self._cells("m").is_null()


def scored_in_parts(score: Callable[[Places], Scores], places: Places) -> Iterator[tuple[Places, Scores]]:
    """Score those rows in as few calls as the model allows. Rows that need different branches of it are parted."""
    waiting = np.array_split(places, -(-len(places) // ROWS_AT_ONCE))
    while waiting:
        part = waiting.pop()
        try:
            scores = score(part)
        except Divergence as divergence:
            order = np.argsort(divergence.column, kind="stable")
            _, starts = np.unique(divergence.column[order], return_index=True)
            waiting += np.split(part[order], starts[1:])
        else:
            yield part, scores


def _parsed(cells: pl.Series, column: Column, default: object) -> tuple[pl.Series, pl.Series]:
    """The values of a column of text, and where they are unreadable. Only what is not plain digits goes to Python."""
    dtype = schema_of([column])[column.name]
    default = parse_cell(column, default)
    is_odd = ~cells.str.contains(_PLAIN_NUMBERS.get(column.kind, "")).fill_null(True)
    readings: dict[str, Any] = {}
    for cell in cells.filter(is_odd).unique():
        with suppress(InputError):
            readings[cell] = parse_cell(column, cell)
    values = cells.cast(dtype, strict=False)
    if readings:
        values = cells.replace_strict(readings, default=values, return_dtype=dtype)
    return values if default is None else values.fill_null(default), is_odd & ~cells.is_in(list(readings))


def _is_unusual() -> pl.Expr:
    m, k, n = ((pl.col(name) / TILE_SIDE).ceil() for name in "mkn")
    is_too_large = m * k * n * pl.col("batch").fill_null(1) >= MAX_TILE_PRODUCTS
    return pl.any_horizontal(is_too_large, *(~pl.col(name).is_between(*bounds) for name, bounds in _USUAL.items()))


def _scalar_if_equal(column: NDArray[np.int64]) -> Figure:
    return column if (column != column[0]).any() else column.item(0)
