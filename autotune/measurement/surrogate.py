"""A Gaussian process over the model's error, log(measured / predicted), among the configs of one workload."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from autotune.measurement.trials import LAYOUT_COLUMNS, Candidate
from cost_models.columns import Role, names_of
from cost_models.plans.plan import Plan

Vector = NDArray[np.float64]

_SIZES = names_of(Plan, Role.PER_CORE, Role.BLOCKING)


@dataclass(frozen=True, kw_only=True)
class Doubts:
    """The ways in which the model may be wrong, each as a standard deviation of log time."""

    level: float = 0.3  # all configs alike
    slope: float = 0.2  # it overstates or understates the differences between configs
    term: float = 0.15  # one of its named terms is too large or too small
    layout: float = 0.05  # one family, in one orientation; twice this where few timings back the model
    knob: float = 0.03  # one value of one knob, and its neighbours
    local: float = 0.04  # configs that are alike in every knob
    single: float = 0.005  # one config alone: near-twins differ by 0.2 to 0.5% on cards
    knob_doublings: float = 2.0  # how far a knob must move for its error to be a new one
    local_doublings: float = 6.0  # the same, summed over all knobs


DOUBTS = Doubts()


class Surrogate:
    """The model's times for `candidates`, to be corrected by timings. Candidates are named by their place."""

    def __init__(self, candidates: Sequence[Candidate], doubts: Doubts = DOUBTS) -> None:
        self._doubts = doubts
        self.log_predicted: Vector = np.log([each.predicted_ns for each in candidates])
        self._knobs = np.log2([[each.cores, *(each.cells.get(name, 1) for name in _SIZES)] for each in candidates])
        layouts = [str([each.cells.get(name) for name in LAYOUT_COLUMNS]) for each in candidates]
        self._layouts = np.unique(layouts, return_inverse=True)[1]
        self._layout_doubts = doubts.layout * np.array([1 + each.extrapolated for each in candidates])
        names = sorted({name for each in candidates for name in each.terms})
        cycles = np.array([[each.terms.get(name, 0.0) for name in names] for each in candidates])
        shares = cycles / np.maximum(cycles.sum(axis=1, keepdims=True), 1)
        behind = self.log_predicted - self.log_predicted.min()
        self._linear = np.column_stack([doubts.term * shares, doubts.slope * behind])

    def likeness(self, places: Sequence[int]) -> Vector:
        """From 0 to 1, how much each candidate (a row) is a twin of each of `places`."""
        distances = self._doublings(places).sum(axis=2) / self._doubts.local_doublings
        return np.asarray(self._same_layout(places) * np.exp(-distances))

    def covariance(self, places: Sequence[int]) -> Vector:
        """Between the error of each candidate (a row) and that of each of `places`."""
        doubts = self._doubts
        return np.asarray(
            doubts.level**2
            + self._linear @ self._linear[places].T
            + np.outer(self._layout_doubts, self._layout_doubts[places]) * self._same_layout(places)
            + doubts.knob**2 * np.exp(-self._doublings(places) / doubts.knob_doublings).sum(axis=2)
            + doubts.local**2 * self.likeness(places)
            + doubts.single**2 * np.equal.outer(np.arange(len(self._knobs)), places)
        )

    def corrected(self, durations_ns: Mapping[int, float]) -> tuple[Vector, Vector]:
        """The mean and standard deviation of each candidate's log time, given the timings of at least one."""
        places = list(durations_ns)
        errors = np.log(list(durations_ns.values())) - self.log_predicted[places]
        level = errors.mean()  # a card that is slower throughout says nothing of which config is fastest
        across = self.covariance(places)
        weights = np.linalg.solve(across[places], across.T).T
        own = (self._linear**2).sum(axis=1) + self._layout_doubts**2
        prior = self.covariance([0])[0, 0] - own[0] + own  # the rest is the same for every candidate
        variance = prior - (weights * across).sum(axis=1)
        return self.log_predicted + level + weights @ (errors - level), np.sqrt(np.maximum(variance, 1e-12))

    def _doublings(self, places: Sequence[int]) -> Vector:
        return np.asarray(np.abs(self._knobs[:, None] - self._knobs[places]))

    def _same_layout(self, places: Sequence[int]) -> NDArray[np.bool_]:
        return np.asarray(np.equal.outer(self._layouts, self._layouts[places]))
