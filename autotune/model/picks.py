"""A search's question and its answers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import auto
from typing import Any, NamedTuple, TypeAlias

from autotune.model.nodes import Baseline, Tunable
from autotune.tables.rows import read_row
from cost_models.attention.call import Attention
from cost_models.attention.case import AttentionCase
from cost_models.evaluation import Speedup
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.plans.conditions import Finding
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family, Word

# For "b" and "bias": the format and layout that a plan wants that weight converted to. Empty if it takes both as given.
Storage: TypeAlias = tuple[tuple[str, str], ...]


class Guards(NamedTuple):
    """What a call's configs keep to at the row counts that were seen, and a plan for another count must keep to."""

    risks: tuple[str, ...] | None  # the keys of those that all its hand-written configs run; None if it has none
    throttle_level: int


@dataclass(frozen=True, kw_only=True)
class Job:
    """One search: a plan for calls that cannot be told apart by their arguments."""

    workload: Tunable
    board: Board  # with the most L1 that other tensors hold at any of the calls
    baselines: tuple[Baseline | None, ...] = (None,)  # what the calls run with now; None is ttnn's default
    converts_weights: bool = True  # a plan may want B or the bias stored otherwise
    is_untraced: bool = False  # the host dispatches every op of each call, which limits what moves can gain
    guards: Guards | None = None  # only of a number of rows that the model was not seen with

    @property
    def matmul(self) -> Workload:
        """The workload, for the code that serves only matmuls."""
        assert isinstance(self.workload, Workload)
        return self.workload

    @property
    def own_attention(self) -> AttentionCase:
        """The call as it runs now, for a job of attention, which has one baseline."""
        (baseline,) = self.baselines
        plan = None if baseline is None or baseline.is_default else baseline.plan
        assert isinstance(self.workload, Attention) and not isinstance(plan, Plan)
        return AttentionCase.of(self.workload, self.board, plan)


class PickRole(Word):
    """Why a search keeps a plan."""

    BEST = auto()
    DEFAULT = auto()  # ttnn's
    RUNNER_UP = auto()
    FAMILY_BEST = auto()
    FRONT = auto()  # of time against L1
    ERROR_FRONT = auto()
    WORTH_MEASURING = auto()  # predicted faster than the best, but less sure
    PAST_BOUND = auto()
    UNMOVED = auto()  # the best if its moves were free
    ON_NEWEST = auto()
    WITH_DI_DT = auto()  # faster, but it adds that risk
    RAN = auto()  # a call's own config
    GUESSED = auto()  # what we take a call's own config to be
    HAND_WRITTEN = auto()  # a call's own config, which ttnn would not have chosen
    MAY_STAY = auto()  # a call's own config, which is safe and keeps the user's limits and bound on error
    OPTION = auto()  # it may be chosen: it adds no risk, and keeps the bound on error and the user's limits


class Cost(NamedTuple):
    """What one call takes."""

    kernel_ns: float  # measured if a card has timed the plan, and otherwise predicted
    move_ns: float = 0
    penalty: float = 1  # the factor that a kernel is ranked with, for thin evidence and for its L1

    @property
    def total_ns(self) -> float:
        return self.kernel_ns + self.move_ns

    @property
    def ranked_ns(self) -> float:
        return self.kernel_ns * self.penalty + self.move_ns


@dataclass(frozen=True, kw_only=True, eq=False)
class Pick:
    """The only form in which a plan leaves a search. It holds plain values, so it can be stored as it is."""

    cells: dict[str, Any] = field(repr=False)  # its row in the result tables
    cost: Cost
    error: float = 0
    l1_bytes: int = 0
    roles: frozenset[PickRole] = frozenset()
    findings: tuple[Finding, ...] = ()  # its warnings
    risk_count: int = 0  # of hanging or of wrong values
    freedoms: frozenset[str] = frozenset()  # what a search must be free to change in order to find it
    storage: Storage = ()
    speedups: tuple[Speedup | None, ...] = ()  # over each of its job's baselines, where ttnn has one
    is_routed: bool = True  # false for a generated kernel that cannot be built, or may not beat ttnn's best

    @property
    def case(self) -> Case:
        """The case of a matmul's pick."""
        row = read_row(self.cells)
        return case_of(row.workload, row.board, Plan(**row.plan_cells), row.given)

    @property
    def plan(self) -> Plan:
        return self.case.plan

    @property
    def predicted_ns(self) -> float:
        return float(self.cells["predicted_ns"])

    @property
    def total_ns(self) -> float:
        return self.cost.total_ns

    @property
    def ranked_ns(self) -> float:
        return self.cost.ranked_ns

    @property
    def is_timed(self) -> bool:
        return bool(self.cells.get("timed_ns"))

    @property
    def is_generated(self) -> bool:
        return bool(self.cells.get("family") == Family.CUSTOM)


def storage_of(case: Case, baselines: Iterable[Case] = ()) -> Storage:
    """The conversions of B and the bias. One that a call's own config needs too has already been made."""
    made = {move for each in baselines for move in each.moves}
    moves = [move for move in case.moves if move.once and move not in made]
    return tuple((move.tensor.name, f"{move.dtype} in {move.target}") for move in moves)
