"""Whether ttnn accepts a plan (for `custom`, whether our generator does), and whether it is safe to run."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cost_models.families import DEFINITIONS
from cost_models.families.common.case import Case
from cost_models.families.common.rules import Finding, Rule
from cost_models.legality.residency import L1_RULES
from cost_models.legality.warnings import cautions
from cost_models.plans.arrays import Bools
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family


@dataclass(frozen=True, kw_only=True)
class Verdict:
    broken: tuple[Finding, ...]  # why the plan is refused
    hazards: tuple[Finding, ...]  # why it hangs or miscomputes on some release, though it is accepted
    warnings: tuple[Finding, ...]  # intermittent faults, and risks in the user's own numerics


@lru_cache(maxsize=256)
def _binding(family: Family, workload: Workload) -> tuple[tuple[Rule, ...], tuple[Rule, ...]]:
    """The rules and the hazards that apply to this workload."""
    definition = DEFINITIONS[family]
    return (
        tuple(rule for rule in (*definition.rules, *L1_RULES) if rule.when(workload)),
        tuple(rule for rule in definition.hazards if rule.when(workload)),
    )


def admits(family: Family, workload: Workload) -> bool:
    """Whether no rule of the family refuses the workload whatever the plan."""
    return all(rule.holds for rule in _binding(family, workload)[0])


def outright_refusals(case: Case) -> list[Finding]:
    """Why the plan's family does not admit the workload."""
    return [rule.finding(case) for rule in _binding(case.plans.family, case.workload)[0] if not rule.holds]


def usable(case: Case) -> Bools:
    """Which plans are legal and free of hazards. The mask broadcasts to the batch."""
    rules, hazards = _binding(case.plans.family, case.workload)
    by_shape: dict[tuple[int, ...], Bools] = {}  # masks of one shape meet first, so that few results are full-size
    for rule in (*rules, *hazards):
        mask = rule.mask(case)
        shape = mask.shape if isinstance(mask, np.ndarray) else ()
        by_shape[shape] = by_shape[shape] & mask if shape in by_shape else mask
    result: Bools = True
    for mask in by_shape.values():
        result = result & mask
    return result


def judge(case: Case) -> Verdict:
    """Every rule that the plan breaks, in words. Only a legal plan has hazards."""
    broken, hazards = (
        tuple(rule.finding(case) for rule in rules if not rule.mask(case))
        for rules in _binding(case.plans.family, case.workload)
    )
    return Verdict(broken=broken, hazards=() if broken else hazards, warnings=tuple(cautions(case)))
