"""All that the model says of one plan, and the quick score of a batch of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cost_models.cycles import Estimate, estimate, kernel_ns
from cost_models.cycles.calibration import Calibration
from cost_models.families.common.case import Case
from cost_models.legality.verdict import Verdict, judge, usable
from cost_models.plans.dataflow import Dataflow
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Timing


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """One plan for one workload on one board: whether it may run, what it holds in L1 and its predicted time."""

    case: Case
    verdict: Verdict
    estimate: Estimate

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

    @property
    def legal(self) -> bool:
        return not self.verdict.broken

    @property
    def usable(self) -> bool:
        return self.legal and not self.verdict.hazards

    @property
    def cores(self) -> int:
        return int(self.flow.cores)

    @property
    def buffer_bytes(self) -> int:
        return int(self.case.buffer_bytes)

    @property
    def l1_bytes(self) -> int:
        """All that must fit in a core's free L1."""
        return self.buffer_bytes + self.tensor_bytes + int(self.flow.scratch_bytes)

    @property
    def predicted_ns(self) -> float:
        return self.estimate.predicted_ns


def evaluate(
    case: Case, calibration: Calibration, *, timing: Timing = Timing.DEVICE_KERNEL, calls_per_sync: int | None = None
) -> Evaluation:
    predicted = estimate(case, calibration, timing=timing, calls_per_sync=calls_per_sync)
    return Evaluation(case=case, verdict=judge(case), estimate=predicted)


def score(case: Case, calibration: Calibration) -> NDArray[np.float64]:
    """The predicted nanoseconds of each plan, flattened; infinite where a plan is illegal or a hazard."""
    return np.broadcast_to(np.where(usable(case), kernel_ns(case, calibration), np.inf), case.plans.shape).ravel()
