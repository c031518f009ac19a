"""Ops that pass over a tensor once: moves between layouts, typecasts and element-wise ops."""

import reprlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cost_models.cycles.arithmetic import contending, taking_turns
from cost_models.cycles.constants import Constants
from cost_models.cycles.routes import Crowd, Rates, crowding
from cost_models.errors import InputError
from cost_models.plans.arrays import Bools, Floats, Ints, ceil_div, select
from cost_models.plans.layouts import Layout
from cost_models.problem.hardware import Board
from cost_models.vocabulary import TILE_SIDE, DataFormat, Word

# SFPU steps for 32 values, estimated from ttnn's sources. The matrix unit adds, subtracts and multiplies by itself.
SFPU_STEPS = {
    **dict.fromkeys(("", "add", "sub", "subtract", "mul", "multiply"), 0),
    **dict.fromkeys(("relu", "relu6", "neg", "abs", "gtz", "ltz", "eqz", "nez", "gez", "lez", "square"), 7),
    **dict.fromkeys(("gelu_approx", "add_unary_sfpu", "mul_unary_sfpu", "where_tss", "clamp", "typecast"), 7),
    "recip": 25,
    "gelu": 60,
}
TRANSCENDENTAL_STEPS = 45  # exp, sigmoid, silu and every other function
SFPU_ROWS_PER_TILE = 32


class OpKind(Word):
    INTERLEAVED_TO_SHARDED = "interleaved_to_sharded"
    SHARDED_TO_INTERLEAVED = "sharded_to_interleaved"
    RESHARD = "reshard"
    COPY = "copy"
    CLONE = "clone"
    TYPECAST = "typecast"
    UNARY = "unary"
    BINARY = "binary"


# Whether the input and the output are sharded, for the ops that move a whole shard before they wait
SHARD_OPS = {
    OpKind.INTERLEAVED_TO_SHARDED: (False, True),
    OpKind.SHARDED_TO_INTERLEAVED: (True, False),
    OpKind.RESHARD: (True, True),
}


class Side(NamedTuple):
    """An input or the output of an op."""

    layout: Layout
    dtype: DataFormat


@dataclass(frozen=True, kw_only=True)
class Op:
    """One such op. Sizes are in tiles, with the batches one below the other."""

    kind: OpKind
    rows: int
    columns: int
    source: Side
    target: Side
    second: Side | None = None  # the other input of a binary op
    second_is_broadcast: bool = False  # it is one row or one column, which the reader repeats to fill each tile
    function: str = ""  # several are joined by "+"
    is_row_major: bool = False

    def __post_init__(self) -> None:
        sharded = self.source.layout.memory.is_sharded, self.target.layout.memory.is_sharded
        if SHARD_OPS.get(self.kind, sharded) != sharded:
            raise InputError(
                f"op is {reprlib.repr(str(self.kind))}, which does not lead from {self.source.layout.memory} to "
                f"{self.target.layout.memory}; check in_memory and out_memory"
            )


class Stream(NamedTuple):
    """One side's traffic."""

    core_pages: Floats = 0.0
    page_bytes: Floats = 0.0
    chip_bytes: Floats = 0.0
    in_dram: Bools = False
    crowding: Floats = 1.0


NO_STREAM = Stream()


@dataclass(frozen=True, kw_only=True)
class Pass:
    """What an op asks of its busiest core and of the chip. No constant enters here."""

    machine: Rates
    runs: Bools = False
    reads: tuple[Stream, Stream] = (NO_STREAM, NO_STREAM)
    write: Stream = NO_STREAM
    cores: Floats = 0.0
    lane_cores: Floats = 0.0  # of them, in one column
    waits_for_each_page: Bools = False
    computes: Bools = False
    computed_tiles: Floats = 0.0
    tile_bytes: Ints = 0  # the largest that passes through DST
    sfpu_steps: Ints = 0  # for a tile
    broadcast_tiles: Floats = 0.0


