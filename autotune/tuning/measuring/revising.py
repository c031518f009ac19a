"""A sweep's decisions, with the plans that the device's trials prefer."""

from collections.abc import Sequence
from dataclasses import replace

from autotune.model.picks import Pick, PickRole
from autotune.model.tuned import Decision
from autotune.search.choosing import LEAST_GAIN
from autotune.search.picking import Picker
from autotune.search.ranking import Contender
from autotune.tuning.measuring.findings import WorkloadResult
from autotune.tuning.measuring.tasks import Task
from cost_models.plans.plan import Plan


def revised(decisions: Sequence[Decision], results: Sequence[WorkloadResult]) -> list[Decision]:
    """Where every trial failed the calls go back to ttnn, and so do all that share a weight converted for them."""
    found = list(decisions)
    for each in results:
        found[each.task.workload_id] = _revised(each)
    failed = [each.task.decision for each in results if each.failed]
    unconverted = {name for each in failed if each.pick and each.pick.storage for name in each.calls.weight_names}
    return [_as_given(each) if unconverted.intersection(each.calls.weight_names) else each for each in found]


def _revised(result: WorkloadResult) -> Decision:
    task, decision, winner = result.task, result.task.decision, result.winner
    if result.failed and decision.pick:
        if task.present.storage:
            return _as_given(decision)
        return _left_alone(decision, "every config that was tried failed on the device")
    if winner is None:
        return decision
    if winner.key in task.own_plans:
        is_one_config = len(task.own_plans) == 1 and winner.duration_ns
        if is_one_config and decision.pick and not decision.pick.is_generated:
            return _left_alone(decision, "its own config was the fastest on the card")
        return decision
    if not decision.pick and not _beats_own_configs(result):
        return decision
    pick = _pick(task, Plan(**winner.cells))
    if decision.pick and decision.pick.is_generated:
        return replace(decision, stand_in=pick)
    return replace(
        decision, pick=pick, unedited=decision.unedited if pick.storage else pick, kept=None, worth_measuring=None
    )


def _beats_own_configs(result: WorkloadResult) -> bool:
    times_ns = {trial.key: trial.duration_ns for trial in result.trials}
    own_ns = [times_ns.get(key) or 0 for key in result.task.own_plans]
    winner_ns = result.winner and result.winner.duration_ns
    return bool(winner_ns and LEAST_GAIN * winner_ns <= min(own_ns, default=0))


def _left_alone(decision: Decision, reason: str) -> Decision:
    return replace(decision, pick=None, unedited=None, stand_in=None, kept=reason)


def _as_given(decision: Decision) -> Decision:
    """The decision with the weights as the model has them."""
    decision = replace(
        decision, ranges=tuple(each for each in decision.ranges if not (each.pick and each.pick.storage))
    )
    if not decision.unedited:
        return _left_alone(decision, "the plans for its converted weight failed on the device")
    return replace(decision, pick=decision.unedited, stand_in=None)


def _pick(task: Task, plan: Plan) -> Pick:
    contender = Contender.of_known(task.evaluation(plan), task.objective)
    baselines = [Contender.of_known(each, task.objective) if each else None for each in task.running]
    default = next((each for each in baselines if each and each.evaluation.case.is_default), None)
    picker = Picker(task.job, [contender], baselines, default, task.objective)
    picker.add(PickRole.BEST, [contender])
    return replace(picker.picks()[contender], storage=task.present.storage)
