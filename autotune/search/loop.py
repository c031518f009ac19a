"""The one loop behind every search: ask a study's sampler for a round of choices, evaluate them, and tell the study."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
import optuna
from optuna.exceptions import UpdateFinishedTrialError
from optuna.trial import TrialState

from autotune.search.guided import GuidedSampler
from autotune.search.history import History
from autotune.search.nearest import NearestSampler
from autotune.search.space import Space

CONSTRAINT = "error"

Progress: TypeAlias = Callable[[int, int], None]  # trials done, trials in all


@dataclass
class Proposal:
    """A choice to evaluate. It has a running `trial` if the sampler or the evaluator had to start one."""

    choice: int
    trial: optuna.Trial | None = None


@dataclass(frozen=True, kw_only=True)
class TrialResult:
    """What an evaluator found of one choice."""

    time_ns: float | None  # that it is ranked by
    error: float | None = None
    excess: float | None = None  # of the error over its bound, if it has one: at most 0 is within it
    state: TrialState = TrialState.COMPLETE
    attributes: Mapping[str, Any] = field(default_factory=dict)


# Gives a result for each proposal, in their order. None says that a choice holds nothing to evaluate.
Evaluator: TypeAlias = Callable[[Sequence[Proposal]], Iterable[TrialResult | None]]


def timed_by(time_ns: Callable[[int], float | None]) -> Evaluator:
    """The evaluator that calls a function with each choice's number."""

    def evaluate(proposals: Sequence[Proposal]) -> Iterable[TrialResult | None]:
        times_ns = (time_ns(each.choice) for each in proposals)
        return (None if each is None else TrialResult(time_ns=each) for each in times_ns)

    return evaluate


def search(
    space: Space, evaluate: Evaluator, study: optuna.Study, budget: int | None, progress: Progress | None = None
) -> History:
    """Add trials to `study` until it holds `budget` of them, or its sampler has nothing left to propose.

    With no budget, every choice gets a trial. No choice gets two, and the rounds do not depend on the evaluator's
    workers, so neither does the answer.
    """
    history = History.of(study, space)
    most = len(space) if budget is None else min(budget, len(space))
    while (left := most - len(history.trials)) > 0 and (proposals := _ask(study, history, left, budget is None)):
        try:
            for proposal, result in zip(proposals, evaluate(proposals), strict=True):
                with suppress(UpdateFinishedTrialError):  # a tuner that shares the study took this one for dead
                    _tell(study, history, proposal, result)
                if progress:
                    progress(len(history.trials), most)
        except BaseException:
            for trial in (each.trial for each in proposals if each.trial):
                study.tell(trial, state=TrialState.FAIL, skip_if_finished=True)
            raise
    return history


def _ask(study: optuna.Study, history: History, left: int, takes_all: bool) -> list[Proposal]:
    """Our sampler proposes a round at a time. Any other is asked for one trial, and hears how it went at once."""
    sampler, space = study.sampler, history.space
    if takes_all:
        return [Proposal(choice) for choice in np.flatnonzero(history.untried).tolist()]
    if opening := [Proposal(choice) for choice in dict.fromkeys(space.opening) if history.untried[choice]]:
        return opening[:left]
    if isinstance(sampler, GuidedSampler):
        return [Proposal(choice) for choice in sampler.propose(history, left)]
    nearest = NearestSampler(sampler, history)
    if not nearest.has_a_choice():
        return []
    study.sampler = nearest
    try:
        trial = study.ask(space.distributions)
    finally:
        study.sampler = sampler
    return [Proposal(nearest.choice, trial)]


def _tell(study: optuna.Study, history: History, proposal: Proposal, result: TrialResult | None) -> None:
    """A trial that was never started is stored whole, in one write: that is several times quicker, and safe to kill."""
    space, trial = history.space, proposal.trial
    if result is None:
        history.drop(proposal.choice)
        if trial:
            study.tell(trial, state=TrialState.PRUNED, skip_if_finished=True)
        return
    history.add(proposal.choice, result.time_ns, is_within=(result.excess or 0) <= 0)
    values = None if result.time_ns is None else [result.time_ns, result.error or 0.0][: len(study.directions)]
    constraints = {} if result.excess is None else {CONSTRAINT: result.excess}
    if trial:
        for name, value in result.attributes.items():
            trial.set_user_attr(name, value)
        for name, excess in constraints.items():
            trial.set_constraint(name, excess)
        study.tell(trial, values, result.state)
        return
    finished = optuna.trial.create_trial(
        state=result.state, values=values, user_attrs=dict(result.attributes), constraints=constraints
    )
    finished.params, finished.distributions = _Shared(space.parameters(proposal.choice)), _Shared(space.distributions)
    study.add_trial(finished)


class _Shared(dict[str, Any]):
    """A dict of values that never change. Optuna copies each trial deeply, which takes longer than scoring it."""

    def __deepcopy__(self, memo: object) -> Self:
        return type(self)(self)
