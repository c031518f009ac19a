"""How far each region of the outer space has been searched, and which of them deserve the next trials."""

import heapq
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from autotune.search.scoring import Pick, Trial, undominated
from cost_models.space.choices import COORDINATES, Kind, Region
from cost_models.vocabulary import Family

Point = NDArray[np.int64]  # a choice's COORDINATES

SIDE_GOAL_GAP = 0.04  # a region that leads only for a figure shown beside the winner counts as this far behind
UNTRIED_GAP = 0.02
SPENDING_GAP = 0.6  # what a region falls behind by taking the whole budget
OTHER_WORD_DISTANCE = 0.5  # against 1 for a size that doubles
_IS_SIZE = np.array([column.kind is int for column in COORDINATES])


class Territory:
    """A region, and its trials so far."""

    def __init__(self, region: Region) -> None:
        self.region = region
        self.untried = np.ones(len(region), dtype=np.bool_)
        self.spent = 0
        self.leader: Trial | None = None
        self.leader_point: Point | None = None
        self.ceiling_ns = math.inf  # a choice whose floor is higher can add nothing

    @cached_property
    def floors_ns(self) -> NDArray[np.float64]:
        return self.region.floors_ns

    def promising(self) -> NDArray[np.intp]:
        """The untried choices that could still beat the leader."""
        return np.flatnonzero(self.untried & (self.floors_ns < self.ceiling_ns))

    def take(self, count: int, near: Point | None = None) -> list[int]:
        """Promising choices: the nearest to a point, or those with the most cores."""
        numbers = self.promising()
        keys = self.region.math_ns[numbers]
        if near is not None:
            points = self.region.coordinates[numbers]
            doublings = np.abs(np.log2(points[:, _IS_SIZE] / near[_IS_SIZE])).sum(axis=1)
            keys = doublings + OTHER_WORD_DISTANCE * (points[:, ~_IS_SIZE] != near[~_IS_SIZE]).sum(axis=1)
        taken = numbers[np.argsort(keys, kind="stable")[:count]]
        self.untried[taken] = False
        self.spent += len(taken)
        return list(map(int, taken))

    def record(self, number: int, trial: Trial) -> None:
        if not (pick := trial.pick):
            return
        if not (self.leader and self.leader.pick) or _order(pick) < _order(self.leader.pick):
            self.leader, self.leader_point = trial, self.region.coordinates[number]
            if pick.within_bound or self.region.limits.frees_numerics:
                self.ceiling_ns = pick.ranked_ns


def _order(pick: Pick) -> tuple[bool, float]:
    return not pick.within_bound, pick.ranked_ns


def share_out(territories: Sequence[Territory], count: int, budget: int) -> list[tuple[Territory, int]]:
    """Choices near the leaders of the regions that are least far behind, and have had the fewest trials."""
    gaps = _gaps(territories)
    relatives: dict[Kind | None, Territory] = {}  # the best of each kind under any numerics, and of all
    for each in sorted(gaps, key=gaps.__getitem__):
        relatives.setdefault(None, each)
        relatives.setdefault(each.region.kind, each)
    best_ns = relatives[None].ceiling_ns if relatives else math.inf

    def gap(each: Territory) -> float:
        if each in gaps:
            return gaps[each]
        if each.region.kind in relatives:
            return gaps[relatives[each.region.kind]] + UNTRIED_GAP
        is_given = each.region.numerics == each.region.given
        return UNTRIED_GAP + math.log(max(each.floors_ns.min() / best_ns, 1)) + (not is_given)

    step = SPENDING_GAP / budget
    queue = [(gap(each) + step * each.spent, place) for place, each in enumerate(territories)]
    heapq.heapify(queue)
    shares: dict[Territory, int] = {}
    room: dict[Territory, int] = {}
    while queue and sum(shares.values()) < count:
        behind, place = heapq.heappop(queue)
        each = territories[place]
        room.setdefault(each, len(each.promising()))
        if shares.get(each, 0) < room[each]:
            shares[each] = shares.get(each, 0) + 1
            heapq.heappush(queue, (behind + (step if each in gaps else SIDE_GOAL_GAP), place))
    batch = []
    for each, share in shares.items():
        anchor = each if each in gaps else relatives.get(each.region.kind)
        batch += [(each, number) for number in each.take(share, anchor.leader_point if anchor else None)]
    return batch


def _gaps(territories: Sequence[Territory]) -> dict[Territory, float]:
    """How far each leader is from mattering, as a log of times: from the winner, or from a plan shown beside it."""
    leaders = {each: (each.leader, each.leader.pick) for each in territories if each.leader and each.leader.pick}
    within = {each: pick for each, (_, pick) in leaders.items() if pick.within_bound}
    for_ttnn = [pick.ranked_ns for each, pick in within.items() if each.region.kind.family is not Family.CUSTOM]
    best_ns = min((pick.ranked_ns for pick in within.values()), default=math.inf)
    unmoved_ns = min((pick.charged_ns for pick in within.values()), default=math.inf)
    front = list(undominated(pick for trial, _ in leaders.values() for pick in trial.picks))

    def gap(each: Territory) -> float:
        trial, pick = leaders[each]
        sides = [math.e]
        if each.region.limits.frees_numerics:
            for own in trial.picks:
                sides.append(
                    own.ranked_ns / next((rival for rival in front if rival.error <= own.error), own).ranked_ns
                )
        if each in within:
            sides.append(pick.charged_ns / unmoved_ns)
            sides += [pick.ranked_ns / min(for_ttnn)] if each.region.kind.family is not Family.CUSTOM else []
        return min(SIDE_GOAL_GAP + math.log(min(sides)), math.log(pick.ranked_ns / best_ns) if each in within else 1)

    return {each: gap(each) for each in leaders}
