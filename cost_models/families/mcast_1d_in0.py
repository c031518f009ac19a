"""ttnn's 1D config with mcast_in0=True: every core takes all of M and some of N, and A is multicast to them all."""

from collections.abc import Iterator

from cost_models.families.common import multicast, tiled, tiled_rules
from cost_models.families.common.buffers import shared_by
from cost_models.families.common.case import Case
from cost_models.families.common.completion import complete_tiled, given_grid, given_shards
from cost_models.families.common.definition import Columns, Definition
from cost_models.families.common.rules import BATCHED_A, ROW_MAJOR_SHARDS, SHARDED_ALIKE, Rule, out_is_sharded, placed
from cost_models.plans.blocking import Split, exact_cuts
from cost_models.plans.dataflow import Arrangement, Buffer, Dataflow
from cost_models.plans.sharding import a_is_sharded
from cost_models.problem.hardware import Board
from cost_models.problem.releases import Release, before
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Memory, Sharing


def dataflow(case: Case) -> Dataflow:
    return multicast.dataflow(case, Arrangement.LINE)


def buffers(case: Case) -> tuple[Buffer, ...]:
    return multicast.buffers(case, bias_in_place=case.flow.b.in_place)


ONE_ROW_OF_BLOCKS = Rule(
    "one_row_of_blocks",
    "per_core_m {plans.per_core_m} must cover all {flow.m_tiles} tile rows",
    lambda case: case.plans.per_core_m >= case.flow.m_tiles,
    checked_since=Release(0, 71, 2),
)
RULES = (
    *tiled_rules.RULES,
    BATCHED_A,
    ONE_ROW_OF_BLOCKS,
    tiled_rules.BLOCKS_FIT_GRID,
    placed("a_memory", Memory.L1_WIDTH_SHARDED),
    placed("b_memory", Memory.L1_WIDTH_SHARDED),
    placed("out_memory", Memory.L1_WIDTH_SHARDED),
    *tiled_rules.TTNN_RULES,
    tiled_rules.K_BLOCK_DIVIDES_SHARD,
    ROW_MAJOR_SHARDS,
    Rule(
        "shards_fit_grid",
        "A has {a_layout.cores} shards, but the grid has only {grid_cores} cores to send them",
        lambda case: case.a_layout.cores <= case.grid_cores,
        when=a_is_sharded,
    ),
    SHARDED_ALIKE,
    Rule(
        "sharded_out_height",
        "a sharded output needs per_core_m {plans.per_core_m} equal to the {flow.m_tiles} tile rows",
        lambda case: case.plans.per_core_m == case.flow.m_tiles,
        when=out_is_sharded,
    ),
)
BEYOND_M = (
    Rule(
        "block_beyond_m",
        "per_core_m {plans.per_core_m} leaves a whole out block of height {plans.out_block_h} below the "
        "{flow.m_tiles} tile rows, which is written over the tensor that follows the output",
        lambda case: case.plans.per_core_m - case.plans.out_block_h < case.flow.m_tiles,
    ),
    Rule(
        "rows_beyond_m",
        "per_core_m {plans.per_core_m} exceeds the {flow.m_tiles} tile rows, and the spare rows are written over the "
        "tensor that follows the output (tt-metal issues 26707 and 43829)",
        lambda case: case.plans.per_core_m <= case.flow.m_tiles,
        releases=before("0.71.2"),
    ),
)
HAZARDS = (*tiled_rules.HAZARDS, tiled_rules.B_SHARD_READ_ONCE, tiled_rules.SHARDS_IN_GRID_ORDER, *BEYOND_M)


def complete(workload: Workload, board: Board, given: Columns) -> Columns:
    shards = given_shards(workload, board, given)
    cores = shards.cores if shards else given_grid(board, given).cores
    return complete_tiled(workload, board, given, cores_down=1, cores_across=cores)


def splits(workload: Workload, board: Board) -> Iterator[Split]:
    shards = given_shards(workload, board, {})
    for fuse_batch in tiled.batch_fusions(workload):
        for cores, widths in multicast.width_splits(workload, board, board.grid.cores).items():
            yield Split(
                grid=multicast.line_grid(cores, board, shards),
                cores=cores,
                heights=exact_cuts(tiled.rows(workload, fuse_batch)),
                widths=widths,
                k_blocks=multicast.k_blocks(workload, shards),
                a_sharing=shared_by(cores, Sharing.BROADCAST),
                b_sharing=Sharing.PARTITIONED,
                fuse_batch=fuse_batch,
            )


DEFINITION = Definition(
    dataflow=dataflow,
    buffers=buffers,
    rules=RULES,
    hazards=HAZARDS,
    complete=complete,
    splits=splits,
)
