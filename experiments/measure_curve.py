"""How close `autotune measure` comes to the measured best, trial by trial: `python -m experiments.measure_curve`.

Replays the public timings in ../shared/silicon, and rewrites the figure and the numbers of docs/measuring.md. It needs
the `experiments` extra, and takes under a minute.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import optuna
import polars as pl

from autotune.api.measure import measure
from autotune.measurement.replay import Recording, read_groups
from autotune.measurement.strategy import Strategy
from autotune.measurement.surrogate import DOUBTS, Doubts
from autotune.measurement.trials import DeviceTrial
from autotune.readers.inputs import load_listing
from cost_models.cycles.calibration import SHIPPED, Calibration
from cost_models.fitting.validation import shape_folds
from cost_models.plans.plan import SIZE_COLUMNS
from experiments.accuracy_scores import SILICON, HeldOut, Timings
from experiments.pages import ROOT, rewrite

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
    group: Recording

    def speeds(self, durations_ns: Sequence[float]) -> np.ndarray:
        """After each trial, the speed of the best config so far as a share of the group's best."""
        return min(self.group.durations_ns) / np.minimum.accumulate(durations_ns)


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
    """TPE proposes each knob, and the nearest untried row is timed."""
    cells = [each.cells for each in case.group.candidates]
    families = np.array([each["family"] for each in cells])
    sizes = np.array([[each[name] for name in SIZE_COLUMNS] for each in cells])
    ranges = list(zip(SIZE_COLUMNS, sizes.min(axis=0).tolist(), sizes.max(axis=0).tolist(), strict=True))
    runs = []
    for seed in range(TPE_SEEDS):
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=TPE_RANDOM_TRIALS))
        tried: list[int] = []
        for _ in range(TRIALS):
            trial = study.ask()
            proposed = [trial.suggest_int(name, low, high, log=True) for name, low, high in ranges]
            family = trial.suggest_categorical("family", np.unique(families).tolist())
            distances = np.abs(np.log2(sizes / proposed)).sum(axis=1) + (families != family)
            distances[tried] = np.inf
            tried.append(int(distances.argmin()))
            study.tell(trial, case.group.durations_ns[tried[-1]])
        runs.append(case.speeds(np.take(case.group.durations_ns, tried)))
    return runs


def with_doubts(case: Case, doubts: Doubts, trials: int) -> np.ndarray:
    strategy, done = Strategy(case.group.candidates, doubts), []
    for number in range(trials):
        chosen = strategy.propose(done).candidate
        done.append(
            DeviceTrial(number=number, key=chosen.key, cells={}, notes={}, outcome=case.group.time(chosen, number))
        )
    return case.speeds([trial.duration_ns for trial in done])


def geometric_mean(runs: Sequence[np.ndarray]) -> np.ndarray:
    return np.exp(np.log(runs).mean(axis=0))


def sensitivity(all_cases: Sequence[Case]) -> str:
    changed = [
        replace(DOUBTS, **{field.name: factor * getattr(DOUBTS, field.name)})
        for field in fields(Doubts)
        for factor in (0.5, 2)
    ]
    reached = [geometric_mean([with_doubts(case, doubts, 4) for case in all_cases])[-1] for doubts in changed]
    low, high = min(reached), max(reached)
    return f"Halving or doubling any one of the surrogate's settings gives {low:.2%} to {high:.2%} after 4 trials."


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
    rewrite("measuring.md", "curve", "\n".join(lines))


if __name__ == "__main__":
    main()
