"""Seeded random search spaces, and how near the floors of their choices come to the times of the plans."""

from contextlib import suppress
from dataclasses import replace
from random import Random

import numpy as np

from autotune.search.matmul_space import MatmulSpace
from autotune.search.objective import ErrorBound, Objective
from autotune.search.scoring import score_choices
from cost_models import BOARDS, InputError, Workload
from cost_models.cycles.calibration import SHIPPED
from cost_models.legality.warnings import RISK_NAMES
from cost_models.problem.releases import NEWEST
from cost_models.space.choices import regions
from cost_models.space.limits import Limits
from harness.random_cases import COMBINATIONS, with_one_a
from harness.random_plans import random_workload

EXPLORED = ("", "", "placement", "placement,numerics", "placement,activations")
VARIANTS = ({"experts": 8, "active_experts": 2}, {"experts": 4, "a_sparse": True}, {"out_chunks": 2}, {"addcmul": True})
CHOICES_TRIED = 60


def random_space(random: Random) -> tuple[MatmulSpace, Objective]:
    while True:
        with suppress(InputError):
            workload = random_workload(random, *random.choice(COMBINATIONS))
            if random.random() < 0.1:
                workload = with_one_a(random, workload)
            if random.random() < 0.5:  # so large that the launch no longer hides a floor that is too high
                workload = replace(workload, k=workload.k * 8, n=workload.n * random.choice((1, 8)))
            if random.random() < 0.15:
                variant = random.choice(VARIANTS)
                workload = Workload(
                    m=workload.m, k=workload.k, n=workload.n_tiles * 64, batch=workload.batch, **variant
                )
            board = BOARDS[random.choice(("n150", "p150"))]
            board = board.with_overrides(ttnn_version=NEWEST, device_grid=random.choice((board.grid, "4x3", "6x5")))
            limits = Limits(target=random.choice(("ttnn", "metalium")), explore=random.choice(EXPLORED))
            objective = Objective(
                calibration=SHIPPED,
                risk_weight=random.choice((0, 1, 3)),
                bound=ErrorBound(present_error=1),
                allowed_risks=RISK_NAMES,
            )
            if found := regions(workload, board, limits):
                return MatmulSpace(found, objective), objective


def shares_of_time(space: MatmulSpace, objective: Objective, random: Random) -> list[float]:
    """Floor over time, for the likeliest choice of some regions and for some choices at random."""
    starts, sizes = space.table.starts.tolist(), space.table.sizes.tolist()
    places = random.sample(range(len(sizes)), min(len(sizes), CHOICES_TRIED // 2))
    numbers = [starts[at] + int(np.argmin(space.prior_ns[starts[at] : starts[at + 1]])) for at in places]
    numbers += random.sample(range(len(space)), min(len(space), CHOICES_TRIED - len(numbers)))
    trials = score_choices([space.table.choice(number) for number in numbers], objective)
    return [
        space.floor_ns[at] / each.picks[0].ranked_ns for at, each in zip(numbers, trials, strict=True) if each.picks
    ]
