"""How close a budget comes to `--exhaustive`, and the predicted gain over other plans. Part of `benchmark.py`."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, geometric_mean, median

import matplotlib.pyplot as plt
import numpy as np
import optuna
from joblib import Parallel, delayed
from layers import real_layers

import autotune
from autotune import SearchSettings
from autotune.search.scoring import Trial
from autotune.search.study import optimise
from autotune.search.tuning import tune
from autotune.support.units import duration
from cost_models import BOARDS, Board, Workload
from cost_models.cycles.calibration import SHIPPED
from cost_models.evaluation import score
from cost_models.families import case_of
from cost_models.plans.batch import Plans
from cost_models.vocabulary import Family

FIGURE = Path(__file__).resolve().parents[1] / "docs/images/search.png"
BOARD_NAMES = ("n150", "p150")
BUDGETS = (2, 5, 10, 20, 50, 100, 200, 500)
CURVE_STRIDE = 5  # plain TPE takes seconds a case, so the curves use every fifth
RANDOM_DRAWS = 20
LOGOS_PLANS = (
    (
        Workload(m=640, k=640, n=640, fidelity="HiFi4"),
        "n150",
        "grid=5x5 per_core=4x4 out_block=4x4 in0_block_w=20 subblock=2x4",
    ),
    *(
        (
            Workload(m=2048, k=512, n=1024, fidelity="HiFi4"),
            board,
            "grid=8x8 per_core=8x4 out_block=8x4 in0_block_w=16 subblock=8x1",
        )
        for board in BOARD_NAMES
    ),
)


@dataclass(frozen=True)
class Space:
    """An exhaustive search, whose trials answer for every later search of the same space."""

    board: Board
    trials: list[Trial]

    def excess(self, found_ns: float) -> float:
        return found_ns / min(trial.predicted_ns for trial in self.trials) - 1

    def two_level(self, budget: int) -> float:
        """The product's search. Unlike `run`, it cannot fall back on ttnn's default."""
        scored = {id(trial.choice): trial for trial in self.trials}
        space, settings = [trial.choice for trial in self.trials], SearchSettings(budget=budget)
        trials = optimise(space, self.board, settings, lambda batch: (scored[id(choice)] for choice in batch))
        return self.excess(min(trial.predicted_ns for trial in trials))

    def random(self, budget: int) -> float:
        """Outer choices drawn without repeats, each with every blocking under it scored."""
        times, generator = [trial.predicted_ns for trial in self.trials], np.random.default_rng(0)
        draws = (generator.choice(times, min(budget, len(times)), replace=False) for _ in range(RANDOM_DRAWS))
        return fmean(self.excess(draw.min()) for draw in draws)

    def plain_tpe(self) -> list[float]:
        """Stock TPE with one whole config a trial. Each point maps to a nearby choice and to blocks that divide."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
        study.optimize(self._one_config_ns, n_trials=max(BUDGETS))
        best_so_far = np.minimum.accumulate([trial.value for trial in study.trials])
        return [self.excess(best_so_far[budget - 1]) for budget in BUDGETS]

    def _one_config_ns(self, trial: optuna.Trial) -> float:
        family = trial.suggest_categorical("family", sorted({str(each.choice.family) for each in self.trials}))
        x, y = trial.suggest_int("x", 1, self.board.grid.x), trial.suggest_int("y", 1, self.board.grid.y)
        switches = tuple(trial.suggest_categorical(name, [False, True]) for name in ("transposed", "fused"))
        nearest = min(
            (each for each in self.trials if each.choice.family == family),
            key=lambda each: (
                abs(each.plan.grid_x - x)
                + abs(each.plan.grid_y - y)
                + ((each.plan.transpose_mcast, each.plan.fuse_batch) != switches)
            ),
        )
        layout = nearest.choice.split
        height, width, k_block = (
            sorted(options)[round(trial.suggest_float(name, 0, 1) * (len(options) - 1))]
            for name, options in (("height", layout.heights), ("width", layout.widths), ("k", layout.k_blocks))
        )
        sizes = dict(zip(("per_core_m", "out_block_h", "subblock_h"), height, strict=True))
        sizes |= zip(("per_core_n", "out_block_w", "subblock_w"), width, strict=True)
        plans = replace(Plans.of(nearest.plan), in0_block_w=k_block, **sizes)
        return float(score(case_of(nearest.choice.workload, self.board, plans), SHIPPED)[0])


