"""All that the model says of one plan, and the quick scores of a batch of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cost_models.cycles import Estimate, estimate, kernel_ns, move_ns, risk, speedup_range
from cost_models.cycles.calibration import Calibration
from cost_models.defaults.completion import default_case
from cost_models.errors import InputError
from cost_models.families.common.case import Case
from cost_models.legality.verdict import Verdict, is_legal, judge, usable
from cost_models.numerics.advice import error_warnings
from cost_models.numerics.formula import predicted_error, predicted_pcc
from cost_models.plans.arrays import Figure, Floats, occurs, select, unboxed
from cost_models.plans.dataflow import Dataflow
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Timing

FULL_L1_CHARGE = 0.015  # of a plan's time: so that near ties go to the plan that leaves more L1 to its neighbours


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """One plan, or each row of a table: whether it may run, its L1, its predicted time and its error.

    Each figure is worked out when it is first asked for.
    """

    case: Case
    calibration: Calibration
    timing: Timing = Timing.DEVICE_KERNEL
    calls_per_sync: int | None = None
    risk_weight: float = 1
    measured_ns: float | None = None  # its kernel time on a card
    host_call_ns: float = 0  # what the host takes to dispatch one op, where no trace spares it that

    @cached_property
    def verdict(self) -> Verdict:
        verdict = judge(self.case)
        return replace(verdict, warnings=(*verdict.warnings, *error_warnings(self.case)))

    @cached_property
    def estimate(self) -> Estimate:
        return estimate(self.case, self.calibration, timing=self.timing, calls_per_sync=self.calls_per_sync)

    @cached_property
    def move_ns(self) -> Figure:
        """The moves that it adds to each call, with any wait for the host to dispatch them."""
        moves = moves_ns(self.case, self.calibration)
        if self.host_call_ns and occurs(moves):
            moves = moves + host_wait_ns(self.case, (self.measured_ns or self.predicted_ns) + moves, self.host_call_ns)
        return unboxed(moves)

    @cached_property
    def charged_ns(self) -> float:
        """The time that the plan is ranked by, before its moves: measured, or else predicted and charged."""
        return self.measured_ns or self.predicted_ns * float(charge(self.case, self.calibration, self.risk_weight))

    @cached_property
    def predicted_error(self) -> Figure:
        return predicted_error(self.case)

    @cached_property
    def predicted_pcc(self) -> Figure:
        return predicted_pcc(self.case)

    @property
    def workload(self) -> Workload:
        return self.case.workload

    @property
    def board(self) -> Board:
        return self.case.board

    @property
    def plan(self) -> Plan:
        return self.case.plan

    @property
    def flow(self) -> Dataflow:
        return self.case.flow

    @property
    def buffers(self) -> dict[str, tuple[int, int]]:
        """Name: (tiles, bytes), for each circular buffer with L1 of its own."""
        return {name: (int(tiles), int(tiles * size)) for name, tiles, size in self.case.buffers if tiles}

    @property
    def tensor_bytes(self) -> int:
        """The workload's own L1 tensors, per core."""
        return int(self.case.tensor_bytes)

    @cached_property
    def legal(self) -> bool:
        return is_legal(self.case)

    @property
    def usable(self) -> bool:
        return self.legal and not self.verdict.hazards

    @property
    def cores(self) -> Figure:
        return unboxed(self.flow.cores)

    @property
    def buffer_bytes(self) -> Figure:
        return unboxed(self.case.buffer_bytes)

    @property
    def l1_bytes(self) -> Figure:
        """All that must fit in a core's free L1."""
        return self.buffer_bytes + self.tensor_bytes + int(self.case.copy_bytes + self.flow.scratch_bytes)

    @property
    def predicted_ns(self) -> Figure:
        return self.estimate.predicted_ns

    @property
    def whole_ns(self) -> Figure:
        """A call with its moves, at the measured time if there is one."""
        return (self.measured_ns or self.predicted_ns) + self.move_ns

    def speedup_over(self, baseline: "Evaluation") -> "Speedup":
        """The speed-up, net of moves.

        Measured times count only where both plans have one, since a card may be slower throughout.
        """
        if self.measured_ns and baseline.measured_ns:
            measured = baseline.whole_ns / self.whole_ns
            return Speedup(measured, measured, measured)
        is_same = self.case.plans.equals(baseline.case.plans) & (
            self.predicted_ns + self.move_ns == baseline.predicted_ns + baseline.move_ns
        )
        added_ns = self.move_ns - baseline.move_ns
        ratio = baseline.predicted_ns / (self.predicted_ns + added_ns)
        figures = ratio, *speedup_range(baseline.estimate, self.estimate, extra_ns=added_ns)
        return Speedup(*(select(is_same, 1.0, figure) for figure in figures))


class Speedup(NamedTuple):
    """A baseline's time over a plan's, and the range that should hold nine in ten such ratios on a card."""

    ratio: Figure
    low: Figure
    high: Figure

    @property
    def may_be_nothing(self) -> bool:
        return bool(self.low <= 1)


def evaluate(
    case: Case, calibration: Calibration, *, timing: Timing = Timing.DEVICE_KERNEL, calls_per_sync: int | None = None
) -> Evaluation:
    """The evaluation of a case. It raises here, rather than later, for tensors that cannot be laid out."""
    _ = case.moves
    return Evaluation(case=case, calibration=calibration, timing=timing, calls_per_sync=calls_per_sync)


def evaluate_default(
    workload: Workload,
    board: Board,
    calibration: Calibration,
    *,
    timing: Timing = Timing.DEVICE_KERNEL,
    calls_per_sync: int | None = None,
) -> Evaluation | None:
    """What ttnn runs when given no config, or None where it would refuse the call."""
    try:
        default = evaluate(default_case(workload, board), calibration, timing=timing, calls_per_sync=calls_per_sync)
    except InputError:
        return None
    return default if default.legal else None


def moves_ns(case: Case, calibration: Calibration) -> Floats:
    """A weight is converted when it is loaded, so it adds nothing to a call."""
    return sum((move_ns(move, case.board, calibration) for move in case.moves if not move.once), start=0.0)


def host_wait_ns(case: Case, device_ns: Floats, host_call_ns: float) -> Floats:
    """How long the device idles in a call whose moves make more ops than the host can dispatch in `device_ns`."""
    moves = sum(
        np.add(move.source.differs_from(move.target), move.dtype is not move.tensor.dtype, dtype=int)
        for move in case.moves
        if not move.once
    )
    return np.where(moves, np.maximum((1 + moves) * host_call_ns - device_ns, 0), 0)


def charge(case: Case, calibration: Calibration, risk_weight: float) -> Floats:
    """The factor that a plan's predicted time is ranked with: for thin evidence, and a little for its L1."""
    l1_bytes = case.buffer_bytes + (case.tensor_bytes + case.copy_bytes)
    factor: Floats = risk(case, calibration) ** risk_weight * (1 + l1_bytes * (FULL_L1_CHARGE / case.board.l1_bytes))
    return factor


def usable_ns(case: Case, calibration: Calibration) -> Floats:
    """Each plan's predicted time; infinite where it is illegal or a hazard."""
    mask = usable(case)
    return np.where(mask, kernel_ns(case, calibration), np.inf) if occurs(mask) else np.inf


def score(case: Case, calibration: Calibration) -> NDArray[np.float64]:
    """`usable_ns` as a flat array with one time for each plan."""
    return np.broadcast_to(usable_ns(case, calibration), case.plans.shape).ravel()
