"""Bounded least squares on the logarithms of times and of constants."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.sparse import csr_array

from cost_models.cycles.constants import ABOUT, OF_MATMULS, PRIORS, Constants
from cost_models.fitting.samples import ChipSamples, Samples
from cost_models.vocabulary import ChipName

Array: TypeAlias = NDArray[np.float64]

NOISE = 0.05  # a miss counts by its square up to about this share, and beyond it only in proportion
RANKING_NOISE = 0.03  # the same, between configs of one workload
CROWDING = 0.45  # n timings of one shape weigh as much as n ** (1 - CROWDING) lone ones
DIFFERENCE_STEP = 1e-5
CACHED_VALUES = 30_000  # trial constants are priced in batches whose columns stay in a core's cache
SIGNIFICANT_DIGITS = 4


class Anchor(NamedTuple):
    """Where a fit starts, and how firmly it is held there, against the weight of one lone timing."""

    constants: Mapping[ChipName, Constants]
    pull: float
    tie: float = 0  # holds the two chips to the same departure, so that one's timings speak for the other
    free: tuple[str, ...] = OF_MATMULS  # the constants that may move


DOCUMENTED = Anchor(PRIORS, pull=0.1, tie=0.04)


def fit_constants(samples: Samples, anchor: Anchor) -> dict[ChipName, Constants]:
    """The constants that best explain the samples. A chip without samples keeps the anchor's."""
    problem = _Problem(samples, anchor)
    bounds = np.array([ABOUT[name].bounds for name in problem.names]).T
    low, high = (np.log(bound / problem.start).ravel() for bound in bounds)
    # scipy nudges a start that lies on a bound, and then takes the size of that nudge as its longest step
    low, high = np.minimum(low, -DIFFERENCE_STEP), np.maximum(high, DIFFERENCE_STEP)
    moves = least_squares(
        problem.residuals, np.zeros(low.size), problem.jacobian, (low, high), ftol=1e-4, max_nfev=60
    ).x
    values = np.clip(problem.values(moves), *bounds)
    fitted = {
        chip: problem.constants(chip, map(_rounded, row)) for chip, row in zip(problem.stacks, values, strict=True)
    }
    return {**anchor.constants, **fitted}


class _Problem:
    """Three kinds of residual: each sample's miss, its miss against its rivals', and each constant's move.

    The second teaches the ranking. It ignores what shifts a whole sweep, and heeds most the configs near the best.
    """

    def __init__(self, samples: Samples, anchor: Anchor) -> None:
        self.stacks = ChipSamples.by_chip(samples)
        self.anchor, self.names = anchor, anchor.free
        self.start = np.array(
            [[getattr(anchor.constants[chip], name) for name in self.names] for chip in self.stacks], dtype=np.float64
        )
        durations_ns = np.array([sample.duration_ns for sample in samples])
        self.measured = np.log(durations_ns)

        shapes, contests = _labels(each.shape for each in samples), _labels(each.contest for each in samples)
        best_ns = np.full(contests.max() + 1, np.inf)
        np.minimum.at(best_ns, contests, durations_ns)
        nearness = best_ns[contests] / durations_ns
        crowds = np.bincount(contests, nearness)[contests]
        self.contest_means = csr_array((nearness / crowds, (contests, np.arange(len(samples)))))
        self.rivals = np.flatnonzero(np.bincount(contests)[contests] > 1)
        self.contests = contests[self.rivals]
        weights = np.bincount(shapes)[shapes] ** -CROWDING, (nearness * crowds**-CROWDING)[self.rivals]
        self.scales = np.sqrt(np.concatenate(weights))
        self.noises = np.repeat((NOISE, RANKING_NOISE), (len(samples), len(self.rivals)))

        chips, each_constant = len(self.stacks), np.eye(len(self.names))
        holds = np.vstack((anchor.pull * np.eye(chips), anchor.tie * np.diff(np.eye(chips), axis=0)))
        self.holds = np.kron(holds, each_constant)

    def values(self, moves: Array) -> Array:
        return self.start * np.exp(moves.reshape(self.start.shape))

    def constants(self, chip: ChipName, values: Iterable[Array | float]) -> Constants:
        return replace(self.anchor.constants[chip], **dict(zip(self.names, values, strict=True)))

    def residuals(self, moves: Array) -> Array:
        misses = self._misses(moves)
        return np.concatenate((self.scales * misses * self._discounts(misses), self.holds @ moves))

    def jacobian(self, moves: Array) -> Array:
        slopes = np.zeros((len(self.measured), *self.start.shape))
        for place, (chip, values) in enumerate(zip(self.stacks, self.values(moves), strict=True)):
            slopes[self.stacks[chip].places, place] = self._slopes(chip, values).T
        misses = self._misses(moves)
        gains = self.scales / (np.hypot(1, misses / self.noises) * self._discounts(misses))
        return np.vstack((gains[:, None] * self._with_rivals(slopes.reshape(len(slopes), -1)), self.holds))

    def _misses(self, moves: Array) -> Array:
        predicted = np.empty_like(self.measured)
        for (chip, stack), values in zip(self.stacks.items(), self.values(moves), strict=True):
            predicted[stack.places] = np.log(stack.predicted_ns(self.constants(chip, values)))
        return self._with_rivals(predicted - self.measured)

    def _with_rivals(self, rows: Array) -> Array:
        means: Array = self.contest_means @ rows
        return np.concatenate((rows, rows[self.rivals] - means[self.contests]))

    def _discounts(self, misses: Array) -> Array:
        """Factors that turn the squares of the misses into the soft L1 loss."""
        discounts: Array = np.sqrt(2 / (1 + np.hypot(1, misses / self.noises)))
        return discounts

    def _slopes(self, chip: ChipName, values: Array) -> Array:
        """Of each log time by each log constant, from pricing the samples under many trial constants at once."""
        stack = self.stacks[chip]
        trials = values * np.exp(DIFFERENCE_STEP * np.eye(len(values) + 1, len(values), k=-1))
        batches = np.array_split(trials, min(len(trials), 1 + len(trials) * len(stack.places) // CACHED_VALUES))
        priced = [stack.predicted_ns(self.constants(chip, batch.T[:, :, None])) for batch in batches]
        times = np.log(np.vstack(priced))
        slopes: Array = (times[1:] - times[0]) / DIFFERENCE_STEP
        return slopes


def _labels(keys: Iterable[Hashable]) -> NDArray[np.int64]:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _rounded(value: float) -> float:
    return float(f"{value:.{SIGNIFICANT_DIGITS}g}")
