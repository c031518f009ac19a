"""All the choices of some regions, numbered through, as columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cost_models.cycles import risk
from cost_models.cycles.calibration import Calibration
from cost_models.evaluation import moves_ns
from cost_models.families.common.case import Case
from cost_models.problem.workload import Workload
from cost_models.space.choice import Choice
from cost_models.space.choices import CODES, COORDINATES, Kind, Region
from cost_models.space.demands import Demands, Figures
from cost_models.space.floors import kernel_floors_ns, least_moves_ns, least_risk
from cost_models.space.priors import prior_terms

_OPTIONS: dict[str, tuple[Any, Any]] = {"transpose_mcast": (False, True), "workers_per_bank": (1, 2)}  # off, and on


class ChoiceTable:
    """Times here are those that a plan is ranked by: with its moves, and its charge for thin evidence."""

    def __init__(self, regions: Sequence[Region], calibration: Calibration, risk_weight: float) -> None:
        self.regions, self._calibration, self._risk_weight = regions, calibration, risk_weight
        self.sizes = np.array([len(region) for region in regions], dtype=np.intp)
        self.starts = np.cumsum([0, *self.sizes])
        self._runs: list[tuple[Workload, Demands]] = []  # of regions with the same numerics
        shared: dict[tuple[object, ...], Demands] = {}
        for numerics, members in groupby(regions, key=lambda region: region.numerics):
            run = list(members)
            if (key := tuple(region.shelf for region in run)) not in shared:
                shared[key] = Demands(run[0].given, _columns(run))
            self._runs.append((numerics, shared[key]))

    def __len__(self) -> int:
        return int(self.starts[-1])

    def choice(self, number: int) -> Choice:
        place = int(self.region_places[number])
        return self.regions[place].choice(number - int(self.starts[place]))

    @cached_property
    def region_places(self) -> NDArray[np.int32]:
        """For each choice, the place of its region."""
        return np.arange(len(self.regions), dtype=np.int32).repeat(self.sizes)

    def column(self, name: str) -> NDArray[np.integer[Any]]:
        """One of COORDINATES, or a field of `Kind`. Words are numbered by CODES."""
        return np.concatenate([demands.columns[name] for _, demands in self._runs])

    @cached_property
    def floors_ns(self) -> NDArray[np.float64]:
        """What no plan under each choice can beat."""
        board, calibration = self.regions[0].board, self._calibration
        kernels_ns = np.concatenate([kernel_floors_ns(own, each, board, calibration) for each, own in self._runs])
        return np.asarray(kernels_ns * self._charges + self._moves_ns(least_moves_ns, by_shards=False))

    @cached_property
    def priors_ns(self) -> NDArray[np.float64]:
        """A guess of the best plan's time under each choice."""
        board, calibration = self.regions[0].board, self._calibration
        kernels_ns = np.concatenate([sum(prior_terms(own, each, board, calibration)) for each, own in self._runs])
        guessed_ns = kernels_ns * self._charges + self.usual_moves_ns
        return np.asarray(np.maximum(guessed_ns, self.floors_ns))

    def columns_at(self, numbers: NDArray[np.intp]) -> dict[str, NDArray[np.integer[Any]]]:
        """Every column, for only those choices, which ascend."""
        parts = [demands.columns for _, demands in self._runs_at(numbers)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def prior_terms(self, numbers: NDArray[np.intp]) -> Figures:
        """A row for each of those choices, which ascend, and a column for each of `PriorTerms`."""
        board, calibration = self.regions[0].board, self._calibration
        terms = (prior_terms(demands, numerics, board, calibration) for numerics, demands in self._runs_at(numbers))
        return np.concatenate([np.column_stack(each) for each in terms])

    def _runs_at(self, numbers: NDArray[np.intp]) -> Iterator[tuple[Workload, Demands]]:
        start = 0
        for numerics, demands in self._runs:
            stop = start + len(demands.columns["cores"])
            own = numbers[slice(*np.searchsorted(numbers, (start, stop)))] - start
            yield numerics, Demands(demands.workload, {name: each[own] for name, each in demands.columns.items()})
            start = stop

    @cached_property
    def usual_moves_ns(self) -> NDArray[np.float64]:
        """For each choice, the moves of one plan whose tensors lie where its own do."""
        return self._moves_ns(lambda case, calibration: float(moves_ns(case, calibration)), by_shards=True)

    def _moves_ns(self, price: Callable[[Case, Calibration], float], *, by_shards: bool) -> NDArray[np.float64]:
        known: dict[tuple[object, ...], float] = {}
        prices_ns, sizes = [], []
        for region in self.regions:
            numerics = region.numerics
            formats = numerics.a_dtype, numerics.out_dtype, numerics.b_batched and numerics.b_dtype
            for start, stop in pairwise(region.shelf.starts.tolist() if by_shards else (0, len(region))):
                key = *region.kind[1:], formats, by_shards and region.column("a_cores")[start]
                if key not in known:
                    known[key] = price(_probe(region, start, stop), self._calibration)
                prices_ns.append(known[key])
                sizes.append(stop - start)
        return np.array(prices_ns).repeat(sizes)

    @cached_property
    def _charges(self) -> NDArray[np.float64]:
        """For each choice, the least for thin evidence: a factor each for its kind, its numerics and its options."""
        first = _probe(self.regions[0])
        of_kind: dict[Kind, float] = {}
        of_numerics: dict[int, float] = {}
        for region in self.regions:
            if region.kind not in of_kind:
                of_kind[region.kind] = least_risk(_probe(replace(region, numerics=region.given)), self._calibration)
            if id(region.numerics) not in of_numerics:
                changed, given = (replace(first, workload=each) for each in (region.numerics, region.given))
                ratio = least_risk(changed, self._calibration) / least_risk(given, self._calibration)
                of_numerics[id(region.numerics)] = ratio
        factors = np.array([of_kind[each.kind] * of_numerics[id(each.numerics)] for each in self.regions])
        charges = np.asarray((factors**self._risk_weight).repeat(self.sizes))
        for name, (plain, other) in _OPTIONS.items():
            cases = (replace(first, plans=replace(first.plans, **{name: each})) for each in (plain, other))
            plain_risk, other_risk = (risk(each, self._calibration) for each in cases)
            charges[self.column(name) != plain] *= (other_risk / plain_risk) ** self._risk_weight
        return charges


def _probe(region: Region, start: int = 0, stop: int | None = None) -> Case:
    """A plan that stands for those choices of the region: the smallest blocks on the most cores."""
    choice = region.choice(start + int(region.column("cores")[start:stop].argmax()))
    return choice.case(choice.smallest())


def _columns(regions: Sequence[Region]) -> dict[str, NDArray[np.int32]]:
    coordinates = np.concatenate([region.coordinates.T for region in regions], axis=1, dtype=np.int32)
    kinds = np.array([[CODES[word] for word in region.kind] for region in regions], dtype=np.int32)
    names = [*(column.name for column in COORDINATES), *Kind._fields]
    return dict(zip(names, [*coordinates, *kinds.T.repeat([len(each) for each in regions], axis=1)], strict=True))
