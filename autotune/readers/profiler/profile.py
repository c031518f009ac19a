"""Tenstorrent's `ops_perf_results*.csv`, in all its header generations, as a model."""

import re
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from autotune.model.listing import Listing, ProfiledTime, Unusable, text_frame
from autotune.model.nodes import Model, Node
from autotune.readers.pasted.dialects import is_attributes
from autotune.readers.pasted.keywords import Reading, memory_of
from autotune.readers.profiler.device import profiled_board
from autotune.readers.profiler.ops import ProfiledOp, merged_ops, number
from autotune.readers.profiler.shards import inferred_shards
from autotune.readers.profiler.summary import BLOCKS, DOUBT, SUMMARY_NOTE, as_profile, is_summary
from autotune.readers.profiler.tensors import device_op_of, shape_of
from autotune.readers.profiler.variants import plain_matmul_of
from autotune.readers.profiler.window import Window
from autotune.readers.rows import nodes_of
from autotune.readers.tensors import joined_model
from autotune.readers.ttnn_text import read_recorded
from autotune.readers.tunable_attention import with_tunable_attention
from autotune.support.listed import listed
from autotune.tables.cells import parse_cells
from autotune.tables.columns import PLAN
from autotune.tables.rows import board_cells, read_row, read_workload
from autotune.tables.sheets import Sheet
from cost_models.errors import InputError
from cost_models.families.common.case import Case
from cost_models.legality.verdict import judge
from cost_models.problem.hardware import Board
from cost_models.vocabulary import DataFormat, Family, Memory, Timing, tiles_of

_PLAIN_MATMUL = re.compile(r"(Minimal)?Matmul(1D)?(Op|DeviceOperation)?", re.IGNORECASE)


class _Tensor(NamedTuple):
    """An operand or the output of a profiled matmul."""

    batches: int
    rows: int
    columns: int
    dtype: DataFormat
    memory: Memory

    def sides(self, transposed: bool) -> tuple[int, int]:
        return (self.columns, self.rows) if transposed else (self.rows, self.columns)


def read_profile(sheet: Sheet, device_cells: Mapping[str, object], window: Window) -> Model:
    """A row for each distinct matmul and config, with its calls per model run and its median measured time.

    Every other device op is a node with no row.
    """
    is_whole = not is_summary(sheet)
    ops, notes = merged_ops(sheet if is_whole else as_profile(sheet), window)
    timed = [op for op in ops if op.count]
    matmuls = [op for op in ops if op.is_matmul]
    if not timed:
        raise InputError(f"{sheet.source} holds no device times; profile again with the device profiler on")
    board, board_notes = profiled_board(timed, device_cells, sheet.source)
    rows = []
    tunable = []
    unusable = []
    reading = Reading()
    most_cores = 0 if device_cells.get("device_grid") else max(op.available_cores for op in matmuls)
    for op in matmuls:
        place = f"line {op.line}"
        name = f"matmul_{op.cells['global_call_count'] or op.line}"
        try:
            if 0 < op.available_cores < most_cores:
                raise InputError(
                    f"it had only {op.available_cores} of the cores; give their rectangle as --device-grid"
                )
            rows.append({"name": name} | _row(op, board, reading))
            tunable.append(op)
        except InputError as error:
            unusable.append(Unusable(place, name, str(error)))
    if not rows:
        first = unusable[0]
        raise InputError(f"no matmul of {sheet.source} can be used; the first, on {first.place}: {first.reason}")
    notes += (*board_notes, *(() if is_whole else (SUMMARY_NOTE,)), *_notes(rows, reading))
    if stale := sum(op.calls.total() - op.repeats for op in timed):
        notes += (f"The times of {stale:,} rows are left out: they start long before the op before them ends.",)
    profiled = ProfiledTime(all_ops_ns=sum(op.total_ns for op in timed), matmul_ns=sum(op.total_ns for op in matmuls))
    listing = Listing(
        table=text_frame(rows),
        places=tuple(f"line {op.line}" for op in tunable),
        notes=notes,
        unusable=tuple(unusable),
        profiled=profiled if profiled.all_ops_ns else None,
    )
    nodes, notes_on_flags = nodes_of(listing, device_cells)
    by_line = {op.line: _priced_node(op, nodes[0].chip) for op in timed}
    by_line |= {op.line: node for op, node in zip(tunable, nodes, strict=True)}
    in_order = [by_line[line] for line in sorted(by_line)]
    return joined_model(*with_tunable_attention(listing, in_order, device_cells), notes_on_flags)


def _priced_node(op: ProfiledOp, board: Board) -> Node:
    device_op = device_op_of(op.cells, op.shards)
    name = f"{device_op.short_name.lower()}_{op.cells['global_call_count'] or op.line}"
    return Node(
        op=device_op, board=board, name=name, count=op.count, place=f"line {op.line}", measured_ns=op.duration_ns
    )


def _notes(rows: Sequence[Mapping[str, Any]], reading: Reading) -> Iterator[str]:
    yield from dict.fromkeys(reading.assumed)
    if unread := dict.fromkeys(filter(str.isidentifier, reading.unread)):
        yield f"These ATTRIBUTES are not read: {listed(unread)}."
    if followed := [f"{row['name']} ({row['activation_follows']})" for row in rows if row["activation_follows"]]:
        yield (
            f"An activation runs as the next op after {listed(followed, most=3)}. The profile does not show whether "
            "the call asked for it, so the matmul is tuned without it."
        )


