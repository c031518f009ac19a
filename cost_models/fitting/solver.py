"""Bounded least squares on the logarithms of times and of constants."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.optimize import least_squares
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from cost_models.cycles.constants import OF_MATMULS, PRIORS, about_of
from cost_models.fitting.samples import ChipSamples, Samples
from cost_models.vocabulary import ChipName

Array: TypeAlias = NDArray[np.float64]
AnyConstants = TypeVar("AnyConstants", bound=Any)

NOISE = 0.05  # a miss counts by its square up to about this share, and beyond it only in proportion
RANKING_NOISE = 0.03  # the same, between configs of one workload
CROWDING = 0.45  # n timings of one shape weigh as much as n ** (1 - CROWDING) lone ones
DIFFERENCE_STEP = 1e-5
CACHED_VALUES = 30_000  # trial constants are priced in batches whose columns stay in a core's cache
SIGNIFICANT_DIGITS = 4
JITTER = 1e-12  # lets a perfect fit be factorised too
HOST_CONSTANTS = ("dispatch_ns", "sync_ns")  # each source's host has its own, while the constants are fitted
HOST_PULL = 0.05  # holds those to the constants


class Anchor(NamedTuple, Generic[AnyConstants]):
    """Where a fit starts, and how firmly it is held there, against the weight of one lone timing."""

    constants: Mapping[ChipName, AnyConstants]  # dataclasses whose fields are annotated with `About`
    pull: float
    tie: float = 0  # holds the two chips to the same departure, so that one's timings speak for the other
    free: tuple[str, ...] = OF_MATMULS  # the constants that may move
    own_pulls: Mapping[str, float] = {}  # of the constants that are not held by `pull`


# The shipped constants are those of the average card, whose `clock_stretch` is 1
DOCUMENTED = Anchor(PRIORS, pull=0.1, tie=0.04, free=tuple(name for name in OF_MATMULS if name != "clock_stretch"))


def fit_constants(samples: Samples, anchor: Anchor[AnyConstants]) -> dict[ChipName, AnyConstants]:
    """The constants that best explain the samples. A chip without samples keeps the anchor's."""
    problem = _LeastSquares(samples, anchor)
    start = np.zeros_like(problem.limits[0])
    with threadpool_limits(1):  # on matrices this small, more threads only spin
        moves = least_squares(problem.residuals, start, problem.jacobian, problem.limits, ftol=1e-4, max_nfev=60).x
    values = np.clip(problem.values(moves), *problem.bounds)
    fitted = {
        chip: problem.constants(chip, map(_rounded, row)) for chip, row in zip(problem.stacks, values, strict=True)
    }
    return {**anchor.constants, **fitted}


