"""What the 2D, 1D and custom families share: each core owns one block of the output, and works through it in out blocks."""

from math import gcd

from cost_models.arrays import Bools, Ints, ceil_div
from cost_models.blocking import (
    Cuts,
    divisors,
    exact_cuts,
    largest_divisor,
    padded_cuts,
    single_block,
    splits,
    ttnn_subblocks,
    wrapped,
)
from cost_models.dataflow import Arrangement, Buffer, Dataflow, Feed
from cost_models.families.definition import (
    Columns,
    buffers_of,
    count_blocks,
    partial_tile_bytes,
    partials_differ,
    select,
    shared_by,
)
from cost_models.hardware import Board
from cost_models.plan import Plans
from cost_models.rules import (
    GRID_FITS_DEVICE,
    K_BLOCK_DIVIDES_K,
    SHARD_HEIGHT,
    SHARDED_OUT_SUBBLOCK,
    SUBBLOCK_RULES,
    Case,
    Rule,
    divides,
    out_is_sharded,
)
from cost_models.sharding import Shards, a_is_column_major, a_is_sharded, a_shards
from cost_models.vocabulary import Activation, Grid, Sharing
from cost_models.workload import Workload

TTNN_K_BLOCK = 4  # where ttnn starts when it is given a grid and no config


def rows(workload: Workload, fuse_batch: bool) -> int:
    """The tile rows that are split among cores."""
    return workload.m_tiles * (workload.batch if fuse_batch else 1)


def input_depth(plans: Plans, workload: Workload, *, looped: bool) -> Ints:
    """ttnn double-buffers an input unless it has one K block and is not fetched for batch after batch."""
    return 2 if looped else select(plans.in0_block_w < workload.k_tiles, 2, 1)


def loops_batches(workload: Workload, plans: Plans) -> bool:
    return workload.batch > 1 and not plans.fuse_batch


def dataflow(
    workload: Workload, plans: Plans, arrangement: Arrangement, *, a_depth: Ints, b_depth: Ints, fuses_bias: bool
) -> Dataflow:
    m_tiles = rows(workload, plans.fuse_batch)
    down, across = count_blocks(m_tiles, plans.per_core_m), count_blocks(workload.n_tiles, plans.per_core_n)
    out_down, out_across = ceil_div(plans.per_core_m, plans.out_block_h), ceil_div(plans.per_core_n, plans.out_block_w)
    batch_loops = 1 if plans.fuse_batch else workload.batch
    k_blocks = ceil_div(workload.k_tiles, plans.in0_block_w)
    l1_accumulation = workload.packer_l1_acc and k_blocks > 1
    a_readers = across if plans.a_sharing is Sharing.REPLICATED else 1
    b_readers = down if plans.b_sharing is Sharing.REPLICATED else 1
    a_in_place, b_in_place = a_is_sharded(workload), workload.b_memory.is_sharded and workload.b_memory.in_l1
    return Dataflow(
        arrangement=arrangement,
        transposed=plans.transpose_mcast and arrangement is Arrangement.GRID,
        m_tiles=m_tiles,
        blocks_down=down,
        blocks_across=across,
        cores=down * across,
        core_m_tiles=plans.per_core_m,
        core_n_tiles=plans.per_core_n,
        batch_loops=batch_loops,
        out_blocks_down=out_down,
        out_blocks_across=out_across,
        k_blocks=k_blocks,
        l1_accumulation=l1_accumulation,
        partial_tile_bytes=partial_tile_bytes(workload, l1_accumulation),
        fuses_bias=fuses_bias,
        fuses_activation=workload.activation is not Activation.NONE,
        a=Feed(
            sharing=plans.a_sharing,
            consumers=across,
            panels=down,
            in_place=a_in_place,
            noc=1,
            writes_output=False,
            depth=a_depth,
            bytes_per_copy=workload.a_bytes,
            copies=0 if a_in_place else out_across * a_readers,
        ),
        b=Feed(
            sharing=plans.b_sharing,
            consumers=down,
            panels=across,
            in_place=b_in_place,
            noc=0,
            writes_output=True,
            depth=b_depth,
            bytes_per_copy=workload.b_bytes,
            copies=0 if b_in_place else out_down * (b_readers * (1 if workload.b_batched else batch_loops)),
        ),
    )


