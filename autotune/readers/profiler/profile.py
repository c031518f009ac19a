"""Tenstorrent's `ops_perf_results*.csv`, in all its header generations, as a table of matmuls."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from autotune.readers.listing import Listing, ProfiledTime, Unusable, text_frame
from autotune.readers.profiler.ops import Op, merged_ops, number
from autotune.readers.profiler.shards import inferred_shards
from autotune.readers.ttnn_syntax import attributes
from autotune.readers.ttnn_text import memory_of, ttnn_cells
from autotune.tables.rows import board_cells, read_board, read_row, read_workload
from autotune.tables.sheets import Sheet
from cost_models.errors import InputError
from cost_models.problem.hardware import BOARDS, Board
from cost_models.vocabulary import TILE_SIDE, ChipName, DataFormat, Family, Grid, Memory, Timing

CLOCK_TOLERANCE = 0.02

_PLAIN_MATMUL = re.compile(r"(Minimal)?Matmul(1D)?(Op|DeviceOperation)?", re.IGNORECASE)
_EXTENT = re.compile(r"([0-9]{1,12})(?:\.0)?(?:\[([0-9]{1,12})\])?")
_GRIDS = {  # compute grids of ttnn 0.81.1's core descriptors, one for each core count: 56 may also be 7x8
    ChipName.WORMHOLE: (Grid(8, 7), Grid(8, 8), Grid(8, 9), Grid(7, 9), Grid(7, 10), Grid(8, 10)),
    ChipName.BLACKHOLE: (Grid(11, 10), Grid(12, 10), Grid(13, 10), Grid(14, 10), Grid(12, 9), Grid(13, 9), Grid(14, 9)),
}


class _Tensor(NamedTuple):
    batches: int
    rows: int
    columns: int
    dtype: DataFormat
    memory: Memory

    def sides(self, transposed: bool) -> tuple[int, int]:
        return (self.columns, self.rows) if transposed else (self.rows, self.columns)


def read_profile(sheet: Sheet, device_cells: Mapping[str, object]) -> Listing:
    """A row for each distinct matmul and config, with its calls per model run and its median measured time."""
    ops = merged_ops(sheet)
    timed, matmuls = [op for op in ops if op.count], [op for op in ops if op.is_matmul]
    if not matmuls:
        raise InputError(f"{sheet.source} is a profile without a matmul; profile a run that has some")
    if not timed:
        raise InputError(f"{sheet.source} holds no device times; profile again with the device profiler on")
    board, notes = _board(timed, device_cells, sheet.source)
    rows, places, unusable = [], [], []
    for op in matmuls:
        place, name = f"line {op.line}", f"matmul_{op.cells['global_call_count'] or op.line}"
        try:
            rows.append({"name": name} | _row(op, board))
            places.append(place)
        except InputError as error:
            unusable.append(Unusable(place, name, str(error)))
    if not rows:
        first = unusable[0]
        raise InputError(f"no matmul of {sheet.source} can be used; the first, on {first.place}: {first.reason}")
    if stale := sum(op.calls.total() - len(op.durations_ns) for op in timed):
        notes += (f"The times of {stale:,} rows are left out: they start long before the op before them ends.",)
    profiled = ProfiledTime(all_ops_ns=sum(op.total_ns for op in timed), matmul_ns=sum(op.total_ns for op in matmuls))
    return Listing(
        table=text_frame(rows),
        places=tuple(places),
        notes=notes,
        unusable=tuple(unusable),
        profiled=profiled if profiled.all_ops_ns else None,
    )


def _board(ops: list[Op], given: Mapping[str, object], source: str) -> tuple[Board, tuple[str, ...]]:
    """The user's board, with the grid and clock that the file shows unless the user gave those too."""
    arch = next(filter(None, (op.cells.get("device_arch") for op in ops)), None)
    chip = ChipName.parse(arch, f"DEVICE ARCH of {source}") if arch else None
    is_named = bool(given.get("board") or given.get("chip") or given.get("board_definition"))
    if not chip and not is_named:
        raise InputError(f"{source} does not show its chip; say which with --board ({', '.join(BOARDS)})")
    board = read_board(given if is_named else {**given, "chip": chip})
    if chip not in (None, board.chip.name):
        raise InputError(f"{source} was taken on {chip}, but {board.name} is {board.chip.name}; change --board")
    notes = [] if is_named else [f"The profile shows {chip} but no board: assuming {board.name}; --board changes that."]
    cores = max(number(op.cells["available_worker_core_count"]) for op in ops)
    grid = next((grid for grid in _GRIDS[board.chip.name] if grid.cores == cores), None)
    if cores not in (0, board.grid.cores) and not given.get("device_grid"):
        board = board.with_overrides(device_grid=grid)
        notes.append(f"The profile shows {cores:.0f} cores: using {board.grid}; --device-grid changes that.")
    clock_mhz = _clock_mhz(ops)
    if clock_mhz and abs(clock_mhz / board.clock_mhz - 1) > CLOCK_TOLERANCE and not given.get("clock_mhz"):
        notes.append(
            f"The profile's clock is {clock_mhz} MHz, not the {board.clock_mhz:.0f} of {board.name}: using it."
        )
        board = board.with_overrides(clock_mhz=clock_mhz)
    return board, tuple(notes)


