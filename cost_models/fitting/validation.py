"""Cross-validation by shape, and calibrations that carry its evidence."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cost_models.cycles.calibration import ENOUGH_SHAPES, Backing, Calibration, Evidence
from cost_models.cycles.constants import Constants
from cost_models.cycles.traits import options_of, sizes_of
from cost_models.fitting.samples import Sample, Samples, predicted_ns
from cost_models.fitting.solver import DOCUMENTED, Anchor, AnyConstants, Array, fit_constants
from cost_models.vocabulary import ChipName, Family

FOLDS = 5
INTERVAL_SHARES = (0.05, 0.95)
TRUSTED_SHAPES = 8  # about as many must agree before a refit follows them far


@dataclass(frozen=True, kw_only=True)
class Fit:
    calibration: Calibration
    held_out_ns: Array  # each sample's time, as predicted by constants fitted without its shape


def fit_calibration(
    samples: Sequence[Sample],
    start: Calibration,
    *,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Fit:
    """Refit `start` to the samples."""
    anchor = _refit_anchor(start, samples)
    held_out_ns = np.empty(len(samples))
    for done, (places, constants) in enumerate(held_out_fits(samples, shape_folds(samples, seed), anchor), 1):
        held_out_ns[places] = predicted_ns([samples[place] for place in places], constants)
        if progress:
            progress(done, FOLDS + 1)
    calibration = calibration_of(samples, fit_constants(samples, anchor), held_out_ns)
    return Fit(calibration=_joined(start, calibration), held_out_ns=held_out_ns)


def calibration_of(
    samples: Sequence[Sample], constants: Mapping[ChipName, Constants], held_out_ns: Array
) -> Calibration:
    """The constants, with the evidence of those samples alone."""
    return Calibration(
        constants=constants,
        evidence=evidence_by_pair(samples, held_out_ns),
        timed_options=frozenset(option for sample in samples for option in options_of(sample.case)),
        backing={pair: _backing([samples[each] for each in places]) for pair, places in _places(samples).items()},
    )


def _joined(start: Calibration, refit: Calibration) -> Calibration:
    """The user's own errors replace the start's, unless they are of too few shapes."""
    evidence, backing = dict(start.evidence), dict(start.backing)
    for pair, found in refit.evidence.items():
        if pair not in evidence or found.shapes >= min(evidence[pair].shapes, ENOUGH_SHAPES):
            evidence[pair] = found
        backing[pair] = backing.get(pair, refit.backing[pair]) | refit.backing[pair]
    return replace(refit, evidence=evidence, backing=backing, timed_options=start.timed_options | refit.timed_options)


def _backing(samples: Sequence[Sample]) -> Backing:
    timed = {(trait, sample.shape) for sample in samples for trait in sample.traits}
    sizes = [sizes_of(sample.case) for sample in samples]
    ends = {name: sorted(int(each[name]) for each in sizes) for name in sizes[0]}
    return Backing(
        traits=dict(sorted(Counter(trait for trait, _ in timed).items())),
        sizes={name: (each[0], each[-1]) for name, each in ends.items()},
    )


def _places(samples: Sequence[Sample]) -> dict[tuple[ChipName, Family], list[int]]:
    places = defaultdict(list)
    for place, sample in enumerate(samples):
        places[sample.pair].append(place)
    return places


def _refit_anchor(start: Calibration, samples: Sequence[Sample]) -> Anchor[Constants]:
    """A lone shape, however far off, moves no constant by much more than 5%. The hold loosens as shapes add up."""
    shapes = len({sample.shape for sample in samples})
    return Anchor(start.constants, pull=max((1 + shapes / TRUSTED_SHAPES) ** -0.5, DOCUMENTED.pull))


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
    """Every shape weighs the same, so that one long sweep cannot speak for all.

    An interval is for a known plan, so it comes from the samples whose plan is recorded, where those are enough.
    """
    ratios = np.array([sample.duration_ns for sample in samples]) / times_ns
    _, shapes, counts = np.unique([sample.shape for sample in samples], axis=0, return_inverse=True, return_counts=True)
    weights = 1 / counts[shapes.ravel()]
    median_error, p90_error = _quantiles(np.abs(1 / ratios - 1), weights, (0.5, 0.9))
    if len({sample.shape for sample in samples if not sample.is_default}) >= ENOUGH_SHAPES:
        weights = weights * [not sample.is_default for sample in samples]
    low_ratio, high_ratio = _quantiles(ratios, weights, INTERVAL_SHARES)
    return Evidence(
        rows=len(samples),
        shapes=len(counts),
        median_error=median_error,
        p90_error=p90_error,
        low_ratio=min(max(low_ratio, 1e-4), 1),
        high_ratio=max(high_ratio, 1),
    )


def _quantiles(values: Array, weights: Array, shares: Sequence[float]) -> list[float]:
    order = np.argsort(values)
    reached = np.cumsum(weights[order]) / weights.sum()
    return [round(float(values[order][np.searchsorted(reached, share)]), 4) for share in shares]
