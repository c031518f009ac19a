"""The rules and hazards that the 2D, 1D and custom families share."""

from cost_models.families.common import changes
from cost_models.families.common.multicast import RELU_CLIPS_A, relu_meets_transposed_a
from cost_models.families.common.rules import (
    GRID_FITS_DEVICE,
    K_BLOCK_DIVIDES_K,
    PADDING_IN_SHARDS,
    SECOND_OP_RULES,
    SHARD_HEIGHT,
    SHARDED_OUT_SUBBLOCK,
    SHARDS_WITHIN_GRID,
    SUBBLOCK_RULES,
    TRANSPOSED_FORMATS,
    UNTRANSPOSED_SHARDS,
    Rule,
    divides,
    fed_by,
    out_is_sharded,
)
from cost_models.families.common.tiled import can_fuse_transposed_a
from cost_models.plans.arrays import Bools, negated
from cost_models.plans.batch import Plans
from cost_models.plans.dataflow import Arrangement, Dataflow
from cost_models.plans.sharding import a_is_sharded, b_is_in_place
from cost_models.problem.releases import Release, before
from cost_models.vocabulary import Sharing


def _blocks_fit_grid(plans: Plans, flow: Dataflow) -> Bools:
    if flow.arrangement is Arrangement.LINE:
        return flow.cores <= plans.grid_x * plans.grid_y
    across, down = (plans.grid_y, plans.grid_x) if flow.transposed else (plans.grid_x, plans.grid_y)
    return (flow.blocks_across <= across) & (flow.blocks_down <= down)


RULES = (
    GRID_FITS_DEVICE,
    K_BLOCK_DIVIDES_K,
    *SUBBLOCK_RULES,
    divides("block_divides_core_m", "out_block_h", "per_core_m"),
    divides("block_divides_core_n", "out_block_w", "per_core_n"),
    Rule(
        "fused_batch_shares_b",
        "fuse_batch needs one B for all batches, but there are {workload.batch}",
        lambda case: not case.plans.fuse_batch,
        when=lambda workload: workload.b_batched,
    ),
    Rule(
        "fused_batch_transposed_a",
        "fuse_batch with transpose_a needs one tile row in each batch, but there are {workload.m_tiles}",
        lambda case: not case.plans.fuse_batch,
        when=lambda workload: not can_fuse_transposed_a(workload),
    ),
)
CORE_WITHIN_M = Rule(
    "core_within_m",
    "per_core_m {plans.per_core_m} must not exceed the {flow.m_tiles} tile rows",
    lambda case: case.plans.per_core_m <= case.flow.m_tiles,
    checked_since=Release(0, 79),
)
BLOCKS_FIT_GRID = Rule(
    "blocks_fit_grid",
    "per-core blocks of {plans.per_core_m}x{plans.per_core_n} tiles make {flow.blocks_down} down and "
    "{flow.blocks_across} across, which a {plans.grid_x}x{plans.grid_y} grid cannot hold "
    "(transpose_mcast={plans.transpose_mcast})",
    lambda case: _blocks_fit_grid(case.plans, case.flow),
)
SHARDED_OUT_FUSES_BATCH = Rule(
    "sharded_out_fuses_batch",
    "a sharded output cannot hold a loop over {workload.batch} batches, and needs fuse_batch",
    lambda case: case.plans.fuse_batch,
    when=lambda workload: out_is_sharded(workload) and workload.has_batches,
)
TTNN_RULES = (
    fed_by(Sharing.BROADCAST, Sharing.BROADCAST),
    *SECOND_OP_RULES,
    SHARDS_WITHIN_GRID,
    Rule(
        "shards_near_grid",
        "A's shards lie on {a_layout.grid} cores, more than one beyond the config's {plans.grid_x}x{plans.grid_y} grid",
        lambda case: (case.a_layout.grid_x <= case.plans.grid_x + 1) & (case.a_layout.grid_y <= case.plans.grid_y + 1),
        when=a_is_sharded,
        releases=before("0.72.0"),
    ),
    UNTRANSPOSED_SHARDS,
    SHARD_HEIGHT,
    Rule(
        "sharded_a_fuses_batch",
        "a sharded A needs fuse_batch",
        lambda case: case.plans.fuse_batch,
        when=a_is_sharded,
    ),
    SHARDED_OUT_SUBBLOCK,
    Rule(
        "sharded_out_block",
        "a sharded output needs out_block_h 1 or out_block_w equal to per_core_n {plans.per_core_n}, "
        "but the out block is {plans.out_block_h}x{plans.out_block_w}",
        lambda case: (case.plans.out_block_h == 1) | (case.plans.out_block_w == case.plans.per_core_n),
        when=out_is_sharded,
    ),
    SHARDED_OUT_FUSES_BATCH,
)
K_BLOCK_DIVIDES_SHARD = Rule(
    "k_block_divides_shard",
    "in0_block_w {plans.in0_block_w} must divide the width of A's shards, {a_layout.width} tiles",
    lambda case: case.a_layout.width % case.plans.in0_block_w == 0,
    when=a_is_sharded,
)
HAZARDS = (
    Rule(
        "narrow_sharded_out",
        "a sharded output gets wrong data when out_block_w {plans.out_block_w} is less than per_core_n "
        "{plans.per_core_n} (tt-metal issue 58046)",
        lambda case: case.plans.out_block_w >= case.plans.per_core_n,
        when=out_is_sharded,
        releases=changes.NARROW_BLOCKS_SHARE_OUT.releases,
    ),
    Rule(
        "relu_clips_transposed_a",
        "a fused relu also clips the last K block of a transposed A; apply it afterwards",
        lambda case: not case.flow.fuses_activation,
        when=relu_meets_transposed_a,
        releases=RELU_CLIPS_A,
    ),
    TRANSPOSED_FORMATS,
    PADDING_IN_SHARDS,
)
B_SHARD_READ_ONCE = Rule(
    "b_shard_read_once",
    "a B that is sharded in L1 is handed to the math once, so a core hangs on a second out block or batch; here it has "
    "{flow.out_blocks_down}x{flow.out_blocks_across} out blocks and {flow.batch_loops} batches",
    lambda case: case.flow.out_blocks_down * case.flow.out_blocks_across * case.flow.batch_loops == 1,
    when=b_is_in_place,
)
SHARDS_IN_GRID_ORDER = Rule(
    "shards_in_grid_order",
    "A is {a_layout}, but the config counts cores in rows of {plans.grid_x}, "
    "and so reads wrong data (tt-metal issue 20265)",
    lambda case: (
        ((case.plans.grid_x == case.a_layout.grid_x) & negated(case.a_layout.by_columns))
        | ((case.a_layout.grid_y == 1) & (case.plans.grid_x >= case.a_layout.cores))
    ),
    when=a_is_sharded,
)
