"""How close `autotune measure` comes to the measured best, trial by trial: `python -m experiments.measure_curve`.

Searches the public timings in ../shared/silicon, and rewrites the figure and the numbers of docs/performance.md. It
needs the `experiments` extra, and takes under a minute.
"""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np
import optuna
from optuna.samplers import TPESampler
from optuna.storages import InMemoryStorage

from autotune.search.guided import GuidedSampler
from autotune.search.history import History
from autotune.search.space import ListedSpace
from autotune.tuning.measuring.candidate_space import USUAL_ERRORS, CandidateSpace, ModelErrors
from autotune.tuning.measuring.spending import DRAWS
from autotune.tuning.measuring.studies import DeviceStudy
from experiments.pages import ROOT, rewrite
from harness.held_out_groups import TRIALS, HeldOutGroup, cases, fixed_top, geometric_mean, ours, random_search
from harness.silicon import SILICON

FIGURE = ROOT / "docs/images/measure-curve.png"
TABULATED = (1, 2, 3, 4, 8, 16)
TPE_SEEDS = 8
TPE_RANDOM_TRIALS = 3  # Optuna's own 10 would make it random search for most of this curve


def plain_tpe(case: HeldOutGroup) -> list[np.ndarray]:
    """TPE proposes each knob, and the nearest untried row is timed. It gets no help from the model."""
    space = ListedSpace([each.cells for each in case.group.candidates])
    samplers = (TPESampler(seed=seed, n_startup_trials=TPE_RANDOM_TRIALS) for seed in range(TPE_SEEDS))
    return [case.searched(space, sampler, TRIALS) for sampler in samplers]


def with_errors(case: HeldOutGroup, errors: ModelErrors, trials: int) -> np.ndarray:
    space = CandidateSpace(case.group.candidates, DeviceStudy(InMemoryStorage(), "", {}), errors)
    history = History(space)
    sampler, (choice,) = GuidedSampler(space, draws=DRAWS), space.opening
    while len(history.trials) < trials:
        history.add(choice, case.group.durations_ns[choice], is_within=True)
        (choice,) = sampler.propose(history, 1)
    return case.speeds(np.take(case.group.durations_ns, history.trials))


def sensitivity(all_cases: Sequence[HeldOutGroup]) -> str:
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
