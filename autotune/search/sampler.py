"""Optuna's view of the outer space. TPE proposes a point, and the search takes the untried choices nearest to it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState, create_trial

from autotune.search.scoring import Score
from autotune.search.territory import Point, Territory
from cost_models.columns import Role, cells_of
from cost_models.space.choices import COORDINATES

TOLD_OF_A_ROUND = 6


class Sampler:
    """Where the numerics are free it has two objectives, time and error, and so proposes points all along the front."""

    def __init__(self, territories: Sequence[Territory], *, seed: int) -> None:
        self._labels = {each: _labels(each) for each in territories}
        spaces = [shelf.coordinates for shelf in {each.region.shelf for each in territories}]
        lows, highs = np.min([each.min(axis=0) for each in spaces], 0), np.max([each.max(axis=0) for each in spaces], 0)
        self._distributions: dict[str, BaseDistribution] = {
            name: CategoricalDistribution(list(dict.fromkeys(labels[name] for labels in self._labels.values())))
            for name in self._labels[territories[0]]
        }
        for column, low, high in zip(COORDINATES, lows.tolist(), highs.tolist(), strict=True):
            words = CategoricalDistribution(range(low, high + 1))
            self._distributions[column.name] = FloatDistribution(low, high, log=True) if column.kind is int else words
        self._distributions = {name: each for name, each in self._distributions.items() if not each.single()}
        self._lowest = {column.name: low for column, low in zip(COORDINATES, lows.tolist(), strict=True)}
        self._objectives = 1 + territories[0].region.limits.frees_numerics
        self._study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=0, multivariate=True),
            directions=["minimize"] * self._objectives,
        )

    def tell(self, results: Sequence[tuple[Territory, int, Score]]) -> None:
        """Of a round's results, Optuna hears a few from the best to the worst: it takes longer than scoring them."""
        ranked = sorted(results, key=lambda result: result[2].ranked_ns)
        for territory, number, pick in ranked[:: math.ceil(len(ranked) / TOLD_OF_A_ROUND) or 1]:
            point = dict(zip(self._lowest, territory.region.coordinates[number].tolist(), strict=True))
            params = {name: (self._labels[territory] | point)[name] for name in self._distributions}
            values = [pick.ranked_ns, pick.error][: self._objectives]
            self._study.add_trial(create_trial(params=params, distributions=self._distributions, values=values))

    def propose(self) -> tuple[Territory, Point] | None:
        """The proposal itself is seldom a choice of the space, so it is closed without a value."""
        trial = self._study.ask(self._distributions)
        self._study.tell(trial, state=TrialState.FAIL)
        params = self._lowest | trial.params
        nearest = sorted(self._labels, key=lambda each: len(self._labels[each].items() - params.items()))
        territory = next((each for each in nearest if len(each.promising())), None)
        return (territory, np.array([params[name] for name in self._lowest])) if territory else None


def _labels(territory: Territory) -> dict[str, Any]:
    region = territory.region
    return {name: str(word) for name, word in region.kind._asdict().items()} | cells_of(region.numerics, Role.NUMERICS)
