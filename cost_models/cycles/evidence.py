"""How near a plan lies to real timings, and what follows: its interval, its risk, and the range of a speed-up.

Widths are half of a 90% interval, in the logarithm of time. Independent widths add as the sides of a right triangle.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cost_models.cycles.calibration import ENOUGH_SHAPES, UNTIMED_WIDTH, Calibration
from cost_models.cycles.traits import formats_of, options_of, placements_of, sizes_of
from cost_models.families.common.case import Case
from cost_models.plans.arrays import Figure, Floats, name_of_largest, occurs, select, unboxed, word_at
from cost_models.plans.batch import Plans
from cost_models.vocabulary import Word

# What it adds to the width that nothing of the kind was timed. With n shapes of that kind, it adds 1 / (1 + n) of it.
UNTIMED_FAMILY = UNTIMED_OPTION = UNTIMED_WIDTH
UNTIMED_PLACEMENT = 0.15
UNTIMED_FORMAT = 0.1
PER_DOUBLING = 0.05  # of a size, beyond the timed ones
MOST_FOR_A_SIZE = 0.4
OVERHEAD_WIDTH = 0.25  # of the launch and the host's share of a time, which differ between releases and hosts
MOVE_WIDTH = 0.6  # of a move or an element-wise op on tiles
ROW_MAJOR_WIDTH = 2.3  # of one on rows
DEFAULT_WIDTH = 0.08  # of a call with no config, for which releases choose differently
AT_ROOFLINE, PER_SLACK = 0.5, 0.96  # times a family's width: the hardware's limits are known better than its stalls

WEAK_FROM, FAIR_FROM = 0.13, 0.05  # widths of all doubts together
RISK_MARGIN = 0.5  # the share of its doubts by which a plan must win; see experiments/fit_model.py
SAME_FAMILY_CORRELATION, OTHER_CORRELATION = 0.65, 0.4  # between the errors of two plans for one workload


class Strength(Word):
    STRONG = "strong"
    FAIR = "fair"
    WEAK = "weak"


class Doubt(NamedTuple):
    """One way in which a plan is unlike the timings."""

    cause: str
    width: Floats
    reason: str


@dataclass(frozen=True, kw_only=True)
class Trust:
    """How far one prediction can be trusted."""

    plans: Plans
    below: Figure  # the widths of well-backed predictions of its kind
    above: Figure
    doubts: tuple[Doubt, ...] = ()
    overhead_share: Figure = 0

    @cached_property
    def doubt(self) -> Figure:
        return _together(*(each.width for each in self.doubts))

    @property
    def is_weak(self) -> Figure:
        return self.doubt >= WEAK_FROM

    @property
    def strength(self) -> Figure:
        return word_at(tuple(Strength), np.digitize(self.doubt, (FAIR_FROM, WEAK_FROM)))

    @property
    def reason(self) -> Figure:
        """The largest doubt, unless the evidence is strong."""
        is_strong = select(self.doubt < FAIR_FROM, math.inf, 0.0)
        return name_of_largest([("", is_strong), *((each.reason, each.width) for each in self.doubts)])

    @property
    def ratios(self) -> tuple[Figure, Figure]:
        """Measured over predicted time, at the two ends of the interval."""
        added = self.doubt, OVERHEAD_WIDTH * self.overhead_share
        return math.e ** -_together(self.below, *added), math.e ** _together(self.above, *added)

    @property
    def risk(self) -> Figure:
        return unboxed(math.prod(1 + RISK_MARGIN * each.width for each in self.doubts))

    @property
    def widths(self) -> Mapping[str, Figure]:
        usual = _together((self.below + self.above) / 2, OVERHEAD_WIDTH * self.overhead_share)
        return {"": usual} | {each.cause: unboxed(each.width) for each in self.doubts}


def _together(*widths: Floats) -> Figure:
    return unboxed(sum(width * width for width in widths) ** 0.5)


def trust(case: Case, calibration: Calibration, *, overhead_share: Floats, slack_share: Floats) -> Trust:
    """The shares are of the predicted time: that of the launch and the host, and all that is above the roofline."""
    below, above = (
        _together(width * (AT_ROOFLINE + PER_SLACK * slack_share), DEFAULT_WIDTH * case.is_default)
        for width in calibration.usual_widths(case.board.chip.name, case.plans.family)
    )
    doubts = tuple(_doubts(case, calibration))
    return Trust(plans=case.plans, below=below, above=above, doubts=doubts, overhead_share=overhead_share)


def risk(case: Case, calibration: Calibration) -> Floats:
    """For each plan, a factor of at least 1 on its time: the margin by which it must beat a well-backed plan."""
    factors = (1 + RISK_MARGIN * each.width for each in _doubts(case, calibration))
    return math.prod(sorted(factors, key=np.size), start=1.0)


def ratio_width(first: Trust, second: Trust) -> Figure:
    """Of the ratio of two plans' times for one workload. What both are unsure of makes them err together."""
    alike = first.plans.family is second.plans.family
    correlation = SAME_FAMILY_CORRELATION if alike else OTHER_CORRELATION
    ours, theirs = first.widths, second.widths
    shared = sum(width * theirs.get(cause, 0) for cause, width in ours.items())
    width = (_together(*ours.values(), *theirs.values()) ** 2 - 2 * correlation * shared) ** 0.5
    is_same = first.plans.equals(second.plans) & (ours[""] == theirs[""]) & (first.doubt == second.doubt)
    return select(is_same, 0.0, width)


def _doubts(case: Case, calibration: Calibration) -> Iterator[Doubt]:
    chip, family = case.board.chip.name, case.plans.family
    evidence, backing = calibration.evidence.get((chip, family)), calibration.backing.get((chip, family))
    on_chip, plans = calibration.chip_traits[chip], f"{family} on {chip.title()}"
    shapes = evidence.shapes if evidence else 0
    if shapes < ENOUGH_SHAPES:
        yield Doubt(plans, UNTIMED_FAMILY * (1 - shapes / (2 * ENOUGH_SHAPES)), _timed(shapes, plans))
    kinds = (
        (options_of(case), UNTIMED_OPTION, on_chip, chip.title()),
        (formats_of(case), UNTIMED_FORMAT, on_chip, chip.title()),
        (placements_of(case) if backing else (), UNTIMED_PLACEMENT, backing.traits if backing else {}, plans),
    )
    for traits, width, counts, among in kinds:
        for trait in traits:
            if (shapes := counts.get(trait, 0)) < ENOUGH_SHAPES:
                elsewhere = not shapes and trait in calibration.timed_options
                yield Doubt(trait, width / (1 + shapes + elsewhere / 2), _timed(shapes, f"{among} with {trait}"))
    for name, size in sizes_of(case).items():
        low, high = backing.sizes.get(name, (1, math.inf)) if backing else (1, math.inf)
        if occurs((size < low) | (size > high)):
            doublings = np.log2(np.maximum(np.maximum(low / size, size / high), 1))
            reason = f"the timings of {plans} have {name} from {low:,} to {high:,}"
            yield Doubt(name, np.minimum(PER_DOUBLING * doublings, MOST_FOR_A_SIZE), reason)


def _timed(shapes: int, what: str) -> str:
    return f"only {shapes} timed {'shapes' if shapes > 1 else 'shape'} of {what}" if shapes else f"no timing of {what}"
