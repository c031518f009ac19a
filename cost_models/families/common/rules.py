"""What a rule is, and the rules that several families share. Each family lists the ones that bind it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from cost_models.families.common.case import Case
from cost_models.plans.arrays import Bools
from cost_models.plans.sharding import a_is_column_major, a_is_sharded
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Memory


class Finding(NamedTuple):
    name: str
    message: str


@dataclass(frozen=True)
class Rule:
    """A condition on plans: a mask over a batch, and a refusal for one plan.

    `message` is a format string over the attributes of a Case. A rule is tested only on workloads for which
    `when` is true, and one with no `holds` refuses those workloads outright.
    """

    name: str
    message: str
    holds: Callable[[Case], Bools] | None = None
    when: Callable[[Workload], bool] = lambda workload: True

    def mask(self, case: Case) -> Bools:
        return self.holds is not None and self.holds(case)

    def finding(self, case: Case) -> Finding:
        return Finding(self.name, self.message.replace("{", "{0.").format(case))


def out_is_sharded(workload: Workload) -> bool:
    return workload.out_memory.is_sharded


def divides(name: str, part: str, whole: str) -> Rule:
    """The plan's column `part` must divide its column `whole`."""
    return Rule(
        name,
        f"{part} {{plans.{part}}} must divide {whole} {{plans.{whole}}}",
        lambda case: getattr(case.plans, whole) % getattr(case.plans, part) == 0,
    )


def placed(column: str, *sharded: Memory) -> Rule:
    """The tensor of that column must be interleaved, or sharded in one of these ways."""
    allowed = (Memory.DRAM_INTERLEAVED, Memory.L1_INTERLEAVED, *sharded)
    return Rule(
        column,
        f"{column} is {{workload.{column}}}, but {{plans.family}} takes only {', '.join(allowed)}",
        when=lambda workload: getattr(workload, column) not in allowed,
    )


INTERLEAVED_ONLY = (placed("a_memory"), placed("b_memory"), placed("out_memory"))
GRID_FITS_DEVICE = Rule(
    "grid_fits_device",
    "the grid is {plans.grid_x}x{plans.grid_y}, but the device has {board.grid} cores",
    lambda case: (case.plans.grid_x <= case.board.grid.x) & (case.plans.grid_y <= case.board.grid.y),
)
K_BLOCK_DIVIDES_K = Rule(
    "k_block_divides_k",
    "in0_block_w {plans.in0_block_w} must divide the {workload.k_tiles} tiles of K",
    lambda case: case.workload.k_tiles % case.plans.in0_block_w == 0,
)
SUBBLOCK_RULES = (
    Rule(
        "subblock_fits_dst",
        "a {plans.subblock_h}x{plans.subblock_w} subblock is {subblock_tiles} tiles, "
        "but DST holds {workload.dst_tiles} (8, or 4 with fp32_acc)",
        lambda case: case.subblock_tiles <= case.workload.dst_tiles,
    ),
    divides("subblock_divides_block_h", "subblock_h", "out_block_h"),
    divides("subblock_divides_block_w", "subblock_w", "out_block_w"),
)
UNBATCHED_B = Rule(
    "unbatched_b",
    "{plans.family} takes one B for all batches, but there are {workload.batch}",
    when=lambda workload: workload.b_batched,
)
SHARD_HEIGHT = Rule(
    "shard_height",
    "per_core_m {plans.per_core_m} must equal the height of A's shards, {a_layout.height} tiles",
    lambda case: case.plans.per_core_m == case.a_layout.height,
    when=a_is_sharded,
)
UNTRANSPOSED_SHARDS = Rule(
    "untransposed_shards",
    "a sharded input cannot be transposed within the matmul; transpose it beforehand, or interleave it",
    when=lambda workload: (
        (workload.transpose_a and workload.a_memory.is_sharded)
        or (workload.transpose_b and workload.b_memory.is_sharded)
    ),
)
ROW_MAJOR_SHARDS = Rule(
    "row_major_shards", "{plans.family} needs A's shards to be row_major, not col_major", when=a_is_column_major
)
SHARDED_ALIKE = Rule(
    "sharded_alike",
    "a sharded A and a sharded output must be sharded alike, but they are {workload.a_memory} and "
    "{workload.out_memory}",
    when=lambda workload: (
        workload.a_memory.is_sharded and out_is_sharded(workload) and workload.a_memory is not workload.out_memory
    ),
)
SHARDED_OUT_SUBBLOCK = Rule(
    "sharded_out_subblock",
    "a sharded output needs subblock_h 1 or subblock_w equal to per_core_n {plans.per_core_n}, "
    "but the subblock is {plans.subblock_h}x{plans.subblock_w}",
    lambda case: (case.plans.subblock_h == 1) | (case.plans.subblock_w == case.plans.per_core_n),
    when=out_is_sharded,
)