def _row(op: ProfiledOp, board: Board, all_read: Reading) -> dict[str, Any]:
    """`all_read` gathers what was assumed, or not read."""
    cells, variant_cells = plain_matmul_of(op.cells)
    if not _PLAIN_MATMUL.fullmatch(cells["op_code"]):
        raise InputError(
            f"{reprlib.repr(cells['op_code'])} is not a plain matmul, so it is priced roughly and not tuned"
        )
    if doubt := cells.get(DOUBT):
        raise InputError(doubt)
    if not op.count:
        raise InputError("it has no device time")
    if not is_attributes(cells["attributes"]):
        raise InputError("its ATTRIBUTES are empty or unreadable, so its config is unknown")
    family = Family.MINIMAL if cells["op_code"].lower().startswith("minimal") else Family.AUTO
    row: dict[str, Any] = {"family": family, "fidelity": cells.get("math_fidelity"), "activation": "none"}
    reading = read_recorded(cells["attributes"])
    row |= reading.cells
    row |= _tensor_cells(cells, transpose_a=row.get("transpose_a", False), transpose_b=row.get("transpose_b", False))
    row |= variant_cells
    cores = int(number(cells["core_count"]))
    row |= inferred_shards(
        read_workload(row), row, cores=min(cores, board.grid.cores), device=board.grid, seen=op.a_grid
    )
    row |= {"duration_ns": op.duration_ns, "timing": Timing.DEVICE_KERNEL, "repeats": op.repeats}
    row |= {"cores_used": cores or None, "padded_shape": "[" not in cells["input_0_x"]}
    row = {"count": op.count} | board_cells(board) | row
    has_activation = row["activation"] != "none" or "separate_activation" in row
    row["activation_follows"] = None if has_activation else op.followed_by
    read_row(row)
    all_read.assumed += reading.assumed
    all_read.unread += reading.unread
    is_recorded = "in0_block_w" in row or row["family"] is Family.MULTICORE
    return row | ({"config_source": "recorded", "guess_contradicted": False} if is_recorded else _guess(row, cells))


def _guess(row: Mapping[str, Any], cells: Mapping[str, str]) -> dict[str, Any]:
    """The file has no config, so ttnn's default stands for it, with the blocks that a summary shows if they fit."""
    guess: dict[str, Any] = {"config_source": "guessed", "guess_contradicted": False}
    blocks = parse_cells(PLAN, {column: cells.get(name) for name, column in BLOCKS.items()})
    with suppress(InputError):  # ttnn may have no default today for what once ran
        case = read_row(row).case()
        guess["guess_contradicted"] = _contradicts(row["cores_used"], case)
        plan = {name: getattr(case.plan, name) for name in ("family", "grid_x", "grid_y", "transpose_mcast")} | blocks
        if blocks and not judge(case := read_row({**row, **plan}).case()).broken:
            guess |= plan | {"guess_contradicted": _contradicts(row["cores_used"], case)}
    return guess


def _contradicts(cores_used: int | None, case: Case) -> bool:
    """The profiler counts the cores that have a kernel, which can be more than those that compute."""
    return cores_used not in (None, case.flow.cores, case.grid_cores)


def _tensor_cells(cells: Mapping[str, str], *, transpose_a: bool, transpose_b: bool) -> dict[str, object]:
    a, b, out = (_tensor(cells, name) for name in ("input_0", "input_1", "output_0"))
    bias = _tensor(cells, "input_2") if cells.get("input_2_x") else None
    if cells.get("input_3_x"):
        raise InputError("a matmul with more inputs than A, B and a bias is not modelled")
    if 1 not in (a.batches, b.batches) and a.batches != b.batches:
        raise InputError(f"{a.batches} batches of A against {b.batches} of B are not modelled")
    for flip_a, flip_b in ((transpose_a, transpose_b), (False, False)):  # older releases transposed in an op before
        (m, k), (k_of_b, n) = a.sides(flip_a), b.sides(flip_b)
        if (
            tiles_of(k) == tiles_of(k_of_b)
            and tiles_of(n) <= tiles_of(out.columns)
            and tiles_of(m) <= tiles_of(out.rows)
        ):
            break
    else:
        raise InputError(f"its shapes do not multiply: {a.rows}x{a.columns} by {b.rows}x{b.columns}")
    return {
        "m": m,
        "k": k,
        "n": n,
        "batch": max(a.batches, b.batches),
        "a_batched": a.batches >= b.batches,
        "b_batched": b.batches > 1,
        "a_dtype": a.dtype,
        "b_dtype": b.dtype,
        "out_dtype": out.dtype,
        "a_memory": a.memory,
        "b_memory": b.memory,
        "out_memory": out.memory,
        "bias": bias is not None,
        "bias_dtype": bias.dtype if bias else DataFormat.BF16,
        "transpose_a": flip_a,
        "transpose_b": flip_b,
    }


def _tensor(cells: Mapping[str, str], name: str) -> _Tensor:
    title = name.upper()
    w, z, y, x = shape_of(cells, name)
    if (layout := cells.get(f"{name}_layout", "TILE")).upper() != "TILE":
        raise InputError(f"{title} has the layout {reprlib.repr(layout)}; only tiles are modelled")
    dtype = DataFormat.parse(cells.get(f"{name}_datatype", ""), f"{title}_DATATYPE")
    return _Tensor(w * z, y, x, dtype, memory_of(cells.get(f"{name}_memory", ""), f"{title}_MEMORY"))
