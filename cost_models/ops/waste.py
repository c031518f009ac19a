"""Plain waste: small ops that take many times as long as their tensors call for."""

from typing import NamedTuple

from cost_models.cycles.passes import Pass
from cost_models.ops.device_op import DeviceOp
from cost_models.ops.kernels import OpClass, kernel_named
from cost_models.ops.tile_ops import is_single_core
from cost_models.problem.hardware import Board

LEAST_SLOWDOWN = 2
FEW_CORES_SHARE = 1 / 8  # of the grid
MANY_TILES_PER_CORE = 16
SHORT_ROW_BYTES = 64
MANY_ROWS_PER_CORE = 256


class Waste(NamedTuple):
    """What is wrong with an op and what to do about it, as the end of a sentence that starts with the op."""

    message: str
    share: float  # of its time, that the cure might save


def waste_of(op: DeviceOp, work: Pass, copy_ratio: float, board: Board) -> Waste | None:
    """`copy_ratio` is the time of a copy of its input on the whole grid, over its own."""
    message = _idle_cores(op, round(float(work.cores)), board) or _short_rows(op, board)
    return Waste(message, 1 - copy_ratio) if message and copy_ratio < 1 / LEAST_SLOWDOWN else None


def _idle_cores(op: DeviceOp, cores: int, board: Board) -> str | None:
    if op.source.is_on_cores or cores > FEW_CORES_SHARE * board.grid.cores:
        return None
    if op.source.tiles < MANY_TILES_PER_CORE * cores:
        return None
    where = "runs on one core" if cores == 1 else f"runs on {cores} cores"
    if is_single_core(op):
        return f"{where}; pass use_multicore=True"
    if kernel_named(op.short_name).op_class is OpClass.NORM:
        return f"{where}, since each core takes whole rows of tiles; shard its input by width, with a sharded config"
    return None


def _short_rows(op: DeviceOp, board: Board) -> str | None:
    for tensor in (op.source, op.target):
        is_paged_by_row = not tensor.is_tiled and not tensor.is_on_cores
        if (
            is_paged_by_row
            and tensor.row_bytes < SHORT_ROW_BYTES
            and tensor.rows > MANY_ROWS_PER_CORE * board.grid.cores
        ):
            return f"moves {tensor.rows:,} rows of {tensor.side(-1)} values one by one; make its last side the long one"
    return None
