"""ttnn's MatmulMultiCoreReuseMultiCastProgramConfig: A is multicast along rows of blocks, and B down their columns."""

from collections.abc import Iterator
from dataclasses import replace

from cost_models.families.common import changes, multicast, tiled, tiled_rules
from cost_models.families.common.buffers import shared_by
from cost_models.families.common.case import Case
from cost_models.families.common.completion import complete_tiled, given_grid, given_shards
from cost_models.families.common.definition import Columns, Definition
from cost_models.families.common.rules import BATCHED_A, Rule, placed
from cost_models.plans.arrays import Bools, ceil_div
from cost_models.plans.blocking import Split
from cost_models.plans.dataflow import Arrangement, Buffer, Dataflow
from cost_models.plans.sharding import a_is_column_major, a_is_sharded, b_is_in_place
from cost_models.problem.hardware import Board
from cost_models.problem.releases import Release, before
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Grid, Memory, Sharing


def dataflow(case: Case) -> Dataflow:
    return multicast.dataflow(case, Arrangement.GRID)


def buffers(case: Case) -> tuple[Buffer, ...]:
    return multicast.buffers(case, in0=0 if _a_is_height_sharded(case.workload) else None)


def _a_is_height_sharded(workload: Workload) -> bool:
    return workload.a_memory is Memory.L1_HEIGHT_SHARDED


def _a_is_block_sharded(workload: Workload) -> bool:
    return workload.a_memory is Memory.L1_BLOCK_SHARDED


def _default_takes_shards(case: Case) -> Bools:
    """Whether ttnn's default takes A's shards.

    On one row or column of cores, or told to follow core_grid, it does not count them.
    """
    a, tensor = case.a_layout, case.workload.tensors["a"]
    if not case.is_default or (case.core_grid and changes.DEFAULT_PREFERS_CORE_GRID.holds_on(case.board)):
        return True
    shards = ceil_div(tensor.rows, a.height) * ceil_div(tensor.columns, a.width)
    takes: Bools = (a.grid_x == 1) | (a.grid_y == 1) | (a.cores == shards)
    return takes