def pass_of(op: Op, board: Board) -> Pass:
    """The cores of the output's shards do the work, or those of the input's for a move to interleaved memory."""
    home = (op.source if op.kind is OpKind.SHARDED_TO_INTERLEAVED else op.target).layout
    tiles, on_shards = op.rows * op.columns, _is_on_cores(home)
    core_tiles = np.minimum(home.tiles, tiles) if on_shards else ceil_div(tiles, board.grid.cores)
    cores, line = tiles / core_tiles, home.grid_x if on_shards else board.grid.x
    pages_per_tile = TILE_SIDE / (home.width if on_shards else op.columns) if op.is_row_major else 1

    def stream(side: Side | None, *, is_remote: bool = False, writes: bool = False) -> Stream:
        if side is None or (on_shards and _is_on_cores(side.layout) and not is_remote):
            return NO_STREAM
        busiest = np.maximum(core_tiles, np.minimum(side.layout.tiles, tiles) * _is_on_cores(side.layout))
        tile_bytes, in_dram = side.dtype.tile_bytes, not side.layout.memory.in_l1
        return Stream(
            core_pages=busiest * pages_per_tile / (2 if is_remote else 1),  # a reshard uses both engines
            page_bytes=tile_bytes / pages_per_tile,
            chip_bytes=0.0 if is_remote and not in_dram else tiles * tile_bytes,  # and mostly between neighbours
            in_dram=in_dram,
            crowding=crowding(board, Crowd(cores, line), noc=int(writes), writes=writes) if in_dram else 1.0,
        )

    converts = op.source.dtype is not op.target.dtype
    computes = converts or op.kind in (OpKind.TYPECAST, OpKind.UNARY, OpKind.BINARY)
    functions = "typecast" if op.kind is OpKind.TYPECAST else op.function.removesuffix("+relu")  # the packer does that
    return Pass(
        machine=Rates.of(board),
        runs=True,
        reads=(stream(op.source, is_remote=op.kind is OpKind.RESHARD), stream(op.second)),
        write=stream(op.target, writes=True),
        cores=cores,
        lane_cores=np.maximum(cores / line, 1),
        waits_for_each_page=op.kind not in SHARD_OPS,
        computes=computes or op.kind is OpKind.RESHARD,
        computed_tiles=computes * core_tiles,
        tile_bytes=max(op.source.dtype.tile_bytes, op.target.dtype.tile_bytes),
        sfpu_steps=SFPU_ROWS_PER_TILE
        * sum(SFPU_STEPS.get(each, TRANSCENDENTAL_STEPS) for each in functions.split("+")),
        broadcast_tiles=op.second_is_broadcast * core_tiles,
    )


def _is_on_cores(layout: Layout) -> bool:
    return layout.memory.is_sharded and layout.memory.in_l1


class PassCycles(NamedTuple):
    """The three things that an op can wait for, and its whole time."""

    launch: Floats
    movement: Floats
    compute: Floats
    total: Floats


def pass_cycles(work: Pass, constants: Constants) -> PassCycles:
    """An op that takes a page at a time overlaps reading, computing and writing. One that moves shards does not."""
    machine, (first, second) = work.machine, work.reads
    read_links = constants.pass_dram_read_links, constants.pass_read_links, constants.pass_read_lane_links
    write_links = constants.pass_dram_write_links, constants.pass_write_links, constants.pass_write_lane_links
    reading = _link_cycles(work, first, *read_links) + _link_cycles(work, second, *read_links)
    dram_bytes = sum(stream.chip_bytes * stream.in_dram for stream in (first, second, work.write))
    dram = dram_bytes / (machine.dram_bytes_per_cycle * constants.pass_dram_share)
    shared = np.maximum(taking_turns(reading, _link_cycles(work, work.write, *write_links)), dram)

    latency = select(
        np.logical_or(first.in_dram, second.in_dram), constants.read_latency_cycles, constants.l1_latency_cycles
    )
    pages = np.maximum(first.core_pages, second.core_pages)
    waits = select(work.waits_for_each_page, pages * constants.pass_page_wait_ratio, np.minimum(pages, 1))
    reader = _own_cycles(work, first, constants) + _own_cycles(work, second, constants) + waits * latency
    writer = _own_cycles(work, work.write, constants) + (work.write.core_pages > 0) * constants.write_latency_cycles
    own = np.maximum(reader + work.broadcast_tiles * constants.pass_broadcast_cycles, writer)
    movement = taking_turns(own, shared)

    through_dst = constants.pass_tile_cycles + work.tile_bytes / constants.pass_dst_bytes_per_cycle
    compute = work.computed_tiles * (through_dst + work.sfpu_steps * constants.pass_sfpu_step_cycles)
    launch = select(
        work.runs, constants.pass_launch_cycles + select(work.computes, constants.pass_compute_launch_cycles, 0.0), 0.0
    )
    busy = select(work.waits_for_each_page, contending(movement, compute), movement + compute)
    last_write = (pages > 0) * (work.write.core_pages > 0) * constants.write_latency_cycles
    return PassCycles(launch, movement, compute, launch + busy + last_write)


def _own_cycles(work: Pass, stream: Stream, constants: Constants) -> Floats:
    page_cycles = np.maximum(constants.tile_issue_cycles, stream.page_bytes / work.machine.link_bytes_per_cycle)
    cycles: Floats = stream.core_pages * page_cycles
    return cycles


def _link_cycles(work: Pass, stream: Stream, dram_links: Floats, fabric_links: Floats, lane_links: Floats) -> Floats:
    """Reads come on NoC 0 and writes leave on NoC 1, so both share the links of a column of cores."""
    link_rate = work.machine.link_bytes_per_cycle
    rate = select(stream.in_dram, dram_links, fabric_links * work.machine.grid_side) * link_rate
    lane = stream.core_pages * stream.page_bytes * work.lane_cores / (lane_links * link_rate)
    cycles: Floats = np.maximum(stream.chip_bytes * stream.crowding / rate, lane)
    return cycles
