"""How close a budget comes to `--exhaustive` in the widest space, and what Optuna earns. Part of `benchmark.py`."""

import math
from collections.abc import Iterable, Iterator
from statistics import fmean

import numpy as np

from autotune import SearchSettings
from autotune.search.objective import ErrorBound, Objective
from autotune.search.scoring import Pick, Trial, score_choices, undominated
from autotune.search.study import ROUNDS, TASK_CHOICES, Search
from cost_models import BOARDS, Board, Workload
from cost_models.cycles.calibration import SHIPPED
from cost_models.space.choice import Choice
from cost_models.space.choices import regions
from experiments.layers import real_layers
from experiments.pages import rewrite, table

WIDEST = {"target": "metalium", "explore": "placement,numerics", "max_error": 0.03}
OBJECTIVE = Objective(calibration=SHIPPED, risk_weight=1, bound=ErrorBound(present_error=0, max_error=0.03))
BUDGETS = (50, 500)
LAYERS = slice(3, None, 6)  # none of them had a part in choosing the search's settings
SEEDS = (0, 1)


class Space:
    """One workload's whole space, and the searches of it."""

    def __init__(self, workload: Workload, board: Board) -> None:
        self.regions = regions(workload, board, SearchSettings(**WIDEST).limits())

    def searched(self, budget: int, seed: int, *, with_optuna: bool) -> list[Pick]:
        search = Search(self.regions, SearchSettings(budget=budget, seed=seed, **WIDEST), scored, OBJECTIVE.bound)
        return picks_of(search if with_optuna else search.rounds(ROUNDS))

    def at_random(self, budget: int, seed: int) -> list[Pick]:
        """Choices drawn without repeats. As in our search, one that holds no usable plan costs nothing."""
        starts = np.cumsum([0, *map(len, self.regions)])
        drawn, trials = np.random.default_rng(seed).permutation(starts[-1]), []
        owners = np.searchsorted(starts, drawn, side="right") - 1
        for start in range(0, len(drawn), budget):
            places = zip(owners[start : start + budget], drawn[start : start + budget], strict=True)
            trials += [
                each for each in scored(self.regions[at].choice(n - starts[at]) for at, n in places) if each.pick
            ]
            if len(trials) >= budget:
                break
        return picks_of(trials[:budget])

    def exhaustive(self, known: list[Pick]) -> list[Pick]:
        """The answer and the front of `--exhaustive`, but for the choices that provably add nothing to them.

        A region's error is known from its first choice, but for the K block. So a choice is left out only if its
        floor is slower than a plan that is at least as exact as the region's most exact so far.
        """
        front = list(undominated(known))
        for region in self.regions:
            order, least_error = np.argsort(region.floors_ns, kind="stable"), 0.0
            for start in range(0, len(order), TASK_CHOICES):
                bar_ns = next((pick.ranked_ns for pick in front if pick.error <= least_error), math.inf)
                numbers = [n for n in order[start : start + TASK_CHOICES] if region.floors_ns[n] < bar_ns]
                if picks := picks_of(scored(map(region.choice, numbers))):
                    least_error = min(least_error or math.inf, *(pick.error for pick in picks))
                    front = list(undominated([*front, *picks]))
        return front


def scored(choices: Iterable[Choice]) -> Iterator[Trial]:
    return iter(score_choices(list(choices), OBJECTIVE))


def picks_of(trials: Iterable[Trial]) -> list[Pick]:
    return [pick for trial in trials for pick in trial.picks]


def loss(picks: list[Pick], best: list[Pick]) -> float:
    found_ns, best_ns = (min((p.ranked_ns for p in each if p.within_bound), default=math.inf) for each in (picks, best))
    return found_ns / best_ns - 1


def front_loss(picks: list[Pick], best: list[Pick]) -> float:
    """The mean, over the exhaustive front, of how much slower we are at about that error or less."""
    found = [min((p.ranked_ns for p in picks if p.error <= point.error * 1.05), default=math.inf) for point in best]
    return fmean(min(max(ns / point.ranked_ns - 1, 0), 1) for ns, point in zip(found, best, strict=True))


def search() -> None:
    losses: dict[tuple[int, str], list[tuple[float, float]]] = {}
    sizes = []
    for place, workload in enumerate(real_layers()[LAYERS]):
        space = Space(workload, BOARDS[("n150", "p150")[place % 2]])
        found = {}
        for budget in BUDGETS:
            found[budget, "autotune"] = [space.searched(budget, seed, with_optuna=True) for seed in SEEDS]
            found[budget, "the same without Optuna"] = [
                space.searched(budget, seed, with_optuna=False) for seed in SEEDS
            ]
            found[budget, "random search"] = [space.at_random(budget, seed) for seed in SEEDS]
        best = space.exhaustive([pick for runs in found.values() for picks in runs for pick in picks])
        sizes.append(sum(map(len, space.regions)))
        for method, runs in found.items():
            losses.setdefault(method, []).extend((loss(picks, best), front_loss(picks, best)) for picks in runs)
    rows = []
    for (budget, method), pairs in losses.items():
        winners, fronts = zip(*pairs, strict=True)
        rows.append((f"{budget}: {method}", f"{fmean(winners):.2%}", f"{max(winners):.1%}", f"{fmean(fronts):.1%}"))
    titles = ("Budget and method", "Winner, mean", "Winner, worst", "Front, mean")
    scope = f"That is over {len(sizes)} layers with {min(sizes):,} to {max(sizes):,} choices each, and two seeds."
    rewrite("performance.md", "search", f"{table(titles, rows)}\n\n{scope}")