def study_case(workload: Workload, board: Board, *, with_curves: bool) -> dict[str, object]:
    everything = tune(workload, board, SearchSettings(exhaustive=True, target="metalium"), SHIPPED).trials
    metalium = Space(board, list(everything))
    ttnn = Space(board, [trial for trial in everything if trial.choice.family is not Family.CUSTOM])
    tenth, tuning = math.ceil(len(ttnn.trials) / 10), tune(workload, board, SearchSettings(), SHIPPED)
    case = {
        "board": board.name,
        "budget 500": (ttnn.two_level(500), ttnn.random(500)),
        "a tenth of the choices": (ttnn.two_level(tenth), ttnn.random(tenth)),
        "500 under metalium": (metalium.two_level(500), metalium.random(500)),
        "choices": (len(ttnn.trials), len(metalium.trials)),
        "gain": tuning.default.predicted_ns / tuning.best.predicted_ns,
    }
    if with_curves:
        case["curves"] = {
            "autotune": [ttnn.two_level(budget) for budget in BUDGETS],
            "random outer choices": [ttnn.random(budget) for budget in BUDGETS],
            "plain TPE, one config a trial": ttnn.plain_tpe(),
        }
    return case


def search() -> None:
    layers = real_layers()
    pairs = [(workload, BOARDS[name]) for workload in layers for name in BOARD_NAMES]
    cases = Parallel(n_jobs=-1)(
        delayed(study_case)(*pair, with_curves=place % CURVE_STRIDE == 0) for place, pair in enumerate(pairs)
    )
    ttnn_sizes, metalium_sizes = zip(*(case["choices"] for case in cases), strict=True)
    print(f"{len(layers)} shapes on two boards; up to {max(ttnn_sizes)} choices, {max(metalium_sizes)} under metalium")
    for test in ("budget 500", "a tenth of the choices", "500 under metalium"):
        ours, random = zip(*(case[test] for case in cases), strict=True)
        print(
            f"{test}: {fmean(ours):.2%} above exhaustive, at worst {max(ours):.2%}; random search {fmean(random):.2%}"
        )
    for name in BOARD_NAMES:
        gains = [case["gain"] for case in cases if case["board"] == name]
        print(
            f"Predicted gain over ttnn's default on {name}: geometric mean {geometric_mean(gains):.2f}x, "
            f"median {median(gains):.2f}x, from {min(gains):.2f}x to {max(gains):.2f}x"
        )
    plot([case["curves"] for case in cases if "curves" in case])


def plot(curves: list[dict[str, list[float]]]) -> None:
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for method in curves[0]:
        speed = np.mean([1 / (1 + np.array(case[method])) for case in curves], axis=0)
        axes.plot(BUDGETS, 100 * speed, marker="o", label=method)
    axes.set(xscale="log", xlabel="Budget (trials)", ylabel="Predicted speed, % of exhaustive search's best")
    axes.set_xticks(BUDGETS, map(str, BUDGETS))
    axes.set_title(f"Mean of {len(curves)} real layers, on n150 and p150")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(FIGURE, dpi=110)


def logos() -> None:
    for workload, board, sizes in LOGOS_PLANS:
        theirs = autotune.explain(workload, f"LOGOS_MM_CFG strategy=multicast-split {sizes}", board=board).config
        ours = autotune.run(workload, board=board).tuning.best
        print(
            f"{workload.shape} on {board}: LOGOS's plan {duration(theirs.predicted_ns)}, "
            f"ours {duration(ours.predicted_ns)} "
            f"({ours.plan.family}): a predicted {theirs.predicted_ns / ours.predicted_ns:.2f}x"
        )
