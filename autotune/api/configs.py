"""A config in any form that users have one: a plan, table cells, pasted text or a row of a result."""

import reprlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from autotune.readers.inputs import load_listing
from autotune.readers.pasted.keywords import Reading
from autotune.readers.pasted.l1_errors import L1Error, without_l1_error
from autotune.readers.ttnn_columns import TTNN_COLUMNS, nearest_column, ttnn_column_cells
from autotune.readers.ttnn_text import holds_call, read_ttnn_text
from autotune.results.migration import scan_stored
from autotune.results.result_tables import BEST_FILE
from autotune.support.listed import listed
from autotune.tables import columns
from autotune.tables.cells import parse_cell, parse_cells
from autotune.tables.idle import filled_notes, idle_notes
from autotune.tables.rows import board_cells, overlay, read_board, read_row, read_workload
from codegen.log_lines import parse_cfg
from codegen.ttnn_calls.spellings import SPELLINGS
from cost_models.columns import cells_of, flag_of, stored
from cost_models.defaults.completion import complete_plan
from cost_models.defaults.default_numerics import default_numerics
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import DEFAULT_BOARD, Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family

MAX_CONFIG_BYTES = 2**20

PlanSource = Plan | Mapping[str, object] | str | None
Cells = Mapping[str, object]


class Config(NamedTuple):
    case: Case
    notes: tuple[str, ...] = ()  # what was assumed, and what was given and is not used
    name: str | None = None


def resolve_config(workload: Workload, board: Board, source: PlanSource) -> Config:
    """The config that the command line would make. None is ttnn's default.

    The workload and the board count as flags: what they set to other than its default overrides the source.
    """
    if isinstance(source, Plan):
        complete_plan(workload, board, cells_of(source))  # refuses feeds that the family does not have
        return Config(case_of(workload, board, source))
    own = cells_of(workload)
    flags = {each.name: own[each.name] for each in columns.WORKLOAD if own[each.name] != stored(each.default)}
    if board != DEFAULT_BOARD:
        flags |= {name: cell for name, cell in board_cells(board).items() if cell}
    pasted = source if isinstance(source, str) and source else _named_cells(source or {})
    return layered_config({}, pasted, flags, has_default=own)


def layered_config(row: Cells, pasted: str | Cells, flags: Cells, *, has_default: Collection[str] = ()) -> Config:
    """A stored row, text and flags, each overriding the last.

    A variable of the text needs its flag, unless its column is one that `has_default`.
    """
    if isinstance(pasted, str):
        reading, l1_error = _read_text(pasted, overlay(row, flags))
    else:
        reading, l1_error = Reading(cells=dict(pasted)), None
    cells, kept = overlay(row, reading.cells, flags), overlay(reading.cells, flags)
    notes = list(_text_notes(reading, flags, has_default))
    if dropped := [name for name in reading.cells if name not in kept]:
        notes.append(f"The flags name another family or board, so these of the text are not used: {listed(dropped)}.")
    if l1_error:
        l1_error.check(read_board(cells))
        if not cells.keys() >= {"m", "k", "n"}:
            raise l1_error.without_shapes(read_board(cells))
    if reading.leaves_numerics:
        numerics = _numerics_left_to_ttnn(cells, flags)
        cells |= numerics
        notes += _numerics_notes(numerics)
    read = read_row(cells)
    if l1_error:
        if flags.get("l1_reserved_bytes") is None:
            read = replace(
                read, board=read.board.with_overrides(l1_reserved_bytes=l1_error.reserved_bytes(read.case()))
            )
        notes += l1_error.notes(read.case())
    case = read.case()
    return Config(case, (*notes, *idle_notes(kept, case.given, case), *filled_notes(read.plan_cells, case)), read.name)


