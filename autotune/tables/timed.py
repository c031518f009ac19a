"""A plan that a card has timed, which a search ranks by that time and not by a prediction."""

from dataclasses import dataclass, replace

from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload


@dataclass(frozen=True, kw_only=True)
class TimedPlan:
    workload: Workload
    board: Board  # with the release of ttnn that it ran on, if that was recorded
    plan: Plan | None  # None: the call with no config
    kernel_ns: float  # without the overhead of the timing method, so that it compares with a prediction
    source: str

    def applies_to(self, workload: Workload, board: Board) -> bool:
        """Where either names no release, any will do. Reserved L1 decides what fits, and changes no time."""
        releases = {self.board.ttnn_version, board.ttnn_version} - {None}
        alike = replace(self.board, ttnn_version=board.ttnn_version, l1_reserved_bytes=board.l1_reserved_bytes)
        return self.workload == workload and len(releases) < 2 and alike == board