def ttnn_fuses_bias(workload: Workload) -> bool:
    return workload.bias and not workload.b_batched


def buffers(case: Case, *, in0: Ints | None = None, bias_in_place: bool = False) -> tuple[Buffer, ...]:
    """`in0` replaces the usual size of that buffer."""
    plans, flow = case.plans, case.flow
    block = plans.out_block_h * plans.out_block_w
    sharded_out = out_is_sharded(case.workload)
    own_partials = partials_differ(case) | (sharded_out and plans.out_block_h != plans.per_core_m)
    a_blocks = flow.a.depth * plans.in0_block_w * plans.out_block_h
    return buffers_of(
        case,
        in0=a_blocks if in0 is None else in0,
        in1=0 if flow.b.in_place else flow.b.depth * plans.in0_block_w * plans.out_block_w,
        out=0 if sharded_out else block,
        partials=select(own_partials, block, 0),
        bias=0 if bias_in_place else plans.out_block_w,
        in0_transposed=a_blocks,
    )


def _can_fuse_transposed_a(workload: Workload) -> bool:
    return not workload.transpose_a or workload.batch == 1 or workload.m_tiles == 1


def can_fuse_batch(workload: Workload) -> bool:
    return not workload.b_batched and _can_fuse_transposed_a(workload)


def batch_fusions(workload: Workload) -> tuple[bool, ...]:
    """The values of fuse_batch that are legal and differ in effect."""
    if not can_fuse_batch(workload):
        return (False,)
    return (True,) if workload.batch == 1 or a_is_sharded(workload) else (True, False)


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
        when=lambda workload: not _can_fuse_transposed_a(workload),
    ),
)
CORE_WITHIN_M = Rule(
    "core_within_m",
    "per_core_m {plans.per_core_m} must not exceed the {flow.m_tiles} tile rows",
    lambda case: case.plans.per_core_m <= case.flow.m_tiles,
)
BLOCKS_FIT_GRID = Rule(
    "blocks_fit_grid",
    "per-core blocks of {plans.per_core_m}x{plans.per_core_n} tiles make {flow.blocks_down} down and "
    "{flow.blocks_across} across, which a {plans.grid_x}x{plans.grid_y} grid cannot hold "
    "(transpose_mcast={plans.transpose_mcast})",
    lambda case: _blocks_fit_grid(case.plans, case.flow),
)
SHARDED_RULES = (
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
    Rule(
        "sharded_out_fuses_batch",
        "a sharded output cannot hold a loop over {workload.batch} batches, and needs fuse_batch",
        lambda case: case.plans.fuse_batch,
        when=lambda workload: out_is_sharded(workload) and workload.batch > 1,
    ),
)
K_BLOCK_DIVIDES_SHARD = Rule(
    "k_block_divides_shard",
    "in0_block_w {plans.in0_block_w} must divide the width of A's shards, {shards.width} tiles",
    lambda case: case.shards.width % case.plans.in0_block_w == 0,
    when=a_is_sharded,
)
NARROW_SHARDED_OUT = Rule(
    "narrow_sharded_out",
    "a sharded output gets wrong data when out_block_w {plans.out_block_w} is less than per_core_n "
    "{plans.per_core_n} (tt-metal issue 58046)",
    lambda case: case.plans.out_block_w >= case.plans.per_core_n,
    when=out_is_sharded,
)


def _blocks_fit_grid(plans: Plans, flow: Dataflow) -> Bools:
    if flow.arrangement is Arrangement.LINE:
        return flow.cores <= plans.grid_x * plans.grid_y
    across, down = (plans.grid_y, plans.grid_x) if flow.transposed else (plans.grid_x, plans.grid_y)
    return (flow.blocks_across <= across) & (flow.blocks_down <= down)


def given_shards(workload: Workload, board: Board, given: Columns) -> Shards | None:
    """A's shards, if it has any, under a plan that is given in part."""
    if not a_is_sharded(workload):
        return None
    grid = Grid(given.get("grid_x", board.grid.x), given.get("grid_y", board.grid.y))
    return a_shards(workload, board, grid, given.get("per_core_m"), given.get("in0_block_w", 1))


def given_grid(board: Board, given: Columns, shards: Shards | None = None) -> Grid:
    whole = shards.grid if shards else board.grid
    return Grid(given.get("grid_x", whole.x), given.get("grid_y", whole.y))


