"""The usable plan that differs least from one that is not."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cost_models.cycles.calibration import Calibration
from cost_models.evaluation import score
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.plans.batch import Plans
from cost_models.plans.plan import SETTING_COLUMNS, SIZE_COLUMNS, Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.space.choices import choices
from cost_models.space.limits import SEARCHED, Limits
from cost_models.vocabulary import Family, Target

_LARGEST_BLOCK_TILES = 2048  # more would not fit any L1


def nearest_usable(case: Case, calibration: Calibration) -> Plan | None:
    """The fastest of those that change the fewest knobs; leaves the family only if nothing in it works."""
    workload, board, plan = case.workload, case.board, case.plan
    if plan.family is Family.CUSTOM:
        stages = [Limits(target=Target.METALIUM, families=(plan.family,))]
    elif plan.family in SEARCHED:
        stages = [Limits(families=(plan.family,)), Limits()]
    else:
        stages = [Limits()]
    for limits in stages:
        nearest, least = None, (math.inf, math.inf)
        for plans in _candidates(workload, board, plan, limits):
            distances = _distances(plan, plans)
            if distances.min(initial=math.inf) > least[0]:
                continue
            times = score(case_of(workload, board, plans, case.given), calibration)
            place = int(np.lexsort((times, distances, np.isinf(times)))[0])
            if math.isfinite(times[place]) and (distances[place], times[place]) < least:
                nearest, least = plans.plan(place), (distances[place], times[place])
        if nearest:
            return nearest
    return None


def _candidates(workload: Workload, board: Board, plan: Plan, limits: Limits) -> Iterator[Plans]:
    """Other blockings of the plan's own split, then the search space; each on the plan's grid and on another."""
    own_split = _reblockings(workload, plan)
    yield own_split
    yield replace(own_split, grid_x=min(plan.grid_x, board.grid.x), grid_y=min(plan.grid_y, board.grid.y))
    for choice in choices(workload, board, limits):
        for plans in choice.plans():
            throttled = replace(plans, throttle_level=plan.throttle_level)
            yield throttled
            if plans.family not in (Family.MINIMAL, Family.DRAM_SHARDED):  # their split follows from the grid
                yield replace(throttled, grid_x=plan.grid_x, grid_y=plan.grid_y)


def _reblockings(workload: Workload, plan: Plan) -> Plans:
    def options(given: int, total: int, limit: int) -> list[int]:
        return sorted({given, *(size for size in range(1, min(total, limit) + 1) if total % size == 0)})

    axes = {
        "in0_block_w": options(plan.in0_block_w, workload.k_tiles, _LARGEST_BLOCK_TILES),
        "out_block_h": options(plan.out_block_h, plan.per_core_m, 64),
        "out_block_w": options(plan.out_block_w, plan.per_core_n, 64),
        "subblock_h": range(1, workload.dst_tiles + 1),
        "subblock_w": range(1, workload.dst_tiles + 1),
    }
    rows = np.array(np.meshgrid(*list(axes.values())[1:], indexing="ij")).reshape(len(axes) - 1, -1, 1)
    height, width, subblock_h, subblock_w = rows[:, rows[2, :, 0] * rows[3, :, 0] <= workload.dst_tiles]
    blocks = {"out_block_h": height, "out_block_w": width, "subblock_h": subblock_h, "subblock_w": subblock_w}
    return replace(Plans.of(plan), in0_block_w=np.array([axes["in0_block_w"]]), **blocks)


def _distances(plan: Plan, plans: Plans) -> NDArray[np.float64]:
    """How many knobs change."""
    changed = sum(getattr(plan, name) != getattr(plans, name) for name in (*SETTING_COLUMNS, *SIZE_COLUMNS))
    return np.broadcast_to(changed, plans.shape).ravel().astype(float)
