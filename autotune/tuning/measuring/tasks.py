"""One workload to measure, and the rules that a config must keep to replace its plan."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from autotune.model.picks import Job, Pick, storage_of
from autotune.model.tuned import Decision
from autotune.search.objective import Objective, changes_numerics
from autotune.search.settings import SearchSettings
from autotune.search.tuning import objective_of
from autotune.tuning.measuring.trials import DEFAULT_KEY, config_key
from cost_models.columns import cells_of
from cost_models.cycles.calibration import Calibration
from cost_models.defaults.completion import default_case
from cost_models.evaluation import Evaluation, evaluate, evaluate_default
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.legality.warnings import risks
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    """The matmul of one decision, with its tensors where the decision has them. Its moves are not timed."""

    decision: Decision
    present: Pick  # the plan for ttnn that stands if nothing is measured: a pick, or the calls' own
    board: Board  # with the device's release of ttnn
    asked: SearchSettings
    calibration: Calibration
    workload_id: int = 0

    @cached_property
    def present_case(self) -> Case:
        return replace(self.present.case, board=self.board)

    @property
    def workload(self) -> Workload:
        return self.present_case.workload

    @cached_property
    def job(self) -> Job:
        return replace(self.decision.calls.job, board=self.board)

    @property
    def name(self) -> str | None:
        return next(iter(self.decision.calls.names), None)

    @property
    def count(self) -> int:
        return self.decision.calls.count

    @cached_property
    def settings(self) -> SearchSettings:
        """A throttle that its row asked for guards against hangs, so it binds every candidate."""
        return replace(self.asked, throttle_level=max(self.asked.throttle_level, self.present_case.plan.throttle_level))

    @cached_property
    def running(self) -> list[Evaluation | None]:
        """What the calls ran with before any tuning."""
        workload, board, calibration = self.job.matmul, self.board, self.calibration
        return [
            evaluate(each.case(workload, board), calibration)
            if each
            else evaluate_default(workload, board, calibration)
            for each in self.job.baselines
        ]

    @cached_property
    def objective(self) -> Objective:
        """The objective of the decision's own search.

        Numerics that it chose keep the risks that they were chosen with.
        """
        objective = objective_of(self.job, self.settings, self.calibration, [each for each in self.running if each])
        if not changes_numerics(self.workload, self.present_case.given):
            return objective
        return replace(objective, own_risks=objective.own_risks.union(risks(self.present_case)))

    @cached_property
    def default(self) -> Evaluation | None:
        """ttnn's default for the matmul, if it may run. --families does not bind it; the guards against hangs do."""
        workload = self.workload
        if workload.activation is not Activation.NONE and (
            workload.a_memory.is_sharded or workload.b_memory.is_sharded
        ):
            return None  # with a sharded input, ttnn takes an activation only within a config
        default = evaluate_default(workload, self.board, self.calibration)
        return default if default and self.may_run(default) else None

    @cached_property
    def own_plans(self) -> dict[str, Plan]:
        """The calls' own configs by their keys, unless the matmul takes its tensors otherwise than they do."""
        if self.present_case.moves:
            return {}
        default_plan = self.default and self.default.plan
        return {
            DEFAULT_KEY
            if each.case.is_default and each.plan == default_plan
            else config_key(cells_of(each.plan)): each.plan
            for each in self.running
            if each
        }

    def case(self, key: str, cells: Mapping[str, Any]) -> Case:
        """What the device runs for a candidate or a trial."""
        workload, board = self.workload, self.board
        return default_case(workload, board) if key == DEFAULT_KEY else case_of(workload, board, Plan(**cells))

    def evaluation(self, plan: Plan) -> Evaluation:
        """The evaluation of the whole call with that plan, moves included."""
        return evaluate(case_of(self.workload, self.board, plan, self.present_case.given), self.calibration)

    def may_run(self, evaluation: Evaluation) -> bool:
        guards = replace(self.settings.limits(), families=())
        return evaluation.usable and guards.allows(evaluation.plan, evaluation.cores)

    def keeps_bound(self, evaluation: Evaluation) -> bool:
        """Where no plan kept a bound that is not the user's, the present one sets it."""
        bound, error = self.objective.bound, evaluation.predicted_error
        changed = changes_numerics(self.workload, self.present_case.given)
        is_no_worse = not bound.is_users and error <= self.present.error
        return is_no_worse or bool(bound.allows(error, evaluation.predicted_pcc, changes_numerics=changed))

    def may_pick(self, evaluation: Evaluation) -> bool:
        """A pick keeps the limits and the bound, adds no risk, and takes the weights as the sweep has them stored.

        After a plan failed in the sweep's replay, it may also need no more L1 than the one that passed.
        """
        case = evaluation.case
        baselines = [each.case for each in self.running if each]
        return (
            evaluation.usable
            and self.settings.limits().allows(evaluation.plan, evaluation.cores)
            and self.keeps_bound(evaluation)
            and bool(self.objective.admits(case))
            and storage_of(case, baselines) == storage_of(self.present_case, baselines)
            and not (self.decision.fallback and evaluation.l1_bytes > self.present.l1_bytes)
        )
