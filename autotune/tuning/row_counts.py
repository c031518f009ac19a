"""One call at every number of rows up to a limit, scored in one call of the model for each plan."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from autotune.model.picks import Guards
from autotune.search.objective import ErrorBound, changes_numerics
from autotune.search.settings import SearchSettings
from autotune.tables.groups import scored_in_parts
from cost_models.cycles.calibration import Calibration
from cost_models.defaults.completion import default_case
from cost_models.evaluation import charge, usable_ns
from cost_models.families import case_of
from cost_models.legality.warnings import added_risks, risks
from cost_models.numerics.formula import predicted_error, predicted_pcc
from cost_models.plans.arrays import Bools, Floats
from cost_models.plans.plan import Plan
from cost_models.plans.workloads import Workloads
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import TILE_SIDE, Memory

Places = NDArray[np.intp]  # in the list of counts: 0 is one row of tiles


@dataclass(frozen=True, kw_only=True)
class RowCounts:
    """A call at 1 to `most_tiles` rows of tiles. Each column below has a cell for each of those."""

    given: Workload
    taken: Workload  # with the weight as it is stored
    board: Board
    most_tiles: int
    guards: Guards
    replaces_default: bool  # so a plan is held against ttnn's default at each count
    present_error: float  # of the hand-written configs
    settings: SearchSettings
    calibration: Calibration

    @property
    def default_ns(self) -> NDArray[np.float64]:
        """Infinite where ttnn's default is not usable."""
        return self._default[0]

    def ranked_ns(self, plan: Plan) -> NDArray[np.float64]:
        """Infinite where the plan breaks a rule, adds a risk or passes the bound on error."""
        times_ns = np.full(self.most_tiles, np.inf)
        _, default_error, default_risks = self._default

        def score(places: Places) -> Floats:
            case = case_of(_with_rows(self.taken, places), self.board, plan)
            predicted_ns = usable_ns(case, self.calibration)
            if np.isinf(predicted_ns).all():
                return np.inf
            present_error = np.minimum(self.present_error, default_error[places])
            suits = self._keeps_bound(plan, present_error)
            for key, mask in added_risks(risks(case), (), self.settings.allow).items():
                is_guarded = self.guards.risks is not None and key not in self.guards.risks
                is_own = default_risks.get(key, np.zeros(self.most_tiles, bool))[places] | (not self.replaces_default)
                suits = suits & ~(mask & (is_guarded | ~is_own))
            return np.where(suits, predicted_ns * charge(case, self.calibration, self.settings.risk), np.inf)

        for places, scores in scored_in_parts(score, np.arange(self.most_tiles)):
            times_ns[places] = scores
        return times_ns

    def _keeps_bound(self, plan: Plan, present_error: Floats) -> NDArray[np.bool_]:
        """A plan's error does not depend on the number of rows."""
        case = case_of(self.taken, self.board, plan, self.given)
        settings = self.settings
        bound = ErrorBound(present_error=1, max_error=settings.max_error, min_pcc=settings.min_pcc)
        error = predicted_error(case) / (1 if bound.is_users else present_error)
        changed = changes_numerics(self.taken, self.given)
        return np.asarray(bound.allows(error, predicted_pcc(case), changes_numerics=changed))

    @cached_property
    def _default(self) -> tuple[NDArray[np.float64], NDArray[np.float64], dict[str, NDArray[np.bool_]]]:
        """The time, the error and the risks of ttnn's default."""
        times_ns, errors = np.full(self.most_tiles, np.inf), np.full(self.most_tiles, np.inf)
        found: dict[str, NDArray[np.bool_]] = {}
        given = self.given
        if given.b_memory.is_sharded:  # ttnn has no default for that, so its risks are those of an interleaved weight
            given = given.placed({"b": Memory.DRAM_INTERLEAVED})

        def score(places: Places) -> tuple[Floats, Floats, dict[str, Bools]]:
            case = default_case(_with_rows(given, places), self.board)
            case = replace(case, plans=replace(case.plans, throttle_level=self.guards.throttle_level))
            return usable_ns(case, self.calibration), predicted_error(case), risks(case)

        parts = scored_in_parts(score, np.arange(self.most_tiles)) if self.replaces_default else ()
        for places, (part_ns, error, masks) in parts:
            times_ns[places], errors[places] = part_ns, error
            for key, mask in masks.items():
                found.setdefault(key, np.zeros(self.most_tiles, bool))[places] = mask
        return times_ns, errors, found


def _with_rows(workload: Workload, places: Places) -> Workloads:
    return Workloads.like(workload, m=(places + 1) * TILE_SIDE)