def complete_subblock(workload: Workload, given: Columns, block_h: int, block_w: int) -> Columns:
    """ttnn's favourite subblock, of those that agree with what is given."""
    suitable = [
        (h, w)
        for h, w in ttnn_subblocks(block_h, block_w, workload.dst_tiles)
        if (h, w) == (given.get("subblock_h", h), given.get("subblock_w", w))
        and (h == 1 or w == block_w or not out_is_sharded(workload))
    ]
    height, width = suitable[0] if suitable else (given.get("subblock_h", 1), given.get("subblock_w", 1))
    return {"subblock_h": height, "subblock_w": width}


def complete(workload: Workload, board: Board, given: Columns, *, cores_down: int, cores_across: int) -> Columns:
    """Fill the gaps in a plan that is to be split over that many cores."""
    shards = given_shards(workload, board, given)
    grid = given_grid(board, given, shards)
    fuse_batch = given.get("fuse_batch", can_fuse_batch(workload))
    m_tiles = rows(workload, fuse_batch)
    per_core_m = given.get("per_core_m", shards.height if shards else ceil_div(m_tiles, cores_down))
    per_core_n = given.get("per_core_n", ceil_div(workload.n_tiles, cores_across))
    block_h, block_w = given.get("out_block_h", per_core_m), given.get("out_block_w", per_core_n)
    k_block = gcd(shards.width, workload.k_tiles) if shards else largest_divisor(workload.k_tiles, TTNN_K_BLOCK)
    return {
        "grid_x": grid.x,
        "grid_y": grid.y,
        "in0_block_w": given.get("in0_block_w", k_block),
        "per_core_m": per_core_m,
        "per_core_n": per_core_n,
        "out_block_h": block_h,
        "out_block_w": block_w,
        **complete_subblock(workload, given, block_h, block_w),
        "fuse_batch": fuse_batch,
        "a_sharing": shared_by(ceil_div(workload.n_tiles, per_core_n), Sharing.BROADCAST),
        "b_sharing": shared_by(ceil_div(m_tiles, per_core_m), Sharing.BROADCAST),
    }


def k_blocks(workload: Workload, shards: Shards | None) -> tuple[int, ...]:
    return divisors(gcd(workload.k_tiles, shards.width) if shards else workload.k_tiles)


def height_splits(m_tiles: int, most_cores: int, shards: Shards | None) -> dict[int, Cuts]:
    """The cuts of M for each number of cores down it. A's shards leave only one."""
    if shards:
        return {ceil_div(m_tiles, shards.height): exact_cuts(shards.height)}
    return splits(m_tiles, most_cores)


def width_splits(workload: Workload, most_cores: int) -> dict[int, Cuts]:
    """The cuts of N for each number of cores across it. A sharded output is safe only in one column of out blocks."""
    found = splits(workload.n_tiles, most_cores)
    if not out_is_sharded(workload):
        return found
    sizes = {cores: sorted({cut.per_core for cut in cuts}) for cores, cuts in found.items()}
    return {cores: tuple(cut for size in sizes[cores] for cut in single_block(size)) for cores in found}


def whole_side(tiles: int) -> Cuts:
    """The cuts of a side that every core takes whole, and may pad."""
    return padded_cuts(tiles, 2 * tiles)


def line_grid(cores: int, board: Board, shards: Shards | None) -> Grid:
    """The grid of a 1D plan. It is as wide as A's shards lie, so that the two are counted in the same order."""
    if shards is None:
        return wrapped(cores, board.grid.x)
    width = board.grid.x if shards.grid.y == 1 else shards.grid.x
    return wrapped(max(cores, shards.cores), width)


def line_dataflow(workload: Workload, plans: Plans) -> Dataflow:
    """That of ttnn's 1D config."""
    return dataflow(
        workload,
        plans,
        Arrangement.LINE,
        a_depth=input_depth(plans, workload, looped=loops_batches(workload, plans)),
        b_depth=input_depth(plans, workload, looped=workload.b_batched),
        fuses_bias=ttnn_fuses_bias(workload),
    )


ROW_MAJOR_SHARDS = Rule(
    "row_major_shards", "{plans.family} needs A's shards to be row_major, not col_major", when=a_is_column_major
)
