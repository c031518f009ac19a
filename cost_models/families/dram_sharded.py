"""ttnn's DRAM-sharded config, for one tile row: workers beside the banks stream B, and A's owners multicast in turn.

The config has no grid, out block or subblock. A plan holds the device's grid and the sizes that ttnn derives, and its
per_core_n is only the width of the output's shards.
"""

from collections.abc import Iterator

from cost_models.families.common.buffers import buffers_of, partial_tile_bytes, partials_differ, shared_by
from cost_models.families.common.case import Case
from cost_models.families.common.changes import GATHER_IS_A_BUFFER
from cost_models.families.common.completion import given_shards
from cost_models.families.common.definition import Columns, Definition
from cost_models.families.common.rules import (
    K_BLOCK_DIVIDES_K,
    KNOWN_ACTIVATION,
    PADDING_IN_SHARDS,
    ROW_MAJOR_SHARDS,
    UNBATCHED_B,
    UNTRANSPOSED_SHARDS,
    Rule,
    fed_by,
)
from cost_models.plans.arrays import Bools, Figure, Ints, ceil_div, common_divisor, greatest, negated, select, uniform
from cost_models.plans.blocking import Cut, Split, divisors, largest_divisor
from cost_models.plans.dataflow import Arrangement, Buffer, Dataflow, Feed
from cost_models.plans.distinct import per_distinct
from cost_models.plans.sharding import a_is_sharded
from cost_models.problem.hardware import Board
from cost_models.problem.releases import before
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, ChipName, Memory, Sharing

MOST_WORKERS_PER_BANK = {ChipName.WORMHOLE: 1, ChipName.BLACKHOLE: 3}
# The core beside each Blackhole bank, on ttnn's mock p150. A card's second column may be one further left or right.
FIRST_READERS = ((0, 9), (0, 0), (0, 7), (0, 3), (6, 9), (6, 1), (6, 6), (6, 4))
PLACEMENT = (Memory.L1_WIDTH_SHARDED, Memory.DRAM_WIDTH_SHARDED, Memory.L1_WIDTH_SHARDED)


def worker_tiles(workload: Workload, board: Board, workers_per_bank: int) -> Figure:
    """The tile columns of B that one worker streams."""
    return ceil_div(workload.n_tiles, board.dram_banks * workers_per_bank)


def _block(width: int, dst_tiles: int) -> tuple[int, int]:
    """(out_block_w, subblock_w): ttnn pads a worker's columns where a wider subblock covers them in fewer steps."""
    sides = range(largest_divisor(width, dst_tiles), dst_tiles + 1)
    side = min(sides, key=lambda side: ceil_div(width, side))
    return side * ceil_div(width, side), side


def _gathered_tiles(case: Case) -> Ints:
    """A K block that is wider than A's shards is assembled before it is sent."""
    k_block = case.plans.in0_block_w
    return select(a_is_sharded(case.workload) and k_block > case.a_layout.width, k_block, 0)


def dataflow(case: Case) -> Dataflow:
    workload, board, plans = case.workload, case.board, case.plans
    width = worker_tiles(workload, board, plans.workers_per_bank)
    workers = ceil_div(workload.n_tiles, width)
    m_tiles = workload.batch * workload.m_tiles
    k_blocks = ceil_div(workload.k_tiles, plans.in0_block_w)
    l1_accumulation = workload.packer_l1_acc and k_blocks > 1
    scratch_tiles = 0 if GATHER_IS_A_BUFFER.holds_on(board) else _gathered_tiles(case)
    return Dataflow(
        arrangement=Arrangement.BANKS,
        transposed=False,
        m_tiles=m_tiles,
        blocks_down=1,
        blocks_across=workers,
        cores=workers,
        core_m_tiles=m_tiles,
        core_n_tiles=width,
        batch_loops=1,
        out_blocks_down=ceil_div(m_tiles, plans.out_block_h),
        out_blocks_across=1,
        k_blocks=k_blocks,
        l1_accumulation=l1_accumulation,
        partial_tile_bytes=partial_tile_bytes(workload, l1_accumulation),
        scratch_bytes=scratch_tiles * workload.a_dtype.tile_bytes,
        zeroes_k_padding=board.release not in PADDING_IN_SHARDS.releases,
        fuses_bias=workload.bias,
        fuses_activation=workload.activation is not Activation.NONE,
        a=Feed(
            sharing=plans.a_sharing,
            consumers=workers,
            panels=1,
            in_place=a_is_sharded(workload),
            noc=1,
            writes_output=False,
            depth=select(k_blocks > 1, 2, 1),
            bytes_per_copy=workload.a_bytes,
            copies=0 if a_is_sharded(workload) else 1,
        ),
        b=Feed(
            sharing=plans.b_sharing,
            consumers=1,
            panels=workers,
            in_place=False,
            noc=0,
            writes_output=True,
            depth=select(k_blocks > 1, 3, 1),
            bytes_per_copy=workload.b_bytes,
            copies=1,
            prefetches=True,
        ),
    )


