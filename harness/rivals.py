"""How well held-out predictions compare the configs that were timed for one workload."""

import itertools
import statistics
from typing import NamedTuple

import numpy as np

from cost_models.cycles import speedup_range
from cost_models.vocabulary import Family
from harness.silicon import HeldOut

LEAST_CONFIGS = 4  # as for the scorer's first pick
LIKELY_PICKS = 5  # a speed-up is shown for a plan that the model ranks high
MOST_BASELINES = 15
CLEAR_LEAD = 1.05


class RangeScores(NamedTuple):
    """Every workload weighs the same."""

    held: float  # the share of measured speed-ups inside their range
    median_reach: float  # of a range's upper end over its middle
    sure_and_real: float  # of the ranges wholly above 1, the share whose measured speed-up is above 1 too


def range_scores(held_out: HeldOut, *, same_family: bool) -> RangeScores:
    samples, measured_ns, times_ns = held_out.timings.samples, held_out.timings.measured_ns, held_out.times_ns
    held, reaches, real = [], [], []
    for group in held_out.timings.groups:
        picks = sorted(group, key=times_ns.__getitem__)[:LIKELY_PICKS]
        found = [
            (
                measured_ns[baseline] / measured_ns[pick],
                *speedup_range(*(held_out.estimates[i] for i in (baseline, pick))),
            )
            for baseline, pick in itertools.product(group[:: 1 + len(group) // MOST_BASELINES], picks)
            if (samples[baseline].pair == samples[pick].pair) == same_family
            and samples[baseline].case.plan != samples[pick].case.plan
            and times_ns[pick] <= times_ns[baseline]
        ]
        if found:
            measured, low, high = np.array(found).T
            held.append(np.mean((low <= measured) & (measured <= high)))
            reaches.append(np.median(np.sqrt(high / low)))
            real += [np.mean(measured[low > 1] > 1)] if any(low > 1) else []
    return RangeScores(statistics.fmean(held), statistics.median(reaches), statistics.fmean(real))


def gain_ratios(held_out: HeldOut) -> dict[str, list[float]]:
    """For each ranked workload, the predicted over the measured gain of the model's pick, by what it is a gain over."""
    timings, times_ns = held_out.timings, held_out.times_ns
    optimism, is_default = timings.measured_ns / times_ns, (timings.table["family"] == "auto").to_numpy()
    ratios: dict[str, list[float]] = {"the median config": [], "ttnn's default": []}
    for group in timings.groups:
        ranked = sorted((i for i in group if not is_default[i]), key=lambda i: (times_ns[i], -timings.measured_ns[i]))
        if len(ranked) >= LEAST_CONFIGS:
            ratios["the median config"].append(optimism[ranked[0]] / optimism[ranked[len(ranked) // 2]])
            ratios["ttnn's default"] += [optimism[ranked[0]] / optimism[i] for i in group if is_default[i]][:1]
    return ratios


def minimal_against_2d(held_out: HeldOut) -> list[tuple[float, float]]:
    """The best `minimal` time over the best 2D time, measured and predicted, where a card found a clear lead."""
    timings, found = held_out.timings, []
    for group in timings.groups:
        minimal, two_d = (
            [place for place in group if timings.samples[place].case.plans.family is family]
            for family in (Family.MINIMAL, Family.MCAST_2D)
        )
        if minimal and two_d:
            found.append(tuple(ns[minimal].min() / ns[two_d].min() for ns in (timings.measured_ns, held_out.times_ns)))
    return [(measured, predicted) for measured, predicted in found if max(measured, 1 / measured) > CLEAR_LEAD]
