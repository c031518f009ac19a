"""Which config gets the next trial. It sees the candidates and the trials so far, and nothing else."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from autotune.measurement.surrogate import DOUBTS, Doubts, Surrogate, Vector
from autotune.measurement.trials import DEFAULT_KEY, Candidate, DeviceTrial

TWIN_PENALTY = 0.9  # the share of its promise that a config loses for being the twin of one that gave no time


class Proposal(NamedTuple):
    candidate: Candidate
    gain_ns: float  # the time that this trial is expected to save on each call; infinite for the opening ones


class Strategy:
    """The model's first pick, then ttnn's default, then always the config with the greatest expected improvement."""

    def __init__(self, candidates: Sequence[Candidate], doubts: Doubts = DOUBTS) -> None:
        self._candidates = candidates
        self._places = {each.key: place for place, each in enumerate(candidates)}
        self._surrogate = Surrogate(candidates, doubts)
        self._first_pick = min(candidates, key=lambda each: each.predicted_ns)

    def propose(self, trials: Sequence[DeviceTrial]) -> Proposal | None:
        """None once every candidate has been tried. Trials of other configs are ignored."""
        tried = {self._places[trial.key]: trial.duration_ns for trial in trials if trial.key in self._places}
        for key in (self._first_pick.key, DEFAULT_KEY):
            if key in self._places and self._places[key] not in tried:
                return Proposal(self._candidates[self._places[key]], math.inf)
        if len(tried) == len(self._candidates):
            return None
        timed = {place: duration for place, duration in tried.items() if duration is not None}
        timed = timed or {self._places[self._first_pick.key]: self._first_pick.predicted_ns}
        best_ns = min(timed.values())
        mean, deviation = self._surrogate.corrected(timed)
        gains = _expected_improvement(math.log(best_ns) - mean, deviation)
        # These failed, or are running on another card: a twin would most likely do or show the same.
        untimed = [place for place, duration in tried.items() if duration is None]
        gains *= (1 - TWIN_PENALTY * self._surrogate.likeness(untimed)).prod(axis=1)
        gains[list(tried)] = -math.inf
        place = int(np.lexsort((mean, -gains))[0])
        return Proposal(self._candidates[place], float(gains[place]) * best_ns)


def _expected_improvement(lead: Vector, deviation: Vector) -> Vector:
    score = lead / deviation
    density = np.exp(-(score**2) / 2) / math.sqrt(2 * math.pi)
    return np.asarray(np.maximum(lead * ndtr(score) + deviation * density, 0))
