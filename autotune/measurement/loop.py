"""Spending a budget of trials: the one loop behind a card, the simulator, the mock device and a replay."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from autotune.measurement.strategy import Proposal, Strategy
from autotune.measurement.studies import Study
from autotune.measurement.trials import Candidate, DeviceTrial, Status, TrialOutcome
from autotune.search.loop import Progress

OPENING_TRIALS = 2  # the model's first pick and ttnn's default
OPENING_GAIN = 0.02  # the share of an untried workload's time that a trial is expected to save


@dataclass(frozen=True, kw_only=True, eq=False)
class Search:
    """One workload's space, measurement and study."""

    study: Study
    space: Callable[[], Sequence[Candidate]]  # called only if the workload gets a trial
    time: Callable[[Candidate, int], TrialOutcome]  # of a candidate, in the trial of that number
    notes: Mapping[str, Any]  # stored with each trial
    count: int = 1  # calls per model run
    predicted_ns: float = 0.0  # of the model's first pick

    @cached_property
    def strategy(self) -> Strategy:
        return Strategy(self.space())


def spend(
    searches: Sequence[Search],
    budget: int,
    *,
    patience_s: float,
    prepare: Callable[[], None] = lambda: None,
    progress: Progress | None = None,
) -> None:
    """Run trials until the studies hold `budget` between them, or every candidate has had one.

    `prepare` runs before each claim, so that a device which will not open costs no trial. Tuners on other machines
    take a claim for dead after `patience_s`.
    """
    while True:
        trials = {search: search.study.trials() for search in searches}
        spent = sum(map(len, trials.values()))
        if progress:
            progress(min(spent, budget), budget)
        if spent >= budget or not (chosen := _most_promising(trials, budget - spent)):
            return
        search, candidate = chosen
        prepare()
        notes = {"predicted_ns": candidate.predicted_ns, "cores": candidate.cores, **search.notes}
        number = search.study.claim(candidate, notes, patience_s=patience_s)
        outcome = TrialOutcome(status=Status.ABANDONED)
        try:
            if _claim_stands(searches, search, candidate, number, budget):
                outcome = search.time(candidate, number)
        finally:
            search.study.finish(number, outcome)


def _most_promising(trials: Mapping[Search, list[DeviceTrial]], left: int) -> tuple[Search, Candidate] | None:
    """The trial that is expected to save most time in one run of the model."""
    offers: list[tuple[float, Search, Proposal | None]] = []
    for search, tried in trials.items():
        if not tried:
            gain_ns = OPENING_GAIN * search.predicted_ns if left >= OPENING_TRIALS else 0
            offers.append((search.count * gain_ns, search, None))
        elif proposal := search.strategy.propose(tried):
            is_opening = math.isinf(proposal.gain_ns)
            offers.append((math.inf if is_opening else search.count * proposal.gain_ns, search, proposal))
    if not offers:
        return None
    _, search, proposal = max(offers, key=lambda offer: offer[0])
    proposal = proposal or search.strategy.propose([])
    return (search, proposal.candidate) if proposal else None


def _claim_stands(searches: Sequence[Search], own: Search, candidate: Candidate, number: int, budget: int) -> bool:
    """Tuners choose without a lock. Of two that took one config, or the last of the budget, the later gives way."""
    order = own.study.order(number)
    earlier = [
        (search, trial.key)
        for search in searches
        for trial in search.study.trials()
        if trial.outcome or search.study.order(trial.number) < order
    ]
    return len(earlier) < budget and (own, candidate.key) not in earlier
