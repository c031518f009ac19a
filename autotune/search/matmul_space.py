"""The outer choices of one matmul, as a space for the search."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np

from autotune.search.choosing import NEAR_RANK
from autotune.search.objective import Objective, changes_numerics
from autotune.search.settings import RUNNERS_UP
from autotune.search.space import Effect, Features, Goal, Knob, Labels, Mask, Numbers, Space
from cost_models.columns import Role, cells_of, names_of
from cost_models.legality.verdict import usable
from cost_models.numerics.choices import over_k_blocks
from cost_models.plans.arrays import occurs
from cost_models.plans.plan import Settings
from cost_models.problem.workload import Workload
from cost_models.space.choices import CODES, COORDINATES, Kind, Region
from cost_models.space.table import ChoiceTable
from cost_models.vocabulary import Family, Sharing

# What a gain is worth beside the winner's: at one point of the front, of a plan that may be chosen, of one only shown
FRONT_WEIGHT, OPTION_WEIGHT, SHOWN_WEIGHT = 0.07, 0.05, 0.01
STORAGE_REACH = 1.5  # a way to store the weight that is this much slower than the winner is of no use to a sweep
AS_GIVEN_SHARE = 0.25  # of the budget, that may go to settling what a search with no freedoms would find

# How wrong the prior may be, as a standard deviation of log time: about each of its terms, about one choice alone,
# and about all the choices that agree in some columns
TERM_DEVIATION, OWN_DEVIATION = 0.3, 0.008
DEVIATIONS = {
    ("family",): 0.06,
    ("numerics",): 0.02,
    ("family", "numerics"): 0.01,
    ("a_memory", "b_memory", "out_memory"): 0.06,
    ("a_memory", "b_memory", "out_memory", "family"): 0.04,
    ("a_memory", "b_memory", "out_memory", "numerics"): 0.01,
    ("a_memory", "a_cores"): 0.03,
    ("a_k_tiles",): 0.05,
    ("a_sharing",): 0.03,
    ("b_sharing",): 0.03,
    ("a_sharing", "b_sharing", "family", "transpose_mcast"): 0.04,
    ("buffer_depth",): 0.02,
    ("k_splits",): 0.06,
    ("workers_per_bank", "b_memory"): 0.05,
    ("height",): 0.06,
    ("width",): 0.04,
    ("height", "width", "k_splits", "transpose_mcast", "fuse_batch"): 0.06,
    ("height", "width", "k_splits", "family", "b_memory"): 0.05,
    ("height", "width", "workers_per_bank", "a_memory", "a_cores"): 0.04,
}
_DESIGN = (*Kind._fields, "transpose_mcast", "fuse_batch", "workers_per_bank")
_BATCH = ("numerics", *Kind._fields, "a_cores", *names_of(Settings, Role.ORDER, Role.FEEDING))
_PLAN_KNOBS = ("family", *(each.name for each in COORDINATES if each.name not in ("a_cores", "a_k_tiles")))
_WORDS = {"family": Family, "a_sharing": Sharing, "b_sharing": Sharing}


class MatmulSpace(Space):
    """The choices of one matmul.

    Its groups are the regions: one family, one memory for each tensor, and one set of numerics.
    """

    tie_ratio = NEAR_RANK

    def __init__(self, regions: Sequence[Region], objective: Objective, *, faster_than_ns: float = math.inf) -> None:
        self.regions, self._objective = regions, objective
        self.table = ChoiceTable(regions, objective.calibration, objective.risk_weight)
        self.prior_ns, floors_ns = self.table.priors_ns, self.table.floors_ns
        self.floor_ns = np.where(floors_ns < faster_than_ns, floors_ns, math.inf)
        self._wants_only_winner = math.isfinite(faster_than_ns)
        self.trades_error = regions[0].limits.frees_numerics
        self._numerics = Knob.of([region.numerics for region in regions])

    @cached_property
    def groups(self) -> Labels:
        return self.table.region_places

    @cached_property
    def knobs(self) -> Mapping[str, Knob]:
        """Every knob of the plan; and of the placement and the numerics, those that vary."""
        knobs = {name: _knob(name, self.table.column(name)) for name in _PLAN_KNOBS}
        shelves = dict.fromkeys(region.shelf for region in self.regions)
        placed = [workload for shelf in shelves for workload, _ in shelf.parts]
        firsts = dict(zip(shelves, accumulate((len(shelf.parts) for shelf in shelves), initial=0), strict=False))
        parts = np.concatenate([firsts[each.shelf] + np.arange(len(each.shelf.parts)) for each in self.regions])
        part_sizes = np.concatenate([each.shelf.sizes for each in self.regions])
        knobs |= _varying(placed, Role.PLACEMENT, parts, part_sizes)
        return knobs | _varying(self._numerics.values, Role.NUMERICS, self._numerics.places, self.table.sizes)

    def is_legal(self, choice: int) -> bool:
        own = self.table.choice(choice)
        cases = map(own.case, own.plans())
        return any(occurs(mask := usable(each)) and occurs(mask & self._objective.admits(each)) for each in cases)

    def features(self, choices: Numbers) -> Features:
        columns = self.table.columns_at(choices) | {"numerics": self._numerics.places[self.groups[choices]]}

        def labels(names: Sequence[str]) -> Labels:
            joined = np.zeros(len(choices), dtype=np.int64)
            for name in names:
                joined = joined * (int(columns[name].max()) + 1) + columns[name]
            return joined

        shares = self.table.prior_terms(choices) / self.prior_ns[choices, None]
        return Features(
            effects=[Effect(deviation, labels(names)) for names, deviation in DEVIATIONS.items()],
            trends=TERM_DEVIATION * shares,
            own_deviation=OWN_DEVIATION,
            designs=labels(_DESIGN),
            precisions=2 * labels(("numerics", "family")) + (columns["k_splits"] > 1),
            batches=labels(_BATCH),
        )

    @cached_property
    def goals(self) -> Sequence[Goal]:
        """The winner, and each plan that is shown or kept beside it."""
        given = self.regions[0].given
        errors = {each: self._least_error(each) for each in self._numerics.values}
        may_keep = np.array([is_within for _, is_within in errors.values()])[self._numerics.places]
        may_keep |= self._where(lambda region: region.numerics == given) | (not may_keep.any())
        if self._wants_only_winner:
            return [Goal(groups=may_keep)]
        for_ttnn = self._where(lambda region: region.kind.family is not Family.CUSTOM)
        memories = given.a_memory, given.b_memory, given.out_memory
        as_given = for_ttnn & self._where(lambda region: (region.numerics, region.kind[1:]) == (given, memories))
        storages = self._each(lambda region: (region.kind.b_memory, region.numerics.b_dtype))
        kernels_ns = np.minimum.reduceat(self.prior_ns - self.table.usual_moves_ns, self.table.starts[:-1])
        unmoved = self.regions[int(np.where(may_keep, kernels_ns, math.inf).argmin())].kind[1:]
        goals = [
            Goal(groups=may_keep, places=1 + RUNNERS_UP),
            Goal(groups=as_given, weight=OPTION_WEIGHT, settles_within=AS_GIVEN_SHARE),
            *(Goal(groups=may_keep & each, weight=OPTION_WEIGHT, reach=STORAGE_REACH) for each in storages),
            Goal(groups=may_keep & for_ttnn, weight=OPTION_WEIGHT),
            Goal(groups=may_keep & self._where(lambda region: region.kind[1:] == unmoved), weight=SHOWN_WEIGHT),
            *(Goal(groups=may_keep & each, weight=SHOWN_WEIGHT) for each in self._each(lambda each: each.kind.family)),
        ]
        if self.trades_error:
            least = np.array([error for error, _ in errors.values()])[self._numerics.places]
            goals += [Goal(groups=least <= each, weight=FRONT_WEIGHT, is_bounded=False) for each in np.unique(least)]
        distinct = {(goal.groups.tobytes(), goal.is_bounded): goal for goal in reversed(goals) if goal.groups.any()}
        return [goal for goal in goals if goal in distinct.values()]

    def _least_error(self, numerics: Workload) -> tuple[float, bool]:
        """The error of those numerics with the best K block, and whether that keeps the bound."""
        given = self.regions[0].given
        least = min(over_k_blocks(numerics, given), key=lambda moments: moments.error)
        changed = changes_numerics(numerics, given)
        return least.error, bool(self._objective.bound.allows(least.error, least.pcc, changes_numerics=changed))

    def _where(self, holds: Callable[[Region], bool]) -> Mask:
        return np.array([holds(region) for region in self.regions])

    def _each(self, key: Callable[[Region], Hashable]) -> list[Mask]:
        """For each value of the key, the regions that have it."""
        values, places = Knob.of([key(region) for region in self.regions])
        return [places == place for place in range(len(values))]


def _knob(name: str, column: Labels) -> Knob:
    """The knob for a column of the table of choices, in which words and switches are numbers."""
    codes = np.flatnonzero(np.bincount(column)).tolist()
    places = np.zeros(codes[-1] + 1, dtype=np.int16)
    places[codes] = range(len(codes))
    words = {CODES[word]: str(word) for word in _WORDS.get(name, ())}
    return Knob([words.get(code, code) for code in codes], places.take(column))


def _varying(workloads: Sequence[Workload], role: Role, owners: Labels, sizes: Labels) -> dict[str, Knob]:
    """The columns of that role in which the workloads differ. Each run of choices has a size, and one of them."""
    rows = [cells_of(each, role) for each in workloads]
    knobs = {name: Knob.of([row[name] for row in rows]) for name in rows[0]}
    return {
        name: Knob(values, places.astype(np.int16)[owners].repeat(sizes))
        for name, (values, places) in knobs.items()
        if len(values) > 1
    }
