"""Our sampler: a prior for each choice, a correction learned from the trials, and a rule for what to try next."""

import math
from functools import cache
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial
from threadpoolctl import ThreadpoolController

from autotune.search.history import History
from autotune.search.shortlist import Shortlist
from autotune.search.space import Numbers, Space, Vector

DRAWS = 32
SMALLEST_ROUND = 4
EARLY_TRIALS, EARLY_GROWTH = 50, 0.4  # until then a round adds this share to the trials, and later it doubles them
SIDE_TRIALS, LAST_CHOICES = 120, 60  # after so many trials a proof ends the search, unless only so few are still open
SETTLING_ROUNDS = 3  # when all open choices fit the budget, a round takes one in this many, and may rule out the rest


_thread_pools = cache(ThreadpoolController)  # finding them takes milliseconds


class GuidedSampler(BaseSampler):
    """Proposes the choices of `space` that are expected to gain most, and never one that its floor rules out.

    A choice is open while its floor is below the best time of some goal. Once the open ones fit the budget, all are
    taken, and that proves the answer. More `draws` make each expectation more exact, and slower to work out.
    """

    def __init__(self, space: Space, *, seed: int = 0, draws: int = DRAWS) -> None:
        self._space, self._seed, self._draws = space, seed, draws
        self._shortlist: Shortlist | None = None

    def propose(self, history: History, left: int) -> list[int]:
        """The next round, of `left` choices at most. It is empty once no choice is worth a trial."""
        spent = len(history.trials)
        size = min(max(SMALLEST_ROUND, int(EARLY_GROWTH * spent)) if spent < EARLY_TRIALS else spent, left)
        bests_ns, bars_ns = history.bars_ns()
        open_choices = history.open_choices(bars_ns)
        if spent >= SIDE_TRIALS and len(open_choices) > LAST_CHOICES and self._has_answer(history):
            return []
        settled = self._to_settle(history, open_choices, bars_ns, left)
        # The early rounds learn where the winner is, as long as that leaves room to settle the rest after them
        learns_first = spent < EARLY_TRIALS and len(open_choices) > left and len(settled) <= left - size
        if (len(settled) and not learns_first) or not len(open_choices):
            likeliest = settled[np.argsort(self._space.prior_ns[settled], kind="stable")]
            return list(likeliest[: min(max(size, math.ceil(len(settled) / SETTLING_ROUNDS)), left)].tolist())
        return list(self._most_promising(history, open_choices, bests_ns, size))

    def expected_gain_ns(self, history: History) -> float | None:
        """What the most promising trial should take off the best time so far. None if no choice is open."""
        bests_ns, bars_ns = history.bars_ns()
        if not len(open_choices := history.open_choices(bars_ns)):
            return None
        ((choice, gain),) = self._most_promising(history, open_choices, bests_ns, 1).items()
        return float(gain * (bests_ns[0] if math.isfinite(bests_ns[0]) else self._space.prior_ns[choice]))

    def _has_answer(self, history: History) -> bool:
        """Where the error is an objective too, the whole front is the answer."""
        return not self._space.trades_error and history.is_proven

    def _to_settle(self, history: History, open_choices: Numbers, bars_ns: Vector, left: int) -> Numbers:
        """The first of these that fits: the choices that could win, a goal's that asks for it, all that are open."""
        space = self._space
        if 0 < len(could_win := history.could_win()) <= left or not len(open_choices):
            return could_win
        for goal, bar_ns in zip(space.goals, bars_ns, strict=True):
            if goal.settles_within:
                own: Numbers = open_choices[goal.groups[space.groups[open_choices]]]
                promising: Numbers = own[space.floor_ns[own] < bar_ns]
                if 0 < len(promising) <= goal.settles_within * left:
                    return promising
        return open_choices if len(open_choices) <= left else open_choices[:0]

    def _most_promising(self, history: History, open_choices: Numbers, bests_ns: Vector, size: int) -> dict[int, float]:
        if not (self._shortlist and self._shortlist.narrow_to(open_choices, history, size)):
            self._shortlist = Shortlist(history, open_choices, size, draws=self._draws, seed=self._seed)
        with _thread_pools().limit(limits=1):  # more threads only spin here, and could round otherwise than a worker's
            return self._shortlist.most_promising(history, bests_ns, size)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return self._space.distributions

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        """The next choice of a study that is driven trial by trial. Once no choice is open, it repeats the best."""
        history = History.of(study, self._space)
        return self._space.parameters(next(iter(self.propose(history, 1)), history.best or 0))

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        raise ValueError(f"{param_name} is no parameter of this sampler's space")
