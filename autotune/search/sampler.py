"""An Optuna sampler for a finite, irregular space: TPE proposes a point, and the nearest untried choice is taken."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.samplers import BaseSampler, TPESampler
from optuna.trial import FrozenTrial

_CATEGORY_DISTANCE = 0.5  # another category counts as much as half the range of a number


class UntriedChoiceSampler(BaseSampler):
    """Never repeats a choice, which TPE alone does for most of its trials.

    TPE slows as trials accumulate, so each of its proposals serves `trials_per_proposal` trials.
    """

    def __init__(self, points: Sequence[Mapping[str, Any]], *, seed: int, trials_per_proposal: int) -> None:
        self._points = points
        self._columns = {name: np.array([point[name] for point in points]) for name in points[0]}
        self.distributions = {name: _distribution(column) for name, column in self._columns.items()}
        self._varying = {name: spread for name, spread in self.distributions.items() if not spread.single()}
        self._tpe = TPESampler(seed=seed, n_startup_trials=0)
        self._trials_per_proposal = trials_per_proposal
        self._distances = np.zeros(len(points))
        self._sampled = 0
        self.untried = np.ones(len(points), dtype=np.bool_)
        self.promising = np.ones(len(points), dtype=np.bool_)  # these are taken first

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return self._varying

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]) -> Any:
        if self._sampled % self._trials_per_proposal == 0:
            self._distances = sum(
                (
                    self._distance(name, self.sample_independent(study, trial, name, spread))
                    for name, spread in search_space.items()
                ),
                start=np.zeros(len(self._points)),
            )
        self._sampled += 1
        preferred = self.untried & self.promising
        candidates = np.flatnonzero(preferred if preferred.any() else self.untried)
        nearest = candidates[self._distances[candidates].argmin()]
        self.untried[nearest] = False
        return {name: self._points[nearest][name] for name in search_space}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        return self._tpe.sample_independent(study, trial, param_name, param_distribution)

    def _distance(self, name: str, proposed: Any) -> NDArray[np.float64]:
        column, spread = self._columns[name], self._varying[name]
        if isinstance(spread, IntDistribution):
            return np.asarray(np.abs(column - proposed) / (spread.high - spread.low))
        return np.asarray((column != proposed) * _CATEGORY_DISTANCE)


def _distribution(column: NDArray[Any]) -> BaseDistribution:
    if np.issubdtype(column.dtype, np.integer):
        return IntDistribution(int(column.min()), int(column.max()))
    return CategoricalDistribution(np.unique(column).tolist())
