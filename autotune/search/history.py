"""A study's trials as columns over the choices of its space, and what they prove."""

import math
from typing import Self

import numpy as np
import optuna
from optuna.trial import TrialState

from autotune.search.space import Mask, Numbers, Space, Vector


class History:
    """Which choices have been tried, and with what result."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.untried: Mask = np.isfinite(space.floor_ns)
        self.trials: list[int] = []  # the choice of each
        self.dropped: list[int] = []  # choices that turned out to hold nothing to evaluate, and so cost no budget
        self._times_ns: list[float] = []
        self._is_within: list[bool] = []

    @classmethod
    def of(cls, study: optuna.Study, space: Space) -> Self:
        history, trials = cls(space), study.get_trials(deepcopy=False)
        for choice, trial in zip(space.choices_of(trials), trials, strict=True):
            if choice is not None and space.counts(trial):
                time_ns = trial.values[0] if trial.state is TrialState.COMPLETE else None
                history.add(choice, time_ns, is_within=all(excess <= 0 for excess in trial.constraints.values()))
        return history

    def add(self, choice: int, time_ns: float | None, *, is_within: bool) -> None:
        self.untried[choice] = False
        self.trials.append(choice)
        self._times_ns.append(math.inf if time_ns is None else time_ns)
        self._is_within.append(is_within)

    def drop(self, choice: int) -> None:
        self.untried[choice] = False
        self.dropped.append(choice)

    def columns(self) -> tuple[Numbers, Vector, Mask]:
        """Each trial's choice, its time (infinite if it gave none), and whether it kept the bound on error."""
        return np.array(self.trials, np.intp), np.array(self._times_ns, float), np.array(self._is_within, np.bool_)

    @property
    def best(self) -> int | None:
        """The fastest choice within the bound."""
        choices, times_ns, is_within = self.columns()
        counts = is_within & np.isfinite(times_ns)
        return int(choices[counts][times_ns[counts].argmin()]) if counts.any() else None

    def could_win(self) -> Numbers:
        """The untried choices whose floors do not rule them out."""
        _, times_ns, is_within = self.columns()
        bar_ns = times_ns[is_within].min(initial=math.inf) * self.space.tie_ratio
        return np.flatnonzero(self.untried & (self.space.floor_ns < bar_ns))

    @property
    def is_proven(self) -> bool:
        """Whether no untried choice can win."""
        return not len(self.could_win())

    @property
    def is_exhausted(self) -> bool:
        """Whether no untried choice can win, or add to any goal."""
        return self.is_proven and not len(self.open_choices(self.bars_ns()[1]))

    def bars_ns(self) -> tuple[Vector, Vector]:
        """For each goal: the time to beat, and the floor from which a choice can add nothing to it."""
        choices, times_ns, is_within = self.columns()
        order = np.argsort(times_ns)
        groups, times_ns, is_within = self.space.groups[choices[order]], times_ns[order], is_within[order]
        winner_ns = times_ns[is_within].min(initial=math.inf)
        bests_ns, bars_ns = [], []
        for goal in self.space.goals:
            counts = goal.groups[groups] & is_within if goal.is_bounded else goal.groups[groups]
            leaders_ns = [*times_ns[counts][: goal.places], *[math.inf] * goal.places]
            farthest_ns = goal.reach * winner_ns
            bests_ns.append(min(leaders_ns[0], farthest_ns))
            bars_ns.append(min(max(leaders_ns[0] * self.space.tie_ratio, leaders_ns[goal.places - 1]), farthest_ns))
        return np.array(bests_ns), np.array(bars_ns)

    def open_choices(self, bars_ns: Vector) -> Numbers:
        """The untried choices whose floors are below the bar of some goal that they belong to."""
        members = np.array([goal.groups for goal in self.space.goals])
        highest_ns = np.where(members, bars_ns[:, None], 0).max(axis=0)
        return np.flatnonzero(self.untried & (self.space.floor_ns < highest_ns.take(self.space.groups)))
