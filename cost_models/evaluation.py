"""All that the model says of one plan, and the quick score of a batch of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cost_models.cycles import Estimate, estimate, kernel_ns
from cost_models.cycles.calibration import Calibration
from cost_models.families import dataflow
from cost_models.legality.residency import buffers, tensor_bytes
from cost_models.legality.verdict import Verdict, judge, usable
from cost_models.plans.dataflow import Dataflow
from cost_models.plans.plan import Plan, Plans
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Timing


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """One plan for one workload on one board: whether it may run, what it holds in L1 and its predicted time."""

    workload: Workload
    board: Board
    plan: Plan
    flow: Dataflow
    verdict: Verdict
    estimate: Estimate
    buffers: dict[str, tuple[int, int]]  # name: (tiles, bytes), for each circular buffer with L1 of its own
    tensor_bytes: int  # the workload's own L1 tensors, per core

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
        return sum(size for _, size in self.buffers.values())

    @property
    def l1_bytes(self) -> int:
        """All that must fit in a core's free L1."""
        return self.buffer_bytes + self.tensor_bytes + int(self.flow.scratch_bytes)

    @property
    def predicted_ns(self) -> float:
        return self.estimate.predicted_ns


def evaluate(
    workload: Workload,
    board: Board,
    plan: Plan,
    calibration: Calibration,
    *,
    timing: Timing = Timing.DEVICE_KERNEL,
    calls_per_sync: int | None = None,
) -> Evaluation:
    plans = Plans.of(plan)
    flow = dataflow(workload, board, plans)
    held = [buffer for buffer in buffers(workload, board, plans, flow) if buffer.tiles]
    return Evaluation(
        workload=workload,
        board=board,
        plan=plan,
        flow=flow,
        verdict=judge(workload, board, plan),
        estimate=estimate(workload, board, plan, calibration, timing=timing, calls_per_sync=calls_per_sync),
        buffers={buffer.name: (int(buffer.tiles), int(buffer.tiles) * int(buffer.tile_bytes)) for buffer in held},
        tensor_bytes=int(tensor_bytes(workload, board, plans, flow)),
    )


def score(workload: Workload, board: Board, plans: Plans, calibration: Calibration) -> NDArray[np.float64]:
    """The predicted nanoseconds of each plan, flattened; infinite where a plan is illegal or a hazard."""
    flow = dataflow(workload, board, plans)
    times = np.where(usable(workload, board, plans, flow), kernel_ns(workload, board, plans, flow, calibration), np.inf)
    return np.broadcast_to(times, plans.shape).ravel()
