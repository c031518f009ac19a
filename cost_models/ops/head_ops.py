"""The ops around attention: splitting and joining heads, rotary embeddings, the KV cache, and embeddings."""

from dataclasses import replace

from cost_models.cycles.passes import NO_STREAM, Computing, Pass, WorkSplit
from cost_models.ops.device_op import DeviceOp
from cost_models.ops.layout_ops import LINES_PER_TILE
from cost_models.ops.tile_ops import tile_stream
from cost_models.plans.arrays import ceil_div
from cost_models.problem.hardware import Board
from cost_models.vocabulary import TILE_SIDE, DataFormat, Memory

ROTARY_OPERATIONS = 4  # the rotation, a product with the sine, one with the cosine, and their sum
EMBEDDING_ROWS_PER_UNIT = 16


def create_heads(op: DeviceOp, board: Board) -> Pass:
    """A unit is a row of tiles of the fused tensor, which is copied a tile at a time."""
    return _regroup(op, op.source.tile_rows, sum(tensor.tiles for tensor in op.inputs[:2]), board)


def concat_heads(op: DeviceOp, board: Board) -> Pass:
    return _regroup(op, op.target.tile_rows, op.target.tiles, board)


def _regroup(op: DeviceOp, tile_rows: int, all_tiles: int, board: Board) -> Pass:
    source = op.source
    if source.is_on_cores:  # each core rearranges its own shard
        deal = WorkSplit.evenly(board, source.layout(board).cores)
        own = tile_stream(deal, source, all_tiles / deal.units, waits=1).nearby
        return replace(deal.work(own), computes=op.is_set("transpose_k_heads"))
    deal, tiles = WorkSplit.evenly(board, tile_rows), all_tiles / tile_rows
    read = tile_stream(deal, source, tiles, waits=tiles)
    return deal.work(read, write=tile_stream(deal, op.target, tiles, writes=True), stages=tiles)


def create_decode_heads(op: DeviceOp, board: Board) -> Pass:
    """Each user has a core, whose two engines each fetch one line of that user's row from every tile."""
    source = op.source
    return _gather_lines(op, WorkSplit.evenly(board, min(op.target.batches, TILE_SIDE)), source.tile_columns)


def concat_decode_heads(op: DeviceOp, board: Board) -> Pass:
    """Each head has a core, which fetches that head's lines from every user."""
    source = op.source
    heads = ceil_div(op.target.tile_columns, source.tile_columns)
    return _gather_lines(op, WorkSplit.evenly(board, heads), source.batches * source.tile_columns)


def _gather_lines(op: DeviceOp, deal: WorkSplit, lines: int) -> Pass:
    source = op.source
    waits = 1 if source.memory.in_l1 else 1 + lines / op.target.tile_columns  # from DRAM, a head at a time
    return deal.work(deal.stream(source.memory, lines, source.tile_bytes / LINES_PER_TILE, waits=waits))


def rotary(op: DeviceOp, board: Board) -> Pass:
    """A unit is a row of one head's tiles. Llama's kernel keeps the sines and cosines; the others read them again."""
    source, tiles = op.source, op.source.tile_columns
    computing = Computing(ROTARY_OPERATIONS * tiles, DataFormat.BF16.tile_bytes, setups=1)
    if source.is_on_cores:
        shards = source.layout(board)
        return WorkSplit(board, source.tile_rows, shards.height, shards.grid_x).work(computing=computing)
    deal = WorkSplit.evenly(board, source.tile_rows)
    reads, waits = (tiles, 1) if "Llama" in op.name else (4 * tiles, 4 * tiles)
    return deal.work(
        tile_stream(deal, source, reads, waits=waits),
        write=tile_stream(deal, op.target, tiles, waits=1, writes=True),
        computing=computing,
    )


def update_cache(op: DeviceOp, board: Board) -> Pass:
    """A unit is one head of one user: a row of the cache's tiles is read, untilized, changed, tilized and written."""
    if len(op.inputs) < 2 or "Fill" in op.name or op.member("UpdateCacheOpType") == "fill":
        return _fill_cache(op, board)
    cache, update = op.inputs[:2]
    heads, tiles = cache.side(-3), cache.tile_columns
    if "Paged" in op.name:  # each user has a core; the fused op gives K and V different ones
        users = cores = update.batches * (2 if "Fused" in op.name else 1)
    else:
        users, cores = min(cache.side(-4), update.side(-2)), heads
    deal = WorkSplit.evenly(board, users * heads, cores)
    look_ups = 2 / deal.core_units  # the position, and then its page
    return deal.work(
        tile_stream(deal, cache, tiles, waits=1 + look_ups),
        write=tile_stream(deal, cache, tiles, waits=1, writes=True),
        computing=Computing(2 * tiles, DataFormat.BF16.tile_bytes, setups=3),
    )


def _fill_cache(op: DeviceOp, board: Board) -> Pass:
    cache = op.source
    update = op.inputs[1] if len(op.inputs) > 1 else op.source
    deal = WorkSplit.evenly(board, update.tile_rows)
    tiles = update.tile_columns
    return deal.work(
        NO_STREAM if update.is_on_cores else tile_stream(deal, update, tiles, waits=1),
        write=tile_stream(deal, cache, tiles, waits=2, writes=True),
    )


def embedding(op: DeviceOp, board: Board) -> Pass:
    """Rows of the table are fetched one by one, or 32 at a time where they are tilized too."""
    target = op.target
    memory = op.inputs[1].memory if len(op.inputs) > 1 else Memory.DRAM_INTERLEAVED
    if target.is_tiled:
        deal = WorkSplit.evenly(board, target.tile_rows)
        return deal.work(
            deal.stream(memory, TILE_SIDE, target.row_bytes, waits=2),
            write=tile_stream(deal, target, target.tile_columns, waits=1, writes=True),
            computing=Computing(target.tile_columns, target.tile_bytes),
        )
    deal = WorkSplit.evenly(board, ceil_div(target.rows, EMBEDDING_ROWS_PER_UNIT))
    rows = min(target.rows, EMBEDDING_ROWS_PER_UNIT)
    return deal.work(
        deal.stream(memory, rows, target.row_bytes, waits=rows + 1),
        write=deal.stream(target.memory, rows, target.row_bytes, writes=True),
        stages=rows,
    )
