"""Intervals, evidence, the margin and the range of a speed-up follow from how near a plan lies to the timings."""

import math
from dataclasses import replace

import numpy as np
import pytest

from cost_models.cycles import Strength, estimate, risk, speedup_range
from cost_models.cycles.calibration import SHIPPED
from cost_models.defaults.completion import completed_case
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from cost_models.space.choices import choices
from cost_models.space.limits import Limits

N150, P150 = BOARDS["n150"], BOARDS["p150"]
SQUARE = Workload(m=2048, k=2048, n=2048)


def estimated(workload, board, family, **given):
    return estimate(completed_case(workload, board, {"family": family, **given}), SHIPPED)


def width(found):
    return math.log(found.high_ns / found.predicted_ns)


@pytest.mark.parametrize("board", [N150, P150], ids=["n150", "p150"])
def test_an_everyday_plan_is_well_backed_and_pays_no_margin(board):
    found = estimated(SQUARE, board, "mcast_2d")
    assert (found.evidence, found.evidence_reason, found.extrapolated) == (Strength.STRONG, "", False)
    assert found.risk < 1.01


@pytest.mark.parametrize(
    ("workload", "given", "cause"),
    [
        (SQUARE, {"transpose_mcast": True}, "transpose_mcast"),
        (SQUARE, {"throttle_level": 1}, "throttle_level"),
        (replace(SQUARE, transpose_a=True), {}, "transpose_a"),
        (replace(SQUARE, k=2**20), {}, "K from"),
        (SQUARE, {"family": "custom"}, "custom on Blackhole"),
    ],
)
def test_what_was_never_timed_is_named_and_widens_the_interval(workload, given, cause):
    usual, rare = estimated(SQUARE, P150, "mcast_2d"), estimated(workload, P150, **{"family": "mcast_2d", **given})
    assert rare.extrapolated
    assert cause in rare.evidence_reason
    assert width(rare) > 1.5 * width(usual)
    assert rare.risk > 1.04


def test_the_interval_widens_steadily_beyond_the_timed_sizes():
    found = [
        estimated(Workload(m=32, k=2**power, n=64, a_dtype="fp32", b_dtype="fp32"), N150, "auto")
        for power in (16, 18, 20, 22)
    ]
    assert [width(each) for each in found] == sorted({width(each) for each in found})
    assert found[-1].evidence is Strength.WEAK


def test_a_batch_is_charged_as_its_plans_are_one_by_one():
    choice = choices(replace(SQUARE, m=64, k=32768), P150, Limits(families=("mcast_2d",)))[0]
    plans = next(choice.plans())
    factors = np.broadcast_to(risk(choice.case(plans), SHIPPED), plans.shape).ravel()
    assert factors.min() < factors.max()
    for place in (factors.argmin(), factors.argmax()):
        assert factors[place] == pytest.approx(estimate(choice.case(plans.plan(place)), SHIPPED).risk)


def test_two_plans_of_one_family_err_together():
    baseline = estimated(SQUARE, P150, "mcast_2d", in0_block_w=1)

    def spread(pick, **moves):
        low, high = speedup_range(baseline, pick, **moves)
        assert low <= baseline.predicted_ns / (pick.predicted_ns + sum(moves.values())) <= high
        return high / low

    alike, unlike = (estimated(SQUARE, P150, family, in0_block_w=8) for family in ("mcast_2d", "minimal"))
    independent = math.exp(math.hypot(*(math.log(each.high_ns / each.low_ns) for each in (baseline, alike))))
    assert spread(baseline) == 1 < spread(alike) < min(spread(unlike), independent)
    assert spread(alike, extra_ns=alike.predicted_ns) > spread(alike)
