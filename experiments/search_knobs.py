"""Which way of ranking the knobs holds up on the sampler's biased trials. Part of `benchmark.py`.

Each way ranks the knobs twice: from a search's trials, and from those of `--exhaustive`. The figure is the rank
correlation of the two.
"""

import warnings
from collections.abc import Callable
from statistics import fmean

import optuna
import polars as pl
from scipy.stats import spearmanr

import autotune
from autotune.search.knobs import knob_effects
from autotune.search.space import ListedSpace
from autotune.search.storage import quiet_optuna
from cost_models import Workload
from experiments.pages import rewrite, table

LAYERS = (
    Workload(m=32, k=4096, n=4096),
    Workload(m=256, k=1024, n=256),
    Workload(m=128, k=64, n=128, batch=48, b_batched=True),
)
BUDGET = 200


def by_best_times(trials: pl.DataFrame, names: list[str]) -> dict[str, float]:
    return {each.name: each.next_ratio for each in knob_effects(trials) if each.name in names}


def by_ped_anova(trials: pl.DataFrame, names: list[str]) -> dict[str, float]:
    rows = trials.select(names).to_dicts()
    distributions = ListedSpace(rows).distributions
    with quiet_optuna(), warnings.catch_warnings(action="ignore"):
        study = optuna.create_study()
        for row, time_ns in zip(rows, trials["predicted_ns"] + trials["move_ns"], strict=True):
            study.add_trial(optuna.trial.create_trial(params=row, distributions=distributions, value=time_ns))
        return optuna.importance.get_param_importances(study, evaluator=optuna.importance.PedAnovaImportanceEvaluator())


def agreement(
    rank: Callable[[pl.DataFrame, list[str]], dict[str, float]], sample: pl.DataFrame, whole: pl.DataFrame
) -> float:
    names = [each.name for each in knob_effects(sample)]
    ours, truth = rank(sample, names), rank(whole, names)
    return spearmanr([ours[name] for name in names], [truth[name] for name in names]).statistic


def knobs() -> None:
    pairs = [
        [
            autotune.run(layer, board="n150", search=autotune.SearchSettings(target="metalium", **flags)).trials
            for flags in ({"budget": BUDGET}, {"exhaustive": True})
        ]
        for layer in LAYERS
    ]
    rows = []
    for name, rank in (("The best time with each value", by_best_times), ("Optuna's PED-ANOVA", by_ped_anova)):
        agreements = [agreement(rank, sample, whole) for sample, whole in pairs]
        rows.append((name, f"{fmean(agreements):.2f}", f"{min(agreements):.2f}"))
    rewrite("performance.md", "knobs", table(("Knobs ranked by", "Mean correlation", "Worst"), rows))
