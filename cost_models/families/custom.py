"""Our generator's own family: any sharing, any buffer depth, slices of K, and cores beside the DRAM banks."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from cost_models.columns import checked, columns_of
from cost_models.families.common import tiled, tiled_rules
from cost_models.families.common.buffers import buffers_of, partials_differ
from cost_models.families.common.case import Case
from cost_models.families.common.completion import complete_tiled, given_grid, given_shards
from cost_models.families.common.definition import Columns, Definition
from cost_models.families.common.rules import K_BLOCK_DIVIDES_K, UNTRANSPOSED_SHARDS, Rule, out_is_sharded, placed
from cost_models.families.custom_space import bank_columns, has_block_shards, most_slices, splits, suits_banks
from cost_models.plans.arrays import Bools, Ints, ceil_div, least, negated, select, unboxed, uniform
from cost_models.plans.blocking import spread_counts
from cost_models.plans.dataflow import Arrangement, Buffer, Dataflow
from cost_models.plans.distinct import per_distinct
from cost_models.plans.plan import Settings
from cost_models.plans.sharding import a_is_column_major, a_is_sharded, b_is_in_place
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, Grid, Memory, Sharing

_KNOBS = [
    column
    for column in columns_of(Settings)
    if column.name in ("transpose_mcast", "workers_per_bank", "buffer_depth", "k_splits")
]


def dataflow(case: Case) -> Dataflow:
    workload = case.workload
    plans = case.plans
    arrangement = _arrangement(case)
    b_in_place = b_is_in_place(workload) and plans.k_splits == 1 and plans.b_sharing is Sharing.PARTITIONED
    b_in_place &= not (plans.transpose_mcast and arrangement is Arrangement.GRID)  # its shards lie along a row
    flow = tiled.dataflow(
        workload,
        plans,
        arrangement,
        a_depth=plans.buffer_depth,
        b_depth=plans.buffer_depth,
        fuses_bias=workload.bias,
        in_place=(_a_is_in_place(case, arrangement), b_in_place),
    )
    if arrangement is Arrangement.BANKS:
        flow = replace(flow, swaps_nocs=bool(np.all(plans.workers_per_bank * flow.cores > flow.blocks_across)))
    elif plans.k_splits > 1:
        beside = np.clip(plans.grid_x // flow.slice_grid[0], 1, plans.k_splits)
        flow = replace(flow, slices_across=unboxed(beside))
    if (plans.k_splits > 1 or arrangement is Arrangement.BANKS) and not flow.a.in_place:
        flow = replace(flow, a=replace(flow.a, is_held=True))
    if plans.k_splits > 1 or arrangement is not Arrangement.GRID:
        flow = _larger_on_noc0(workload, flow)
    return flow.as_generated(workload)


def _larger_on_noc0(workload: Workload, flow: Dataflow) -> Dataflow:
    """NoC 0 reads DRAM faster and NoC 1 writes it faster, so the smaller operand's engine takes NoC 1 and writes."""
    is_tall = (
        flow.arrangement is not Arrangement.BANKS
        and not flow.a.in_place
        and uniform(workload.a_bytes > workload.b_bytes)
    )
    a = replace(flow.a, noc=int(not is_tall), writes_output=not is_tall)
    return replace(flow, a=a, b=replace(flow.b, noc=int(is_tall), writes_output=is_tall))


def _arrangement(case: Case) -> Arrangement:
    """Cores lie beside the banks if each takes a bank's columns, and no multicast needs a rectangle of its own."""
    workload, plans = case.workload, case.plans
    one_row = plans.per_core_m >= tiled.rows(workload, plans.fuse_batch)
    if workload.b_memory is Memory.DRAM_WIDTH_SHARDED and plans.b_sharing is not Sharing.BROADCAST:
        one_panel = plans.k_splits == 1 and case.all_have(one_row)
        has_bank_columns = case.all_have(plans.per_core_n == bank_columns(workload, case.board, plans.workers_per_bank))
        if (
            has_bank_columns
            and (one_panel or plans.a_sharing is not Sharing.BROADCAST)
            and not has_block_shards(workload)
        ):
            return Arrangement.BANKS
    is_line = case.all_have(one_row | (plans.per_core_n >= workload.n_tiles)) and not has_block_shards(workload)
    return Arrangement.LINE if is_line else Arrangement.GRID


