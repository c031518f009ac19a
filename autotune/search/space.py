"""What the search needs to know of a space of choices, whatever they are choices of. Choices are numbered from 0."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

Numbers: TypeAlias = NDArray[np.intp]  # of choices
Vector: TypeAlias = NDArray[np.float64]
Labels: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

KNOB_DEVIATION = 0.1  # of log time: how wrong a prior is taken to be about each value of a knob


class Knob(NamedTuple):
    """A parameter of a trial: its values, and for each choice the place of its own among them."""

    values: Sequence[Any]
    places: Labels

    @classmethod
    def of(cls, column: Sequence[Any]) -> "Knob":
        places = {value: place for place, value in enumerate(dict.fromkeys(column))}
        return cls(list(places), np.array([places[value] for value in column], dtype=np.intp))

    @property
    def distribution(self) -> BaseDistribution:
        """Counts and sizes are ordered, on a logarithmic axis. All else is a category."""
        if all(type(value) is int and value > 0 for value in self.values):
            return IntDistribution(min(self.values), max(self.values), log=True)
        return CategoricalDistribution(self.values)


class Effect(NamedTuple):
    """One way in which the prior may be wrong: by an unknown factor that choices with the same label share."""

    deviation: float  # of the factor's logarithm
    labels: Labels


class Features(NamedTuple):
    """What a correction of the prior is learned from. Each has a row for each of some choices."""

    effects: Sequence[Effect]
    trends: Vector  # quantities with which the logarithm of the error may grow, scaled so that a slope of 1 is usual
    own_deviation: float  # of what no two choices share
    designs: Labels  # where one choice holds nothing to evaluate, others with its label are likely to hold nothing
    precisions: Labels  # likewise for breaking the bound on error
    batches: Labels  # choices with one label are evaluated together for little more than one of them


@dataclass(frozen=True, kw_only=True, eq=False)
class Goal:
    """A part of the space whose best choice is wanted."""

    groups: Mask  # which of the space's groups belong to it
    weight: float = 1  # what a gain here is worth, beside the same gain of the winner
    is_bounded: bool = True  # only a trial within the bound on error counts
    places: int = 1  # how many of its leaders are wanted
    reach: float = math.inf  # a choice that takes this many times as long as the winner is of no interest
    settles_within: float = 0  # all its open choices are taken once they fit this share of the budget that is left


class Space(ABC):
    """Choices with named parameters, a guess of each one's time, and a time that it cannot beat."""

    prior_ns: Vector
    floor_ns: Vector
    tie_ratio: float = 1  # a choice this much slower than the fastest may still win, on other merits
    trades_error: bool = False  # the error is a second objective

    @property
    @abstractmethod
    def knobs(self) -> Mapping[str, Knob]:
        """The knobs, by the names of the columns that they set. No two choices may agree in all."""

    def __len__(self) -> int:
        return len(self.prior_ns)

    @cached_property
    def groups(self) -> Labels:
        """For each choice, the number of its group. Goals are made of groups."""
        return np.zeros(len(self), dtype=np.intp)

    @cached_property
    def goals(self) -> Sequence[Goal]:
        """The first is the winner's."""
        return [Goal(groups=np.ones(self.groups.max(initial=0) + 1, dtype=np.bool_))]

    @property
    def opening(self) -> Sequence[int]:
        """The choices that are tried first, whatever the sampler."""
        return ()

    def features(self, choices: Numbers) -> Features:
        effects = [Effect(KNOB_DEVIATION, knob.places[choices]) for knob in self.knobs.values()]
        return Features(effects, np.empty((len(choices), 0)), KNOB_DEVIATION / 2, choices, choices, choices)

    @cached_property
    def distributions(self) -> dict[str, BaseDistribution]:
        return {name: knob.distribution for name, knob in self.knobs.items()}

    def parameters(self, choice: int) -> dict[str, Any]:
        return {name: values[places[choice]] for name, (values, places) in self.knobs.items()}

    def is_legal(self, choice: int) -> bool:
        """Whether an evaluation of the choice can give a time, as far as is known without one."""
        return True

    def counts(self, trial: FrozenTrial) -> bool:
        """Whether a stored trial has used up its choice. One that was cut short has not."""
        return trial.state is TrialState.COMPLETE

    def choices_of(self, trials: Sequence[FrozenTrial]) -> list[int | None]:
        """The choice that each stored trial was of. None stands for a trial that is no part of this search."""
        if not trials:
            return []
        own, theirs = np.zeros(len(self), dtype=np.uint64), np.zeros(len(trials), dtype=np.uint64)
        for name, (values, places) in self.knobs.items():
            known = {value: place for place, value in enumerate(values)}
            own = _mixed(own, places)
            theirs = _mixed(theirs, np.array([known.get(trial.params.get(name), len(known)) for trial in trials]))
        found = np.flatnonzero(np.isin(own, theirs))
        numbers = dict(zip(own[found].tolist(), found.tolist(), strict=True))
        return [numbers.get(key) for key in theirs.tolist()]


class ListedSpace(Space):
    """A space that is small enough to list: a row of parameters for each choice, all with the same names.

    A parameter is a string, a number, a bool or None. Without priors all choices look alike, and without floors only
    trying them all proves an answer.
    """

    def __init__(
        self,
        rows: Sequence[Mapping[str, Any]],
        *,
        prior_ns: ArrayLike = 1.0,
        floor_ns: ArrayLike = 0.0,
        opening: Sequence[int] = (),
        tie_ratio: float = 1,
    ) -> None:
        self._rows, self._opening, self.tie_ratio = rows, opening, tie_ratio
        self.prior_ns, self.floor_ns = np.full(len(rows), prior_ns, float), np.full(len(rows), floor_ns, float)

    @cached_property
    def knobs(self) -> Mapping[str, Knob]:
        names = self._rows[0] if self._rows else ()
        return {name: Knob.of([row[name] for row in self._rows]) for name in names}

    @property
    def opening(self) -> Sequence[int]:
        return self._opening


def _mixed(keys: NDArray[np.uint64], places: Labels) -> NDArray[np.uint64]:
    """One step of a 64-bit FNV hash."""
    return (keys ^ places.astype(np.uint64)) * np.uint64(0x100000001B3)
