"""ttnn's 1D config with mcast_in0=True: every core takes all of M and some of N, and A is multicast to them all."""

from collections.abc import Iterator

from cost_models.blocking import Layout, exact_cuts
from cost_models.dataflow import Buffer, Dataflow
from cost_models.families import tiled
from cost_models.families.definition import Columns, Definition, shared_by
from cost_models.hardware import Board
from cost_models.plan import Plans
from cost_models.rules import SHARDED_ALIKE, Case, Rule, out_is_sharded, placed
from cost_models.vocabulary import Memory, Sharing
from cost_models.workload import Workload


def dataflow(workload: Workload, board: Board, plans: Plans) -> Dataflow:
    return tiled.line_dataflow(workload, plans)


def buffers(case: Case) -> tuple[Buffer, ...]:
    return tiled.buffers(case, bias_in_place=case.flow.b.in_place)


RULES = (
    *tiled.RULES,
    Rule(
        "one_row_of_blocks",
        "per_core_m {plans.per_core_m} must cover all {flow.m_tiles} tile rows",
        lambda case: case.plans.per_core_m >= case.flow.m_tiles,
    ),
    tiled.BLOCKS_FIT_GRID,
    placed("a_memory", Memory.L1_WIDTH_SHARDED),
    placed("b_memory", Memory.L1_WIDTH_SHARDED),
    placed("out_memory", Memory.L1_WIDTH_SHARDED),
    *tiled.SHARDED_RULES,
    tiled.K_BLOCK_DIVIDES_SHARD,
    tiled.ROW_MAJOR_SHARDS,
    SHARDED_ALIKE,
    Rule(
        "sharded_out_height",
        "a sharded output needs per_core_m {plans.per_core_m} equal to the {flow.m_tiles} tile rows",
        lambda case: case.plans.per_core_m == case.flow.m_tiles,
        when=out_is_sharded,
    ),
)


def complete(workload: Workload, board: Board, given: Columns) -> Columns:
    shards = tiled.given_shards(workload, board, given)
    cores = shards.cores if shards else tiled.given_grid(board, given).cores
    return tiled.complete(workload, board, given, cores_down=1, cores_across=cores)


def layouts(workload: Workload, board: Board) -> Iterator[Layout]:
    shards = tiled.given_shards(workload, board, {})
    for fuse_batch in tiled.batch_fusions(workload):
        m_tiles = tiled.rows(workload, fuse_batch)
        heights = exact_cuts(m_tiles) if not workload.is_interleaved else tiled.whole_side(m_tiles)
        for cores, widths in tiled.width_splits(workload, board.grid.cores).items():
            yield Layout(
                grid=tiled.line_grid(cores, board, shards),
                cores=cores,
                heights=heights,
                widths=widths,
                k_blocks=tiled.k_blocks(workload, shards),
                a_sharing=shared_by(cores, Sharing.BROADCAST),
                b_sharing=Sharing.PARTITIONED,
                fuse_batch=fuse_batch,
            )


DEFINITION = Definition(
    dataflow=dataflow,
    buffers=buffers,
    rules=RULES,
    hazards=(tiled.NARROW_SHARDED_OUT,),
    complete=complete,
    layouts=layouts,
)
