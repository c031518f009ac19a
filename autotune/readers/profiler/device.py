"""The board that a profile was taken on: the user's, with the grid and the clock that the file shows."""

from collections.abc import Mapping, Sequence

from autotune.readers.profiler.ops import ProfiledOp, number
from autotune.tables.rows import read_board
from cost_models.errors import InputError
from cost_models.problem.hardware import BOARDS, Board
from cost_models.vocabulary import ChipName, Grid

CLOCK_TOLERANCE = 0.02

_GRIDS = {  # compute grids of ttnn 0.81.1's core descriptors, one for each core count: 56 may also be 7x8
    ChipName.WORMHOLE: (Grid(8, 7), Grid(8, 8), Grid(8, 9), Grid(7, 9), Grid(7, 10), Grid(8, 10)),
    ChipName.BLACKHOLE: (Grid(11, 10), Grid(12, 10), Grid(13, 10), Grid(14, 10), Grid(12, 9), Grid(13, 9), Grid(14, 9)),
}


def profiled_board(
    ops: Sequence[ProfiledOp], given: Mapping[str, object], source: str
) -> tuple[Board, tuple[str, ...]]:
    """`given` are the user's flags, which stand where the file says otherwise."""
    arch = next(filter(None, (op.cells.get("device_arch") for op in ops)), None)
    chip = ChipName.parse(arch, f"DEVICE ARCH of {source}") if arch else None
    is_named = bool(given.get("board") or given.get("chip") or given.get("board_definition"))
    if not chip and not is_named:
        raise InputError(f"{source} does not show its chip; say which with --board ({', '.join(BOARDS)})")
    board = read_board(given if is_named else {**given, "chip": chip})
    if chip not in (None, board.chip.name):
        raise InputError(f"{source} was taken on {chip}, but {board.name} is {board.chip.name}; change --board")
    notes = [] if is_named else [f"The profile shows {chip} but no board: assuming {board.name}; --board changes that."]
    cores = max((op.available_cores for op in ops if op.is_matmul), default=0)
    if cores not in (0, board.grid.cores):
        if given.get("device_grid"):
            notes.append(f"The profile shows {cores} cores, and --device-grid {board.grid.cores}: using {board.grid}.")
        else:
            board = board.with_overrides(device_grid=_grid_of(cores, board, source))
            notes.append(f"The profile shows {cores} cores: using {board.grid}; --device-grid changes that.")
    if given.get("clock_mhz"):
        return board, tuple(notes)
    is_rounded = any(op.has_rounded_cycles for op in ops)
    clock_mhz = None if is_rounded else _clock_mhz(ops)
    if clock_mhz and abs(clock_mhz / board.clock_mhz - 1) > CLOCK_TOLERANCE:
        notes.append(
            f"The profile's clock is {clock_mhz} MHz, not the {board.clock_mhz:.0f} of {board.name}: using it."
        )
        board = board.with_overrides(clock_mhz=clock_mhz)
    elif is_rounded:
        notes.append(
            f"A spreadsheet has rounded the profile's cycle counts, so it shows no clock: using the "
            f"{board.clock_mhz:.0f} MHz of {board.name}; --clock-mhz changes that."
        )
    return board, tuple(notes)


def _grid_of(cores: int, board: Board, source: str) -> Grid:
    """A part of a chip can have any shape, and a plan for another shape would not run."""
    grid = next((grid for grid in _GRIDS[board.chip.name] if grid.cores == cores), None)
    if grid is None and cores < board.grid.cores:
        raise InputError(
            f"{source} shows {cores} cores where {board.name} has {board.grid.cores}, and not how they lie; "
            "give their rectangle with --device-grid XxY"
        )
    return grid or board.grid


def _clock_mhz(ops: Sequence[ProfiledOp]) -> int | None:
    """The clock, from the longest op, whose firmware time the profiler gives in both cycles and nanoseconds."""
    cells = max((op.cells for op in ops), key=lambda cells: number(cells["device_fw_duration_ns"]))
    cycles = number(cells["device_fw_end_cycle"]) - number(cells["device_fw_start_cycle"])
    clock_mhz = round(1000 * cycles / max(number(cells["device_fw_duration_ns"]), 1))
    return clock_mhz if 200 <= clock_mhz <= 3000 else None
