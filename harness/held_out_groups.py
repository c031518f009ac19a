"""Groups of timed configs that the model was fitted without, and how near each way of searching comes to their best."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from optuna.samplers import BaseSampler

from autotune.api.measure import measure
from autotune.readers.inputs import load_listing
from autotune.search.loop import search, timed_by
from autotune.search.space import Space
from autotune.search.studies import new_study
from autotune.tuning.measuring.recorded import RecordedGroup, read_groups
from cost_models.cycles.calibration import SHIPPED, Calibration
from cost_models.fitting.validation import shape_folds
from harness.silicon import HeldOut, Timings

MIN_CONFIGS = 20
TRIALS = 16
RANDOM_SEEDS = 200


@dataclass(frozen=True)
class HeldOutGroup:
    """One group's rows, and a calibration that never saw its shape."""

    table: pl.DataFrame
    calibration: Calibration
    group: RecordedGroup

    def speeds(self, durations_ns: Sequence[float]) -> np.ndarray:
        """After each trial, the speed of the best config so far as a share of the group's best."""
        return min(self.group.durations_ns) / np.minimum.accumulate(durations_ns)

    def searched(self, space: Space, sampler: BaseSampler, trials: int) -> np.ndarray:
        history = search(space, timed_by(self.group.durations_ns.__getitem__), new_study(space, sampler), trials)
        return self.speeds(np.take(self.group.durations_ns, history.trials))


def cases(folder: Path) -> Iterator[HeldOutGroup]:
    timings = Timings(folder)
    for places, constants in HeldOut.of(timings, shape_folds(timings.samples, 0)).fits:
        calibration = replace(SHIPPED, constants=constants)
        large = timings.table[places].filter(pl.len().over("group_id") >= MIN_CONFIGS)
        for table in large.partition_by("group_id"):
            yield HeldOutGroup(table, calibration, *read_groups(load_listing(table), calibration, {}))


def ours(case: HeldOutGroup, trials: int = TRIALS) -> list[np.ndarray]:
    tried = measure(replay=case.table, budget=trials, calibration=case.calibration).trials
    return [case.speeds(tried["duration_ns"].cast(float).to_list())]


def fixed_top(case: HeldOutGroup) -> list[np.ndarray]:
    order = np.argsort([each.predicted_ns for each in case.group.candidates], kind="stable")
    return [case.speeds(np.take(case.group.durations_ns, order[:TRIALS]))]


def random_search(case: HeldOutGroup) -> list[np.ndarray]:
    orders = (np.random.default_rng(seed).permutation(case.group.durations_ns) for seed in range(RANDOM_SEEDS))
    return [case.speeds(order[:TRIALS]) for order in orders]


def geometric_mean(runs: Sequence[np.ndarray]) -> np.ndarray:
    return np.exp(np.log(runs).mean(axis=0))
