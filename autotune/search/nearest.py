"""Any Optuna sampler, held to the choices that a space has."""

import copy
import math
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from autotune.search.history import History


class NearestSampler(BaseSampler):
    """Samples one trial: the untried legal choice that is nearest to what `sampler` proposes.

    Another category is as far away as a size that is twice or half as large.
    """

    def __init__(self, sampler: BaseSampler, history: History) -> None:
        self._sampler, self._history, self._space = sampler, history, history.space
        self.choice = 0

    def has_a_choice(self) -> bool:
        """Whether any untried choice is legal."""
        return self._move_to_nearest(np.zeros(len(self._space), dtype=np.float32))

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        self._sampler.before_trial(study, trial)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return {name: each for name, each in self._space.distributions.items() if not each.single()}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        sampler = self._sampler
        proposed = sampler.sample_relative(study, trial, sampler.infer_relative_search_space(study, trial))
        distances = np.zeros(len(self._space), dtype=np.float32)
        so_far = copy.copy(trial)  # a sampler may look at what it has already chosen for this trial
        so_far.params = {}
        for name, distribution in self._space.distributions.items():
            values, places = self._space.knobs[name]
            if name not in search_space:
                so_far.params[name] = values[0]
                continue
            wanted = so_far.params[name] = (
                proposed[name] if name in proposed else sampler.sample_independent(study, so_far, name, distribution)
            )
            if isinstance(distribution, IntDistribution):
                apart = np.abs(np.log2(np.maximum(values, 0.5) / max(wanted, 0.5)))
            else:
                apart = np.array([value != wanted for value in values])
            distances += apart.astype(np.float32).take(places)
        self._move_to_nearest(distances)
        return self._space.parameters(self.choice)

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        return self._space.parameters(self.choice)[param_name]

    def _move_to_nearest(self, distances: np.typing.NDArray[np.float32]) -> bool:
        distances[~self._history.untried] = math.inf
        while np.isfinite(distances[choice := int(distances.argmin())]):
            if self._space.is_legal(choice):
                self.choice = choice
                return True
            self._history.drop(choice)
            distances[choice] = math.inf
        return False
