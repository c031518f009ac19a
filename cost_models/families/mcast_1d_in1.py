"""ttnn's 1D config with mcast_in0=False: every core takes some of M and all of N, and B is multicast to them all."""

from collections.abc import Iterator
from dataclasses import replace

from cost_models.families.common import changes, multicast, tiled, tiled_rules
from cost_models.families.common.buffers import shared_by
from cost_models.families.common.case import Case
from cost_models.families.common.completion import complete_tiled, given_grid, given_shards
from cost_models.families.common.definition import Columns, Definition
from cost_models.families.common.rules import (
    ROW_MAJOR_SHARDS,
    SHARDED_ALIKE,
    Rule,
    input_is_sharded,
    out_is_sharded,
    placed,
)
from cost_models.plans.arrays import Bools, select
from cost_models.plans.blocking import Split
from cost_models.plans.dataflow import Arrangement, Buffer, Dataflow
from cost_models.plans.sharding import a_is_sharded
from cost_models.problem.hardware import Board
from cost_models.problem.releases import Release, before
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Memory, Sharing


def dataflow(case: Case) -> Dataflow:
    """One A for all batches stays in L1 after the first, unless later out blocks overwrite rows that are needed."""
    flow = multicast.dataflow(case, Arrangement.LINE)
    if case.workload.a_batched:
        return flow
    copies = flow.out_blocks_across * select(_revisits_rows(flow), flow.batch_loops, 1)
    return replace(flow, a=replace(flow.a, copies=copies, is_held=True))


def buffers(case: Case) -> tuple[Buffer, ...]:
    """A's shard is used in place if its blocks are needed once each and in order. If not, it is copied whole."""
    all_rows = case.plans.per_core_m * case.workload.k_tiles
    if not a_is_sharded(case.workload):
        return multicast.buffers(case, in0=None if case.workload.a_batched else all_rows)
    copied = case.flow.k_blocks > 1
    if not changes.SHARD_IS_NEVER_REREAD.holds_on(case.board):
        copied = copied | _revisits_rows(case.flow)
    return multicast.buffers(case, in0=select(copied, all_rows, 0))


def _revisits_rows(flow: Dataflow) -> Bools:
    return (flow.out_blocks_down > 1) & (flow.out_blocks_across > 1)


RULES = (
    *tiled_rules.RULES,
    tiled_rules.CORE_WITHIN_M,
    Rule(
        "one_column_of_blocks",
        "per_core_n {plans.per_core_n} must cover all {workload.n_tiles} tile columns",
        lambda case: case.plans.per_core_n >= case.workload.n_tiles,
        checked_since=Release(0, 78),
    ),
    Rule(
        "no_empty_out_block",
        "per_core_n {plans.per_core_n} leaves a whole out block of width {plans.out_block_w} beyond the "
        "{workload.n_tiles} tile columns",
        lambda case: case.plans.per_core_n - case.plans.out_block_w < case.workload.n_tiles,
        checked_since=Release(0, 78),
    ),
    Rule(
        "one_a_interleaved",
        "one A for all {workload.batch} batches needs both inputs interleaved",
        when=lambda workload: not workload.a_batched and input_is_sharded(workload),
    ),
    tiled_rules.BLOCKS_FIT_GRID,
    placed("a_memory", Memory.L1_HEIGHT_SHARDED),
    placed("b_memory"),
    placed("out_memory", Memory.L1_HEIGHT_SHARDED),
    *tiled_rules.TTNN_RULES,
    ROW_MAJOR_SHARDS,
    SHARDED_ALIKE,
    Rule(
        "sharded_out_width",
        "a sharded output needs per_core_n {plans.per_core_n} equal to the {workload.n_tiles} tile columns",
        lambda case: case.plans.per_core_n == case.workload.n_tiles,
        when=out_is_sharded,
    ),
)
HAZARDS = (
    *tiled_rules.HAZARDS,
    tiled_rules.SHARDS_IN_GRID_ORDER,
    Rule(
        "revisited_shard_rows",
        "a height-sharded A with one K block gives wrong data when a core has several rows and "
        "columns of out blocks, here {flow.out_blocks_down}x{flow.out_blocks_across} (tt-metal issue 50975)",
        lambda case: (case.flow.k_blocks > 1) | (case.flow.out_blocks_down == 1) | (case.flow.out_blocks_across == 1),
        when=a_is_sharded,
        releases=changes.SHARD_IS_NEVER_REREAD.releases,
    ),
    Rule(
        "one_a_in_blocks",
        "one A for all batches hangs when a core has several out blocks, here "
        "{flow.out_blocks_down}x{flow.out_blocks_across} (tt-metal issue 57183)",
        lambda case: case.flow.out_blocks_down * case.flow.out_blocks_across == 1,
        when=lambda workload: not workload.a_batched,
        releases=before("0.81.1"),
    ),
)


def complete(workload: Workload, board: Board, given: Columns) -> Columns:
    return complete_tiled(workload, board, given, cores_down=given_grid(board, given).cores, cores_across=1)


def splits(workload: Workload, board: Board) -> Iterator[Split]:
    shards = given_shards(workload, board, {})
    for fuse_batch in tiled.batch_fusions(workload):
        for cores, heights in multicast.height_splits(
            tiled.rows(workload, fuse_batch), board.grid.cores, shards
        ).items():
            yield Split(
                grid=multicast.line_grid(cores, board, shards),
                cores=cores,
                heights=heights,
                widths=multicast.width_splits(workload, board, 1)[1],
                k_blocks=multicast.k_blocks(workload, shards),
                a_sharing=Sharing.PARTITIONED,
                b_sharing=shared_by(cores, Sharing.BROADCAST),
                fuse_batch=fuse_batch,
            )


DEFINITION = Definition(
    dataflow=dataflow, buffers=buffers, rules=RULES, hazards=HAZARDS, complete=complete, splits=splits
)
