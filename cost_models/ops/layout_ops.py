"""Ops that rearrange the values within tiles or rows: tilizing, transposing, permuting and reshaping."""

import re
from dataclasses import replace

from cost_models.cycles.passes import NO_COMPUTING, NO_STREAM, Computing, Pass, WorkSplit
from cost_models.ops.device_op import DeviceOp, OpTensor
from cost_models.ops.tile_ops import copy, is_single_core, tile_stream, unary
from cost_models.plans.arrays import ceil_div
from cost_models.problem.hardware import Board
from cost_models.vocabulary import TILE_SIDE, Memory, tiles_of

LINES_PER_TILE = 64  # a tile has four faces of 16 lines, and only a line's values lie together
WIDEST_WHOLE_ROW_TILES = 32  # ttnn cuts wider rows of tiles, if cores would otherwise be idle
WORD_BYTES = 4
_FIRST_LIST = re.compile(r"[\[{][0-9](?:[,;] ?[0-9]){1,9}[\]}]")
_TRANSPOSED_AXES = {"wh": (0, 1, 3, 2), "hc": (0, 2, 1, 3), "cn": (1, 0, 2, 3)}


def tilize(op: DeviceOp, board: Board) -> Pass:
    """A unit is a row of tiles. The kernel that can pad waits for each row that it reads, and stores the padding."""
    rows, tiled = op.source, op.target
    deal, tiles = _deal_tile_rows(op, tiled, board)
    pages, page_bytes = rows.rows / tiled.tile_rows, rows.row_bytes * tiles / tiled.tile_columns
    pads = "Padding" in op.name
    padding_bytes = max(tiles * rows.tile_bytes - pages * page_bytes, 0) if pads else 0
    read = deal.stream(rows.memory, pages, page_bytes, waits=pages if pads else 1)
    return deal.work(
        NO_STREAM if rows.is_on_cores else read,
        write=NO_STREAM if tiled.is_on_cores else tile_stream(deal, tiled, tiles, writes=True),
        computing=Computing(tiles, rows.tile_bytes),
        stored_words=padding_bytes / (rows.tile_bytes / TILE_SIDE**2 if is_single_core(op) else WORD_BYTES),
    )


def untilize(op: DeviceOp, board: Board) -> Pass:
    """A unit is a row of tiles. The kernel that can drop padding waits for each row that it writes."""
    tiled, rows = op.source, op.target
    deal, tiles = _deal_tile_rows(op, tiled, board)
    pages, page_bytes = rows.rows / tiled.tile_rows, rows.row_bytes * tiles / tiled.tile_columns
    waits = pages if "Unpadding" in op.name and not tiled.is_on_cores else 1
    return deal.work(
        NO_STREAM if tiled.is_on_cores else tile_stream(deal, tiled, tiles, waits=tiles),
        write=NO_STREAM if rows.is_on_cores else deal.stream(rows.memory, pages, page_bytes, waits=waits, writes=True),
        computing=Computing(tiles, rows.tile_bytes, setups=1),
    )