def buffers(case: Case) -> tuple[Buffer, ...]:
    plans, flow = case.plans, case.flow
    block = plans.out_block_h * plans.out_block_w
    a_blocks: Ints = flow.a.depth * plans.in0_block_w * plans.out_block_h
    gathered = _gathered_tiles(case) if GATHER_IS_A_BUFFER.holds_on(case.board) else 0
    return buffers_of(
        case,
        in0=a_blocks + gathered,
        in1=flow.b.depth * plans.in0_block_w * flow.core_n_tiles,
        out=block,
        partials=select(partials_differ(case), block, 0),
        bias=plans.out_block_w,
    )


def _is_placed(workload: Workload) -> bool:
    return (workload.a_memory, workload.b_memory, workload.out_memory) == PLACEMENT


def _no_shard_is_empty(case: Case) -> Bools:
    is_filled: Bools = (case.a_layout.cores - 1) * case.a_layout.width < case.workload.k_tiles
    return is_filled


def _workers_have_shards(case: Case) -> Bools:
    """A bank's last workers may have only padding. ttnn refuses those that are narrower than a shard and past all."""
    width, shard, per_bank = case.flow.core_n_tiles, case.plans.per_core_n, case.plans.workers_per_bank
    last_start = (ceil_div(case.flow.cores, per_bank) * per_bank - 1) * width
    held: Bools = (width >= shard) | (last_start < ceil_div(case.workload.n_tiles, shard) * shard)
    return held


def _readers_find_cores(case: Case) -> Bools:
    """A bank's first reader may hold a shard of A. Each further one needs a core that has neither task."""
    a, board = case.a_layout, case.board
    apart = sum(negated(a.has_core(x, y)) for x, y in FIRST_READERS)
    find: Bools = (case.plans.workers_per_bank - 1) * board.dram_banks <= greatest(
        board.grid.cores - a.cores - apart, 0
    )
    return find