def _read_text(text: str, context: Cells) -> tuple[Reading, L1Error | None]:
    """`context` is what the row and the flags say of the device and of A."""
    if len(text) > MAX_CONFIG_BYTES:
        raise InputError(f"the config is longer than the limit of {MAX_CONFIG_BYTES:,} characters; paste only the call")
    text, l1_error = without_l1_error(text)
    if "LOGOS_MM_CFG" in text or "AUTOTUNE_PLAN" in text:
        unread = ["the ttnn call beside the cfg line"] if holds_call(text) else []
        return Reading(cells=parse_cfg(text), unread=unread), l1_error
    a_dtype = parse_cell(columns.COLUMNS["a_dtype"], context.get("a_dtype"))
    reading = read_ttnn_text(text, device=read_board(context).grid, a_dtype=a_dtype)
    if not (reading.cells or reading.unknown or reading.refused or l1_error):
        raise InputError(
            "the text holds no ttnn matmul config; paste a program config, a compute kernel config or a whole call, "
            "such as ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(...)"
        )
    if separate := reading.cells.pop("separate_activation", None):
        reading.cells["activation"] = separate
        if (
            spelling := SPELLINGS.get(reading.cells.get("family", Family.AUTO))
        ) and "fused_activation" in spelling.columns:
            reading.assumed.append("ttnn runs activation= as a second op. It is judged here as fused_activation.")
    if l1_error and l1_error.chip and not any(context.get(name) for name in ("board", "chip")):
        reading.cells["chip"] = l1_error.chip
    return reading, l1_error


def _text_notes(reading: Reading, flags: Cells, has_default: Collection[str]) -> Iterator[str]:
    if errors := [error for column, error in reading.refused.items() if column not in flags]:
        raise errors[0]
    unknown = {column: written for column, written in reading.unknown.items() if column not in flags}
    if needed := {column: written for column, written in unknown.items() if column not in has_default}:
        raise InputError(
            f"pasted text is never run, and this one gives no value for {listed(dict.fromkeys(needed.values()))}; "
            f"paste the values too, or give {listed(map(flag_of, needed))}"
        )
    for column, written in unknown.items():
        yield f"The text gives no value for {written}, so {column} is the workload's."
    if reading.unknown.get("fidelity", "").startswith("compute_kernel_config"):
        yield "The compute kernel config is not in the text: fp32_acc, packer_l1_acc and math_approx are not from it."
    yield from dict.fromkeys(reading.assumed)
    if reading.unread:
        yield f"Not read from the text: {listed(dict.fromkeys(reading.unread), most=20)}."


def _numerics_left_to_ttnn(cells: Cells, flags: Cells) -> dict[str, object]:
    is_prompted = cells.get("family") != Family.AUTO or "grid_x" in cells
    numerics = default_numerics(read_workload(cells), read_board(cells).chip.name, is_prompted=is_prompted)
    return {name: cell for name, cell in numerics.items() if name not in flags}


def _numerics_notes(numerics: Cells) -> Iterator[str]:
    if unusual := [
        f"{name} {stored(cell)}" for name, cell in numerics.items() if cell != columns.COLUMNS[name].default
    ]:
        yield f"With no compute_kernel_config, ttnn runs this call with {listed(unusual)}."


def _named_cells(source: Cells) -> dict[str, object]:
    """A mapping's keys are columns, or ttnn's keywords for them. Of a result's row, only the plan is taken."""
    if "predicted_ns" in source:
        return parse_cells(columns.PLAN, source)
    cells: dict[str, object] = {}
    for key, cell in source.items():
        name = str(key).lower()
        if name not in columns.COLUMNS and name not in TTNN_COLUMNS:
            nearest = nearest_column(name)
            advice = f"did you mean {nearest}?" if nearest else "`autotune explain --help` lists them as flags"
            raise InputError(f"the plan has a key {reprlib.repr(key)}, which is no column; {advice}")
        named = {name: cell} if name in columns.COLUMNS else ttnn_column_cells(name, cell)
        if twice := named.keys() & cells.keys():
            raise InputError(f"{min(twice)} is given twice, once as {key}; keep one")
        cells |= named
    return cells


def stored_cells(source: Path, row: str | None, flags: Cells) -> tuple[dict[str, Any], tuple[str, ...]]:
    """One row of a result folder or a table, by its name or its place counting from 1, and the notes of its reader."""
    if source.is_dir():
        table = scan_stored(source / BEST_FILE).collect()
        notes = tuple[str, ...]()
    else:
        listing = load_listing(source, cells=flags)
        table, notes = listing.table, listing.notes
    if table.is_empty():
        raise InputError(f"{source} holds no config; give --from a finished result, or a table with a row")
    if row is None and table.height == 1:
        return table.row(0, named=True), notes
    if row is not None and "name" in table.columns:
        named = table.filter(pl.col("name").cast(pl.String) == row)
        if named.height == 1:
            return named.row(0, named=True), notes
    if row is not None and row in map(str, range(1, table.height + 1)):
        return table.row(int(row) - 1, named=True), notes
    problem = f"has {table.height} rows" if row is None else f"has no single row called {reprlib.repr(row)}"
    raise InputError(f"{source} {problem}; give --row a name, or a number from 1 to {table.height}")
