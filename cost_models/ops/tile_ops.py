"""Ops that take a tile at a time, or a shard at a time: element-wise ops, copies, and moves between layouts."""

import math
import re
from dataclasses import replace

from cost_models.cycles.passes import NO_STREAM, SHARD_OPS, Op, OpKind, OpSide, Pass, Stream, WorkSplit, pass_of
from cost_models.ops.device_op import UNPACKS_BROADCASTS, DeviceOp, OpTensor
from cost_models.plans.arrays import Floats
from cost_models.problem.hardware import Board
from cost_models.vocabulary import TILE_SIDE, DataFormat, Memory

MOVE_CHUNK_BYTES = 8192
_MOVES = {sharded: kind for kind, sharded in SHARD_OPS.items()}
_UNARY_FUNCTION = re.compile(r"UnaryOpType::(\w+)(?:[;,] ?params?=[{\[(]*(1)\b)?")


def tile_stream(deal: WorkSplit, tensor: OpTensor, tiles: float, *, waits: float = 0.0, writes: bool = False) -> Stream:
    """The stream of so many of a tensor's tiles for each unit."""
    return deal.stream(tensor.memory, tiles, tensor.tile_bytes, waits=waits, writes=writes)


def is_single_core(op: DeviceOp) -> bool:
    return op.word("use_multicore") in ("false", "0")


def copy(op: DeviceOp, board: Board) -> Pass:
    """Copies, slices, joins and the like, which fetch each page of their output from wherever it lies."""
    if op.source.is_on_cores and op.target.is_on_cores:
        return move(op, board)
    work = pass_of(_op_of(OpKind.COPY, op.source, op.target, board), board)
    read = _repeated(work.reads[0], min(sum(tensor.tiles for tensor in op.inputs) / op.target.tiles, 1))
    if op.short_name == "Pad":  # it reads nothing for the padding
        work = replace(work, reads=(read, NO_STREAM))
    elif op.short_name == "Slice" and not op.target.is_tiled:  # it has a tile's worth of rows under way
        work = replace(work, reads=(read._replace(waits=max(read.waits / TILE_SIDE, 1)), NO_STREAM))
    elif op.short_name == "Slice":  # the same few tiles of every row may lie in only some of the banks
        banks = op.target.tile_columns * board.dram_banks / math.gcd(op.source.tile_columns, board.dram_banks)
        work = replace(
            work, reads=(read._replace(dram_pages=read.dram_pages * max(board.dram_banks / banks, 1)), NO_STREAM)
        )
    return on_one_core(work) if is_single_core(op) else work


def write_into(op: DeviceOp, board: Board) -> Pass:
    """Ops that write their input into a part of a larger tensor."""
    return move(replace(op, outputs=(replace(op.target, shape=op.source.shape),)), board)


def move(op: DeviceOp, board: Board) -> Pass:
    kind = _MOVES.get((op.source.is_on_cores, op.target.is_on_cores), OpKind.COPY)
    source = replace(op.source, shape=op.target.shape, is_tiled=op.source.is_tiled)
    work = pass_of(_op_of(kind, source, op.target, board, is_row_major=not source.is_tiled), board)
    if kind is OpKind.INTERLEAVED_TO_SHARDED and not source.is_tiled and _is_misaligned(op, board):
        rows = work.reads[0]
        return replace(work, reads=(rows._replace(waits=rows.core_pages), work.reads[1]))
    return work


def _is_misaligned(op: DeviceOp, board: Board) -> bool:
    """Rows that do not start on DRAM's words go through a scratch buffer, one by one."""
    return not op.source.memory.in_l1 and op.source.row_bytes % board.chip.noc_bytes_per_cycle > 0


def reallocation(op: DeviceOp, board: Board) -> Pass:
    """ttnn's `move`: each core copies its own shard to another address."""
    if not op.source.is_on_cores:
        return copy(op, board)
    cores = op.source.layout(board).cores
    deal = WorkSplit.evenly(board, cores)
    chunks = deal.stream(op.source.memory, op.source.bytes / cores / MOVE_CHUNK_BYTES, MOVE_CHUNK_BYTES, waits=1)
    return deal.work(chunks.nearby)


def typecast(op: DeviceOp, board: Board) -> Pass:
    return pass_of(_op_of(OpKind.TYPECAST, op.source, op.target, board), board)