def _a_is_in_place(case: Case, arrangement: Arrangement) -> bool:
    """Whether each core holds its own rows, or owners can send them in turn. Any other A is read tile by tile."""
    workload, plans = case.workload, case.plans
    if not a_is_sharded(workload) or plans.k_splits > 1 or (workload.has_batches and not plans.fuse_batch):
        return False
    a = case.a_layout
    if not case.all_have(plans.per_core_m == a.height):
        return False
    if a.memory is Memory.L1_HEIGHT_SHARDED:
        if (
            plans.a_sharing is not Sharing.PARTITIONED
            or arrangement is not Arrangement.LINE
            or a_is_column_major(workload)
        ):
            return False
        return case.all_have(negated(a.by_columns) & (least(plans.grid_x, a.cores) == a.grid_x))
    rows_match = a.memory is Memory.L1_WIDTH_SHARDED or plans.transpose_mcast == a_is_column_major(workload)
    return plans.a_sharing is Sharing.BROADCAST and rows_match


def buffers(case: Case) -> tuple[Buffer, ...]:
    plans, flow = case.plans, case.flow
    block = plans.out_block_h * plans.out_block_w
    is_split = plans.k_splits > 1
    a_blocks = a_held = plans.buffer_depth * plans.in0_block_w * plans.out_block_h
    if flow.a.is_held:
        panel = flow.k_blocks * plans.in0_block_w * plans.out_block_h
        a_held = select(flow.a_uses(case.workload) > 1, panel, a_blocks)
    own_partials = partials_differ(case)
    if flow.out_in_place:
        own_partials = own_partials | (flow.out_blocks_down * flow.out_blocks_across > 1) | is_split
    found = buffers_of(
        case,
        in0=0 if flow.a.in_place and plans.a_sharing is Sharing.PARTITIONED else a_held,
        in1=0 if flow.b.in_place else plans.buffer_depth * plans.in0_block_w * plans.out_block_w,
        out=0 if flow.out_in_place else block,
        partials=select(own_partials, block, 0),
        bias=0 if flow.b.in_place and flow.arrangement is Arrangement.LINE else plans.out_block_w,
        in0_transposed=a_blocks,
    )
    return (*found, Buffer("incoming", block, flow.partial_tile_bytes)) if is_split else found


