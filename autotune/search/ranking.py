"""Trials, baselines and timed plans in one order, and the few of them that could be chosen."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

from autotune.search.choosing import near_tie_winner
from autotune.search.objective import Objective, changes_numerics
from autotune.search.scoring import Score, Trial
from cost_models.columns import Role, cells_of
from cost_models.evaluation import Evaluation
from cost_models.legality.warnings import risks
from cost_models.plans.plan import SIZE_COLUMNS
from cost_models.plans.sharding import shardings
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family, Freedom, Target


@dataclass(frozen=True, kw_only=True, eq=False)
class Contender:
    """A plan's score within a search. Most are never shown, so its evaluation is made only when it is asked for."""

    workload: Workload
    family: Family
    score: Score
    tie_break: tuple[object, ...]
    evaluate: Callable[[], Evaluation]
    origin: Trial | None = None

    @classmethod
    def of_trial(cls, trial: Trial, score: Score, objective: Objective) -> Self:
        choice = trial.choice

        def evaluate() -> Evaluation:
            return Evaluation(
                case=choice.case(choice.plan(score.sizes)),
                calibration=objective.calibration,
                risk_weight=objective.risk_weight,
                host_call_ns=objective.host_call_ns,
            )

        ties = (choice.family is Family.CUSTOM, choice.split.cores, score.sizes)
        return cls(
            workload=choice.workload, family=choice.family, score=score, tie_break=ties, evaluate=evaluate, origin=trial
        )

    @classmethod
    def of_known(cls, known: Evaluation, objective: Objective, *, penalty: float = 1) -> Self:
        """A config that already runs, or that a card has timed, is no gamble, and so has no penalty."""
        error = known.predicted_error
        pcc = known.predicted_pcc
        kernel_ns = known.measured_ns or known.predicted_ns
        within = objective.bound.allows(error, pcc, changes_numerics=changes_numerics(known.workload, known.case.given))
        score = Score(
            ranked_ns=kernel_ns * penalty + known.move_ns,
            charged_ns=kernel_ns * penalty,
            predicted_ns=kernel_ns,
            move_ns=known.move_ns,
            error=error,
            pcc=pcc,
            sizes=tuple(getattr(known.plan, name) for name in SIZE_COLUMNS),
            within_bound=bool(within),
            risk_count=len(risks(known.case)),
        )
        return cls(workload=known.workload, family=known.plan.family, score=score, tie_break=(), evaluate=lambda: known)

    @cached_property
    def evaluation(self) -> Evaluation:
        return self.evaluate()


def ranked(trials: Sequence[Trial], known: Sequence[Contender], objective: Objective) -> list[Contender]:
    """Best first. Ties go to what is known, to what ttnn can run, and then to fewer cores.

    A plan stands once, at the figure of the first of `known` that has it.
    """
    firsts = {each.evaluation.case: each for each in reversed(known)}
    sizes = {each.score.sizes for each in known}
    found = (Contender.of_trial(trial, score, objective) for trial in trials for score in trial.picks)
    others = [each for each in found if each.score.sizes not in sizes or each.evaluation.case not in firsts]
    return sorted([*firsts.values(), *others], key=lambda each: (each.score.ranked_ns, each.tie_break))


def first_of_each(contenders: Iterable[Contender], key: Callable[[Contender], Hashable]) -> list[Contender]:
    firsts: dict[Hashable, Contender] = {}
    for each in contenders:
        firsts.setdefault(key(each), each)
    return list(firsts.values())


def freedoms_of(given: Workload, board: Board) -> Callable[[Workload, Family], frozenset[str]]:
    """A function that says which words of `--explore` and `--target` a plan of that family and workload needs."""
    own_placements = [cells_of(each, Role.PLACEMENT) for each in (given, *shardings(given, board))]

    @cache
    def freedoms(workload: Workload, family: Family) -> frozenset[str]:
        needs = {
            Freedom.PLACEMENT: cells_of(workload, Role.PLACEMENT) not in own_placements,
            Freedom.NUMERICS: changes_numerics(workload, given),
            Freedom.ACTIVATIONS: (workload.a_dtype, workload.out_dtype) != (given.a_dtype, given.out_dtype),
            Target.METALIUM: family is Family.CUSTOM,
        }
        return frozenset(str(name) for name, is_needed in needs.items() if is_needed)

    return freedoms


def shortlist(contenders: Sequence[Contender], freedoms: Callable[[Workload, Family], Hashable]) -> list[Contender]:
    """The plans that could win under some way of storing B, or with some freedom taken away. `contenders` are ranked.

    Of each such class: its leader, the winner of its near ties, and each family's best and fastest if those are
    faster than the leader, since a baseline may be too close to the leader and not to them.
    """
    classes: dict[Hashable, list[Contender]] = defaultdict(list)
    for each in contenders:
        classes[each.workload.b_memory, each.workload.b_dtype, freedoms(each.workload, each.family)].append(each)
    kept: list[Contender] = []
    for members in classes.values():
        leader = members[0]
        owners = {each.score: each for each in reversed(members)}
        faster = [each for each in members if each.score.total_ns < leader.score.total_ns]
        kept += [leader, owners[near_tie_winner(leader.score, [each.score for each in members])]]
        kept += first_of_each(faster, lambda each: each.family)
        kept += sorted(faster, key=lambda each: each.score.total_ns)[:1]
    return list(dict.fromkeys(kept))
