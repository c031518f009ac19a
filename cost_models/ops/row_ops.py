"""Ops that need a whole row or column before they can write: norms, softmax and reductions."""

from collections.abc import Sequence
from dataclasses import replace

from cost_models.cycles.passes import NO_STREAM, Computing, Pass, Stream, WorkSplit, sfpu_steps
from cost_models.ops.device_op import DeviceOp, OpTensor
from cost_models.ops.tile_ops import is_single_core, tile_stream
from cost_models.plans.arrays import ceil_div
from cost_models.problem.hardware import Board
from cost_models.vocabulary import TILE_SIDE, DataFormat, Memory

DST_BYTES = 8 * DataFormat.BF16.tile_bytes  # of the half that math has
SORTING_STEPS = 5000  # to sort a tile's values and merge them with the best so far
SPLIT_TOP_K_WIDTH = 8192  # from which top-k shares a row out
TOP_K_TILES_PER_CORE = 32
COMPARING_WORDS = 3  # what argmax's loop costs for a value, in stores


def norm(op: DeviceOp, board: Board) -> Pass:
    """Layer and RMS norms, whole or as either half of one that is split over chips."""
    source, name = op.source, op.name.lower()
    centres = "rms" not in name + op.member("LayerNormType", "LayerNormDistributedType")
    stage = name + op.member("DistributedLayerNormStage").replace("_", "")
    sums = "postallgather" not in stage
    scales = "preallgather" not in stage
    residuals = sum(tensor.shape == source.shape and source.rows > 1 for tensor in op.inputs[1:2])
    weights = [tensor for tensor in op.inputs[1 + residuals + (not sums) :] if scales][:2]
    reductions = 1 + centres if sums else 0
    operations = residuals + 2 * reductions + (1 + len(weights) if scales else 0)
    function = "rsqrt" if scales else ""
    return _row_work(op, board, operations, reductions, function, weights=weights, inputs=1 + residuals, writes=scales)


def softmax(op: DeviceOp, board: Board) -> Pass:
    is_masked = len(op.inputs) > 1
    is_stable = op.word("numeric_stable") not in ("false", "0")
    operations = 3 + 2 * is_masked + 2 * is_stable
    exponential = "exp_approx" if op.is_set("math_approx_mode") and not op.is_set("fp32_dest_acc_en") else "exp"
    return _row_work(op, board, operations, 1 + is_stable, "recip", weights=op.inputs[1:2], tile_function=exponential)


def _row_work(
    op: DeviceOp,
    board: Board,
    operations: int,
    reductions: int,
    row_function: str,
    *,
    weights: Sequence[OpTensor],
    tile_function: str = "",
    inputs: int = 1,
    writes: bool = True,
) -> Pass:
    """Each tile goes through so many operations. An interleaved op gives each core whole rows of tiles.

    A sharded one works on its shards, and the cores of a row gather their sums for each reduction.
    """
    source, dst_bytes = op.source, _dst_tile_bytes(op)
    if source.is_on_cores:
        shards = source.layout(board)
        deal = WorkSplit.evenly(board, shards.cores)
        across = ceil_div(source.tile_columns, shards.width)
        gathers = reductions if across > 1 else 0
        rows = ceil_div(shards.height, across)
        sums = deal.stream(source.memory, gathers * rows * min(across, board.grid.x), dst_bytes, waits=3 * gathers)
        steps = shards.tiles * sfpu_steps(tile_function) + rows * sfpu_steps(row_function)
        computing = Computing(shards.tiles * operations, DataFormat.BF16.tile_bytes, steps, operations)
        return deal.work(sums.nearby, computing=computing)
    deal = WorkSplit.evenly(board, source.tile_rows)
    tiles = source.tile_columns
    blocks = ceil_div(tiles * dst_bytes, DST_BYTES)
    steps = tiles * sfpu_steps(tile_function) + sfpu_steps(row_function)
    return deal.work(
        tile_stream(deal, source, inputs * tiles, waits=blocks),
        _weight_stream(deal, weights, tiles),
        write=tile_stream(deal, op.target, tiles if writes else 1, waits=blocks if writes else 1, writes=True),
        computing=Computing(tiles * operations, dst_bytes, steps, operations + reductions),
        stages=2,
    )


