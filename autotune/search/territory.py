"""How far one region of the outer space has been searched, and which of its choices to try next."""

import math
from collections.abc import Sequence
from functools import cache, cached_property
from random import Random

import numpy as np
from numpy.typing import NDArray

from autotune.search.guesses import first_choices, guessed_ns
from autotune.search.scoring import Score, Trial
from cost_models.space.choices import COORDINATES, Region

Point = NDArray[np.int64]  # a choice's COORDINATES
Distances = NDArray[np.float64]

PROGRESS = 0.99  # a new leader counts as progress if it takes less than this share of the last one's time
STEP_SHARE = 0.8  # of the trials near a point first step away from it, along one coordinate
STEP_WEIGHT = 4
GUESS_WEIGHT = 2  # the distance of a choice that is guessed to take twice as long
MATES = 2
_IS_SIZE = np.array([column.kind is int for column in COORDINATES])
# The distance of a size that doubles, or of another word. The grid mostly follows from the cores.
_WEIGHTS = np.array([{"cores": 1, "grid_x": 0.2, "grid_y": 0.2}.get(column.name, 0.5) for column in COORDINATES])


class Territory:
    """A region, and its trials so far."""

    def __init__(self, region: Region, random: Random) -> None:
        self.region, self._random = region, random
        self.untried = np.ones(len(region), dtype=np.bool_)
        self._visited: set[bytes] = set()  # points whose nearest choice has been taken
        self.stale = 0  # trials since it last made progress
        self.leader: Trial | None = None
        self.leader_point: Point | None = None
        self.ceiling_ns = math.inf  # a choice whose floor is higher can add nothing

    @cached_property
    def floors_ns(self) -> NDArray[np.float64]:
        return self.region.floors_ns

    @cached_property
    def least_ns(self) -> float:
        return float(self.floors_ns.min())

    @cached_property
    def _guesses_ns(self) -> NDArray[np.float64]:
        return guessed_ns(self.region)

    @cached_property
    def first_points(self) -> list[Point]:
        return list(self.region.coordinates[first_choices(self.region, self._guesses_ns)])

    def promising(self) -> NDArray[np.intp]:
        """The untried choices that could still beat the leader."""
        return np.flatnonzero(self.untried & (self.floors_ns < self.ceiling_ns))

    def first_points_left(self) -> list[Point]:
        return [point for point in self.first_points if point.tobytes() not in self._visited]

    def take(self, count: int) -> list[int]:
        """The promising choices with the most cores."""
        numbers = self.promising()
        return self._taken(numbers[np.argsort(self.region.math_ns[numbers], kind="stable")[:count]].tolist())

    def take_near(self, points: Sequence[Point], count: int) -> list[int]:
        """Promising choices, each near one of the points: once near each new one, and then mostly near the first.

        The nearest are much alike, so most differ from the point in one coordinate by design. Each brings
        its nearest mates, which have its settings on other grids, and so are scored with it for next to nothing.
        """
        numbers, taken = self.promising(), list[int]()
        own, settings = self.region.coordinates.T.take(numbers, axis=1), self.region.settings[numbers]
        lean = GUESS_WEIGHT * np.log2(self._guesses_ns[numbers])

        @cache
        def around(at: int) -> tuple[list[Distances], Distances, list[int]]:
            """The distances along each axis, their sums, and the axes along which some choice differs."""
            parts = [_distances(own[axis], cell, axis) for axis, cell in enumerate(points[at])]
            return parts, sum(parts, lean), [axis for axis, part in enumerate(parts) if part.any()]

        while len(taken) < (wanted := min(count, len(numbers))):
            new = [at for at, point in enumerate(points) if point.tobytes() not in self._visited]
            at = new[0] if new else self._random.randrange(len(points)) * self._random.randrange(2)
            parts, keys, axes = around(at)
            self._visited.add(points[at].tobytes())
            keys = keys.copy()
            if not new and axes and self._random.random() < STEP_SHARE:
                axis = self._random.choice(axes)
                others = np.flatnonzero(parts[axis])
                target = own[axis, others[self._random.randrange(len(others))]]
                keys += STEP_WEIGHT * _distances(own[axis], target, axis) - parts[axis]
            keys[taken] = math.inf
            taken.append(first := int(keys.argmin()))
            keys[first] = math.inf
            mates = np.flatnonzero((settings == settings[first]) & (keys < math.inf))
            taken += mates[np.argsort(keys[mates], kind="stable")[: min(MATES, wanted - len(taken))]].tolist()
        return self._taken(numbers[taken].tolist())

    def _taken(self, numbers: list[int]) -> list[int]:
        self.untried[numbers] = False
        return numbers

    def record(self, number: int, trial: Trial) -> None:
        if not (pick := trial.pick):
            return
        self.stale += 1
        if not (self.leader and self.leader.pick) or _order(pick) < _order(self.leader.pick):
            if self.leader and self.leader.pick and pick.ranked_ns < PROGRESS * self.leader.pick.ranked_ns:
                self.stale = 0
            self.leader, self.leader_point = trial, self.region.coordinates[number]
            if pick.within_bound or self.region.limits.frees_numerics:
                self.ceiling_ns = pick.ranked_ns


def _distances(values: NDArray[np.int64], target: int, axis: int) -> Distances:
    every = np.arange(values.max() + 1)
    apart = np.abs(np.log2(np.maximum(every, 1) / target)) if _IS_SIZE[axis] else every != target
    return np.asarray(_WEIGHTS[axis] * apart)[values]


def _order(pick: Score) -> tuple[bool, float]:
    return not pick.within_bound, pick.ranked_ns
