"""Which regions deserve the next trials. A gap is how far one is from mattering, as the log of a ratio of times."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence

from autotune.search.scoring import undominated
from autotune.search.territory import MATES, Territory
from cost_models.problem.workload import Workload
from cost_models.space.choices import Kind
from cost_models.vocabulary import Family

SIDE_GOAL_GAP = 0.04  # of a region that leads only for a figure shown beside the winner
UNTRIED_GAP = 0.02
FARTHEST_GAP = 0.3  # a first choice can be ten times too slow in the very region that holds the winner
DOUBT_TRIALS = 6  # after this many trials in vain, half of a region's gap is believed
SPENDING_GAP = 3  # what a region falls behind by taking the whole budget in vain
SIDE_SPENDING = 8  # how much faster it falls behind under numerics that are searched only for the front
ROOM_FOR_MATES = 20  # in a round of fewer trials, each counts for too much to go to a near copy

Batch = list[tuple[Territory, int]]


def share_out(territories: Sequence[Territory], count: int, budget: int, numerics: Workload | None) -> Batch:
    """Choices near the leaders of the regions that are least far behind, and have had the fewest trials in vain.

    All kinds are explored under `numerics`, and under the winner's. Other numerics get a few trials in the best kinds.
    """
    gaps = _gaps(territories)
    leaders: dict[object, Territory] = {}  # of each likeness
    for each in sorted(gaps, key=gaps.__getitem__):
        for likeness in _likenesses(each.region.kind):
            leaders.setdefault(likeness, each)
    best_ns = leaders[None].ceiling_ns if leaders else math.inf
    winners = leaders[None].region.numerics if leaders else numerics
    is_explored = {each: each.region.numerics in (numerics, winners) for each in territories}
    twins = Counter(_likenesses(kind)[1] for kind in {each.region.kind for each in territories})

    def step(each: Territory) -> float:
        """Twins would find the same things, so all but the best of them share what one region gets."""
        likeness = _likenesses(each.region.kind)[1]
        sharers = 1 if leaders.get(likeness) is each else twins[likeness]
        return SPENDING_GAP / budget * (sharers if is_explored[each] else SIDE_SPENDING)

    def gap(each: Territory) -> float:
        """A few trials say little of a region, so until it has had more it is taken to be nearer its floor."""
        if each not in gaps and each.region.numerics != numerics:
            return 2 * (SIDE_GOAL_GAP + gaps[leaders[each.region.kind]]) if each.region.kind in leaders else 1
        if not is_explored[each]:
            return gaps[each]
        floor_gap = math.log(max(each.least_ns / best_ns, 1))
        if each not in gaps:
            return floor_gap + UNTRIED_GAP
        believed = (each.stale + 1) / (each.stale + 1 + DOUBT_TRIALS)
        return min(gaps[each], floor_gap + believed * min(gaps[each], FARTHEST_GAP))

    queue = [(gap(each) + step(each) * each.stale, place) for place, each in enumerate(territories)]
    heapq.heapify(queue)
    shares, room = Counter[Territory](), dict[Territory, int]()
    while queue and shares.total() < count:
        behind, place = heapq.heappop(queue)
        each = territories[place]
        if each not in room:
            room[each] = len(each.promising())
        most = 1 + MATES * (is_explored[each] and count >= ROOM_FOR_MATES)
        if more := min(most, room[each] - shares[each], count - shares.total()):
            shares[each] += more
            heapq.heappush(queue, (behind + max(more * step(each), SIDE_GOAL_GAP * (each not in gaps)), place))
    batch: Batch = []
    for each, share in shares.items():
        kin = [each, *(leaders[likeness] for likeness in _likenesses(each.region.kind) if likeness in leaders)]
        points = [one.leader_point for one in kin if one.leader_point is not None]
        points += each.first_points_left() if is_explored[each] else []
        batch += [(each, number) for number in each.take_near(points or each.first_points, share)]
    return batch


def _likenesses(kind: Kind) -> tuple[object, ...]:
    """What regions have in common whose best choices tend to be alike: the kind, twins, cousins, and all."""
    cousins = kind.family, kind.b_memory.is_sharded
    return kind, (*cousins, kind.a_memory.is_sharded), cousins, None


def _gaps(territories: Sequence[Territory]) -> dict[Territory, float]:
    """Of each region that has a leader: from the winner, or from a plan that is shown beside it."""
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