def _clock_mhz(ops: list[Op]) -> int | None:
    """From the longest op, whose firmware time the profiler gives in both cycles and nanoseconds."""
    cells = max((op.cells for op in ops), key=lambda cells: number(cells["device_fw_duration_ns"]))
    cycles = number(cells["device_fw_end_cycle"]) - number(cells["device_fw_start_cycle"])
    clock_mhz = round(1000 * cycles / max(number(cells["device_fw_duration_ns"]), 1))
    return clock_mhz if 200 <= clock_mhz <= 3000 else None


def _row(op: Op, board: Board) -> dict[str, object]:
    cells = op.cells
    if not _PLAIN_MATMUL.fullmatch(cells["op_code"]):
        raise InputError(f"{reprlib.repr(cells['op_code'])} is not a plain matmul, and is not modelled")
    if not op.count:
        raise InputError("it has no device time")
    if not attributes(cells["attributes"]):
        raise InputError("its ATTRIBUTES are empty or unreadable, so its config is unknown")
    family = Family.MINIMAL if cells["op_code"].lower().startswith("minimal") else Family.AUTO
    row: dict[str, Any] = {"family": family, "fidelity": cells.get("math_fidelity"), "activation": "none"}
    row |= ttnn_cells(cells["attributes"])
    row |= _tensor_cells(cells, transpose_a=row.get("transpose_a", False), transpose_b=row.get("transpose_b", False))
    cores = int(number(cells["core_count"]))
    row |= inferred_shards(
        read_workload(row), row, cores=min(cores, board.grid.cores), device=board.grid, seen=op.a_grid
    )
    row |= {"duration_ns": op.duration_ns, "timing": Timing.DEVICE_KERNEL, "repeats": len(op.durations_ns)}
    row |= {"cores_used": cores or None, "padded_shape": "[" not in cells["input_0_x"]}
    row = {"count": op.count} | board_cells(board) | row
    read_row(row)
    return row


def _tensor_cells(cells: Mapping[str, str], *, transpose_a: bool, transpose_b: bool) -> dict[str, object]:
    a, b, out = (_tensor(cells, name) for name in ("input_0", "input_1", "output_0"))
    bias = _tensor(cells, "input_2") if cells.get("input_2_x") else None
    if cells.get("input_3_x"):
        raise InputError("a matmul with more inputs than A, B and a bias is not modelled")
    if b.batches not in (1, a.batches):
        raise InputError(f"{a.batches} batches of A against {b.batches} of B are not modelled")
    for flip_a, flip_b in ((transpose_a, transpose_b), (False, False)):  # older releases transposed in an op before
        (m, k), (k_of_b, n) = a.sides(flip_a), b.sides(flip_b)
        if _tiles(k) == _tiles(k_of_b) and _tiles(n) <= _tiles(out.columns) and _tiles(m) <= _tiles(out.rows):
            break
    else:
        raise InputError(f"its shapes do not multiply: {a.rows}x{a.columns} by {b.rows}x{b.columns}")
    return {
        "m": m,
        "k": k,
        "n": n,
        "batch": a.batches,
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
    w, z, y, x = (_extent(cells.get(f"{name}_{axis}", ""), f"{title}_{axis.upper()}") for axis in "wzyx")
    if (layout := cells.get(f"{name}_layout", "TILE")).upper() != "TILE":
        raise InputError(f"{title} has the layout {reprlib.repr(layout)}; only tiles are modelled")
    dtype = DataFormat.parse(cells.get(f"{name}_datatype", ""), f"{title}_DATATYPE")
    return _Tensor(w * z, y, x, dtype, memory_of(cells.get(f"{name}_memory", ""), f"{title}_MEMORY"))


def _extent(cell: str, what: str) -> int:
    """The logical size in `32[19]`, unless the tensor is padded by whole tiles, which ttnn then multiplies too."""
    match = _EXTENT.fullmatch(cell.replace(",", ""))
    if not match:
        raise InputError(f"{what} is {reprlib.repr(cell)}, not a size")
    padded, logical = int(match[1]), int(match[2] or match[1])
    return logical if _tiles(logical) == _tiles(padded) else padded


def _tiles(elements: int) -> int:
    return -(-elements // TILE_SIDE)
