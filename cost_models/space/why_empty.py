"""Why a workload has no plan at all."""

from cost_models.defaults.completion import complete_plan
from cost_models.families import dataflow
from cost_models.legality.residency import buffer_bytes, tensor_bytes
from cost_models.legality.verdict import admits, judge, outright_refusals
from cost_models.plans.plan import Plan, Plans
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.space.choices import SEARCHED, Limits, candidates

FAMILIES_EXPLAINED = 2


def why_no_choices(workload: Workload, board: Board, limits: Limits) -> str:
    """What stands in the way where `choices` is empty: the faults of the plan that comes nearest."""
    smallest = [(choice.workload, choice.smallest().plan(0)) for choice in candidates(workload, board, limits)]
    if smallest:
        placed, plan = min(smallest, key=lambda each: _distance(each[0], each[1], board))
        return f"even the smallest {plan.family} plan fails: {'; '.join(_faults(placed, plan, board))}"
    families = [family for family in SEARCHED if limits.allows_family(family)]
    if any(admits(family, workload) for family in families):
        return f"every plan needs more cores than --max-cores {limits.max_cores}"
    usual = [complete_plan(workload, board, {"family": family}) for family in families]
    firsts = [outright_refusals(workload, board, plan)[0].message for plan in usual]
    if len(firsts) > FAMILIES_EXPLAINED:
        return f"no family takes these tensors (--families NAME says why not); for one, {firsts[0]}"
    return "; ".join(dict.fromkeys(firsts))


def _faults(workload: Workload, plan: Plan, board: Board) -> list[str]:
    verdict = judge(workload, board, plan)
    return [finding.message for finding in (*verdict.broken, *verdict.hazards)]


def _distance(workload: Workload, plan: Plan, board: Board) -> tuple[int, int]:
    plans = Plans.of(plan)
    flow = dataflow(workload, board, plans)
    l1_bytes = buffer_bytes(workload, board, plans, flow) + tensor_bytes(workload, board, plans, flow)
    return len(_faults(workload, plan, board)), int(l1_bytes)
