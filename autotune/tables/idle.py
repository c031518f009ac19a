"""Notes on cells that were given and change nothing, and on those that were missing and had to be chosen."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from autotune.support.listed import listed
from autotune.tables import columns
from autotune.tables.cells import parse_cells, placeholders
from autotune.tables.frames import as_text
from codegen.ttnn_calls.spellings import GRID, SPELLINGS
from cost_models.columns import cells_of, stored
from cost_models.families.common.case import Case
from cost_models.problem.workload import Workload

_SHARD_PARTS = ("cores", "grid", "orientation", "shape")
_REQUIRED = (
    "in0_block_w",
    "per_core_m",
    "per_core_n",
    "subblock_h",
    "subblock_w",
)  # by ttnn, of a config that has them


def idle_notes(cells: Mapping[str, object], workload: Workload, case: Case | None = None) -> Iterator[str]:
    """`cells` are what the user gave for `workload`, and for the plan of `case`."""
    given = parse_cells(columns.WORKLOAD, cells)
    causes = {"bias_dtype": "there is no bias"} if not workload.bias else {}
    if not workload.addcmul:
        causes["gate_dtype"] = "addcmul is off"
    if workload.batch == 1 and not workload.experts:
        causes |= dict.fromkeys(("a_batched", "b_batched"), "batch is 1")
    for name, tensor in workload.tensors.items():
        if not tensor.memory.is_sharded:
            causes |= {f"{name}_shard_{part}": f"{name}_memory is {tensor.memory}" for part in _SHARD_PARTS}
    for name, cause in causes.items():
        if name in given and given[name] != columns.COLUMNS[name].default:
            yield f"{name} is not used, since {cause}."
    if case is None:
        return
    plan, used = parse_cells(columns.PLAN, cells), cells_of(case.plan)
    read_as_call = ("family", "grid_x", "grid_y") if case.is_default else ()
    if idle := [name for name, cell in plan.items() if stored(cell) != used[name] and name not in read_as_call]:
        owner = "ttnn's default" if case.is_default else f"a {case.plan.family} config"
        yield f"Not used, since {owner} settles them itself: {listed(f'{name} (it is {used[name]})' for name in idle)}."


def filled_notes(plan_cells: Mapping[str, object], case: Case) -> Iterator[str]:
    if case.is_default or case.plan.family not in SPELLINGS:
        return
    spelled = SPELLINGS[case.plan.family].columns.values()
    used = cells_of(case.plan)
    needed = [*(("grid_x", "grid_y") if GRID in spelled else ()), *(name for name in _REQUIRED if name in spelled)]
    if filled := [f"{name} {used[name]}" for name in needed if name not in plan_cells]:
        yield f"Not given, and so chosen here: {listed(filled)}."


def placeholder_notes(table: pl.DataFrame, places: Sequence[str]) -> Iterator[str]:
    """A cell such as `n/a` counts as empty and takes the default, which its writer may not have meant."""
    found = []
    for column in (column for column in columns.INPUT if column.name in table):
        if table[column.name].dtype.is_integer():
            continue
        cells = as_text(table[column.name]).str.strip_chars()
        rows = cells.str.to_lowercase().is_in(list(placeholders(column))).arg_true()
        if len(rows):
            others = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
            found.append(f"{column.name} ({cells[rows[0]]!r} on {places[rows[0]]}{others})")
    if found:
        yield f"Read as empty, so that the default applies: {listed(found, most=50)}."