RULES = (
    K_BLOCK_DIVIDES_K,
    KNOWN_ACTIVATION,
    UNBATCHED_B,
    fed_by(Sharing.BROADCAST, Sharing.PARTITIONED),
    Rule(
        "dram_sharded_placement",
        f"dram_sharded needs A, B and the output to be {', '.join(PLACEMENT)}, but they are "
        "{workload.a_memory}, {workload.b_memory}, {workload.out_memory}",
        when=lambda workload: not _is_placed(workload),
    ),
    Rule(
        "one_tile_row",
        "dram_sharded takes one tile row, but there are {flow.m_tiles}",
        when=lambda workload: uniform(workload.batch * workload.m_tiles > 1),
    ),
    Rule("one_row_per_core", "per_core_m {plans.per_core_m} must be 1", lambda case: case.plans.per_core_m == 1),
    ROW_MAJOR_SHARDS,
    UNTRANSPOSED_SHARDS,
    Rule(
        "even_shards",
        "the width of A's shards, {a_layout.width} tiles, must divide the {workload.k_tiles} tiles of K",
        lambda case: case.workload.k_tiles % case.a_layout.width == 0,
        when=_is_placed,
    ),
    Rule(
        "k_block_divides_shard",
        "in0_block_w {plans.in0_block_w} and the width of A's shards, {a_layout.width} tiles, must divide one another",
        lambda case: (
            (case.a_layout.width % case.plans.in0_block_w == 0) | (case.plans.in0_block_w % case.a_layout.width == 0)
        ),
        when=_is_placed,
    ),
    Rule(
        "k_block_within_shard",
        "in0_block_w {plans.in0_block_w} must not exceed the width of A's shards, {a_layout.width} tiles",
        lambda case: case.plans.in0_block_w <= case.a_layout.width,
        when=_is_placed,
        releases=before("0.79.0"),
    ),
    Rule(
        "gathered_shards_are_full",
        "in0_block_w {plans.in0_block_w} gathers several shards of A, "
        "so none of its {a_layout.cores} cores may be empty",
        lambda case: (case.plans.in0_block_w <= case.a_layout.width) | _no_shard_is_empty(case),
        when=_is_placed,
    ),
    Rule(
        "out_shards_fit_device",
        "output shards of per_core_n {plans.per_core_n} tiles need more than the device's {board.grid.cores} cores "
        "for {workload.n_tiles} tile columns",
        lambda case: case.plans.per_core_n * case.board.grid.cores >= case.workload.n_tiles,
    ),
    Rule(
        "workers_per_bank",
        "workers_per_bank is {plans.workers_per_bank}, but Wormhole allows 1 and Blackhole up to 3",
        lambda case: case.plans.workers_per_bank <= MOST_WORKERS_PER_BANK[case.board.chip.name],
    ),
    Rule(
        "one_worker_per_bank",
        "the config has no num_workers_per_dram_bank, so workers_per_bank {plans.workers_per_bank} must be 1",
        lambda case: case.plans.workers_per_bank == 1,
        releases=before("0.78.0"),
    ),
    Rule(
        "free_dram_readers",
        "{plans.workers_per_bank} workers for each of {board.dram_banks} banks need cores that hold no shard of A, but "
        "A lies on {a_layout.cores} of the {board.grid.cores} (No free DRAM reader)",
        _readers_find_cores,
        when=_is_placed,
    ),
    Rule(
        "workers_have_shards",
        "{workload.n_tiles} tile columns feed {flow.cores} workers, so with {plans.workers_per_bank} for each bank "
        "one lies beyond the output's shards of {plans.per_core_n} tiles",
        _workers_have_shards,
    ),
)
HAZARDS = (
    Rule(
        "shards_in_rows",
        "A is {a_layout}, but ttnn counts those cores row by row, and so reads wrong data",
        lambda case: negated(case.a_layout.by_columns),
        when=_is_placed,
    ),
    Rule(
        "empty_shards",
        "ttnn miscounts A's blocks when some of its {a_layout.cores} cores are empty, as with shards {a_layout.width} "
        "tiles wide over {workload.k_tiles} tiles of K",
        _no_shard_is_empty,
        when=_is_placed,
    ),
    PADDING_IN_SHARDS,
)


def complete(workload: Workload, board: Board, given: Columns) -> Columns:
    workers_per_bank = given.get("workers_per_bank", 1)
    width = worker_tiles(workload, board, workers_per_bank)
    block_w, subblock_w = per_distinct(_block, width, workload.dst_tiles)
    shards = given_shards(workload, board, {"in0_block_w": given.get("in0_block_w", 1)})
    per_core_m = given.get("per_core_m", workload.batch * workload.m_tiles)
    return {
        "grid_x": board.grid.x,
        "grid_y": board.grid.y,
        "in0_block_w": given.get("in0_block_w", common_divisor(shards.width, workload.k_tiles) if shards else 1),
        "per_core_m": per_core_m,
        "per_core_n": given.get("per_core_n", ceil_div(workload.n_tiles, shards.cores) if shards else width),
        "out_block_h": per_core_m,
        "out_block_w": block_w,
        "subblock_h": 1,
        "subblock_w": subblock_w,
        "workers_per_bank": workers_per_bank,
        "a_sharing": shared_by(ceil_div(workload.n_tiles, width), Sharing.BROADCAST),
        "b_sharing": Sharing.PARTITIONED,
    }


def splits(workload: Workload, board: Board) -> Iterator[Split]:
    for workers_per_bank in range(1, MOST_WORKERS_PER_BANK[board.chip.name] + 1):
        plan = complete(workload, board, {"workers_per_bank": workers_per_bank})
        yield Split(
            grid=board.grid,
            cores=ceil_div(workload.n_tiles, worker_tiles(workload, board, workers_per_bank)),
            heights=(Cut(1, 1, 1),),
            widths=(Cut(plan["per_core_n"], plan["out_block_w"], plan["subblock_w"]),),
            k_blocks=divisors(workload.k_tiles),
            a_sharing=plan["a_sharing"],
            b_sharing=plan["b_sharing"],
            workers_per_bank=workers_per_bank,
        )


DEFINITION = Definition(
    dataflow=dataflow,
    buffers=buffers,
    rules=RULES,
    hazards=HAZARDS,
    complete=complete,
    splits=splits,
    reads_bias_as_b=True,
    shard_row_cores=8,  # as tt-metal's models have them
)
