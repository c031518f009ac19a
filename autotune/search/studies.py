"""Making the Optuna study of a search."""

import warnings

import optuna
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import BaseSampler, NSGAIISampler, RandomSampler, TPESampler
from optuna.storages import BaseStorage, InMemoryStorage

from autotune.search.guided import GuidedSampler
from autotune.search.settings import SamplerName
from autotune.search.space import Space
from autotune.search.storage import quiet_optuna

_STOCK_SAMPLERS = {SamplerName.TPE: TPESampler, SamplerName.NSGA2: NSGAIISampler, SamplerName.RANDOM: RandomSampler}


def sampler_for(space: Space, sampler: SamplerName | BaseSampler, seed: int) -> BaseSampler:
    """Optuna's own samplers run with their defaults. One that is given as an object keeps its own seed."""
    if isinstance(sampler, BaseSampler):
        return sampler
    return GuidedSampler(space, seed=seed) if sampler is SamplerName.GUIDED else _STOCK_SAMPLERS[sampler](seed=seed)


def new_study(
    space: Space,
    sampler: SamplerName | BaseSampler = SamplerName.GUIDED,
    *,
    seed: int = 0,
    storage: BaseStorage | None = None,
    name: str = "search",
) -> optuna.Study:
    """A study in memory, or the one of that name in `storage`, which is made if it is not there."""
    objectives = ["time_ns", "error"] if space.trades_error else ["time_ns"]
    with quiet_optuna():
        study = optuna.create_study(
            storage=storage,
            study_name=name,
            sampler=sampler_for(space, sampler, seed),
            directions=["minimize" for _ in objectives],
            load_if_exists=True,
        )
    if storage and not isinstance(storage, InMemoryStorage) and not study.metric_names:  # for the dashboard's axes
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            study.set_metric_names(objectives)
    return study
