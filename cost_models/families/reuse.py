"""ttnn's MatmulMultiCoreReuseProgramConfig: full-width blocks of every batch are dealt to cores that share nothing."""

from collections.abc import Iterator
from dataclasses import replace

from cost_models.families.common.buffers import (
    accumulates_in_l1,
    buffers_of,
    partial_tile_bytes,
    partials_differ,
    shared_by,
)
from cost_models.families.common.case import Case
from cost_models.families.common.completion import complete_subblock, given_grid, given_shards
from cost_models.families.common.definition import Columns, Definition
from cost_models.families.common.rules import (
    BATCHED_A,
    GRID_FITS_DEVICE,
    K_BLOCK_DIVIDES_K,
    PADDING_IN_SHARDS,
    SECOND_OP_RULES,
    SHARD_HEIGHT,
    SHARDED_ALIKE,
    SHARDED_OUT_SUBBLOCK,
    SHARDS_WITHIN_GRID,
    SUBBLOCK_RULES,
    TRANSPOSED_FORMATS,
    UNTRANSPOSED_SHARDS,
    Rule,
    fed_by,
    out_is_sharded,
    placed,
)
from cost_models.plans.arrays import Bools, Ints, ceil_div, least, select
from cost_models.plans.blocking import Cut, Split, divisors, single_block
from cost_models.plans.conditions import EVERY_RELEASE
from cost_models.plans.dataflow import Arrangement, Buffer, Dataflow, Feed
from cost_models.plans.sharding import a_is_sharded, b_is_in_place
from cost_models.problem.hardware import Board
from cost_models.problem.releases import Release, before, since
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Grid, Memory, Sharing

SKIPS_BLOCKS = before("0.81.1")


def dataflow(case: Case) -> Dataflow:
    """A block that spans several batches is worked through one batch at a time."""
    workload, plans = case.workload, case.plans
    height = least(plans.per_core_m, workload.m_tiles)
    down, across = ceil_div(workload.m_tiles, height), ceil_div(workload.n_tiles, plans.per_core_n)
    blocks = ceil_div(workload.batch * workload.m_tiles, plans.per_core_m) * across
    available = case.a_layout.cores if a_is_sharded(workload) else plans.grid_x * plans.grid_y
    cores = least(blocks, available)
    k_blocks = ceil_div(workload.k_tiles, plans.in0_block_w)
    l1_accumulation = accumulates_in_l1(case, k_blocks)
    a_in_place, b_in_place = a_is_sharded(workload), b_is_in_place(workload)
    b_consumers = least(down, cores)
    return Dataflow(
        arrangement=Arrangement.SPREAD,
        transposed=True,
        line_cores=plans.grid_y,
        m_tiles=workload.m_tiles,
        blocks_down=down,
        blocks_across=across,
        cores=cores,
        core_m_tiles=height,
        core_n_tiles=plans.per_core_n,
        batch_loops=ceil_div(blocks, cores) * ceil_div(plans.per_core_m, height),
        out_blocks_down=1,
        out_blocks_across=1,
        k_blocks=k_blocks,
        l1_accumulation=l1_accumulation,
        partial_tile_bytes=partial_tile_bytes(workload, l1_accumulation),
        zeroes_k_padding=not a_in_place,
        fuses_bias=False,
        fuses_activation=False,
        a=Feed(
            sharing=plans.a_sharing,
            consumers=1,
            panels=cores,
            in_place=a_in_place,
            noc=0,
            writes_output=False,
            depth=2,
            bytes_per_copy=workload.a_bytes,
            copies=0 if a_in_place else across,
        ),
        b=Feed(
            sharing=plans.b_sharing,
            consumers=b_consumers,
            panels=ceil_div(cores, b_consumers),
            in_place=b_in_place,
            noc=1,
            writes_output=True,
            depth=2,
            bytes_per_copy=workload.b_bytes,
            copies=0 if b_in_place else down * (1 if workload.b_batched else workload.batch),
        ),
    )


def buffers(case: Case) -> tuple[Buffer, ...]:
    plans, flow = case.plans, case.flow
    block = plans.per_core_m * plans.per_core_n
    a_blocks = flow.a.depth * plans.in0_block_w * flow.core_m_tiles
    return buffers_of(
        case,
        in0=0 if flow.a.in_place else a_blocks,
        in1=0 if flow.b.in_place else flow.b.depth * plans.in0_block_w * plans.per_core_n,
        out=0 if out_is_sharded(case.workload) else block,
        partials=select(partials_differ(case), block, 0),
        bias=0,
        in0_transposed=a_blocks,
    )


