"""The outer level: which choices get a trial, and in what order."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain, islice
from random import Random
from typing import TYPE_CHECKING

import numpy as np
from joblib import Parallel, delayed

from autotune.search.objective import ErrorBound, Objective
from autotune.search.scoring import Trial, score_choices
from autotune.search.settings import SearchSettings
from autotune.search.shares import Batch, share_out
from autotune.search.territory import Territory
from autotune.support.workers import local_workers
from cost_models.space.choice import Choice
from cost_models.space.choices import Region

if TYPE_CHECKING:
    from autotune.search.sampler import Sampler

RUNNERS_UP = 7  # no choice that could be one of these is pruned
ROUNDS = 8  # results steer the search this often, however many jobs score them: so jobs cannot change the answer
TASK_CHOICES = 128  # scored in one joblib task, where their small batches share calls of the model
OPENING_SHARE = 0.55  # of the budget surveys the regions, which gives TPE something to learn from
SAMPLED_SHARE = 0.2  # of each later round lies near TPE's proposal, and the rest near the regions' leaders
EMPTY_CHOICES_PER_TRIAL = 4  # a choice that holds no usable plan costs no budget, up to this many

Scorer = Callable[[Iterable[Choice]], Iterator[Trial]]


@contextmanager
def scoring(objective: Objective, *, jobs: int) -> Iterator[Scorer]:
    """A function that gives the choices' trials, in their order."""

    def tasks(choices: Iterable[Choice]) -> Iterator[list[Choice]]:
        remaining = iter(choices)
        while task := list(islice(remaining, TASK_CHOICES)):
            yield task

    with local_workers() if jobs > 1 else nullcontext(), Parallel(n_jobs=jobs, return_as="generator") as parallel:
        yield lambda choices: chain.from_iterable(
            parallel(delayed(score_choices)(task, objective) for task in tasks(choices))
        )


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Within the block, Optuna logs only warnings."""
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


class Search:
    """Iterating gives the trials as they are scored. No choice is tried twice."""

    def __init__(self, space: Sequence[Region], settings: SearchSettings, scorer: Scorer, bound: ErrorBound) -> None:
        numerics = list(dict.fromkeys(region.numerics for region in space))
        self._numerics = bound.cheapest(numerics, space[0].given) if len(numerics) > 1 else next(iter(numerics), None)
        random = Random(settings.seed)
        self._territories = [Territory(region, random) for region in space]
        self._settings, self._scorer = settings, scorer
        self.choices = sum(map(len, space))  # less those that turn out to hold no usable plan
        self._trials = 0
        self._ranked_ns: list[float] = []

    @property
    def budget(self) -> int:
        return self.choices if self._settings.exhaustive else min(self._settings.budget, self.choices)

    def __iter__(self) -> Iterator[Trial]:
        if self._settings.exhaustive:
            yield from self._scored(
                [(each, number) for each in self._territories for number in range(len(each.region))]
            )
            return
        if self.choices > self.budget:
            from autotune.search.sampler import Sampler  # a space that fits the budget has no need to load Optuna

            with quiet_optuna():
                sampler = Sampler(self._territories, seed=self._settings.seed)
            yield from self.rounds(ROUNDS, sampler)
        else:
            yield from self._scored([(each, number) for each in self._territories for number in each.take(2)])
            yield from self._scored(self._all_promising())
        if self._trials < self.budget:
            last_shown_ns = sorted(self._ranked_ns)[RUNNERS_UP] if len(self._ranked_ns) > RUNNERS_UP else math.inf
            for each in self._territories:
                each.ceiling_ns = max(each.ceiling_ns, last_shown_ns)
            yield from self._scored(self._all_promising())
            yield from self._pruned()

    def _all_promising(self) -> Batch:
        batch: Batch = []
        for each in self._territories:
            batch += [(each, number) for number in each.take(self.budget - self._trials - len(batch))]
        return batch

    def rounds(self, rounds: int, sampler: "Sampler | None" = None) -> Iterator[Trial]:
        """Spend the budget near the leaders of the most promising regions, and near the sampler's proposals."""
        size, fewest_choices = math.ceil(self.budget / rounds), self.choices - EMPTY_CHOICES_PER_TRIAL * self.budget
        while (count := min(size, self.budget - self._trials)) and (self.choices > fewest_choices or not self._trials):
            batch: Batch = []
            if sampler and self._trials >= OPENING_SHARE * self.budget and (proposal := sampler.propose()):
                territory, point = proposal
                batch = [
                    (territory, number) for number in territory.take_near([point], math.ceil(count * SAMPLED_SHARE))
                ]
            batch += share_out(self._territories, count - len(batch), self.budget, self._numerics)
            if not batch:
                return
            yield from self._scored(batch, sampler)

    def _scored(self, batch: Batch, sampler: "Sampler | None" = None) -> Iterator[Trial]:
        trials, results = self._scorer(territory.region.choice(number) for territory, number in batch), []
        for (territory, number), trial in zip(batch, trials, strict=True):
            if not trial.pick:
                self.choices -= 1
                continue
            self._trials += 1
            self._ranked_ns += [trial.pick.ranked_ns] * trial.pick.within_bound
            territory.record(number, trial)
            results.append((territory, number, trial.pick))
            yield trial
        if sampler:
            sampler.tell(results)

    def _pruned(self) -> Iterator[Trial]:
        """What budget is left goes to choices that their floors rule out, and that so need no scoring."""
        for each in self._territories:
            for number in np.flatnonzero(each.untried & (each.floors_ns >= each.ceiling_ns)):
                if self._trials == self.budget:
                    return
                if (choice := each.region.choice(int(number))).holds_a_plan():
                    self._trials += 1
                    yield Trial(choice=choice)
                else:
                    self.choices -= 1
