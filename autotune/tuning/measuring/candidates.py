"""The configs of one workload that are worth a trial: a few hundred, near the top, and unlike each other."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from autotune.model.picks import Job
from autotune.search.settings import SearchSettings
from autotune.search.tuning import Tuning, tune
from autotune.tuning.measuring.trials import DEFAULT_KEY, LAYOUT_COLUMNS, Candidate, config_key
from cost_models.columns import Role, cells_of, names_of
from cost_models.cycles.calibration import Calibration
from cost_models.evaluation import Evaluation, evaluate, score
from cost_models.families import case_of
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.space.choice import Choice
from cost_models.vocabulary import Activation

MAX_SLOWDOWN = 1.6  # a config predicted this much slower than the first pick is past the model's usual error
CHOICES_PER_LAYOUT = 4  # grids, for each family in each orientation
PLANS_PER_CHOICE = 60
_KNOBS = names_of(Plan, Role.BLOCKING)


def candidates(
    workload: Workload, board: Board, settings: SearchSettings, calibration: Calibration, *, also: Iterable[Plan] = ()
) -> list[Candidate]:
    """The model's first pick comes first. `also` are plans that were tried before, which teach the surrogate."""
    tuning = tune(Job(workload=workload, board=board), settings, calibration)
    slowest_ns = MAX_SLOWDOWN * tuning.best.predicted_ns
    varied = (plan for choice in _leading_choices(tuning) for plan in _varied(choice, calibration, slowest_ns))
    plans = dict.fromkeys((tuning.best.plan, *(each.plan for each in tuning.family_bests), *varied, *also))
    default = _baseline(tuning)
    if default and default.plan != tuning.best.plan and workload.activation is Activation.NONE:
        plans.pop(default.plan, None)  # the same program as the default's own trial
    evaluations = (evaluate(case_of(workload, board, plan), calibration) for plan in plans)
    limits = settings.limits()
    found = [
        Candidate.of(config_key(cells_of(each.plan)), each)
        for each in evaluations
        if each.usable and limits.allows(each.plan, each.cores)
    ]
    return [*found, Candidate.of(DEFAULT_KEY, default)] if default else found


def _baseline(tuning: Tuning) -> Evaluation | None:
    """ttnn's default, if it may run. --families does not bind it; the guards for cards that hang do."""
    default, workload = tuning.default and tuning.evaluations[tuning.default], tuning.job.workload
    if workload.activation is not Activation.NONE and (workload.a_memory.is_sharded or workload.b_memory.is_sharded):
        return None  # with a sharded input, ttnn takes an activation only within a config
    caps = replace(tuning.settings.limits(), families=())
    return default if default and default.usable and caps.allows(default.plan, default.cores) else None


def _leading_choices(tuning: Tuning) -> list[Choice]:
    by_layout: dict[object, list[Choice]] = {}
    for trial in sorted(tuning.searched.trials, key=lambda trial: trial.predicted_ns):
        layout = tuple(getattr(trial.plan, name) for name in LAYOUT_COLUMNS)
        by_layout.setdefault(layout, []).append(trial.choice)
    return [choice for ranked in by_layout.values() for choice in ranked[:CHOICES_PER_LAYOUT]]


def _varied(choice: Choice, calibration: Calibration, slowest_ns: float) -> Iterator[Plan]:
    """The fastest plan with each value of each knob, and then with each pair of values, until there are enough."""
    batches = list(choice.plans())
    times = np.concatenate([score(choice.case(plans), calibration) for plans in batches])
    order = np.argsort(times, kind="stable")[: np.count_nonzero(times <= slowest_ns)]
    columns = [
        np.concatenate([np.broadcast_to(getattr(plans, knob), plans.shape).ravel() for plans in batches])[order]
        for knob in _KNOBS
    ]
    singles = [_firsts(column) for column in columns]
    pairs = [_firsts(first * 2**32 + second) for first, second in combinations(columns, 2)]
    ranks = dict.fromkeys(rank for group in (singles, pairs) for rank in np.unique(np.concatenate(group)))
    starts = np.cumsum([0, *(np.prod(plans.shape, dtype=np.int64) for plans in batches)])
    for place in order[list(ranks)[:PLANS_PER_CHOICE]]:
        batch = int(np.searchsorted(starts, place, side="right")) - 1
        yield batches[batch].plan(place - starts[batch])


def _firsts(column: NDArray[np.int64]) -> NDArray[np.intp]:
    return np.unique(column, return_index=True)[1]