class _LeastSquares(Generic[AnyConstants]):
    """A fit's residuals: each sample's miss, its miss against its rivals', and each unknown's move.

    The second kind teaches the ranking. It ignores what shifts a whole sweep, and heeds most the configs near the best.
    The unknowns are the constants, and then how far each source's host departs from them. Those departures are thrown
    away after the fit: they only keep one slow host from bending the constants.
    """

    def __init__(self, samples: Samples, anchor: Anchor[AnyConstants]) -> None:
        self.stacks = ChipSamples.by_chip(samples)
        self.anchor, self.names = anchor, anchor.free
        self.start = np.array(
            [[getattr(anchor.constants[chip], name) for name in self.names] for chip in self.stacks], dtype=np.float64
        )
        durations_ns = np.array([sample.duration_ns for sample in samples])
        self.measured = np.log(durations_ns)

        shapes = _labels(each.shape for each in samples)
        contests = _labels(each.contest for each in samples)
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

        self.hosts = _hosts(samples)
        self.host_names = [name for name in HOST_CONSTANTS if name in self.names]
        departures = len(self.host_names) * self.hosts.shape[1]
        chips = np.eye(len(self.stacks))
        pulls = [anchor.own_pulls.get(name, anchor.pull) for name in self.names]
        ties = np.kron(anchor.tie * np.diff(chips, axis=0), np.eye(len(self.names)))
        self.holds = block_diag(np.vstack((np.kron(chips, np.diag(pulls)), ties)), HOST_PULL * np.eye(departures))

        about = about_of(type(next(iter(anchor.constants.values()))))
        self.bounds = np.array([about[name].bounds for name in self.names]).T
        low, high = (np.log(bound / self.start).ravel() for bound in self.bounds)
        unlimited = np.full(departures, np.inf)
        # scipy nudges a start that lies on a bound, and then takes the size of that nudge as its longest step
        self.limits = (
            np.concatenate((np.minimum(low, -DIFFERENCE_STEP), -unlimited)),
            np.concatenate((np.maximum(high, DIFFERENCE_STEP), unlimited)),
        )

    def values(self, moves: Array) -> Array:
        """The free constants, by chip."""
        return self.start * np.exp(moves[: self.start.size].reshape(self.start.shape))

    def constants(self, chip: ChipName, values: Iterable[Array | float]) -> AnyConstants:
        return replace(self.anchor.constants[chip], **dict(zip(self.names, values, strict=True)))

    def residuals(self, moves: Array) -> Array:
        """All residuals, turned so that the first holds their whole length. See `jacobian`."""
        return np.pad([np.linalg.norm(self._all_residuals(self._misses(moves), moves))], (0, len(moves)))

    def _all_residuals(self, misses: Array, moves: Array) -> Array:
        return np.concatenate((self.scales * misses * self._discounts(misses), self.holds @ moves))

    def jacobian(self, moves: Array) -> Array:
        """The slopes of the residuals, turned in the same way.

        Turning both changes no step of the fit. It leaves scipy a row for each unknown to factorise, where there
        were two for each sample.
        """
        slopes = np.zeros((len(self.measured), *self.start.shape))
        departures = self._departures(moves)
        for place, (chip, values) in enumerate(zip(self.stacks, self.values(moves), strict=True)):
            slopes[self.stacks[chip].places, place] = self._slopes(chip, values, departures).T
        by_host = [self.hosts * slopes[..., self.names.index(name)].sum(1)[:, None] for name in self.host_names]
        misses = self._misses(moves)
        gains = self.scales / (np.hypot(1, misses / self.noises) * self._discounts(misses))
        all_slopes = np.hstack((slopes.reshape(len(slopes), -1), *by_host))
        jacobian = np.vstack((gains[:, None] * self._with_rivals(all_slopes), self.holds))
        joined = np.column_stack((self._all_residuals(misses, moves), jacobian))
        turned = np.linalg.cholesky(joined.T @ joined + JITTER * np.eye(len(moves) + 1)).T
        return np.asarray(turned[:, 1:], dtype=np.float64)

    def _departures(self, moves: Array) -> dict[str, Array]:
        """Each sample's factor on each of the host's constants."""
        by_name = moves[self.start.size :].reshape(len(self.host_names), self.hosts.shape[1])
        return {name: np.exp(self.hosts @ own) for name, own in zip(self.host_names, by_name, strict=True)}

    def _log_ns(self, chip: ChipName, values: Iterable[Array | float], departures: Mapping[str, Array]) -> Array:
        stack, constants = self.stacks[chip], self.constants(chip, values)
        departed = {name: getattr(constants, name) * factors[stack.places] for name, factors in departures.items()}
        return np.log(stack.predicted_ns(replace(constants, **departed)))

    def _misses(self, moves: Array) -> Array:
        predicted = np.empty_like(self.measured)
        departures = self._departures(moves)
        for (chip, stack), values in zip(self.stacks.items(), self.values(moves), strict=True):
            predicted[stack.places] = self._log_ns(chip, values, departures)
        return self._with_rivals(predicted - self.measured)

    def _with_rivals(self, rows: Array) -> Array:
        means: Array = self.contest_means @ rows
        return np.concatenate((rows, rows[self.rivals] - means[self.contests]))

    def _discounts(self, misses: Array) -> Array:
        """Factors that turn the squares of the misses into the soft L1 loss."""
        discounts: Array = np.sqrt(2 / (1 + np.hypot(1, misses / self.noises)))
        return discounts

    def _slopes(self, chip: ChipName, values: Array, departures: Mapping[str, Array]) -> Array:
        """Slopes of each log time by each log constant, from pricing the samples under many trial constants at once."""
        trials = values * np.exp(DIFFERENCE_STEP * np.eye(len(values) + 1, len(values), k=-1))
        count = min(len(trials), 1 + len(trials) * len(self.stacks[chip].places) // CACHED_VALUES)
        batches = np.array_split(trials, count)
        times = np.vstack([self._log_ns(chip, batch.T[:, :, None], departures) for batch in batches])
        slopes: Array = (times[1:] - times[0]) / DIFFERENCE_STEP
        return slopes


def _hosts(samples: Samples) -> Array:
    """A column for each source that times its host's overheads, with a 1 for its samples. A lone source has none."""
    sources = _labels(sample.source for sample in samples)
    timed = sorted({source for source, each in zip(sources, samples, strict=True) if each.timer.syncs_per_call})
    return np.equal.outer(sources, timed if sources.any() else []).astype(np.float64)


def _labels(keys: Iterable[Hashable]) -> NDArray[np.int64]:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _rounded(value: float) -> float:
    return float(f"{value:.{SIGNIFICANT_DIGITS}g}")
