"""Which pick wins, and whether it gains enough to replace what a call runs now."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Protocol, TypeVar

from autotune.model.picks import Pick, PickRole
from autotune.search.objective import ERROR_STEP, NEAR_TIE

LEAST_GAIN = 1.02  # no call is changed for less
NEAR_RANK = 1.05  # a plan whose penalty puts it further behind is too doubtful to count as a near tie


class Rated(Protocol):
    """What a near tie is decided by."""

    @property
    def total_ns(self) -> float: ...
    @property
    def ranked_ns(self) -> float: ...
    @property
    def error(self) -> float: ...
    @property
    def risk_count(self) -> int: ...


AnyRated = TypeVar("AnyRated", bound=Rated)


def near_tie_winner(leader: AnyRated, plans: Sequence[AnyRated]) -> AnyRated:
    """Among the plans that nearly tie with the leader: the safest, then the most exact, then the best ranked."""
    near = [
        each
        for each in plans
        if each.total_ns <= NEAR_TIE * leader.total_ns and each.ranked_ns <= NEAR_RANK * leader.ranked_ns
    ]
    fewest_risks = min(each.risk_count for each in near)
    safest = [each for each in near if each.risk_count == fewest_risks]
    least_error = min(each.error for each in safest)
    exact = [each for each in safest if each.error * ERROR_STEP <= least_error]
    return leader if leader in exact else min(exact, key=lambda each: each.ranked_ns)


def winner(picks: Sequence[Pick]) -> Pick:
    """The best of `picks`. It is never notably slower than the pick that would win with fewer freedoms."""

    @cache
    def under(freedoms: frozenset[str]) -> tuple[Pick | None, float]:
        """The winner, and the least time of any winner under these freedoms or fewer."""
        least_ns = min((under(freedoms - {each})[1] for each in freedoms), default=math.inf)
        among = [each for each in picks if each.freedoms <= freedoms and each.total_ns <= NEAR_TIE * least_ns]
        if not among:
            return None, least_ns
        best = near_tie_winner(_leader(among), among)
        return best, min(least_ns, best.total_ns)

    best, _ = under(frozenset().union(*(each.freedoms for each in picks)))
    assert best is not None
    return best


def _leader(picks: Sequence[Pick]) -> Pick:
    """The best ranked, unless another is notably faster and its speed-up's lower bound is no worse."""
    ranked = sorted(picks, key=lambda each: each.ranked_ns)
    leader = ranked[0]
    for other in ranked[1:]:
        pairs = [
            (ours, theirs) for ours, theirs in zip(leader.speedups, other.speedups, strict=True) if ours and theirs
        ]
        is_as_sure = pairs and all(theirs.low >= ours.low for ours, theirs in pairs)
        if is_as_sure and other.total_ns * NEAR_TIE < leader.total_ns and not leader.is_timed:
            leader = other
    return leader


def may_stay(baseline: Pick | None) -> bool:
    """Whether a call's own config is safe, and keeps the user's limits and bound on error."""
    return baseline is not None and PickRole.MAY_STAY in baseline.roles


def gains_enough(pick: Pick, baselines: Sequence[Pick | None], *, must_be_sure: bool = True) -> bool:
    """Whether `pick` is worth the change for each baseline that may stay, except one that is the same plan.

    A config that someone wrote by hand is replaced only if the whole range of the speed-up lies above 1.
    """
    changes = False
    for baseline, speedup in zip(baselines, pick.speedups, strict=True):
        if not (baseline and speedup and may_stay(baseline)):
            changes = True
        elif speedup != (1, 1, 1):
            is_doubtful = must_be_sure and PickRole.HAND_WRITTEN in baseline.roles and speedup.may_be_nothing
            if speedup.ratio < LEAST_GAIN or is_doubtful:
                return False
            changes = True
    return changes


def replacement(picks: Sequence[Pick], baselines: Sequence[Pick | None], *, or_stay: bool = True) -> Pick | None:
    """The option that should replace all the baselines, or None. With `or_stay`, a lone baseline competes too."""
    gaining = [each for each in picks if PickRole.OPTION in each.roles and gains_enough(each, baselines)]
    if not gaining:
        return None
    staying = [each for each in baselines if each and may_stay(each) and or_stay and len(baselines) == 1]
    best = winner([*staying, *gaining])
    return None if best in staying else best
