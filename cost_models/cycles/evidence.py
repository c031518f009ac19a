"""How near a plan lies to real timings, and what follows: its interval, its risk, and the range of a speed-up.

A width is half of a 90% interval, in the logarithm of time. Independent widths add as the sides of a right triangle.
One part of a time's width is its plan's own. The other is its card's, which every time on that card shares.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from cost_models.cycles.arithmetic import larger
from cost_models.cycles.calibration import ENOUGH_SHAPES, Calibration
from cost_models.cycles.pipeline import TimeShares
from cost_models.cycles.traits import formats_of, options_of, placements_of, sizes_of
from cost_models.families.common.case import Case
from cost_models.plans.arrays import Bools, Figure, Floats, Ints, name_of_largest, occurs, select, unboxed, word_at
from cost_models.vocabulary import Word

# The doubt where nothing of a kind was timed. With n timed shapes of that kind, it is 1 / (1 + n) of this.
UNTIMED_FAMILY = UNTIMED_OPTION = 0.25
UNTIMED_PLACEMENT = 0.15
UNTIMED_FORMAT = 0.1
PER_DOUBLING = 0.05  # of a size, beyond the timed ones
MOST_FOR_A_SIZE = 0.4
OVERHEAD_WIDTH = 0.5  # of the launch and the host's share of a time, which differ between releases and hosts
MOVE_WIDTH = 0.6  # of a move or an element-wise op on tiles
ROW_MAJOR_WIDTH = 2.3  # of one on rows
DEFAULT_WIDENING = 1.4  # of the stalls of a call with no config, for which releases choose differently
LEAST_STALL_SHARE = 0.25  # a plan that is predicted to stall less may still do so
DOUBT_IN_WIDTH = 0.35  # the share of a matmul's doubts that widens its interval; see experiments/fit_model.py

WEAK_FROM, FAIR_FROM = 0.13, 0.05  # all doubts together
WIDEST_STRONG = 0.15  # with a wider interval, evidence is fair at best
RISK_MARGIN = 0.5  # the share of its doubts by which a plan must win; see experiments/fit_model.py
SAME_FAMILY_CORRELATION, OTHER_CORRELATION = 0.4, 0.1  # between the own errors of two plans for one workload
CARD_LEFT_IN_RATIO = 0.5  # a card that differs in its DRAM or its clock slows some plans more than others
PER_GAIN = 0.15  # of the logarithm of a ratio: plans that lie far apart err less alike
_OVERHEAD_REASON = "much of its time is the launch's or the host's, which differ between machines"
_STALL_REASON = "much of its time is spent outside the math, which is predicted less closely"


class Strength(Word):
    STRONG = "strong"
    FAIR = "fair"
    WEAK = "weak"


class Doubt(NamedTuple):
    """One way in which a plan is unlike the timings."""

    cause: str
    width: Floats
    reason: str


class Comparable(Protocol):
    """The configs of any op, as far as two predictions are compared."""

    @property
    def family(self) -> str: ...

    def equals(self, other: Any) -> Bools: ...


@dataclass(frozen=True, kw_only=True)
class Trust:
    """How far one prediction can be trusted."""

    plans: Comparable
    below: Figure  # the own widths of well-backed predictions of its kind
    above: Figure
    doubts: tuple[Doubt, ...] = ()
    doubt_in_width: float = 1
    overhead_share: Figure = 0
    card_width: float = 0

    @cached_property
    def doubt(self) -> Figure:
        return together(*(each.width for each in self.doubts))

    @property
    def is_weak(self) -> Figure:
        return self.doubt >= WEAK_FROM

    @property
    def strength(self) -> Figure:
        """Weak for a plan that is unlike the timings, and strong for one that is like them and closely predicted."""
        grade = np.maximum(np.digitize(self.doubt, (FAIR_FROM, WEAK_FROM)), self._is_wide)
        return word_at(tuple(Strength), grade)

    @property
    def reason(self) -> Figure:
        """Why the evidence is not strong: the largest doubt, or else the largest part of a wide interval."""
        is_backed = self.doubt < FAIR_FROM
        return name_of_largest(
            [
                ("", 0.0),
                (_STALL_REASON, (is_backed & self._is_wide) * self._usual_width),
                (_OVERHEAD_REASON, (is_backed & self._is_wide) * self._overhead_width),
                *((each.reason, select(is_backed, 0.0, each.width)) for each in self.doubts),
            ]
        )

    @property
    def ratios(self) -> tuple[Figure, Figure]:
        """Measured over predicted time, at the two ends of the interval."""
        added = self.doubt_in_width * self.doubt, self._overhead_width, self.card_width
        return math.e ** -together(self.below, *added), math.e ** together(self.above, *added)

    @property
    def risk(self) -> Figure:
        return unboxed(math.prod(1 + RISK_MARGIN * each.width for each in self.doubts))

    @property
    def own_widths(self) -> Mapping[str, Figure]:
        """The widths that do not come from the card or its host, by their causes."""
        return {"": self._usual_width} | {each.cause: self.doubt_in_width * each.width for each in self.doubts}

    @property
    def _usual_width(self) -> Figure:
        return (self.below + self.above) / 2

    @property
    def _overhead_width(self) -> Figure:
        return OVERHEAD_WIDTH * self.overhead_share

    @cached_property
    def _is_wide(self) -> Figure:
        return together(self._usual_width, self._overhead_width, self.card_width) > WIDEST_STRONG


def together(*widths: Floats) -> Figure:
    """The width of the sum of independent errors."""
    return unboxed(sum(width * width for width in widths) ** 0.5)


def doublings_beyond(size: Ints, low: float, high: float) -> Floats:
    """How far a size lies outside the timed ones; 0 within them."""
    doublings: Floats = np.log2(np.maximum(np.maximum(low / size, size / high), 1))
    return doublings


def stall_weight(shares: TimeShares, is_default: Bools) -> Floats:
    """The factor that turns a calibration's stall width into a plan's own width."""
    weight: Floats = larger(shares.stalls, LEAST_STALL_SHARE) * select(is_default, DEFAULT_WIDENING, 1.0)
    return weight


def trust(case: Case, calibration: Calibration, shares: TimeShares) -> Trust:
    chip = case.board.chip.name
    width = unboxed(calibration.stall_width(chip, case.plans.family) * stall_weight(shares, case.is_default))
    return Trust(
        plans=case.plans,
        below=width,
        above=width,
        doubts=tuple(_doubts(case, calibration)),
        doubt_in_width=DOUBT_IN_WIDTH,
        overhead_share=unboxed(shares.overhead),
        card_width=calibration.card_widths[chip],
    )


def risk(case: Case, calibration: Calibration) -> Floats:
    """For each plan, a factor of at least 1 on its time: the margin by which it must beat a well-backed plan."""
    return margin_for(_doubts(case, calibration))


def margin_for(doubts: Iterable[Doubt]) -> Floats:
    """The factor on a time that has those doubts. The smallest arrays are multiplied first, which is quicker."""
    factors = (1 + RISK_MARGIN * each.width for each in doubts)
    return math.prod(sorted(factors, key=np.size), start=1.0)


def ratio_width(first: Trust, second: Trust, ratio: Floats) -> Figure:
    """The width of the predicted `ratio` of two plans' times for one workload on one card.

    What both are unsure of makes them err together. The card's part mostly cancels, and the host's does as far as it
    is the same share of both times.
    """
    alike = first.plans.family is second.plans.family
    correlation = SAME_FAMILY_CORRELATION if alike else OTHER_CORRELATION
    ours, theirs = first.own_widths, second.own_widths
    in_common = sum(width * theirs.get(cause, 0) for cause, width in ours.items())
    own = (together(*ours.values(), *theirs.values()) ** 2 - 2 * correlation * in_common) ** 0.5
    overhead = OVERHEAD_WIDTH * (first.overhead_share - second.overhead_share)
    is_same = first.plans.equals(second.plans) & (ours[""] == theirs[""]) & (first.doubt == second.doubt)
    return select(
        is_same, 0.0, together(own, overhead, CARD_LEFT_IN_RATIO * first.card_width, PER_GAIN * np.log(ratio))
    )


def _doubts(case: Case, calibration: Calibration) -> Iterator[Doubt]:
    chip, family = case.board.chip.name, case.plans.family
    evidence, backing = calibration.evidence.get((chip, family)), calibration.backing.get((chip, family))
    on_chip = calibration.chip_traits[chip]
    plans = f"{family} on {chip.title()}"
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
            reason = f"the timings of {plans} have {name} from {low:,} to {high:,}"
            yield Doubt(name, np.minimum(PER_DOUBLING * doublings_beyond(size, low, high), MOST_FOR_A_SIZE), reason)


def _timed(shapes: int, what: str) -> str:
    return f"only {shapes} timed {'shapes' if shapes > 1 else 'shape'} of {what}" if shapes else f"no timing of {what}"