def _weight_stream(deal: WorkSplit, weights: Sequence[OpTensor], tiles: int) -> Stream:
    """Every core reads a row of each weight, once. Half of a row-major page must then be moved to the second face."""
    if not weights:
        return NO_STREAM
    weight, pages = weights[0], len(weights) * tiles / deal.core_units
    if weight.is_tiled:
        return deal.stream(weight.memory, pages, weight.tile_bytes, shared_pages=tiles)
    return deal.stream(weight.memory, 2 * pages, weight.tile_bytes / TILE_SIDE, waits=pages, shared_pages=tiles)


def group_norm(op: DeviceOp, board: Board) -> Pass:
    """A unit is one group on one core. For its mean and its variance, one core asks each of the others in turn."""
    source = op.source
    groups = op.number("num_groups") or 32
    spread = source if source.is_on_cores else replace(source, memory=Memory.L1_BLOCK_SHARDED)
    shards = spread.layout(board)
    across = ceil_div(source.tile_columns, shards.width)
    core_groups = ceil_div(max(groups, 1), across)
    deal = WorkSplit(board, shards.cores * core_groups, core_groups, shards.grid_x)
    tiles, asks = shards.height * ceil_div(shards.width, core_groups), 2 * shards.cores / across
    read = deal.stream(Memory.L1_INTERLEAVED, asks, TILE_SIDE, waits=asks)
    write = NO_STREAM
    if not source.is_on_cores:  # it is read again for each of the three steps
        read = tile_stream(deal, source, 3 * tiles, waits=3 * tiles + asks)
        write = tile_stream(deal, op.target, tiles, waits=tiles, writes=True)
    computing = Computing(10 * tiles, _dst_tile_bytes(op), sfpu_steps("rsqrt"), setups=10)
    return deal.work(read, write=write, computing=computing, stages=0)


def reduce(op: DeviceOp, board: Board) -> Pass:
    """A unit is one tile of the output, with all the tiles that go into it."""
    source, target = op.source, op.target
    deal = WorkSplit.evenly(board, target.tiles)
    tiles = max(source.tiles / target.tiles, 1)
    return deal.work(
        tile_stream(deal, source, tiles, waits=tiles),
        write=tile_stream(deal, target, 1, writes=True),
        computing=Computing(tiles, _dst_tile_bytes(op)),
        stages=tiles,
    )


def top_k(op: DeviceOp, board: Board) -> Pass:
    source = op.source
    pieces = source.tile_columns // TOP_K_TILES_PER_CORE if source.side(-1) >= SPLIT_TOP_K_WIDTH else 1
    deal = WorkSplit.evenly(board, source.tile_rows * pieces)
    tiles = source.tile_columns / pieces
    return deal.work(
        tile_stream(deal, source, tiles, waits=tiles),
        write=tile_stream(deal, op.target, 2, waits=2, writes=True),
        computing=Computing(4 * tiles, source.tile_bytes, tiles * SORTING_STEPS, setups=tiles),
        stages=tiles,
    )


def argmax(op: DeviceOp, board: Board) -> Pass:
    """The readers compare the values themselves."""
    source = op.source
    cores = 1 if is_single_core(op) else min(board.grid.cores, source.tile_columns)
    deal = WorkSplit.evenly(board, source.rows * cores, cores)
    read = deal.stream(source.memory, 1, source.row_bytes / cores, waits=1)
    return deal.work(read, stored_words=COMPARING_WORDS * source.side(-1) / cores)


def _dst_tile_bytes(op: DeviceOp) -> int:
    is_wide = op.is_set("fp32_dest_acc_en") or op.source.format is DataFormat.FP32
    return (DataFormat.FP32 if is_wide else DataFormat.BF16).tile_bytes
