"""The configs of one workload that are worth a trial: a few hundred, near the top, and unlike each other."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from autotune.search.matmul_search import search_matmul
from autotune.search.scoring import Trial, admitted_ns
from autotune.search.settings import SamplerName
from autotune.tuning.measuring.tasks import Task
from autotune.tuning.measuring.trials import DEFAULT_KEY, LAYOUT_COLUMNS, Candidate, config_key
from cost_models.columns import Role, cells_of, names_of
from cost_models.evaluation import Evaluation
from cost_models.plans.plan import Plan
from cost_models.space.choice import Choice
from cost_models.space.choices import regions
from cost_models.vocabulary import Activation

MAX_SLOWDOWN = 1.6  # a config predicted this much slower than the first pick is past the model's usual error
CHOICES_PER_LAYOUT = 4  # grids, for each family in each orientation
PLANS_PER_CHOICE = 60
_KNOBS = names_of(Plan, Role.BLOCKING)


def candidates(task: Task, *, also: Iterable[Plan] = ()) -> list[Candidate]:
    """The model's first pick, ttnn's default and the calls' own configs open the list, and get the first trials.

    `also` are plans that were tried before, from which the sampler learns.
    """
    allowed = [each for each in map(task.evaluation, _promising_plans(task, also)) if task.may_pick(each)]
    default = task.default
    if default and task.workload.activation is Activation.NONE:  # its own trial then runs the same program
        allowed = allowed[:1] + [each for each in allowed[1:] if each.plan != default.plan]
    own = [task.evaluation(plan) for key, plan in task.own_plans.items() if key != DEFAULT_KEY]
    opening = _by_key(allowed[:1])
    if default:
        opening[DEFAULT_KEY] = default
    opening |= _by_key(filter(task.may_run, own))
    every = opening | _by_key(allowed)
    return [replace(Candidate.of(key, each), is_opening=key in opening) for key, each in every.items()]


def _by_key(evaluations: Iterable[Evaluation]) -> dict[str, Evaluation]:
    return {config_key(cells_of(each.plan)): each for each in evaluations}


def _promising_plans(task: Task, also: Iterable[Plan]) -> list[Plan]:
    """The present pick, the model's best, each family's best, variations of the leaders, and `also`."""
    space = regions(task.workload, task.board, task.settings.limits())
    space = [replace(region, given=task.present_case.given) for region in space]
    trials = search_matmul(space, task.objective, task.settings.with_sampler(SamplerName.GUIDED)).trials
    ranked = sorted(trials, key=lambda each: (not each.pick.within_bound, each.pick.ranked_ns) if each.pick else ())
    leaders = _leading_trials(ranked)
    slowest_ns = MAX_SLOWDOWN * leaders[0].predicted_ns if leaders else 0
    picked = [task.present_case.plan] if task.decision.pick else []
    best = [each.plan for each in leaders[:1]]
    family_bests = reversed({each.choice.family: each.plan for each in reversed(leaders)}.values())
    varied = (plan for each in leaders for plan in _varied(each.choice, task, slowest_ns))
    return list(dict.fromkeys((*picked, *best, *family_bests, *varied, *also)))


def _leading_trials(ranked: Sequence[Trial]) -> list[Trial]:
    """The first few of each family in each orientation, in their order."""
    seen: Counter[tuple[object, ...]] = Counter()
    leaders = []
    for trial in ranked:
        layout = tuple(getattr(trial.plan, name) for name in LAYOUT_COLUMNS)
        seen[layout] += 1
        if seen[layout] <= CHOICES_PER_LAYOUT:
            leaders.append(trial)
    return leaders


def _varied(choice: Choice, task: Task, slowest_ns: float) -> Iterator[Plan]:
    """The fastest plan with each value of each knob, and then with each pair of values, until there are enough."""
    batches = list(choice.plans())
    times = np.concatenate(
        [np.broadcast_to(admitted_ns(choice.case(plans), task.objective), plans.shape).ravel() for plans in batches]
    )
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
