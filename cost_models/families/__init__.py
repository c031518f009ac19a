"""The dataflow families. A new one is a module with a DEFINITION, a word in `Family` and a line here."""

from cost_models.families import (
    custom,
    dram_sharded,
    mcast_1d_in0,
    mcast_1d_in1,
    mcast_2d,
    minimal,
    multicore,
    reuse,
    sparse,
)
from cost_models.families.common.case import Case
from cost_models.families.common.definition import Definition
from cost_models.plans.batch import Plans
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family, Variant

DEFINITIONS = {
    Family.MCAST_2D: mcast_2d.DEFINITION,
    Family.MCAST_1D_IN0: mcast_1d_in0.DEFINITION,
    Family.MCAST_1D_IN1: mcast_1d_in1.DEFINITION,
    Family.REUSE: reuse.DEFINITION,
    Family.DRAM_SHARDED: dram_sharded.DEFINITION,
    Family.MINIMAL: minimal.DEFINITION,
    Family.MULTICORE: multicore.DEFINITION,
    Family.CUSTOM: custom.DEFINITION,
}


def definition_of(family: Family, variant: Variant | None) -> Definition:
    """`sparse_matmul` has a program of its own. The other variants are options of `minimal`."""
    return sparse.DEFINITION if variant is Variant.SPARSE and family is variant.family else DEFINITIONS[family]


def case_of(workload: Workload, board: Board, plans: Plan | Plans, given: Workload | None = None) -> Case:
    """`given` is the workload as the user has it, where a search has moved or converted its tensors."""
    batch = Plans.of(plans) if isinstance(plans, Plan) else plans
    return Case(workload, board, batch, given or workload, definition_of(plans.family, workload.variant))