def _deal_tile_rows(op: DeviceOp, tiled: OpTensor, board: Board) -> tuple[WorkSplit, float]:
    """The deal, and the tiles of one of its units."""
    if op.source.is_on_cores:
        shards = replace(tiled, memory=op.source.memory, shard_shape=op.source.shard_shape).layout(board)
        return WorkSplit(board, tiled.tiles / shards.width, shards.height, shards.grid_x), shards.width
    if is_single_core(op):
        return WorkSplit.evenly(board, tiled.tile_rows, 1), tiled.tile_columns
    pieces = 1
    if tiled.tile_columns > WIDEST_WHOLE_ROW_TILES:
        pieces = min(max(board.grid.cores // tiled.tile_rows, 1), tiled.tile_columns)
    return WorkSplit.evenly(board, tiled.tile_rows * pieces), ceil_div(tiled.tile_columns, pieces)


def transpose(op: DeviceOp, board: Board) -> Pass:
    return _reorder(op, _TRANSPOSED_AXES.get(op.member("TransposeOpDim"), _TRANSPOSED_AXES["wh"]), board)


def permute(op: DeviceOp, board: Board) -> Pass:
    listed = _FIRST_LIST.search(op.attributes)  # a captured op does not name it
    axes = op.numbers("dims") or tuple(map(int, re.findall("[0-9]+", listed[0] if listed else "")))
    return _reorder(op, axes if len(axes) > 1 else _TRANSPOSED_AXES["hc"], board)


def _reorder(op: DeviceOp, axes: tuple[int, ...], board: Board) -> Pass:
    """Whole tiles or rows move as in a copy. Otherwise each line of a face is a transfer of its own."""
    source = op.source
    target = op.target
    last = len(axes) - 1
    keeps_columns = axes[-1] == last
    if not source.is_tiled:
        return copy(op, board) if keeps_columns else _transpose_rows(op, board)
    if set(axes[-2:]) == {last - 1, last}:
        return copy(op, board) if keeps_columns else unary(op, board)
    tiles = max(source.tiles, target.tiles)
    deal, reads = WorkSplit.evenly(board, tiles), source.tiles / tiles
    lines, line_bytes = LINES_PER_TILE * target.tiles / tiles, target.tile_bytes / LINES_PER_TILE
    return deal.work(
        tile_stream(deal, source, reads, waits=reads),
        write=deal.stream(target.memory, lines, line_bytes, waits=1, writes=True),
        computing=NO_COMPUTING if keeps_columns else Computing(1, source.tile_bytes),
    )


def _transpose_rows(op: DeviceOp, board: Board) -> Pass:
    """A unit is a block of 32 by 32 values, which is tilized, transposed and untilized."""
    source, target = op.source, op.target
    blocks = ceil_div(source.rows, target.side(-1)) * source.tile_columns * target.tile_columns
    deal = WorkSplit.evenly(board, blocks)
    piece_bytes = source.tile_bytes / TILE_SIDE
    return deal.work(
        deal.stream(source.memory, min(target.side(-1), TILE_SIDE), piece_bytes, waits=1),
        write=deal.stream(target.memory, min(source.side(-1), TILE_SIDE), piece_bytes, waits=1, writes=True),
        computing=Computing(3, source.tile_bytes, setups=3),
    )


def reshape(op: DeviceOp, board: Board) -> Pass:
    """Rows are read one by one. A tile is put together in L1, line by line, from every tile that has a part of it."""
    source, target = op.source, op.target
    if not source.is_tiled:
        deal = WorkSplit.evenly(board, source.rows)
        rows = target.rows / source.rows
        return deal.work(
            deal.stream(source.memory, 1, source.row_bytes, waits=1),
            write=deal.stream(target.memory, rows, target.row_bytes, waits=rows, writes=True),
        )
    deal = WorkSplit.evenly(board, target.tiles)
    tile_height = target.side(-2) / tiles_of(target.side(-2))
    parts = 2.0 if source.side(-1) == target.side(-1) else min(tile_height, source.tiles)
    lines = tile_height * ceil_div(min(target.side(-1), TILE_SIDE), TILE_SIDE // 2)
    fetched = tile_stream(deal, source, parts, waits=parts + 1)  # and the table that says which they are
    copied = deal.stream(Memory.L1_INTERLEAVED, 2 * lines, target.tile_bytes / LINES_PER_TILE).nearby
    return deal.work(fetched, copied, write=tile_stream(deal, target, 1, waits=1, writes=True))


def fill_padding(op: DeviceOp, board: Board) -> Pass:
    """The work of filling a tensor's padding. Only the tiles along the lower and the right edge are written."""
    tensor = op.source
    lower = tensor.batches * tensor.tile_columns if tensor.side(-2) % TILE_SIDE else 0
    right = tensor.tile_rows if tensor.side(-1) % TILE_SIDE else 0
    deal = WorkSplit.evenly(board, max(lower + right, 1), tensor.batches)
    return deal.work(
        tile_stream(deal, tensor, 1, waits=1),
        write=tile_stream(deal, tensor, 1, writes=True),
        computing=Computing(2, tensor.tile_bytes),
    )
