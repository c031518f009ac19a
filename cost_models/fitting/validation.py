"""Cross-validation by shape, and calibrations that carry its evidence."""

import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cost_models.cycles.calibration import ENOUGH_SHAPES, Backing, Calibration, Evidence
from cost_models.cycles.constants import Constants
from cost_models.cycles.traits import options_of, sizes_of
from cost_models.fitting.samples import Sample, Samples, predicted_ns
from cost_models.fitting.solver import DOCUMENTED, Anchor, AnyConstants, Array, fit_constants
from cost_models.fitting.widths import (
    known_plan_weights,
    places_by,
    quantiles,
    shape_weights,
    stall_widths,
    width_after_refit,
)
from cost_models.vocabulary import ChipName, Family

FOLDS = 5
INTERVAL_SHARES = (0.05, 0.95)
LONE_SHAPE_PULL = 3  # on a refit's constants; it falls with the root of the number of shapes
SHARED_PULLS = {"clock_stretch": 0.7, "dispatch_ns": 0.3, "sync_ns": 0.3}  # looser, so that a few timings teach them


@dataclass(frozen=True, kw_only=True)
class Refit:
    """A calibration that was refitted to a user's timings."""

    calibration: Calibration
    held_out_ns: Array  # each sample's time, as predicted by constants fitted without its shape


def fit_calibration(
    samples: Sequence[Sample],
    start: Calibration,
    *,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Refit:
    """Refit `start` to the samples."""
    anchor = _refit_anchor(start, samples)
    held_out_ns = np.empty(len(samples))
    for done, (places, constants) in enumerate(held_out_fits(samples, shape_folds(samples, seed), anchor), 1):
        held_out_ns[places] = predicted_ns([samples[place] for place in places], constants)
        if progress:
            progress(done, FOLDS + 1)
    constants = fit_constants(samples, anchor)
    refitted_ns = predicted_ns(samples, constants)
    card_widths = dict(start.card_widths)
    for chip, own in places_by(sample.board.chip.name for sample in samples).items():
        card_widths[chip] = width_after_refit(card_widths[chip], [samples[place] for place in own], refitted_ns[own])
    refit = calibration_of(samples, constants, held_out_ns, card_widths)
    return Refit(calibration=_joined(start, refit), held_out_ns=held_out_ns)


def calibration_of(
    samples: Sequence[Sample],
    constants: Mapping[ChipName, Constants],
    held_out_ns: Array,
    card_widths: Mapping[ChipName, float],
) -> Calibration:
    """The constants, with the evidence of those samples alone."""
    return Calibration(
        constants=constants,
        evidence=evidence_by_pair(samples, held_out_ns),
        stall_widths=stall_widths(samples, held_out_ns, constants, card_widths),
        card_widths=card_widths,
        timed_options=frozenset(option for sample in samples for option in options_of(sample.case)),
        backing={pair: _backing([samples[each] for each in places]) for pair, places in _places(samples).items()},
    )


def _joined(start: Calibration, refit: Calibration) -> Calibration:
    """The user's own errors replace the start's, unless they are of too few shapes."""
    evidence, widths, backing = dict(start.evidence), dict(start.stall_widths), dict(start.backing)
    for pair, found in refit.evidence.items():
        if pair not in evidence or found.shapes >= min(evidence[pair].shapes, ENOUGH_SHAPES):
            evidence[pair], widths[pair] = found, refit.stall_widths[pair]
        backing[pair] = backing.get(pair, refit.backing[pair]) | refit.backing[pair]
    options = start.timed_options | refit.timed_options
    return replace(refit, evidence=evidence, stall_widths=widths, backing=backing, timed_options=options)


def _backing(samples: Sequence[Sample]) -> Backing:
    timed = {(trait, sample.shape) for sample in samples for trait in sample.traits}
    sizes = [sizes_of(sample.case) for sample in samples]
    ends = {name: sorted(int(each[name]) for each in sizes) for name in sizes[0]}
    return Backing(
        traits=dict(sorted(Counter(trait for trait, _ in timed).items())),
        sizes={name: (each[0], each[-1]) for name, each in ends.items()},
    )


def _places(samples: Sequence[Sample]) -> dict[tuple[ChipName, Family], list[int]]:
    return places_by(sample.pair for sample in samples)


def _refit_anchor(start: Calibration, samples: Sequence[Sample]) -> Anchor[Constants]:
    """A refit first follows what shifts all of a card's times. The hold on other constants loosens as shapes add up."""
    pull = max(LONE_SHAPE_PULL / len({sample.shape for sample in samples}) ** 0.5, DOCUMENTED.pull)
    return Anchor(start.constants, pull=pull, own_pulls={name: min(own, pull) for name, own in SHARED_PULLS.items()})


def shape_folds(samples: Samples, seed: int) -> list[int]:
    """Each sample's fold. Those of one shape share theirs."""
    shapes = sorted({sample.shape for sample in samples})
    random.Random(seed).shuffle(shapes)
    folds = {shape: place % FOLDS for place, shape in enumerate(shapes)}
    return [folds[sample.shape] for sample in samples]


def held_out_fits(
    samples: Samples, folds: Sequence[Hashable], anchor: Anchor[AnyConstants]
) -> Iterator[tuple[list[int], dict[ChipName, AnyConstants]]]:
    """For each fold: the places of its samples, and constants fitted to all the others."""
    for fold in dict.fromkeys(folds):
        others = [sample for sample, own in zip(samples, folds, strict=True) if own != fold]
        places = [place for place, own in enumerate(folds) if own == fold]
        yield places, fit_constants(others, anchor) if others else dict(anchor.constants)


def evidence_by_pair(samples: Sequence[Sample], times_ns: Array) -> dict[tuple[ChipName, Family], Evidence]:
    """How well `times_ns` predict the samples of each chip and family."""
    return {
        pair: evidence_of([samples[each] for each in places], times_ns[places])
        for pair, places in _places(samples).items()
    }


def evidence_of(samples: Sequence[Sample], times_ns: Array) -> Evidence:
    """How well `times_ns` predict the samples. Every shape weighs the same.

    The ratios are for a known plan, so they come from the samples whose plan is recorded, where those are enough.
    """
    ratios = np.array([sample.duration_ns for sample in samples]) / times_ns
    weights = shape_weights(samples)
    median_error, p90_error = quantiles(np.abs(1 / ratios - 1), weights, (0.5, 0.9))
    low_ratio, high_ratio = quantiles(ratios, known_plan_weights(samples), INTERVAL_SHARES)
    return Evidence(
        rows=len(samples),
        shapes=len({sample.shape for sample in samples}),
        median_error=median_error,
        p90_error=p90_error,
        low_ratio=min(max(low_ratio, 1e-4), 1),
        high_ratio=max(high_ratio, 1),
    )
