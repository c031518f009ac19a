"""Trials, baselines and timed plans in one order, and the plans that lead it in one sense or another."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from autotune.search.objective import Objective, changes_numerics
from autotune.search.scoring import Score, Trial
from cost_models.evaluation import Evaluation
from cost_models.plans.plan import SIZE_COLUMNS
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family


@dataclass(frozen=True, kw_only=True, eq=False)
class Contender:
    """A plan in figures. Most are never shown, so its evaluation is made only when it is asked for."""

    workload: Workload
    family: Family
    pick: Score
    tie_break: tuple[object, ...]
    evaluate: Callable[[], Evaluation]
    origin: Trial | None = None

    @classmethod
    def of_trial(cls, trial: Trial, pick: Score, objective: Objective) -> Self:
        choice = trial.choice

        def evaluate() -> Evaluation:
            case = choice.case(choice.plan(pick.sizes))
            return Evaluation(case=case, calibration=objective.calibration, risk_weight=objective.risk_weight)

        ties = (choice.family is Family.CUSTOM, choice.split.cores, pick.sizes)
        return cls(
            workload=choice.workload, family=choice.family, pick=pick, tie_break=ties, evaluate=evaluate, origin=trial
        )

    @classmethod
    def of_known(cls, known: Evaluation, objective: Objective) -> Self:
        """A config that already runs, or that a card has timed, is no gamble, and so is charged nothing."""
        error, pcc, own_ns = known.predicted_error, known.predicted_pcc, known.measured_ns or known.predicted_ns
        within = objective.bound.allows(error, pcc, changes_numerics=changes_numerics(known.workload, known.case.given))
        sizes = tuple(getattr(known.plan, name) for name in SIZE_COLUMNS)
        pick = Score(known.whole_ns, own_ns, own_ns, known.move_ns, error, pcc, sizes, bool(within))
        uncharged = replace(known, risk_weight=0)
        return cls(
            workload=known.workload, family=known.plan.family, pick=pick, tie_break=(), evaluate=lambda: uncharged
        )

    @cached_property
    def evaluation(self) -> Evaluation:
        return self.evaluate()


def ranked(trials: Sequence[Trial], known: Sequence[Evaluation], objective: Objective) -> list[Contender]:
    """Best first. Ties go to what is known, to what ttnn can run, and then to fewer cores.

    A plan stands once, at the figure of the first of `known` that has it.
    """
    firsts = {each.case: each for each in reversed(known)}
    contenders = [Contender.of_known(each, objective) for each in firsts.values()]
    sizes = {each.pick.sizes for each in contenders}
    found = (Contender.of_trial(trial, pick, objective) for trial in trials for pick in trial.picks)
    contenders += [each for each in found if each.pick.sizes not in sizes or each.evaluation.case not in firsts]
    return sorted(contenders, key=lambda each: (each.pick.ranked_ns, each.tie_break))


def first_of_each(contenders: Iterable[Contender], key: Callable[[Contender], Hashable]) -> list[Contender]:
    firsts: dict[Hashable, Contender] = {}
    for each in contenders:
        firsts.setdefault(key(each), each)
    return list(firsts.values())
