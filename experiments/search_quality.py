"""How near each search comes to `--exhaustive` in the widest space, trial by trial. Part of `benchmark.py`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np
from optuna.samplers import GPSampler, NSGAIISampler, RandomSampler, TPESampler

from autotune import SearchSettings
from autotune.search import loop
from autotune.search.evaluators import ModelEvaluator
from autotune.search.matmul_space import MatmulSpace
from autotune.search.objective import ErrorBound, Objective
from autotune.search.scoring import Score, Trial, undominated
from autotune.search.studies import new_study
from cost_models import BOARDS, Board, Workload
from cost_models.cycles.calibration import SHIPPED
from cost_models.legality.warnings import RISK_NAMES
from cost_models.problem.releases import NEWEST
from cost_models.space.choices import regions
from experiments.layers import real_layers
from experiments.pages import ROOT, rewrite, table
from experiments.search_rivals import KERNEL_TUNER_STRATEGIES, KernelTuner, by_optuna

FIGURE = ROOT / "docs/images/search-curves.png"
WIDEST = SearchSettings(target="metalium", explore="placement,numerics", max_error=0.03, allow=RISK_NAMES)
OBJECTIVE = Objective(
    calibration=SHIPPED,
    risk_weight=1,
    bound=ErrorBound(present_error=0, max_error=WIDEST.max_error),
    allowed_risks=WIDEST.allow,
)
# None of these had a part in choosing the sampler's prior or its settings.
LAYERS = (4, 16, 34, 40, 52, 64, 76, 88, 100)  # places among the real layers
BATCHED = (
    Workload(
        m=384, k=64, n=384, batch=32, b_batched=True
    ),  # attention's scores, its values, and a decode step's scores
    Workload(m=577, k=577, n=64, batch=16, b_batched=True),
    Workload(m=32, k=128, n=2048, batch=24, b_batched=True),
)
SHORT_BUDGET, BUDGET, LONG_BUDGET = 50, 500, 2000
RIVAL_BUDGET, GP_BUDGET = 200, 60  # each of their trials takes longer than the last
OUR_SEEDS = (0, 1, 2)
RIVALS_LAYERS = 3  # the rivals, which are slow, search one layer in this many
NEAR = 0.01
OURS, KERNEL_TUNER = "autotune", "Kernel Tuner"


class KnownScores(ModelEvaluator):
    """The cost model, which scores each choice once for all the searches of a layer."""

    def score(self, numbers: Sequence[int]) -> Iterator[Trial]:
        list(super().score([number for number in numbers if number not in self.trials]))
        return (self.trials[number] for number in numbers)


@dataclass(frozen=True)
class SearchRun:
    """One search of one layer."""

    losses: list[float]  # after each trial: how much slower its best plan is than that of `--exhaustive`
    front_loss: float

    def loss(self, trials: int) -> float:
        return self.losses[:trials][-1] if self.losses else math.inf

    def trials_to_come_near(self, most: int) -> int:
        """A search that never does counts as if it had on its last trial, which flatters it."""
        return next((count for count, loss in enumerate(self.losses, 1) if loss <= NEAR), most)


def held_out() -> list[tuple[Workload, Board]]:
    boards = [BOARDS[name].with_overrides(ttnn_version=NEWEST) for name in ("n150", "p150")]
    layers = real_layers()
    return [(each, boards[place % 2]) for place, each in enumerate((*(layers[at] for at in LAYERS), *BATCHED))]


def runs_of(workload: Workload, board: Board, *, with_rivals: bool = True) -> tuple[int, dict[str, list[SearchRun]]]:
    """The size of a layer's space, and each method's searches of it."""
    space = MatmulSpace(regions(workload, board, WIDEST.limits()), OBJECTIVE)
    known = KnownScores(space.table, OBJECTIVE)
    tried = {
        f"{OURS} {budget}": [
            loop.search(space, known, new_study(space, seed=seed), budget).trials for seed in OUR_SEEDS
        ]
        for budget in (SHORT_BUDGET, BUDGET)
    }
    if with_rivals:
        kernel_tuner = KernelTuner(space)
        rivals = {
            "Optuna's TPE": (by_optuna(TPESampler), RIVAL_BUDGET),
            "Optuna's GP": (by_optuna(GPSampler), GP_BUDGET),
            "Optuna's NSGA-II": (by_optuna(NSGAIISampler), RIVAL_BUDGET),
            "Random proposals": (by_optuna(RandomSampler), RIVAL_BUDGET),
            **{
                f"{KERNEL_TUNER}'s {name}": (kernel_tuner.strategy(name), RIVAL_BUDGET)
                for name in KERNEL_TUNER_STRATEGIES
            },
        }
        tried |= {name: [strategy(space, known, budget, 0)] for name, (strategy, budget) in rivals.items()}
    found = {name: [list(known.score(numbers)) for numbers in each] for name, each in tried.items()}
    best = reference(space, known)
    return len(space), {name: [_run(trials, best) for trials in each] for name, each in found.items()}


def reference(space: MatmulSpace, known: KnownScores) -> list[Score]:
    """The winner of `--exhaustive`, and the best front that is known.

    For the winner, every choice is scored that its floor does not rule out, under all numerics that any plan has kept
    the bound with or is expected to. The front also has all that a far longer search finds.
    """
    loop.search(space, known, new_study(space, seed=len(OUR_SEEDS)), LONG_BUDGET)
    front = list(undominated(_picks(known.trials.values())))
    within = [number for number, trial in known.trials.items() if trial.pick and trial.pick.within_bound]
    keeping = {space.regions[place].numerics for place in space.groups[within]}
    may_keep = space.goals[0].groups | [region.numerics in keeping for region in space.regions]
    best_ns = min(each.ranked_ns for each in front if each.within_bound)
    left = np.flatnonzero(may_keep[space.groups] & (space.floor_ns < best_ns))
    return list(undominated([*front, *_picks(known.score(left.tolist()))]))


def _picks(trials: Iterable[Trial]) -> list[Score]:
    return [pick for trial in trials for pick in trial.picks]


def _run(trials: Sequence[Trial], best: Sequence[Score]) -> SearchRun:
    best_ns = min(each.ranked_ns for each in best if each.within_bound)
    times_ns = [trial.pick.ranked_ns if trial.pick.within_bound else math.inf for trial in trials]
    picks = _picks(trials)
    # Along the reference front: how much slower the search is at about that error or less, up to twice as slow
    found_ns = [min((p.ranked_ns for p in picks if p.error <= 1.05 * each.error), default=math.inf) for each in best]
    front_loss = fmean(min(max(ns / each.ranked_ns - 1, 0), 1) for ns, each in zip(found_ns, best, strict=True))
    return SearchRun((np.minimum.accumulate(times_ns) / best_ns - 1).tolist(), front_loss)


def publish(layers: Sequence[tuple[int, dict[str, list[SearchRun]]]]) -> None:
    ours = {budget: [run for _, own in layers for run in own[f"{OURS} {budget}"]] for budget in (SHORT_BUDGET, BUDGET)}
    contested = [own for _, own in layers[::RIVALS_LAYERS]]
    runs = {name: [run for own in contested for run in own[name]] for name in contested[0] if not name.startswith(OURS)}
    budgets = {OURS: BUDGET} | {name: GP_BUDGET if name.endswith("GP") else RIVAL_BUDGET for name in runs}
    rows = [
        (f"{budget} trials", *_mean_and_worst(each, budget), f"{fmean(run.front_loss for run in each):.1%}")
        for budget, each in ours.items()
    ]
    sizes = [size for size, _ in layers]
    scope = f"That is over {len(sizes)} layers with {min(sizes):,} to {max(sizes):,} choices each, and three seeds."
    near = fmean(run.trials_to_come_near(BUDGET) for run in ours[BUDGET])
    scope += f" Coming within 1% takes {near:.0f} trials in the mean."
    titles = ("Loss against `--exhaustive`", "Winner, mean", "Winner, worst", "Front, mean")
    rewrite("performance.md", "search", f"{table(titles, rows)}\n\n{scope}")

    runs = {OURS: [run for own in contested for run in own[f"{OURS} {BUDGET}"]]} | runs
    needed = {name: fmean(run.trials_to_come_near(budgets[name]) for run in each) for name, each in runs.items()}
    kernel_tuners = sorted(
        (name for name in runs if name.startswith(KERNEL_TUNER)),
        key=lambda name: (needed[name], fmean(min(run.loss(BUDGET), 1) for run in runs[name])),
    )
    runs = {name: each for name, each in runs.items() if name not in kernel_tuners[1:]}
    rows = [
        (
            name,
            f"{'' if all(run.loss(BUDGET) <= NEAR for run in each) else 'over '}{needed[name]:.0f}",
            f"{fmean(run.loss(BUDGET) <= NEAR for run in each):.0%}",
            *(
                f"{median(run.loss(n) for run in each):.1%}" if n <= budgets[name] else ""
                for n in (20, 50, RIVAL_BUDGET)
            ),
        )
        for name, each in runs.items()
    ]
    titles = ("Method", "Mean trials to come within 1%", "Searches that do", "Median loss at 20", "at 50", "at 200")
    share = needed[OURS] / min(needed[name] for name in runs if name != OURS)
    verdict = f"On these {len(contested)} layers our sampler needs at most {share:.0%} of the best rival's trials."
    rewrite("performance.md", "rivals", f"{table(titles, rows)}\n\n{verdict}")
    _plot(runs, budgets)


def _mean_and_worst(runs: Sequence[SearchRun], trials: int) -> tuple[str, str]:
    losses = [run.loss(trials) for run in runs]
    return f"{fmean(losses):.2%}", f"{max(losses):.1%}"


def _plot(runs: dict[str, list[SearchRun]], budgets: dict[str, int]) -> None:
    import matplotlib.pyplot as plt

    figure, (losses, shares) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained", sharex=True)
    for name, each in runs.items():
        trials = range(1, budgets[name] + 1)
        losses.plot(trials, [100 * fmean(min(run.loss(n), 1) for run in each) for n in trials], label=name)
        shares.plot(trials, [100 * fmean(run.loss(n) <= NEAR for run in each) for n in trials], label=name)
    losses.set(xscale="log", ylabel="%, each search counting 100 at most", title="Mean loss against --exhaustive")
    shares.set(ylabel="% of searches", title="Within 1% of --exhaustive")
    for axes in (losses, shares):
        axes.set(xlabel="Trials")
        axes.set_xticks((1, 5, 10, 50, 100, 500), ("1", "5", "10", "50", "100", "500"))
        axes.grid(alpha=0.3)
    figure.legend(*losses.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(FIGURE, dpi=110)


def search() -> None:
    publish([runs_of(*layer, with_rivals=place % RIVALS_LAYERS == 0) for place, layer in enumerate(held_out())])
