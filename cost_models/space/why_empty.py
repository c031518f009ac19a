"""Why a workload has no plan at all."""

from cost_models.defaults.completion import complete_plan
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.legality.verdict import admits, judge, outright_refusals
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.space.choices import SEARCHED, Limits, candidates

FAMILIES_EXPLAINED = 2


def why_no_choices(workload: Workload, board: Board, limits: Limits) -> str:
    """What stands in the way where `choices` is empty: the faults of the plan that comes nearest."""
    smallest = [choice.case(choice.smallest()) for choice in candidates(workload, board, limits)]
    if smallest:
        nearest = min(smallest, key=_distance)
        return f"even the smallest {nearest.plan.family} plan fails: {'; '.join(_faults(nearest))}"
    families = [family for family in SEARCHED if limits.allows_family(family)]
    if any(admits(family, workload) for family in families):
        return f"every plan needs more cores than --max-cores {limits.max_cores}"
    usual = [complete_plan(workload, board, {"family": family}) for family in families]
    firsts = [outright_refusals(case_of(workload, board, plan))[0].message for plan in usual]
    if len(firsts) > FAMILIES_EXPLAINED:
        return f"no family takes these tensors (--families NAME says why not); for one, {firsts[0]}"
    return "; ".join(dict.fromkeys(firsts))


def _faults(case: Case) -> list[str]:
    verdict = judge(case)
    return [finding.message for finding in (*verdict.broken, *verdict.hazards)]


def _distance(case: Case) -> tuple[int, int]:
    return len(_faults(case)), int(case.buffer_bytes + case.tensor_bytes)
