"""The rules that several families share. Each family lists the ones that bind it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cost_models.columns import Role, columns_of
from cost_models.families.common.case import Case
from cost_models.plans.arrays import Bools
from cost_models.plans.conditions import Condition
from cost_models.plans.plan import Plan
from cost_models.plans.sharding import a_is_column_major, a_is_sharded
from cost_models.problem.releases import before, since
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, DataFormat, Family, Memory, Sharing


class Rule(Condition[Case, Workload]):
    """A condition on the plans of a matmul."""

    def holding(self, holds: Callable[[Case], Bools]) -> "Rule":
        """The same rule with another condition."""
        changes: dict[str, Any] = {"holds": holds}
        return replace(self, **changes)

    def unless(self, is_exempt: Callable[[Case], bool]) -> "Rule":
        """The same rule, which the exempt cases need not keep."""
        return self.holding(lambda case: is_exempt(case) or self.mask(case))


def out_is_sharded(workload: Workload) -> bool:
    return workload.out_memory.is_sharded


def input_is_sharded(workload: Workload) -> bool:
    return workload.a_memory.is_sharded or workload.b_memory.is_sharded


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


_DEPTHS = {column.name: column.default for column in columns_of(Plan, Role.FEEDING) if column.kind is not Sharing}


def fed_by(a_sharing: Sharing, b_sharing: Sharing) -> Rule:
    """One of ttnn's families feeds its cores in its own way. With one consumer, all sharings are the same."""

    def holds(case: Case) -> Bools:
        plans, flow = case.plans, case.flow
        a_suits = plans.a_sharing is a_sharing or flow.a.consumers == 1
        b_suits = plans.b_sharing is b_sharing or flow.b.consumers == 1
        return all(getattr(plans, name) == usual for name, usual in _DEPTHS.items()) and a_suits & b_suits

    usual = ", ".join(f"{name} {value}" for name, value in _DEPTHS.items())
    return Rule(
        "own_feeding",
        f"{{plans.family}} always has a_sharing {a_sharing}, b_sharing {b_sharing}, {usual}; others need family custom",
        holds,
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
BATCHED_A = Rule(
    "batched_a",
    "{plans.family} needs an A for each of the {workload.batch} batches; only mcast_1d_in1 takes one A for all",
    when=lambda workload: not workload.a_batched,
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
SHARDS_WITHIN_GRID = Rule(
    "shards_within_grid",
    "A's shards lie on {a_layout.grid} cores, beyond the config's {plans.grid_x}x{plans.grid_y} grid",
    lambda case: (case.a_layout.grid_x <= case.plans.grid_x) & (case.a_layout.grid_y <= case.plans.grid_y),
    when=a_is_sharded,
    releases=since("0.72.0", before="0.73.1"),
)
BATCHED_BIAS = Rule(
    "batched_bias",
    "ttnn.linear takes no bias with a batched B; add the bias after ttnn.matmul",
    when=lambda workload: workload.bias and workload.b_batched,
    releases=before("0.71.2"),
    is_unavoidable=True,
)
KNOWN_ACTIVATION = Rule(
    "known_activation",
    "there is no GELU_TANH; use gelu, which differs from it by at most 0.0005",
    when=lambda workload: workload.activation is Activation.GELU_TANH,
    releases=before("0.74.0"),
    is_unavoidable=True,
)
SECOND_OP_RULES = (
    KNOWN_ACTIVATION,
    Rule(
        "sharded_activation",
        "with a sharded input ttnn takes {workload.activation} only as the fused_activation of a program config, "
        "which this call cannot use; choose a config that can, or apply it afterwards",
        lambda case: case.flow.fuses_activation,
        when=lambda workload: workload.activation is not Activation.NONE and input_is_sharded(workload),
    ),
    Rule(
        "core_grid_activation",
        "a call with core_grid cannot apply {workload.activation} when B is batched",
        lambda case: case.core_grid is None,
        when=lambda workload: workload.activation is not Activation.NONE and workload.b_batched,
    ),
    BATCHED_BIAS,
    Rule(
        "bfp4_second_bias",
        "a second op cannot add a bfp4 bias to a batch or to shards; choose a config that fuses it, or another format",
        lambda case: case.flow.fuses_bias or case.workload.b_batched or case.plans.family is Family.REUSE,
        when=lambda workload: (
            workload.bias
            and workload.bias_dtype is DataFormat.BFP4
            and (workload.has_batches or out_is_sharded(workload))
        ),
        releases=before("0.69.0"),
    ),
)
TRANSPOSED_FORMATS = Rule(
    "transposed_formats",
    "a transposed {workload.a_dtype} A is read as if it were {workload.b_dtype}, like B; transpose it beforehand",
    when=lambda workload: workload.transpose_a and workload.a_dtype is not workload.b_dtype,
    releases=before("0.69.0"),
    is_unavoidable=True,
)
PADDING_IN_SHARDS = Rule(
    "padding_in_shards",
    "the padding of A's last tile of K = {workload.k} is multiplied as it lies in the shards, so the result is wrong "
    "unless earlier ops left that padding clean",
    lambda case: a_is_sharded(case.given),
    when=lambda workload: a_is_sharded(workload) and workload.has_padded_k,
    releases=before("0.69.0"),
    remedy="clear it first with ttnn.fill_implicit_tile_padding",
)
SHARDED_OUT_SUBBLOCK = Rule(
    "sharded_out_subblock",
    "a sharded output needs subblock_h 1 or subblock_w equal to per_core_n {plans.per_core_n}, "
    "but the subblock is {plans.subblock_h}x{plans.subblock_w}",
    lambda case: (case.plans.subblock_h == 1) | (case.plans.subblock_w == case.plans.per_core_n),
    when=out_is_sharded,
)
