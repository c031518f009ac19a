"""The inner level: every blocking under one outer choice. Worker processes import only this and the model."""

import math
from dataclasses import dataclass

import numpy as np

from cost_models.calibration import Calibration
from cost_models.evaluation import score
from cost_models.families import dataflow
from cost_models.hardware import Board
from cost_models.plan import Plan
from cost_models.residency import buffer_bytes
from cost_models.space import Choice


@dataclass(frozen=True, kw_only=True)
class Trial:
    """An outer choice, and the fastest usable plan under it."""

    choice: Choice
    plan: Plan
    predicted_ns: float
    plans_scored: int


def score_choice(choice: Choice, board: Board, calibration: Calibration) -> Trial:
    leaders, scored = [], 0
    for plans in choice.plans():
        times = score(choice.workload, board, plans, calibration)
        scored += times.size
        place = int(times.argmin())
        leaders.append((float(times[place]), plans.plan(place)))
    best_ns, plan = min(leaders, key=lambda leader: leader[0])
    return Trial(choice=choice, plan=plan, predicted_ns=best_ns, plans_scored=scored)


def pareto_front(
    choices: list[Choice], board: Board, calibration: Calibration, *, step: float
) -> list[tuple[Choice, Plan]]:
    """The plans under `choices` that none beats in both time and L1, fastest first, each `step` times leaner."""
    points = []
    for choice in choices:
        for plans in choice.plans():
            times = score(choice.workload, board, plans, calibration)
            sizes = buffer_bytes(choice.workload, board, plans, dataflow(choice.workload, board, plans))
            sizes = np.broadcast_to(sizes, plans.shape).ravel()
            order = np.lexsort((sizes, times))[: np.isfinite(times).sum()]
            _, firsts = np.unique(np.minimum.accumulate(sizes[order]), return_index=True)
            points += [(times[place], sizes[place], choice, plans, place) for place in order[firsts]]
    front, ceiling = [], math.inf
    for _, size, choice, plans, place in sorted(points, key=lambda point: point[:2]):
        if size < ceiling:
            front.append((choice, plans.plan(place)))
            ceiling = size / step
    return front