def _blocks(case: Case) -> Ints:
    blocks: Ints = ceil_div(case.workload.batch * case.workload.m_tiles, case.plans.per_core_m)
    return blocks


def _splits_batches_evenly(case: Case) -> Bools:
    m_tiles, per_core_m = case.workload.m_tiles, case.plans.per_core_m
    return (m_tiles % per_core_m == 0) | (
        (per_core_m % m_tiles == 0) & (case.workload.batch * m_tiles % per_core_m == 0)
    )


def _has_lone_bias(workload: Workload) -> bool:
    """Whether there is a bias beside an unbatched B.

    With a batched B, ttnn adds the bias afterwards whatever the config.
    """
    return workload.bias and not workload.b_batched


def _out_is_beside_a(case: Case) -> Bools:
    a, out = case.a_layout, case.layouts.out
    beside: Bools = (out.grid_x == a.grid_x) & (out.grid_y == a.grid_y) & (out.by_columns == a.by_columns)
    return beside


def _own_call_multiplies_padding(case: Case) -> bool:
    """Whether the user's own call already multiplies A's padding. With an unbatched B, a 1D config would clear it."""
    return a_is_sharded(case.given) and case.workload.b_batched


RULES = (
    GRID_FITS_DEVICE,
    K_BLOCK_DIVIDES_K,
    *SUBBLOCK_RULES,
    Rule(
        "full_width",
        "per_core_n {plans.per_core_n} must equal the {workload.n_tiles} tile columns",
        lambda case: case.plans.per_core_n == case.workload.n_tiles,
    ),
    Rule(
        "even_batches",
        "per_core_m {plans.per_core_m} must divide a batch's {workload.m_tiles} tile rows, or be a number of whole "
        "batches that divides all {workload.batch}",
        _splits_batches_evenly,
    ),
    Rule(
        "one_out_block",
        "the out block is {plans.out_block_h}x{plans.out_block_w}, but reuse always works in blocks of "
        "{flow.core_m_tiles}x{flow.core_n_tiles}",
        lambda case: (
            (case.plans.out_block_h == case.flow.core_m_tiles) & (case.plans.out_block_w == case.plans.per_core_n)
        ),
    ),
    Rule(
        "batched_b",
        "reuse needs a B for each of the {workload.batch} batches",
        when=lambda workload: workload.has_batches and not workload.b_batched,
    ),
    placed("a_memory", Memory.L1_HEIGHT_SHARDED),
    placed("b_memory", Memory.L1_HEIGHT_SHARDED),
    placed("out_memory", Memory.L1_HEIGHT_SHARDED),
    UNTRANSPOSED_SHARDS,
    SHARD_HEIGHT,
    SHARDED_ALIKE,
    SHARDED_OUT_SUBBLOCK,
    SHARDS_WITHIN_GRID,
    BATCHED_A,
    fed_by(Sharing.PARTITIONED, Sharing.REPLICATED),
    *SECOND_OP_RULES,
    Rule(
        "no_bias",
        "reuse takes no bias with an unbatched B",
        when=_has_lone_bias,
        releases=since("0.74.0", before="0.75.0"),
    ),
    Rule(
        "block_for_each_shard",
        "A's {a_layout.cores} cores must each have a block, but only {flow.cores} do",
        lambda case: case.flow.cores == case.a_layout.cores,
        when=a_is_sharded,
    ),
    Rule(
        "blocks_fill_shards",
        "with a sharded B, all {flow.cores} cores must take equally many blocks of {plans.per_core_m} tile rows",
        lambda case: _blocks(case) % case.flow.cores == 0,
        when=b_is_in_place,
        checked_since=Release(0, 73, 1),
    ),
    Rule(
        "out_shards_fit_grid",
        "output shards of {plans.per_core_m} tile rows need more than the grid's {grid_cores} cores",
        lambda case: _blocks(case) <= case.grid_cores,
        when=out_is_sharded,
    ),
    Rule(
        "one_k_block",
        "a sharded A needs in0_block_w {plans.in0_block_w} equal to the {workload.k_tiles} tiles of K",
        lambda case: case.plans.in0_block_w == case.workload.k_tiles,
        when=a_is_sharded,
    ),
    Rule(
        "sharded_b_whole_batches",
        "a sharded B needs per_core_m {plans.per_core_m} to be whole batches of {workload.m_tiles} tile rows",
        lambda case: case.plans.per_core_m % case.workload.m_tiles == 0,
        when=b_is_in_place,
    ),
)
HAZARDS = (
    Rule(
        "partial_batches_in_turn",
        "the output is corrupt when a core takes {flow.batch_loops} blocks in turn and per_core_m "
        "{plans.per_core_m} is less than a batch's {workload.m_tiles} tile rows (tt-metal issues 54798 and 57359)",
        lambda case: (case.plans.per_core_m >= case.workload.m_tiles) | (case.flow.batch_loops == 1),
        releases=SKIPS_BLOCKS,
    ),
    Rule("dropped_bias", "reuse leaves out the bias without a word", when=_has_lone_bias, releases=before("0.74.0")),
    Rule(
        "out_beside_shards",
        "the cores that hold A ({a_layout}) compute, but the config's grid puts the output's shards on others "
        "({layouts.out}), which get wrong data",
        _out_is_beside_a,
        when=lambda workload: a_is_sharded(workload) and out_is_sharded(workload),
    ),
    TRANSPOSED_FORMATS,
    replace(PADDING_IN_SHARDS.holding(_own_call_multiplies_padding), releases=EVERY_RELEASE),
    Rule(
        "batches_share_partials",
        "the packer cannot accumulate {flow.k_blocks} K blocks in place when per_core_m {plans.per_core_m} spans "
        "several batches; use per_core_m {workload.m_tiles}, or at most 2 K blocks",
        lambda case: (case.plans.per_core_m <= case.workload.m_tiles) | (case.flow.k_blocks <= 2),
        when=lambda workload: workload.packer_l1_acc,
    ),
    Rule(
        "b_shard_read_once",
        "a B that is sharded in L1 is handed to the math once, so the {flow.cores} cores hang on a second block of "
        "{plans.per_core_m} tile rows",
        lambda case: _blocks(case) == case.flow.cores,
        when=b_is_in_place,
    ),
)


