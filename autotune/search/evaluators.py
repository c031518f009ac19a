"""The cost model as an evaluator: one vectorised call scores every blocking under a choice."""

from collections.abc import Iterator, Sequence
from itertools import chain

from autotune.search.loop import Proposal, TrialResult
from autotune.search.objective import Objective, changes_numerics
from autotune.search.scoring import Scored, Trial, scores_of
from cost_models.space.choice import Choice
from cost_models.space.table import ChoiceTable

TASK_CHOICES = (
    128  # scored in one task, where their small batches share calls of the model, however many jobs there are
)


class ModelEvaluator:
    """Scores the choices of a table, in joblib's workers if there are several `jobs`, and keeps what it found."""

    def __init__(self, table: ChoiceTable, objective: Objective, *, jobs: int = 1) -> None:
        self._table, self._objective, self._jobs = table, objective, jobs
        self.trials: dict[int, Trial] = {}  # by the numbers of their choices

    def __call__(self, proposals: Sequence[Proposal]) -> Iterator[TrialResult | None]:
        return map(self._result, self.score([each.choice for each in proposals]))

    def score(self, numbers: Sequence[int]) -> Iterator[Trial]:
        choices = [self._table.choice(number) for number in numbers]
        tasks = [choices[start : start + TASK_CHOICES] for start in range(0, len(choices), TASK_CHOICES)]
        for number, choice, (picks, plans) in zip(numbers, choices, chain.from_iterable(self._run(tasks)), strict=True):
            self.trials[number] = Trial(choice=choice, picks=picks, plans_scored=plans)
            yield self.trials[number]

    def _run(self, tasks: Sequence[Sequence[Choice]]) -> Iterator[list[Scored]]:
        if self._jobs == 1 or len(tasks) == 1:
            yield from (scores_of(task, self._objective) for task in tasks)
            return
        from joblib import Parallel, delayed  # which a search in one process has no need to load

        from autotune.support.workers import local_workers

        with local_workers(), Parallel(n_jobs=self._jobs, return_as="generator") as parallel:
            yield from parallel(delayed(scores_of)(task, self._objective) for task in tasks)

    def _result(self, trial: Trial) -> TrialResult | None:
        if not (pick := trial.pick):
            return None
        nearest = pick if pick.within_bound else min(trial.picks, key=lambda each: each.error)
        changed = changes_numerics(trial.choice.workload, trial.choice.given)
        excess = self._objective.bound.excess(nearest.error, nearest.pcc, changes_numerics=changed)
        return TrialResult(time_ns=pick.ranked_ns, error=pick.error, excess=excess)
