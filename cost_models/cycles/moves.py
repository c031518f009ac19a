"""Predicted times of moves and element-wise ops."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from cost_models.cycles.calibration import Calibration
from cost_models.cycles.evidence import MOVE_WIDTH, ROW_MAJOR_WIDTH
from cost_models.cycles.passes import SHARD_OPS, Op, OpKind, OpSide, pass_cycles, pass_of
from cost_models.cycles.pipeline import Timer, device_ns, timed_ns
from cost_models.plans.arrays import Bools, Floats, select
from cost_models.plans.distinct import columns_in
from cost_models.plans.layouts import Move
from cost_models.problem.hardware import Board

_KINDS = {sharded: kind for kind, sharded in SHARD_OPS.items()}


def move_ns(move: Move, board: Board, calibration: Calibration) -> Floats:
    """For each plan of a batch: the time of ttnn's ops for that move, whether it is made once or at every call."""
    return (_move_ns if columns_in(move) else _same_move_ns)(move, board, calibration)


def _move_ns(move: Move, board: Board, calibration: Calibration) -> Floats:
    tensor = move.tensor
    total_ns: Floats = 0.0
    for is_needed, kind, source, target in _steps(move):
        op = Op(kind=kind, rows=tensor.rows, columns=tensor.columns, source=source, target=target)
        total_ns = total_ns + select(is_needed, op_ns(op, board, calibration), 0.0)
    return total_ns


_same_move_ns = lru_cache(maxsize=4096)(_move_ns)  # many plans, and many layers, make the same move


def _steps(move: Move) -> Iterator[tuple[Bools, OpKind, OpSide, OpSide]]:
    """A typecast where the tensor lies, and then the change of layout."""
    converted = OpSide(move.source, move.dtype)
    if move.dtype is not move.tensor.dtype:
        yield True, OpKind.TYPECAST, OpSide(move.source, move.tensor.dtype), converted
    kind = _KINDS.get((move.source.memory.is_sharded, move.target.memory.is_sharded), OpKind.COPY)
    yield move.source.differs_from(move.target), kind, converted, OpSide(move.target, move.dtype)


def op_ns(op: Op, board: Board, calibration: Calibration) -> Floats:
    return device_ns(pass_of(op, board), calibration.constants[board.chip.name])


class OpEstimate(NamedTuple):
    """One op's predicted time, with its 90% interval."""

    predicted_ns: float
    low_ns: float
    high_ns: float
    bottleneck: str


def estimate_op(op: Op, board: Board, calibration: Calibration, timer: Timer) -> OpEstimate:
    constants = calibration.constants[board.chip.name]
    predicted_ns = float(timed_ns(op_ns(op, board, calibration), timer, constants))
    spread = math.exp(ROW_MAJOR_WIDTH if op.is_row_major else MOVE_WIDTH)
    cycles = pass_cycles(pass_of(op, board), constants)
    bottleneck = max(("launch", "movement", "compute"), key=lambda stage: float(getattr(cycles, stage)))
    return OpEstimate(predicted_ns, predicted_ns / spread, predicted_ns * spread, bottleneck)
