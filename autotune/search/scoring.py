"""The inner level: every blocking under one outer choice. Worker processes import only this and the model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cost_models.cycles.calibration import Calibration
from cost_models.evaluation import score
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.space.batching import scored_together
from cost_models.space.choices import Choice


@dataclass(frozen=True, kw_only=True)
class Trial:
    """An outer choice, and the fastest usable plan under it."""

    choice: Choice
    plan: Plan
    predicted_ns: float
    plans_scored: int


def score_choices(choices: Sequence[Choice], board: Board, calibration: Calibration) -> list[Trial]:
    batches = ((number, choice.workload, plans) for number, choice in enumerate(choices) for plans in choice.plans())
    leaders: dict[int, tuple[float, Plan]] = {}
    scored = [0] * len(choices)
    for number, plans, times in scored_together(batches, board, calibration):
        scored[number] += times.size
        place = int(times.argmin())
        if number not in leaders or times[place] < leaders[number][0]:
            leaders[number] = float(times[place]), plans.plan(place)
    return [
        Trial(choice=choice, plan=leaders[number][1], predicted_ns=leaders[number][0], plans_scored=scored[number])
        for number, choice in enumerate(choices)
    ]


def pareto_front(
    choices: list[Choice], board: Board, calibration: Calibration, *, step: float
) -> list[tuple[Choice, Plan]]:
    """The plans under `choices` that none beats in both time and L1, fastest first, each `step` times leaner."""
    points = []
    for choice in choices:
        for plans in choice.plans():
            case = choice.case(plans)
            times, sizes = score(case, calibration), np.broadcast_to(case.buffer_bytes, plans.shape).ravel()
            order = np.lexsort((sizes, times))[: np.isfinite(times).sum()]
            _, firsts = np.unique(np.minimum.accumulate(sizes[order]), return_index=True)
            points += [(times[place], sizes[place], choice, plans, place) for place in order[firsts]]
    front, ceiling = [], math.inf
    for _, size, choice, plans, place in sorted(points, key=lambda point: point[:2]):
        if size < ceiling:
            front.append((choice, plans.plan(place)))
            ceiling = size / step
    return front
