"""Why a workload has no plan at all, and the smallest change that gives it one."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

from cost_models.columns import Role, columns_of, flag_of
from cost_models.defaults.completion import complete_plan
from cost_models.families import case_of, dram_sharded
from cost_models.families.common.case import Case
from cost_models.legality.residency import FITS_L1
from cost_models.legality.verdict import admits, judge, outright_refusals
from cost_models.plans.conditions import Finding
from cost_models.problem.hardware import Board
from cost_models.problem.releases import NEWEST
from cost_models.problem.workload import Workload
from cost_models.space.choices import candidates
from cost_models.space.limits import SEARCHED, Limits
from cost_models.vocabulary import Memory

FAMILIES_EXPLAINED = 2
_TENSORS = ("out", "a", "b")  # the output is the caller's to choose, so it is the first to move
_INTERLEAVED = (Memory.L1_INTERLEAVED, Memory.DRAM_INTERLEAVED)
_PLACEMENT = columns_of(Workload, Role.PLACEMENT)


def why_no_choices(workload: Workload, board: Board, limits: Limits) -> str:
    """What stands in the way where `choices` is empty, and what would help."""
    return "; ".join([_obstacle(workload, board, limits), *remedies(workload, board, limits)])


def remedies(workload: Workload, board: Board, limits: Limits) -> list[str]:
    """The changes that give a plan to a workload that has none, as flags in a sentence each."""
    found = []
    if board.ttnn_version is None and has_plan(workload, replace(board, ttnn_version=NEWEST), limits):
        found.append(f"with --ttnn-version {NEWEST} there is a plan, which older releases cannot run")
    if placed := nearest_placement(workload, board, limits):
        found.append(f"the smallest change of placement that works is {_as_flags(workload, placed)}")
    return found


def nearest_placement(workload: Workload, board: Board, limits: Limits) -> Workload | None:
    """The workload that has a plan with the fewest tensors placed otherwise, and those as nearly as can be."""
    if not has_plan(workload.placed(dict.fromkeys(_TENSORS, Memory.DRAM_INTERLEAVED)), board, Limits()):
        return None  # L1 is too full for any
    others = (placed for placed in _placements(workload) if placed != workload)
    return next((placed for placed in others if has_plan(placed, board, limits)), None)


def _placements(workload: Workload) -> Iterator[Workload]:
    """Nearest first. A sharded tensor stays sharded if it can, and one in L1 stays in L1."""
    tensors = workload.tensors
    sharded = [name for name in _TENSORS if tensors[name].memory.is_sharded]
    for name in sharded:
        yield workload.placed({name: tensors[name].memory})
    for name, memory in product(sharded, Memory):
        if memory.is_sharded and (memory.in_l1 or name == "b"):
            yield workload.placed({name: memory})
    for count in range(1, len(_TENSORS) + 1):
        for names in combinations(_TENSORS, count):
            for memories in product(*(_INTERLEAVED[not tensors[name].memory.in_l1 :] for name in names)):
                yield workload.placed(dict(zip(names, memories, strict=True)))
    yield workload.placed(dict(zip(("a", "b", "out"), dram_sharded.PLACEMENT, strict=True)))


def _as_flags(workload: Workload, placed: Workload) -> str:
    changed = [each for each in _PLACEMENT if getattr(workload, each.name) != getattr(placed, each.name)]
    flags = {flag_of(each.name): getattr(placed, each.name) for each in changed}
    return ", ".join(f"no {flag}" if value is None else f"{flag} {value}" for flag, value in flags.items())


def has_plan(workload: Workload, board: Board, limits: Limits) -> bool:
    """Family by family, since the first usually settles it."""
    in_l1 = sum(tensor.bytes for tensor in workload.tensors.values() if tensor.memory.in_l1)
    if in_l1 > board.l1_free_bytes * board.grid.cores and not limits.explore:
        return False
    narrowed = (replace(limits, families=(family,)) for family in SEARCHED if limits.allows_family(family))
    return any(choice.holds_a_plan() for each in narrowed for choice in candidates(workload, board, each))


def _obstacle(workload: Workload, board: Board, limits: Limits) -> str:
    """The faults of the plan that comes nearest."""
    smallest = [choice.case(choice.smallest()) for choice in candidates(workload, board, limits)]
    if smallest:
        nearest = min(smallest, key=_distance)
        faults = "; ".join(each.message for each in _faults(nearest))
        return f"even the smallest {nearest.plan.family} plan fails: {faults}"
    families = [family for family in SEARCHED if limits.allows_family(family)]
    if any(admits(family, workload) for family in families):
        return f"every plan needs more cores than --max-cores {limits.max_cores}"
    usual = [complete_plan(workload, board, {"family": family}) for family in families]
    firsts = [outright_refusals(case_of(workload, board, plan))[0].message for plan in usual]
    if len(firsts) > FAMILIES_EXPLAINED:
        return f"no family takes these tensors (--families NAME says why not); for one, {firsts[0]}"
    return "; ".join(dict.fromkeys(firsts))


def _faults(case: Case) -> list[Finding]:
    verdict = judge(case)
    return [*verdict.broken, *verdict.hazards]


def _distance(case: Case) -> tuple[int, int]:
    """A plan that only lacks L1 says more than one that does not suit the tensors."""
    misfits = sum(not finding.name.endswith(FITS_L1.name) for finding in _faults(case))
    return misfits, int(case.buffer_bytes + case.tensor_bytes)