RULES = (
    *tiled_rules.RULES,
    BATCHED_A,
    tiled_rules.CORE_WITHIN_M,
    tiled_rules.BLOCKS_FIT_GRID,
    placed("a_memory", Memory.L1_BLOCK_SHARDED, Memory.L1_HEIGHT_SHARDED),
    placed("b_memory", Memory.L1_WIDTH_SHARDED, Memory.DRAM_WIDTH_SHARDED),
    placed("out_memory", Memory.L1_BLOCK_SHARDED),
    *(rule for rule in tiled_rules.TTNN_RULES if rule is not tiled_rules.SHARDED_OUT_FUSES_BATCH),
    replace(tiled_rules.SHARDED_OUT_FUSES_BATCH, checked_since=Release(0, 78)),
    tiled_rules.K_BLOCK_DIVIDES_SHARD,
    Rule(
        "transposed_as_shards",
        "transpose_mcast is {plans.transpose_mcast}, but must be set exactly when A's shards are col_major; "
        "they are {workload.a_shard_orientation}",
        lambda case: case.plans.transpose_mcast == a_is_column_major(case.workload),
        when=_a_is_block_sharded,
    ),
    Rule(
        "default_without_spare_cores",
        "a call with no config needs a shard on every core of a block-sharded A, but A is {a_layout}",
        _default_takes_shards,
        when=_a_is_block_sharded,
    ),
    Rule(
        "height_shards_in_one_column",
        "a height-sharded A needs one column of cores, no transpose_mcast and in0_block_w {workload.k_tiles}, but has "
        "{a_layout.grid} cores, transpose_mcast={plans.transpose_mcast} and in0_block_w {plans.in0_block_w}",
        lambda case: (
            (not case.plans.transpose_mcast and case.a_layout.grid_x == 1)
            & (case.plans.in0_block_w == case.workload.k_tiles)
        ),
        when=_a_is_height_sharded,
    ),
    Rule(
        "sharded_b_untransposed",
        "a sharded B cannot be used with transpose_mcast",
        lambda case: not case.plans.transpose_mcast,
        when=lambda workload: workload.b_memory.is_sharded,
    ),
    Rule(
        "b_buffer_within_shard",
        "B's buffer of {flow.b.depth} blocks of {plans.in0_block_w}x{plans.out_block_w} tiles must lie within "
        "its shard of {workload.k_tiles}x{plans.per_core_n}",
        lambda case: (
            case.flow.b.depth * case.plans.in0_block_w * case.plans.out_block_w
            <= case.workload.k_tiles * case.plans.per_core_n
        ),
        when=lambda workload: workload.b_memory is Memory.L1_WIDTH_SHARDED and not workload.b_batched,
    ),
    Rule(
        "l1_b_beside_block_shards",
        "a B that is sharded in L1 cannot be used with a block-sharded A",
        when=lambda workload: workload.b_memory is Memory.L1_WIDTH_SHARDED and _a_is_block_sharded(workload),
    ),
)
HAZARDS = (
    *tiled_rules.HAZARDS,
    tiled_rules.B_SHARD_READ_ONCE,
    Rule(
        "b_shard_in_blocks",
        "a B that is sharded in L1 hangs or gives wrong data in {flow.k_blocks} K blocks; "
        "use in0_block_w {workload.k_tiles}",
        lambda case: (case.flow.k_blocks == 1) | ((case.flow.k_blocks == 2) & (case.flow.blocks_down == 1)),
        when=b_is_in_place,
    ),
    Rule(
        "a_shard_in_blocks",
        "a height-sharded A gives wrong data when out_block_h {plans.out_block_h} is less than per_core_m "
        "{plans.per_core_m}",
        lambda case: case.flow.out_blocks_down == 1,
        when=_a_is_height_sharded,
    ),
    Rule(
        "narrow_banked_b",
        "a DRAM-sharded B gives wrong data when out_block_w {plans.out_block_w} is less than per_core_n "
        "{plans.per_core_n}",
        lambda case: case.flow.out_blocks_across == 1,
        when=lambda workload: workload.b_memory is Memory.DRAM_WIDTH_SHARDED,
    ),
    Rule(
        "core_within_bank",
        "a DRAM-sharded B gives wrong data when per_core_n {plans.per_core_n} is less than the width of a bank's "
        "shard, {layouts.b.width} tiles",
        lambda case: case.plans.per_core_n >= case.layouts.b.width,
        when=lambda workload: workload.b_memory is Memory.DRAM_WIDTH_SHARDED,
        releases=before("0.81.1"),  # the fix is in no kernel, so its release is not known
    ),
    Rule(
        "batched_banked_b",
        "a DRAM-sharded B gives wrong data after the first of its {workload.batch} batches",
        when=lambda workload: workload.b_memory is Memory.DRAM_WIDTH_SHARDED and workload.b_batched,
    ),
)


def complete(workload: Workload, board: Board, given: Columns) -> Columns:
    transposed = given.get("transpose_mcast", a_is_column_major(workload) and _a_is_block_sharded(workload))
    grid = given_grid(board, given, given_shards(workload, board, given))
    across, down = reversed(grid) if transposed else grid
    filled = complete_tiled(workload, board, given, cores_down=down, cores_across=across)
    return {**filled, "transpose_mcast": transposed}


def splits(workload: Workload, board: Board) -> Iterator[Split]:
    shards = given_shards(workload, board, {})
    for fuse_batch in tiled.batch_fusions(workload):
        for transposed in (False, True):
            most_across, most_down = reversed(board.grid) if transposed else board.grid
            all_widths = multicast.width_splits(workload, board, most_across)
            for down, heights in multicast.height_splits(tiled.rows(workload, fuse_batch), most_down, shards).items():
                for across, widths in all_widths.items():
                    if transposed and down == across == 1 and not a_is_sharded(workload):
                        continue
                    grid = Grid(down, across) if transposed else Grid(across, down)
                    yield Split(
                        grid=Grid(max(grid.x, shards.grid.x), max(grid.y, shards.grid.y)) if shards else grid,
                        cores=down * across,
                        heights=heights,
                        widths=widths,
                        k_blocks=multicast.k_blocks(workload, shards),
                        a_sharing=shared_by(across, Sharing.BROADCAST),
                        b_sharing=shared_by(down, Sharing.BROADCAST),
                        transpose_mcast=transposed,
                        fuse_batch=fuse_batch,
                    )


DEFINITION = Definition(
    dataflow=dataflow,
    buffers=buffers,
    rules=RULES,
    hazards=HAZARDS,
    complete=complete,
    splits=splits,
    reads_bias_as_b=True,
)
