"""All that the model says of one config of attention, and the quick scores of a batch of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from cost_models.attention.call import Attention, AttentionPlan
from cost_models.attention.case import AttentionCase
from cost_models.attention.cycles import kernel_ns
from cost_models.attention.estimates import ON_DEVICE, estimate_attention
from cost_models.attention.evidence import doubts_of
from cost_models.attention.fitted import FITTED
from cost_models.attention.rules import judge
from cost_models.attention.work import work_of
from cost_models.cycles import Estimate, speedup_range
from cost_models.cycles.calibration import SHIPPED, Calibration
from cost_models.cycles.evidence import margin_for
from cost_models.cycles.pipeline import Timer
from cost_models.evaluation import FULL_L1_CHARGE, Speedup
from cost_models.legality.verdict import Verdict
from cost_models.plans.arrays import Floats, select
from cost_models.problem.hardware import Board

NEW_GRID_CHARGE = 0.03  # a smaller gain is far inside the error, and not worth a line of the change list


@dataclass(frozen=True, kw_only=True)
class AttentionEvaluation:
    """One config for one call on one board. It offers what is read of a matmul's `Evaluation`."""

    move_ns: ClassVar = 0.0  # a pick takes its tensors as they lie
    predicted_error: ClassVar = None  # not modelled: a pick keeps the numerics, and never has a smaller K chunk
    predicted_pcc: ClassVar = None

    case: AttentionCase
    calibration: Calibration = SHIPPED
    timer: Timer = ON_DEVICE
    measured_ns: float | None = None  # its kernel time on a card

    @cached_property
    def verdict(self) -> Verdict:
        return judge(self.case)

    @cached_property
    def estimate(self) -> Estimate:
        return estimate_attention(self.case, self.calibration, self.timer)

    @property
    def workload(self) -> Attention:
        return self.case.workload

    @property
    def board(self) -> Board:
        return self.case.board

    @property
    def plan(self) -> AttentionPlan:
        return self.case.plan

    @property
    def legal(self) -> bool:
        return not self.verdict.broken

    @property
    def usable(self) -> bool:
        return self.legal and not self.verdict.hazards

    @property
    def cores(self) -> int:
        return int(self.case.deal.cores)

    @property
    def buffer_bytes(self) -> int:
        return int(self.case.buffer_bytes)

    @property
    def l1_bytes(self) -> int:
        """All that must fit in a core's free L1."""
        return self.buffer_bytes + self.case.tensor_bytes

    @property
    def predicted_ns(self) -> float:
        return float(self.estimate.predicted_ns)

    def speedup_over(self, baseline: "AttentionEvaluation") -> Speedup:
        """Measured times count only where both have one, since a card may be slower throughout."""
        if self.measured_ns and baseline.measured_ns:
            measured = baseline.measured_ns / self.measured_ns
            return Speedup(measured, measured, measured)
        if self.plan == baseline.plan:
            return Speedup(1, 1, 1)
        return Speedup(baseline.predicted_ns / self.predicted_ns, *speedup_range(baseline.estimate, self.estimate))


def predicted_ns(case: AttentionCase) -> Floats:
    """Each plan's time on the device."""
    return kernel_ns(work_of(case), FITTED.constants[case.board.chip.name])


def floor_ns(call: Attention, board: Board, cores: int) -> float:
    """What no config on that many cores can beat: the math of the visible scores, at the peak rate."""
    return call.math_cycles / cores * 1000 / board.clock_mhz


def penalty(case: AttentionCase, own: AttentionPlan, risk_weight: float) -> Floats:
    """The factor that each plan's time is ranked with: for thin evidence, and a little for its L1 and a new grid."""
    risk = margin_for(doubts_of(case, FITTED.backing[Attention.OP]))
    factor: Floats = risk**risk_weight * (1 + case.buffer_bytes * (FULL_L1_CHARGE / case.board.l1_bytes))
    keeps_grid = (case.plans.grid_x == own.grid_x) & (case.plans.grid_y == own.grid_y)
    return factor * select(keeps_grid, 1.0, 1 + NEW_GRID_CHARGE)