def unary(op: DeviceOp, board: Board) -> Pass:
    return pass_of(replace(_op_of(OpKind.UNARY, op.source, op.target, board), function=_functions(op)), board)


def binary(op: DeviceOp, board: Board) -> Pass:
    """The reader fetches a repeated row for every tile, a repeated column once a row, and a scalar once."""
    is_recent = bool(op.word(UNPACKS_BROADCASTS))
    if op.short_name == "BinaryNg" and not is_recent and _is_uneven(op.target):
        op = replace(op, inputs=_interleaved(op.inputs), outputs=_interleaved(op.outputs))
    operands = op.inputs[: 3 if re.search("Ternary|Where", op.name) else 2]
    first, *others = sorted(operands or op.outputs, key=lambda tensor: -tensor.rows * tensor.side(-1))
    function = op.member("BinaryOpType", "TernaryOpType", "BcastOpMath") or "add"
    on_sfpu = op.is_set("is_sfpu") or first.format is DataFormat.FP32
    functions = "+".join(filter(None, ("sfpu_binary" if on_sfpu else "", function, _functions(op))))
    whole = replace(_op_of(OpKind.BINARY, first, op.target, board), function=functions)
    if not others:
        return pass_of(whole, board)
    second = others[0]
    is_row, is_column = (second.side(axis) < op.target.side(axis) for axis in (-2, -1))
    side = OpSide(second.layout(board), second.format)
    work = pass_of(replace(whole, second=side, second_is_broadcast=is_row and not is_column), board)
    fetched = work.reads[1]
    if is_column:
        fetches = 1 / work.core_units if is_row else max(1 / op.target.tile_columns, 1 / work.core_units)
        words = work.core_units * fetches * TILE_SIDE**2 / (2 if is_row else 1)
        work = replace(work, reads=(work.reads[0], _repeated(fetched, fetches)), stored_words=words)
    elif len(others) > 1:
        work = replace(work, reads=(work.reads[0], _repeated(fetched, len(others))._replace(waits=fetched.waits)))
    if is_recent:  # the unpacker repeats rows and columns
        return replace(work, broadcast_tiles=0.0, stored_words=0.0)
    return work


def _is_uneven(tensor: OpTensor) -> bool:
    """Whether its last shard is short, which makes the kernel fetch every tile as if it were interleaved."""
    height, width = tensor.shard_shape or (1, 1)
    return bool(tensor.tile_rows * TILE_SIDE % max(height, 1) or tensor.tile_columns * TILE_SIDE % max(width, 1))


def _interleaved(tensors: tuple[OpTensor, ...]) -> tuple[OpTensor, ...]:
    return tuple(replace(each, memory=Memory.L1_INTERLEAVED) if each.is_on_cores else each for each in tensors)


def on_one_core(work: Pass) -> Pass:
    """The same work where `use_multicore` is off."""

    def whole(stream: Stream) -> Stream:
        return stream.nearby._replace(core_pages=stream.core_pages * work.cores, waits=stream.waits * work.cores)

    return replace(
        work,
        reads=(whole(work.reads[0]), whole(work.reads[1])),
        write=whole(work.write),
        cores=1.0,
        core_units=work.core_units * work.cores,
        stages=work.stages * work.cores,
        stored_words=work.stored_words * work.cores,
    )


def _repeated(stream: Stream, times: Floats) -> Stream:
    return stream._replace(
        core_pages=stream.core_pages * times,
        waits=stream.waits * times,
        chip_bytes=stream.chip_bytes * times,
        dram_pages=stream.dram_pages * times,
        lane_bytes=stream.lane_bytes * times,
    )


def _functions(op: DeviceOp) -> str:
    """The functions of one value that an op applies, joined by "+"."""
    found = _UNARY_FUNCTION.findall(op.attributes)
    return "+".join(name.lower() + ("_approx" if fast and name in ("GELU", "EXP") else "") for name, fast in found)


def _op_of(kind: OpKind, source: OpTensor, target: OpTensor, board: Board, *, is_row_major: bool | None = None) -> Op:
    return Op(
        kind=kind,
        rows=target.tile_rows,
        columns=target.tile_columns,
        source=OpSide(source.layout(board), source.format),
        target=OpSide(target.layout(board), target.format),
        is_row_major=not target.is_tiled if is_row_major is None else is_row_major,
    )
