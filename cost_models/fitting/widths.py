"""The widths of a calibration's intervals, from timings that its fits had not seen."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from cost_models.cycles.calibration import ENOUGH_SHAPES
from cost_models.cycles.constants import Constants
from cost_models.cycles.evidence import OVERHEAD_WIDTH, stall_weight, together
from cost_models.cycles.pipeline import device_ns, time_shares, timed_ns
from cost_models.fitting.samples import ChipSamples, Sample
from cost_models.fitting.solver import Array
from cost_models.vocabulary import ChipName, Family

Key = TypeVar("Key", bound=Hashable)

COVERAGE = 0.92  # a little over nine in ten, since the model's mechanisms were chosen on the timings at hand
LEAST_SOURCE_SHAPES = 3  # with fewer, a source's shift cannot be told from its shapes' own errors
SHAPE_WIDTH = 0.1  # how closely one shape's timings show their card's shift
LEAST_STALL_WIDTH = 0.03
DIGITS = 4


def width_among_sources(samples: Sequence[Sample], held_out_ns: Array) -> float:
    """How far whole sources are shifted, each against a fit that had not seen it."""
    misses, shifts = _misses(samples, held_out_ns), []
    for places in places_by(sample.source for sample in samples).values():
        own = [samples[place] for place in places]
        if len({sample.shape for sample in own}) >= LEAST_SOURCE_SHAPES:
            shifts.append(quantiles(misses[places], shape_weights(own), [0.5])[0])
    return round(float(np.quantile(np.abs(shifts), 0.9)), DIGITS)


def width_after_refit(prior_width: float, samples: Sequence[Sample], refitted_ns: Array) -> float:
    """What is still unknown of one card's shift, together with any of it that the refit did not follow."""
    shapes = len({sample.shape for sample in samples})
    unknown = prior_width * SHAPE_WIDTH / together(SHAPE_WIDTH, prior_width * shapes**0.5)
    (left_over,) = quantiles(_misses(samples, refitted_ns), shape_weights(samples), [0.5])
    return round(float(together(unknown, left_over)), DIGITS)


def stall_widths(
    samples: Sequence[Sample],
    held_out_ns: Array,
    constants: Mapping[ChipName, Constants],
    card_widths: Mapping[ChipName, float],
) -> dict[tuple[ChipName, Family], float]:
    """For each chip and family, the least stall width with which the intervals hold `COVERAGE` of the times."""
    misses, needed = _misses(samples, held_out_ns), np.empty(len(samples))
    is_default = np.array([sample.is_default for sample in samples])
    for chip, stack in ChipSamples.by_chip(samples).items():
        kernel_ns, own = device_ns(stack.work, constants[chip]), stack.places
        shares = time_shares(stack.work, kernel_ns, timed_ns(kernel_ns, stack.timer, constants[chip]), constants[chip])
        unexplained = misses[own] ** 2 - together(card_widths[chip], OVERHEAD_WIDTH * shares.overhead) ** 2
        needed[own] = np.maximum(unexplained, 0) ** 0.5 / stall_weight(shares, is_default[own])
    needed = np.maximum(needed, LEAST_STALL_WIDTH)
    return {
        pair: quantiles(needed[places], known_plan_weights([samples[place] for place in places]), [COVERAGE])[0]
        for pair, places in places_by(sample.pair for sample in samples).items()
    }


def places_by(keys: Iterable[Key]) -> dict[Key, list[int]]:
    """The places at which each key occurs."""
    places = defaultdict(list)
    for place, key in enumerate(keys):
        places[key].append(place)
    return places


def shape_weights(samples: Sequence[Sample]) -> Array:
    """Weights with which every shape counts the same, so that one long sweep cannot speak for all."""
    weights = np.empty(len(samples))
    for places in places_by(sample.shape for sample in samples).values():
        weights[places] = 1 / len(places)
    return weights


def known_plan_weights(samples: Sequence[Sample]) -> Array:
    """`shape_weights`, with none for the samples whose plan was not recorded, if the others are enough."""
    if len({sample.shape for sample in samples if not sample.is_default}) < ENOUGH_SHAPES:
        return shape_weights(samples)
    return shape_weights(samples) * [not sample.is_default for sample in samples]


def quantiles(values: Array, weights: Array, shares: Sequence[float]) -> list[float]:
    order = np.argsort(values)
    reached = np.cumsum(weights[order]) / weights.sum()
    return [round(float(values[order][np.searchsorted(reached, share)]), DIGITS) for share in shares]


def _misses(samples: Sequence[Sample], times_ns: Array) -> Array:
    """The logarithms of measured over predicted times."""
    return np.log([sample.duration_ns for sample in samples] / times_ns)