def _slices_fit_grid(case: Case) -> Bools:
    plans, flow = case.plans, case.flow
    if flow.arrangement is Arrangement.BANKS:
        return flow.cores <= case.grid_cores
    width, height = flow.slice_grid
    return (plans.grid_x // width) * (plans.grid_y // height) >= plans.k_splits


def _blocks_are_out_shards(case: Case) -> Bools:
    workload, plans, flow = case.workload, case.plans, case.flow
    if workload.out_memory is Memory.L1_WIDTH_SHARDED:
        return plans.per_core_m == flow.m_tiles
    if workload.out_memory is Memory.L1_HEIGHT_SHARDED:
        return (plans.per_core_n == workload.n_tiles) & flow.out_in_place
    return True


def _suits(sharing: Sharing, consumers: Ints) -> Bools:
    return (consumers == 1) == (sharing is Sharing.PARTITIONED)


_IN_L1 = (Memory.L1_HEIGHT_SHARDED, Memory.L1_WIDTH_SHARDED, Memory.L1_BLOCK_SHARDED)
RULES = (
    *(rule for rule in tiled_rules.RULES if rule is not K_BLOCK_DIVIDES_K),
    K_BLOCK_DIVIDES_K.unless(lambda case: case.plans.k_splits > 1),
    Rule(
        "generated_activation",
        "generated kernels have no gelu_tanh",
        when=lambda workload: workload.activation is Activation.GELU_TANH,
    ),
    Rule(
        "slices_have_tiles",
        "k_splits {plans.k_splits} must not exceed the {workload.k_tiles} tiles of K",
        lambda case: case.plans.k_splits <= case.workload.k_tiles,
    ),
    tiled_rules.BLOCKS_FIT_GRID.unless(
        lambda case: case.plans.k_splits > 1 or case.flow.arrangement is Arrangement.BANKS
    ),
    Rule(
        "slices_fit_grid",
        "{flow.k_splits} slices of K, each on {flow.blocks_down}x{flow.blocks_across} per-core blocks, "
        "need more cores than a {plans.grid_x}x{plans.grid_y} grid has for them",
        lambda case: (
            (case.plans.k_splits == 1 and case.flow.arrangement is not Arrangement.BANKS) or _slices_fit_grid(case)
        ),
    ),
    Rule(
        "workers_beside_banks",
        "workers_per_bank is {plans.workers_per_bank}, but no core lies beside a bank: that needs a dram_width_sharded "
        "B that is not broadcast, and per_core_n equal to a worker's share of a bank's columns",
        lambda case: case.plans.workers_per_bank == 1 or case.flow.arrangement is Arrangement.BANKS,
    ),
    placed("a_memory", *_IN_L1),
    placed("b_memory", Memory.L1_WIDTH_SHARDED, Memory.DRAM_WIDTH_SHARDED),
    placed("out_memory", *_IN_L1),
    UNTRANSPOSED_SHARDS,
    tiled_rules.K_BLOCK_DIVIDES_SHARD.unless(lambda case: not case.flow.a.in_place),
    *(rule for rule in tiled_rules.TTNN_RULES if rule.name.startswith("sharded_out_")),
    Rule(
        "blocks_are_out_shards",
        "the output is {workload.out_memory}, so a core's block must span all of the side that is not sharded, "
        "but it is {plans.per_core_m}x{plans.per_core_n} of {flow.m_tiles}x{workload.n_tiles} tiles",
        _blocks_are_out_shards,
        when=out_is_sharded,
    ),
    Rule(
        "a_sharing",
        "a_sharing is {plans.a_sharing} among {flow.a.consumers} cores, but partitioned means exactly one consumer",
        lambda case: _suits(case.plans.a_sharing, case.flow.a.consumers),
    ),
    Rule(
        "b_sharing",
        "b_sharing is {plans.b_sharing} among {flow.b.consumers} cores, but partitioned means exactly one consumer",
        lambda case: _suits(case.plans.b_sharing, case.flow.b.consumers),
    ),
)


def complete(workload: Workload, board: Board, given: Columns) -> Columns:
    """A sharing with one consumer is partitioned. A DRAM-sharded B is read from beside its banks, if that suits."""
    knobs = {column.name: checked(column, given.get(column.name, column.default)) for column in _KNOBS}
    columns = bank_columns(workload, board, knobs["workers_per_bank"])
    beside_banks = suits_banks(workload) and uniform(given.get("per_core_n", columns) == columns)
    if beside_banks and given.get("b_sharing") is not Sharing.BROADCAST:
        whole = {"grid_x": board.grid.x, "grid_y": board.grid.y, "per_core_n": columns}
        filled = complete_tiled(workload, board, {**whole, **given}, cores_down=1, cores_across=1)
        one_panel = knobs["k_splits"] == 1 and filled["b_sharing"] is Sharing.PARTITIONED
        usual = {"a_sharing": Sharing.BROADCAST if one_panel else Sharing.CHAIN, "b_sharing": Sharing.CHAIN}
    else:
        if knobs["k_splits"] > 1:  # the slices need more cores than A's shards have
            given = {"grid_x": board.grid.x, "grid_y": board.grid.y, **given}
        down, across = _blocks(
            workload, given_grid(board, given, given_shards(workload, board, given)), {**given, **knobs}
        )
        filled = complete_tiled(workload, board, given, cores_down=down, cores_across=across)
        usual = {}
    shared = [name for name in ("a_sharing", "b_sharing") if filled[name] is not Sharing.PARTITIONED]
    return {**filled, **knobs, **{name: given.get(name, usual.get(name, filled[name])) for name in shared}}


def _blocks(workload: Workload, grid: Grid, given: Columns) -> tuple[int, int]:
    """The per-core blocks down and across that fill the grid. A partitioned operand makes the split 1D."""
    one_column = given.get("a_sharing") is Sharing.PARTITIONED or workload.out_memory is Memory.L1_HEIGHT_SHARDED
    one_row = given.get("b_sharing") is Sharing.PARTITIONED or Memory.L1_WIDTH_SHARDED in (
        workload.a_memory,
        workload.out_memory,
    )
    m_tiles = tiled.rows(workload, given.get("fuse_batch", True))
    k_splits, turned = given["k_splits"], given["transpose_mcast"]
    if k_splits == 1 and not (one_row or one_column):
        return (grid.x, grid.y) if turned else (grid.y, grid.x)
    down: Ints | None = 1 if one_row else None
    across: Ints | None = 1 if one_column else None
    if "per_core_m" in given:
        down = ceil_div(m_tiles, given["per_core_m"])
    if "per_core_n" in given:
        across = ceil_div(workload.n_tiles, given["per_core_n"])
    filling = partial(_filling_blocks, workload, k_splits, turned)
    blocks: tuple[int, int] = per_distinct(filling, grid, (down, across), (m_tiles, workload.n_tiles))
    return blocks


def _filling_blocks(
    workload: Workload, k_splits: int, turned: bool, grid: Grid, fixed: tuple[int | None, ...], tiles: tuple[int, ...]
) -> tuple[int, int]:
    """The most blocks down and across that leave room for the slices of K. A count that is `fixed` stays."""
    heights, widths = (
        [count] if count else spread_counts(side, grid.cores) for count, side in zip(fixed, tiles, strict=True)
    )
    fitting = [blocks for blocks in product(heights, widths) if most_slices(workload, blocks, grid, turned) >= k_splits]
    return max(fitting, key=lambda blocks: (blocks[0] * blocks[1], min(blocks)), default=(1, 1))


DEFINITION = Definition(dataflow=dataflow, buffers=buffers, rules=RULES, complete=complete, splits=splits)
