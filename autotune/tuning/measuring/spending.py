"""Sharing a budget of trials among workloads, for a card, the simulator, the mock device and recorded timings."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import optuna

from autotune.search.guided import GuidedSampler
from autotune.search.history import History
from autotune.search.loop import Progress, Proposal, TrialResult, search
from autotune.search.settings import SamplerName, SearchSettings
from autotune.tuning.measuring.candidate_space import CandidateSpace
from autotune.tuning.measuring.studies import DeviceStudy, result_of
from autotune.tuning.measuring.trials import Candidate, DeviceTrial, Status, TrialOutcome

OPENING_TRIALS = 2  # the model's first pick and ttnn's default
OPENING_GAIN = 0.02  # the share of an untried workload's time that a trial is expected to save
DRAWS = 512  # a trial on a card takes seconds, so it pays to choose it with care


@dataclass(frozen=True, kw_only=True, eq=False)
class DeviceSearch:
    """One workload's candidates, the way to time one, and its study."""

    study: DeviceStudy
    candidates: Callable[[], Sequence[Candidate]]  # called only if the workload gets a trial
    time: Callable[[Candidate, int], TrialOutcome]  # of a candidate, in the trial of that number
    notes: Mapping[str, Any]  # stored with each trial
    settings: SearchSettings = field(default_factory=SearchSettings)  # for its sampler and seed
    count: int = 1  # calls per model run
    predicted_ns: float = 0.0  # of the model's first pick

    @cached_property
    def space(self) -> CandidateSpace:
        return CandidateSpace(self.candidates(), self.study)

    @cached_property
    def guide(self) -> GuidedSampler:
        """The sampler that shares out the budget, whichever sampler then picks the configs."""
        return GuidedSampler(self.space, seed=self.settings.seed, draws=DRAWS)

    @cached_property
    def opened(self) -> optuna.Study:
        sampler = self.guide if self.settings.sampler is SamplerName.GUIDED else self.settings.sampler
        return self.study.open(self.space, sampler, self.settings.seed)

    def history(self) -> History:
        return History.of(self.opened, self.space)

    def expected_gain_ns(self) -> float | None:
        """What its next trial should save on each call: infinite for an opening one, and None if none is left."""
        history = self.history()
        return math.inf if history.untried[list(self.space.opening)].any() else self.guide.expected_gain_ns(history)


def spend(
    searches: Sequence[DeviceSearch],
    budget: int,
    *,
    patience_s: float,
    prepare: Callable[[], None] = lambda: None,
    progress: Progress | None = None,
) -> None:
    """Run trials until the studies hold `budget` between them, or every candidate has had one.

    Each goes to the workload where it is expected to save most time in one run of the model. `prepare` runs before each
    claim, so that a device which will not open costs no trial. Tuners on other machines take a claim for dead after
    `patience_s`.
    """
    known: dict[DeviceSearch, tuple[list[DeviceTrial], float | None]] = {}

    def saving_ns(each: DeviceSearch, tried: list[DeviceTrial], left: int) -> float | None:
        if not tried:
            return OPENING_GAIN * each.count * each.predicted_ns if left >= OPENING_TRIALS else 0
        if each not in known or known[each][0] != tried:
            known[each] = tried, each.expected_gain_ns()
        gain_ns = known[each][1]
        return gain_ns and max(each.count, 1) * gain_ns

    def evaluate(own: DeviceSearch, proposals: Sequence[Proposal]) -> Iterator[TrialResult]:
        for proposal in proposals:
            prepare()
            candidate = own.space.candidates[proposal.choice]
            notes = {"predicted_ns": candidate.predicted_ns, "cores": candidate.cores, **own.notes}
            number = own.study.claim(own.opened, own.space, proposal, candidate.key, notes, patience_s=patience_s)
            stands = _claim_stands(searches, own, candidate, number, budget)
            yield result_of(own.time(candidate, number) if stands else TrialOutcome(status=Status.ABANDONED))

    waiting = list(searches)
    while True:
        trials = {each: each.study.trials() for each in searches}
        spent = len({(each.study.name, trial.number) for each in searches for trial in trials[each]})
        if progress:
            progress(min(spent, budget), budget)
        if spent >= budget:
            return
        savings_ns = {each: ns for each in waiting if (ns := saving_ns(each, trials[each], budget - spent)) is not None}
        if not savings_ns:
            return
        chosen = max(savings_ns, key=savings_ns.__getitem__)
        if chosen.space.candidates:
            search(chosen.space, partial(evaluate, chosen), chosen.opened, len(chosen.history().trials) + 1)
        else:
            waiting.remove(chosen)


def _claim_stands(
    searches: Sequence[DeviceSearch], own: DeviceSearch, candidate: Candidate, number: int, budget: int
) -> bool:
    """Tuners choose without a lock. Of two that took one config, or the last of the budget, the later gives way."""
    order = own.study.order(number)
    earlier = {
        (each.study.name, trial.number): trial.key
        for each in searches
        for trial in each.study.trials()
        if trial.outcome or each.study.order(trial.number) < order
    }
    is_taken = any((name, key) == (own.study.name, candidate.key) for (name, _), key in earlier.items())
    return len(earlier) < budget and not is_taken
