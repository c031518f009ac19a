"""What a search minimises, and the bound on numerical error that it must keep."""

import math
from dataclasses import dataclass
from functools import reduce
from operator import or_

from cost_models.columns import Role, names_of
from cost_models.cycles.calibration import Calibration
from cost_models.families.common.case import Case
from cost_models.legality.warnings import added_risks, risks
from cost_models.plans.arrays import Bools, Floats, negated
from cost_models.problem.workload import Workload

ERROR_GROWTH = 1.5  # unless the user sets a bound: a pick's error over that of the config that it replaces
NEAR_TIE = 1.02  # within this factor of time, the safer plan wins, and then the more exact one
ERROR_STEP = 0.97  # a plan counts as more exact only with less than this share of another's error
_ROUNDING = 1 + 1e-9
_NUMERICS = names_of(Workload, Role.NUMERICS)


@dataclass(frozen=True, kw_only=True)
class ErrorBound:
    """The user's own limits or, with none, those that follow from the present error."""

    present_error: float  # of the config that the pick replaces
    max_error: float | None = None
    min_pcc: float | None = None

    @property
    def is_users(self) -> bool:
        return (self.max_error, self.min_pcc) != (None, None)

    def allows(self, error: Floats, pcc: Floats, *, changes_numerics: bool) -> Bools:
        """Unasked, a longer K block may cost some accuracy, but other formats or another fidelity may cost none."""
        if self.is_users:
            return (error <= (self.max_error or math.inf)) & (pcc >= (self.min_pcc or -1))
        return error <= self.present_error * (_ROUNDING if changes_numerics else ERROR_GROWTH)

    def excess(self, error: float, pcc: float, *, changes_numerics: bool) -> float:
        """How far one plan is beyond the bound. It is at most 0 for a plan that `allows` passes."""
        if self.is_users:
            return max(error - (self.max_error or math.inf), (self.min_pcc or -1) - pcc)
        return error - self.present_error * (_ROUNDING if changes_numerics else ERROR_GROWTH)


@dataclass(frozen=True, kw_only=True)
class Objective:
    """A plan's predicted time, charged for thin evidence, plus its moves; and what rules a plan out."""

    calibration: Calibration
    risk_weight: float
    bound: ErrorBound
    own_risks: frozenset[str] = frozenset()  # those that the replaced calls already run, by their keys
    allowed_risks: tuple[str, ...] = ()  # those that the user lets a pick add, by their names
    converts_weights: bool = True
    host_call_ns: float = 0

    def admits(self, case: Case) -> Bools:
        """Which plans add no risk, and take B as it is stored where it has to stay so."""
        faults = list(added_risks(risks(case), self.own_risks, self.allowed_risks).values())
        if not self.converts_weights:
            faults += [move.is_needed for move in case.moves if move.once and move.tensor.name == "b"]
        return negated(reduce(or_, faults, False))


def changes_numerics(workload: Workload, given: Workload) -> bool:
    return workload is not given and any(getattr(workload, name) != getattr(given, name) for name in _NUMERICS)
