"""Whether ttnn accepts a plan (for `custom`, whether our generator does), and whether it is safe to run."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache, reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from cost_models.families import definition_of
from cost_models.families.common.case import Case
from cost_models.families.common.rules import Rule
from cost_models.legality.residency import FITS_L1, LATER_OPS_FIT_L1, OLDER_L1_RULES
from cost_models.legality.warnings import FAULTS, warnings_of
from cost_models.plans.arrays import Bools, negated, occurs, uniform
from cost_models.plans.conditions import EVERY_RELEASE, Finding
from cost_models.problem.releases import NEWEST, SUPPORTED, Release, Releases, nearest_supported
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family, Variant


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What the rules say of a plan on the board's release.

    With none named, `broken` is the newest's, and `hazards` speak for all the rest.
    """

    broken: tuple[Finding, ...]  # why the plan is refused
    hazards: tuple[Finding, ...]  # why it hangs or miscomputes though it is accepted, or an older release refuses it
    warnings: tuple[Finding, ...]  # intermittent faults, assumptions, and faults that no config avoids


class Checks(NamedTuple):
    """Rules, by the part of a verdict that breaking one adds to."""

    rules: tuple[Rule, ...]
    hazards: tuple[Rule, ...]


@cache
def checks_of(family: Family, variant: Variant | None = None) -> Checks:
    """All of a family's checks, on any release. A rule that older releases leave unchecked is a hazard on those."""
    if variant and family is not variant.family:
        return Checks((Rule("variant_family", f"{variant} takes only a config of {variant.family}"),), ())
    definition = definition_of(family, variant)
    rules = (*definition.rules, FITS_L1, LATER_OPS_FIT_L1)
    unchecked = [replace(rule, releases=Releases(before=rule.checked_since)) for rule in rules if rule.checked_since]
    return Checks(
        tuple(replace(rule, releases=Releases(rule.checked_since)) if rule.checked_since else rule for rule in rules),
        (*definition.hazards, *unchecked),
    )


@lru_cache(maxsize=1024)
def _binding(family: Family, workload: Workload, named: Release | None) -> Checks:
    """The checks that apply to this workload, on the named release or on all."""
    checks = _checks_on(family, workload.variant, named)
    return Checks(*(tuple(rule for rule in each if rule.when(workload)) for each in checks))


@cache
def _checks_on(family: Family, variant: Variant | None, named: Release | None) -> Checks:
    rules, hazards = checks_of(family, variant)
    release = nearest_supported(named or NEWEST)
    refusing = tuple(rule for rule in rules if release in rule.releases)
    if named:
        return Checks(refusing, tuple(_dated(rule, "on ttnn {}, ") for rule in hazards if release in rule.releases))
    older = [rule for rule in (*rules, *OLDER_L1_RULES) if release not in rule.releases]
    unsafe = [
        *(_dated(rule, "on ttnn {}, ") for rule in hazards if not rule.checked_since),
        *(_dated(rule, "refused by ttnn {}: ") for rule in older),
    ]
    return Checks(refusing, tuple(rule for rule in unsafe if not rule.is_unavoidable))


def _dated(rule: Rule, wording: str) -> Rule:
    return (
        rule if rule.releases == EVERY_RELEASE else replace(rule, message=wording.format(rule.releases) + rule.message)
    )


def _checks(case: Case) -> Checks:
    return _binding(case.plans.family, case.workload, case.board.ttnn_version)


def _findings(case: Case, rules: tuple[Rule, ...]) -> tuple[Finding, ...]:
    """The rules that any plan breaks, each worded for those that do."""
    return tuple(rule.finding(case, where) for rule in rules if occurs(where := negated(rule.mask(case))))


def admits(family: Family, workload: Workload) -> bool:
    """Whether nothing rules the workload out on every release, whatever the plan."""
    rules, hazards = _binding(family, workload, None)
    return all(rule.holds or rule.releases != EVERY_RELEASE for rule in (*rules, *hazards))


def depends_on_release(family: Family, workload: Workload) -> bool:
    """Whether naming the newest release could free more of the family's plans."""
    faults = [fault.releases for fault in FAULTS if family in fault.families]
    hazards = [rule.releases for rule in _binding(family, workload, None).hazards]
    return any(NEWEST not in releases for releases in (*faults, *hazards))


def outright_refusals(case: Case) -> list[Finding]:
    """Why the plan's family does not admit the workload."""
    rules, hazards = _checks(case)
    return [rule.finding(case) for rule in (*rules, *hazards) if not rule.holds]


def usable(case: Case) -> Bools:
    """Which plans are accepted and right on the board's release, or on all. The mask broadcasts to the batch."""
    rules, hazards = _checks(case)
    by_shape: dict[tuple[int, ...], Bools] = {}  # masks of one shape meet first, so that few results are full-size
    for rule in (*rules, *hazards):
        mask = rule.mask(case)
        if mask is False:
            return False
        shape = mask.shape if isinstance(mask, np.ndarray) else ()
        by_shape[shape] = by_shape[shape] & mask if shape in by_shape else mask
    result: Bools = True
    for mask in by_shape.values():
        result = result & mask
    return result


def is_legal(case: Case) -> bool:
    """Whether a plan is accepted, with no words. The legal rows of a table diverge from the others."""
    return bool(uniform(reduce(and_, (rule.mask(case) for rule in _checks(case).rules), True)))


def judge(case: Case) -> Verdict:
    """Every rule that the plan breaks, in words. Only a legal plan has hazards."""
    rules, hazards = _checks(case)
    if is_legal(case):
        return Verdict(broken=(), hazards=_findings(case, hazards), warnings=warnings_of(case))
    return Verdict(broken=_findings(case, rules), hazards=(), warnings=warnings_of(case))


def unsafe_releases(case: Case) -> dict[Release, str]:
    """Each supported release that refuses this very call, or hangs or miscomputes on it, with the first reason."""
    rules, hazards = checks_of(case.plans.family, case.workload.variant)
    failed = [rule for rule in (*rules, *hazards) if rule is not FITS_L1 and rule.when(case.workload)]
    reasons = [(rule.releases, rule.finding(case).message) for rule in failed if not rule.mask(case)]
    unsafe = {}
    for release in SUPPORTED:
        found = [message for releases, message in reasons if release in releases]
        if found := found or [finding.message for finding in _findings(case.on(release), (FITS_L1,))]:
            unsafe[release] = found[0]
    return unsafe
