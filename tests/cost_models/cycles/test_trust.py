"""Intervals, evidence, the margin and the range of a speed-up follow from how near a plan lies to the timings."""

import math
from dataclasses import replace

import numpy as np
import pytest

from cost_models.cycles import Strength, estimate, kernel_ns, risk, speedup_range
from cost_models.cycles.calibration import SHIPPED
from cost_models.defaults.completion import completed_case
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from cost_models.space.choices import choices
from cost_models.space.limits import Limits
from cost_models.vocabulary import Timing

N150, P150 = BOARDS["n150"], BOARDS["p150"]
SQUARE = Workload(m=2048, k=2048, n=2048)


def estimated(workload, board, family, **given):
    return estimate(completed_case(workload, board, {"family": family, **given}), SHIPPED)


def width(found):
    return math.log(found.high_ns / found.predicted_ns)


@pytest.mark.parametrize("board", [N150, P150], ids=["n150", "p150"])
def test_an_everyday_plan_is_well_backed_and_pays_no_margin(board):
    found = estimated(replace(SQUARE, fidelity="HiFi4"), board, "mcast_2d")
    assert (found.evidence, found.evidence_reason, found.extrapolated) == (Strength.STRONG, "", False)
    assert found.risk < 1.01


@pytest.mark.parametrize(
    ("workload", "given", "cause"),
    [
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
    assert width(rare) > 1.25 * width(usual)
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


def test_a_cards_shift_widens_a_time_and_mostly_cancels_in_a_speed_up():
    def widths(card_width):
        calibration = replace(SHIPPED, card_widths=dict.fromkeys(SHIPPED.card_widths, card_width))
        slow, fast = (
            estimate(completed_case(SQUARE, P150, {"family": "mcast_2d", "in0_block_w": tiles}), calibration)
            for tiles in (1, 8)
        )
        low, high = speedup_range(slow, fast)
        return np.array([width(fast), math.log(high / low) / 2])

    of_time, of_speedup = widths(0.3) ** 2 - widths(0) ** 2
    assert of_time == pytest.approx(0.3**2)
    assert 0 < of_speedup < of_time / 3


def test_a_backed_plan_with_a_wide_interval_is_fair_and_says_why():
    tiny = completed_case(Workload(m=256, k=256, n=256), P150, {"family": "mcast_2d"})
    from_host = estimate(tiny, SHIPPED, timing=Timing.HOST, calls_per_sync=1)
    waiting = estimated(Workload(m=65536, k=256, n=128), P150, "mcast_1d_in1")
    assert from_host.evidence is waiting.evidence is Strength.FAIR
    assert "host" in from_host.evidence_reason
    assert "outside the math" in waiting.evidence_reason


def test_a_fast_card_does_not_beat_its_roofline():
    fast = replace(
        SHIPPED, constants={chip: replace(own, clock_stretch=0.5) for chip, own in SHIPPED.constants.items()}
    )
    case = completed_case(replace(SQUARE, k=16384, fidelity="HiFi4"), N150, {"family": "mcast_2d"})
    found = estimate(case, fast)
    assert kernel_ns(case, fast) == found.roofline_ns == pytest.approx(found.predicted_ns)
    assert sum(found.terms.values()) * 1000 / N150.clock_mhz == pytest.approx(found.predicted_ns)
