"""Whether ttnn accepts a plan (for `custom`, whether our generator does), and whether it is safe to run."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cost_models.families import DEFINITIONS, dataflow
from cost_models.families.common.rules import Case, Finding, Rule
from cost_models.legality.residency import buffer_bytes, output_bytes, tensor_bytes
from cost_models.legality.warnings import cautions, unfused_steps
from cost_models.plans.arrays import Bools, Ints
from cost_models.plans.dataflow import Dataflow
from cost_models.plans.plan import Plan, Plans
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, Family

SECOND_OP_BUFFER_BYTES = 32_768  # at most: an elementwise op double-buffers four tiles


@dataclass(frozen=True, kw_only=True)
class Verdict:
    broken: tuple[Finding, ...]  # why the plan is refused
    hazards: tuple[Finding, ...]  # why it hangs or miscomputes on some release, though it is accepted
    warnings: tuple[Finding, ...]  # intermittent faults, and risks in the user's own numerics


@dataclass(frozen=True)
class _ResidentCase(Case):
    """A case that also knows its use of L1."""

    @property
    def buffer_bytes(self) -> Ints:
        return buffer_bytes(self.workload, self.board, self.plans, self.flow)

    @property
    def scratch(self) -> str:
        return f", scratch space of {self.flow.scratch_bytes:,}" if self.flow.scratch_bytes else ""

    @property
    def tensor_bytes(self) -> Ints:
        return tensor_bytes(self.workload, self.board, self.plans, self.flow)


def _fits_l1(case: Case) -> Bools:
    parts = (case.workload, case.board, case.plans, case.flow)
    return buffer_bytes(*parts) <= case.board.l1_free_bytes - tensor_bytes(*parts) - case.flow.scratch_bytes


def _second_op_fits_l1(case: Case) -> Bools:
    workload, board, plans, flow = case.workload, case.board, case.plans, case.flow
    if not unfused_steps(workload, flow):
        return True
    needed = tensor_bytes(workload, board, plans, flow) + output_bytes(workload, board, plans)
    return needed + SECOND_OP_BUFFER_BYTES <= board.l1_free_bytes


FITS_L1 = Rule(
    "fits_l1",
    "circular buffers of {buffer_bytes:,} bytes{scratch} and L1 tensors of {tensor_bytes:,} exceed the "
    "{board.l1_free_bytes:,} free on each core",
    _fits_l1,
)
SECOND_OP_FITS_L1 = Rule(
    "second_op_fits_l1",
    "the bias or activation runs as a second op, whose output and buffers do not fit beside L1 tensors of "
    "{tensor_bytes:,} bytes in the {board.l1_free_bytes:,} free on each core",
    _second_op_fits_l1,
    when=lambda workload: workload.bias or workload.activation is not Activation.NONE,
)


@lru_cache(maxsize=256)
def _binding(family: Family, workload: Workload) -> tuple[tuple[Rule, ...], tuple[Rule, ...]]:
    """The rules and the hazards that apply to this workload."""
    definition = DEFINITIONS[family]
    return (
        tuple(rule for rule in (*definition.rules, FITS_L1, SECOND_OP_FITS_L1) if rule.when(workload)),
        tuple(rule for rule in definition.hazards if rule.when(workload)),
    )


def _case(workload: Workload, board: Board, plan: Plan) -> Case:
    plans = Plans.of(plan)
    return _ResidentCase(workload, board, plans, dataflow(workload, board, plans))


def admits(family: Family, workload: Workload) -> bool:
    """Whether no rule of the family refuses the workload whatever the plan."""
    return all(rule.holds for rule in _binding(family, workload)[0])


def outright_refusals(workload: Workload, board: Board, plan: Plan) -> list[Finding]:
    """Why the plan's family does not admit the workload."""
    case = _case(workload, board, plan)
    return [rule.finding(case) for rule in _binding(plan.family, workload)[0] if not rule.holds]


def usable(workload: Workload, board: Board, plans: Plans, flow: Dataflow) -> Bools:
    """Which plans are legal and free of hazards. The mask broadcasts to the batch."""
    case = Case(workload, board, plans, flow)
    rules, hazards = _binding(plans.family, workload)
    by_shape: dict[tuple[int, ...], Bools] = {}  # masks of one shape meet first, so that few results are full-size
    for rule in (*rules, *hazards):
        mask = rule.mask(case)
        shape = mask.shape if isinstance(mask, np.ndarray) else ()
        by_shape[shape] = by_shape[shape] & mask if shape in by_shape else mask
    result: Bools = True
    for mask in by_shape.values():
        result = result & mask
    return result


def judge(workload: Workload, board: Board, plan: Plan) -> Verdict:
    """Every rule that the plan breaks, in words. Only a legal plan has hazards."""
    case = _case(workload, board, plan)
    broken, hazards = (
        tuple(rule.finding(case) for rule in rules if not rule.mask(case)) for rules in _binding(plan.family, workload)
    )
    return Verdict(broken=broken, hazards=() if broken else hazards, warnings=tuple(cautions(case)))
