"""The floors that the search prunes by, held against the times that it ranks by."""

from random import Random

import numpy as np
import pytest

from autotune.search.matmul_space import MatmulSpace
from autotune.search.objective import ErrorBound, Objective
from autotune.search.scoring import score_choices
from cost_models import BOARDS, Workload
from cost_models.cycles.calibration import SHIPPED
from cost_models.legality.warnings import RISK_NAMES
from cost_models.space.choices import regions
from cost_models.space.limits import Limits
from harness.floors import random_space, shares_of_time

OBJECTIVE = Objective(calibration=SHIPPED, risk_weight=1, bound=ErrorBound(present_error=1), allowed_risks=RISK_NAMES)


@pytest.mark.slow
def test_no_plan_is_faster_than_its_choices_floor():
    random = Random(0)
    shares = [shares_of_time(*random_space(random), random) for _ in range(20)]
    assert sum(map(len, shares)) > 400
    assert max(max(each, default=0) for each in shares) <= 1


@pytest.mark.parametrize(
    ("workload", "limits"),
    [
        (Workload(m=4096, k=8192, n=4096, fidelity="HiFi4"), Limits()),
        (Workload(m=32, k=8192, n=16384, b_dtype="bfp8"), Limits(target="metalium", explore="placement")),
    ],
    ids=["bound by math", "bound by DRAM"],
)
def test_floors_come_within_a_tenth_of_the_best_plans_and_never_pass_them(workload, limits):
    """So floors that are 15% too high fail here, and so do floors too low to prove anything."""
    space = MatmulSpace(regions(workload, BOARDS["n150"], limits), OBJECTIVE)
    leading = np.argsort(space.prior_ns)[:100].tolist()
    trials = score_choices([space.table.choice(number) for number in leading], OBJECTIVE)
    shares = [
        space.floor_ns[at] / each.picks[0].ranked_ns for at, each in zip(leading, trials, strict=True) if each.picks
    ]
    assert 0.9 < max(shares) <= 1