def complete(workload: Workload, board: Board, given: Columns) -> Columns:
    shards = given_shards(workload, board, given)
    grid = given_grid(board, given, shards)
    per_core_m = given.get("per_core_m", shards.height if shards else workload.m_tiles)
    per_core_n = given.get("per_core_n", workload.n_tiles)
    height = least(per_core_m, workload.m_tiles)
    return {
        "grid_x": grid.x,
        "grid_y": grid.y,
        "in0_block_w": given.get("in0_block_w", shards.width if shards else 1),
        "per_core_m": per_core_m,
        "per_core_n": per_core_n,
        "out_block_h": height,
        "out_block_w": per_core_n,
        **complete_subblock(workload, given, height, per_core_n),
        "fuse_batch": False,
        "a_sharing": Sharing.PARTITIONED,
        "b_sharing": shared_by(ceil_div(workload.m_tiles, height), Sharing.REPLICATED),
    }


def _grids(blocks: int, board: Board) -> dict[int, Grid]:
    """The smallest grid for each number of blocks to a core."""
    grids = [Grid(x, y) for x in range(1, board.grid.x + 1) for y in range(1, board.grid.y + 1)]
    return {ceil_div(blocks, grid.cores): grid for grid in sorted(grids, key=lambda grid: (-grid.cores, grid.x))}


def _placements(workload: Workload, board: Board) -> Iterator[tuple[int, Grid]]:
    """Each (per_core_m, grid). Only interleaved blocks may be taken in turn, on older releases only whole batches."""
    m_tiles, rows = workload.m_tiles, workload.batch * workload.m_tiles
    if shards := given_shards(workload, board, {}):
        yield shards.height, shards.grid
        return
    several = () if workload.is_interleaved else divisors(workload.batch)[1:]
    for per_core_m in (*divisors(m_tiles), *(batches * m_tiles for batches in several)):
        for turns, grid in _grids(rows // per_core_m, board).items():
            if turns == 1 or (workload.is_interleaved and (per_core_m == m_tiles or not board.may_run(SKIPS_BLOCKS))):
                yield per_core_m, grid


def splits(workload: Workload, board: Board) -> Iterator[Split]:
    for per_core_m, grid in _placements(workload, board):
        height = min(per_core_m, workload.m_tiles)
        one_k_block = a_is_sharded(workload) or per_core_m > height  # several batches would share one ring of partials
        yield Split(
            grid=grid,
            cores=min(grid.cores, ceil_div(workload.batch * workload.m_tiles, per_core_m)),
            heights=tuple(Cut(per_core_m, height, cut.subblock) for cut in single_block(height)),
            widths=single_block(workload.n_tiles),
            k_blocks=(workload.k_tiles,) if one_k_block else divisors(workload.k_tiles),
            a_sharing=Sharing.PARTITIONED,
            b_sharing=shared_by(ceil_div(workload.m_tiles, height), Sharing.REPLICATED),
            fuse_batch=False,
        )


DEFINITION = Definition(
    dataflow=dataflow, buffers=buffers, rules=RULES, hazards=HAZARDS, complete=complete, splits=splits
)
