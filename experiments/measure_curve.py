"""How close `autotune measure` comes to the measured best, trial by trial: `python -m experiments.measure_curve`.

Replays the public timings in ../shared/silicon, and rewrites the figure and the numbers of docs/performance.md. It
needs the `experiments` extra, and takes under a minute.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import optuna
import polars as pl
from optuna.samplers import BaseSampler, TPESampler
from optuna.storages import InMemoryStorage

from autotune.api.measure import measure
from autotune.readers.inputs import load_listing
from autotune.search.guided import GuidedSampler
from autotune.search.history import History
from autotune.search.loop import search, timed_by
from autotune.search.space import ListedSpace, Space
from autotune.search.studies import new_study
from autotune.tuning.measuring.candidate_space import USUAL_ERRORS, CandidateSpace, ModelErrors
from autotune.tuning.measuring.recorded import RecordedGroup, read_groups
from autotune.tuning.measuring.spending import DRAWS
from autotune.tuning.measuring.studies import DeviceStudy
from cost_models.cycles.calibration import SHIPPED, Calibration
from cost_models.fitting.validation import shape_folds
from experiments.pages import ROOT, rewrite
from harness.silicon import SILICON, HeldOut, Timings

FIGURE = ROOT / "docs/images/measure-curve.png"
MIN_CONFIGS = 20
TRIALS = 16
TABULATED = (1, 2, 3, 4, 8, 16)
RANDOM_SEEDS, TPE_SEEDS = 200, 8
TPE_RANDOM_TRIALS = 3  # Optuna's own 10 would make it random search for most of this curve


@dataclass(frozen=True)
class Case:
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


def cases(folder: Path) -> Iterator[Case]:
    timings = Timings(folder)
    for places, constants in HeldOut.of(timings, shape_folds(timings.samples, 0)).fits:
        calibration = replace(SHIPPED, constants=constants)
        large = timings.table[places].filter(pl.len().over("group_id") >= MIN_CONFIGS)
        for table in large.partition_by("group_id"):
            yield Case(table, calibration, *read_groups(load_listing(table), calibration, {}))


def ours(case: Case, trials: int = TRIALS) -> list[np.ndarray]:
    tried = measure(replay=case.table, budget=trials, calibration=case.calibration).trials
    return [case.speeds(tried["duration_ns"].cast(float).to_list())]


def fixed_top(case: Case) -> list[np.ndarray]:
    order = np.argsort([each.predicted_ns for each in case.group.candidates], kind="stable")
    return [case.speeds(np.take(case.group.durations_ns, order[:TRIALS]))]


def random_search(case: Case) -> list[np.ndarray]:
    orders = (np.random.default_rng(seed).permutation(case.group.durations_ns) for seed in range(RANDOM_SEEDS))
    return [case.speeds(order[:TRIALS]) for order in orders]


def plain_tpe(case: Case) -> list[np.ndarray]:
    """TPE proposes each knob, and the nearest untried row is timed. It gets no help from the model."""
    space = ListedSpace([each.cells for each in case.group.candidates])
    samplers = (TPESampler(seed=seed, n_startup_trials=TPE_RANDOM_TRIALS) for seed in range(TPE_SEEDS))
    return [case.searched(space, sampler, TRIALS) for sampler in samplers]


def with_errors(case: Case, errors: ModelErrors, trials: int) -> np.ndarray:
    space = CandidateSpace(case.group.candidates, DeviceStudy(InMemoryStorage(), "", {}), errors)
    history = History(space)
    sampler, (choice,) = GuidedSampler(space, draws=DRAWS), space.opening
    while len(history.trials) < trials:
        history.add(choice, case.group.durations_ns[choice], is_within=True)
        (choice,) = sampler.propose(history, 1)
    return case.speeds(np.take(case.group.durations_ns, history.trials))


def geometric_mean(runs: Sequence[np.ndarray]) -> np.ndarray:
    return np.exp(np.log(runs).mean(axis=0))


def sensitivity(all_cases: Sequence[Case]) -> str:
    changed = [
        replace(USUAL_ERRORS, **{field.name: factor * getattr(USUAL_ERRORS, field.name)})
        for field in fields(ModelErrors)
        for factor in (0.5, 2)
    ]
    reached = [geometric_mean([with_errors(case, errors, 4) for case in all_cases])[-1] for errors in changed]
    low, high = min(reached), max(reached)
    return f"Halving or doubling any one of the sampler's assumed errors gives {low:.2%} to {high:.2%} after 4 trials."


def plot(curves: dict[str, np.ndarray], groups: int) -> None:
    import matplotlib.pyplot as plt

    figure, (whole, close) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
    for axes in (whole, close):
        for place, (method, curve) in enumerate(curves.items()):
            axes.plot(range(1, TRIALS + 1), 100 * curve, marker="o", markersize=4, label=method, zorder=9 - place)
        axes.set(xlabel="Trials", xticks=(1, 2, 4, 8, 12, 16))
        axes.grid(alpha=0.3)
    whole.set(ylabel="Measured speed, % of the best config's", title=f"Geometric mean of {groups} workloads")
    close.set(ylim=(97, 100.1), title="The last 3%")
    whole.legend()
    figure.savefig(FIGURE, dpi=110)


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    all_cases = list(cases(SILICON))
    methods = {
        "autotune measure": ours,
        "The model's fixed top k": fixed_top,
        "Plain Optuna TPE": plain_tpe,
        "Random search": random_search,
    }
    runs = {name: [run for case in all_cases for run in method(case)] for name, method in methods.items()}
    curves = {name: geometric_mean(each) for name, each in runs.items()}
    rows = curves | {"autotune measure, worst workload": np.min(runs["autotune measure"], axis=0)}
    sizes = [case.table.height for case in all_cases]
    lines = [
        f"| Trials | {' | '.join(map(str, TABULATED))} |",
        "|---" + "|--:" * len(TABULATED) + "|",
        *(f"| {name} | {' | '.join(f'{row[n - 1]:.2%}' for n in TABULATED)} |" for name, row in rows.items()),
        "",
        f"That is over {len(sizes)} workloads, with {min(sizes)} to {max(sizes)} timed configs each.",
        sensitivity(all_cases),
    ]
    plot(curves, len(all_cases))
    rewrite("performance.md", "curve", "\n".join(lines))


if __name__ == "__main__":
    main()
