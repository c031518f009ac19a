"""Ops that pass over their tensors: how a kernel deals out its work, and how long its busiest core then takes."""

import reprlib
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from cost_models.cycles.arithmetic import Sum, larger, smaller, taking_turns
from cost_models.cycles.constants import Constants
from cost_models.cycles.routes import Crowd, Rates, crowding
from cost_models.errors import InputError
from cost_models.plans.arrays import Bools, Floats, Ints, ceil_div, select
from cost_models.plans.layouts import Layout
from cost_models.problem.hardware import Board
from cost_models.vocabulary import TILE_SIDE, DataFormat, Memory, Word

# SFPU steps for 32 values, estimated from ttnn's sources. The matrix unit adds, subtracts and multiplies by itself.
_FUNCTIONS_BY_STEPS = {
    0: "add sub subtract rsub mul multiply identity",
    7: (
        "relu relu6 relu_max relu_min leaky_relu prelu neg abs sign signbit square typecast fill gelu_approx "
        "gtz ltz eqz nez gez lez isinf isnan isfinite logical_not_unary clamp clamp_tss hardtanh threshold where_tss "
        "add_unary_sfpu sub_unary_sfpu mul_unary_sfpu div_unary_sfpu maximum minimum floor ceil trunc round "
        "exp_approx bitwise_and bitwise_or bitwise_xor bitwise_not left_shift right_shift"
    ),
    15: "sfpu_binary eq ne gt lt ge le logical_and logical_or logical_xor where addcmul hardsigmoid hardswish",
    20: "recip reciprocal exp exp2 tanh softsign",
    30: "sqrt rsqrt log log2 log10 log1p sin cos",
    60: "erf acos asin atanh mish div divide",
    80: "gelu",
    120: "erfc erfinv acosh asinh logit logaddexp pow power rpow remainder fmod digamma",
}
SFPU_STEPS = {"": 0} | {name: steps for steps, names in _FUNCTIONS_BY_STEPS.items() for name in names.split()}
TRANSCENDENTAL_STEPS = 45  # sigmoid, silu and every other function
SFPU_ROWS_PER_TILE = 32


class OpKind(Word):
    """A move or an element-wise op."""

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


class OpSide(NamedTuple):
    """An input or the output of an op."""

    layout: Layout
    dtype: DataFormat


@dataclass(frozen=True, kw_only=True)
class Op:
    """One such op. Sizes are in tiles, with the batches one below the other."""

    kind: OpKind
    rows: int
    columns: int
    source: OpSide
    target: OpSide
    second: OpSide | None = None  # the other input of a binary op
    second_is_broadcast: bool = False  # it is one row, which the reader repeats to fill each tile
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
    waits: Floats = 0.0  # how often the busiest core stops until its pages have arrived
    chip_bytes: Floats = 0.0
    dram_pages: Floats = 0.0  # of all cores. Pages that crowd into a few banks count for more.
    crowding: Floats = 1.0
    lane_bytes: Floats = 0.0  # of the cores in one column

    @property
    def nearby(self) -> "Stream":
        """The same pages from the core's own L1 or a neighbour's, so that they share no link."""
        return self._replace(chip_bytes=0.0, lane_bytes=0.0)


NO_STREAM = Stream()


class Computing(NamedTuple):
    """What the compute engine does for one unit of work."""

    tiles: Floats = 0.0  # that go through DST, each as often as it does
    tile_bytes: Ints = 0  # of the largest of them
    sfpu_steps: Floats = 0.0
    setups: Floats = 0.0  # changes from one operation to another


NO_COMPUTING = Computing()


@dataclass(frozen=True, kw_only=True)
class Pass:
    """What an op asks of its busiest core and of the chip. No constant enters here."""

    machine: Rates
    runs: Bools = False
    reads: tuple[Stream, Stream] = (NO_STREAM, NO_STREAM)
    write: Stream = NO_STREAM
    cores: Floats = 0.0
    core_units: Floats = 0.0
    stages: Floats = 1.0  # the pieces in which a core's reading, computing and writing follow one another
    computes: Bools = False
    computing: Computing = NO_COMPUTING
    broadcast_tiles: Floats = 0.0  # that the reader fills from one row
    stored_words: Floats = 0.0  # that the reader handles one by one, such as padding


class WorkSplit(NamedTuple):
    """Equal units of work, such as tiles or rows of tiles, as a kernel deals them out to cores."""

    board: Board
    units: Sum
    core_units: Sum  # of the busiest core
    line: Ints  # the cores that it fills in one row before it starts the next

    @classmethod
    def evenly(cls, board: Board, units: Ints, cores: int | None = None) -> Self:
        """Over that many cores at most, or else over the whole grid."""
        return cls(board, units, ceil_div(units, min(cores or board.grid.cores, board.grid.cores)), board.grid.x)

    @property
    def cores(self) -> Floats:
        cores: Floats = self.units / self.core_units
        return cores

    def stream(
        self,
        memory: Memory,
        pages: Floats,
        page_bytes: Floats,
        *,
        waits: Floats = 0.0,
        writes: bool = False,
        shared_pages: Ints | None = None,
    ) -> Stream:
        """`pages` and `waits` are those of one unit. With `shared_pages`, all cores read the same so many pages."""
        own = Stream(self.core_units * pages, page_bytes, self.core_units * waits, self.units * pages * page_bytes)
        own = own._replace(lane_bytes=own.chip_bytes / smaller(self.cores, self.line))
        if memory.in_l1:
            return own
        banks = self.board.dram_banks
        return own._replace(
            dram_pages=self.units * pages * (1 if shared_pages is None else banks / smaller(shared_pages, banks)),
            crowding=crowding(self.board, Crowd(self.cores, self.line), noc=int(writes), writes=writes),
        )

    def work(
        self,
        first: Stream = NO_STREAM,
        second: Stream = NO_STREAM,
        *,
        write: Stream = NO_STREAM,
        computing: Computing = NO_COMPUTING,
        stages: Floats = 1.0,
        stored_words: float = 0.0,
    ) -> Pass:
        """The op's whole work, from its streams and from what one unit needs."""
        return Pass(
            machine=Rates.of(self.board),
            runs=True,
            reads=(first, second),
            write=write,
            cores=self.cores,
            core_units=self.core_units,
            stages=larger(self.core_units * stages, 1),
            computes=computing is not NO_COMPUTING,
            computing=computing,
            stored_words=self.core_units * stored_words,
        )


def sfpu_steps(functions: str) -> int:
    """Steps that one tile needs for functions joined by "+"."""
    return SFPU_ROWS_PER_TILE * sum(SFPU_STEPS.get(each, TRANSCENDENTAL_STEPS) for each in functions.split("+"))


def pass_of(op: Op, board: Board) -> Pass:
    """The cores of the output's shards do the work, or those of the input's for a move to interleaved memory."""
    home = (op.source if op.kind is OpKind.SHARDED_TO_INTERLEAVED else op.target).layout
    tiles, on_shards = op.rows * op.columns, _is_on_cores(home)
    deal = (
        WorkSplit(board, tiles, smaller(home.tiles, tiles), home.grid_x)
        if on_shards
        else WorkSplit.evenly(board, tiles)
    )
    pages = TILE_SIDE / (home.width if on_shards else op.columns) if op.is_row_major else 1.0
    moves_shards = op.kind in SHARD_OPS

    def stream(
        side: OpSide | None, *, is_remote: bool = False, writes: bool = False, shared_pages: Ints | None = None
    ) -> Stream:
        if side is None or (on_shards and _is_on_cores(side.layout) and not is_remote):
            return NO_STREAM
        waits = 1 / deal.core_units if moves_shards or writes else pages
        page_bytes = side.dtype.tile_bytes / pages
        own = deal.stream(side.layout.memory, pages, page_bytes, waits=waits, writes=writes, shared_pages=shared_pages)
        if _is_on_cores(side.layout):  # a larger shard is served by its one core
            own = own._replace(core_pages=larger(own.core_pages, smaller(side.layout.tiles, tiles) * pages))
        if is_remote:  # a reshard uses both engines, and mostly goes between neighbours
            own = own._replace(core_pages=own.core_pages / 2, lane_bytes=own.lane_bytes / 2)
            return own._replace(chip_bytes=0.0) if side.layout.memory.in_l1 else own
        return own

    computes = op.source.dtype is not op.target.dtype or op.kind in (OpKind.TYPECAST, OpKind.UNARY, OpKind.BINARY)
    functions = "typecast" if op.kind is OpKind.TYPECAST else op.function.removesuffix("+relu")  # the packer does that
    computing = Computing(1, max(op.source.dtype.tile_bytes, op.target.dtype.tile_bytes), sfpu_steps(functions))
    work = deal.work(
        stream(op.source, is_remote=op.kind is OpKind.RESHARD),
        stream(op.second, shared_pages=op.columns if op.second_is_broadcast else None),
        write=stream(op.target, writes=True),
        computing=computing if computes else NO_COMPUTING,
        stages=0.0 if moves_shards else smaller(pages, 1),
    )
    broadcast_tiles = work.core_units if op.second_is_broadcast else 0.0
    return replace(work, computes=computes or op.kind is OpKind.RESHARD, broadcast_tiles=broadcast_tiles)


def _is_on_cores(layout: Layout) -> bool:
    return layout.memory.is_sharded and layout.memory.in_l1


class PassCycles(NamedTuple):
    """The three things that an op can wait for, and its whole time."""

    launch: Floats
    movement: Floats
    compute: Floats
    total: Floats


def pass_cycles(work: Pass, constants: Constants) -> PassCycles:
    """Reading, computing and writing overlap, except in the first stage, which goes through all three in turn."""
    reading = _reading_cycles(work, constants)
    writing = _writing_cycles(work, constants)
    dram_bytes = sum(
        stream.dram_pages * larger(stream.page_bytes, constants.pass_dram_request_bytes)
        for stream in (*work.reads, work.write)
    )
    dram = dram_bytes / (work.machine.dram_bytes_per_cycle * constants.pass_dram_share)
    movement = larger(taking_turns(reading, writing), dram)
    compute = _compute_cycles(work, constants)
    overlapped = taking_turns(movement, compute)
    in_turn = larger(reading + writing, dram) + compute
    launch: Sum = work.runs * (constants.pass_launch_cycles + work.computes * constants.pass_compute_launch_cycles)
    return PassCycles(launch, movement, compute, launch + overlapped + (in_turn - overlapped) / work.stages)


def _compute_cycles(work: Pass, constants: Constants) -> Floats:
    unit = work.computing
    through_dst = constants.pass_tile_cycles + unit.tile_bytes / constants.pass_dst_bytes_per_cycle
    functions = unit.sfpu_steps * constants.pass_sfpu_step_cycles
    return work.core_units * (unit.tiles * through_dst + functions + unit.setups * constants.pass_setup_cycles)


def _reading_cycles(work: Pass, constants: Constants) -> Floats:
    """One engine reads both inputs. It has the two's pages under way together, and so waits for the slower."""
    first, second = work.reads
    links = constants.pass_dram_read_links, constants.pass_read_links, constants.pass_read_lane_links
    shared = _link_cycles(work, first, *links) + _link_cycles(work, second, *links)
    waiting = larger(_waiting_cycles(first, constants), _waiting_cycles(second, constants))
    filling = work.broadcast_tiles * constants.pass_broadcast_cycles + work.stored_words * constants.pass_word_cycles
    own = _issuing_cycles(work, first, constants) + _issuing_cycles(work, second, constants) + waiting + filling
    return taking_turns(own, shared)


def _writing_cycles(work: Pass, constants: Constants) -> Floats:
    links = constants.pass_dram_write_links, constants.pass_write_links, constants.pass_write_lane_links
    own = _issuing_cycles(work, work.write, constants) + work.write.waits * constants.pass_write_wait_cycles
    return taking_turns(own, _link_cycles(work, work.write, *links))


def _waiting_cycles(stream: Stream, constants: Constants) -> Floats:
    from_dram = constants.read_latency_cycles * constants.pass_page_wait_ratio
    return stream.waits * select(stream.dram_pages > 0, from_dram, constants.pass_l1_wait_cycles)


def _issuing_cycles(work: Pass, stream: Stream, constants: Constants) -> Floats:
    page_cycles = larger(constants.pass_page_cycles, stream.page_bytes / work.machine.link_bytes_per_cycle)
    cycles: Floats = stream.core_pages * page_cycles
    return cycles


def _link_cycles(work: Pass, stream: Stream, dram_links: Floats, fabric_links: Floats, lane_links: Floats) -> Floats:
    """Reads come on NoC 0 and writes leave on NoC 1, so both share the links of a column of cores."""
    link_rate = work.machine.link_bytes_per_cycle
    rate = select(stream.dram_pages > 0, dram_links, fabric_links * work.machine.grid_side) * link_rate
    lane = stream.lane_bytes / (lane_links * link_rate)
    cycles: Floats = larger(stream.chip_bytes * stream.crowding / rate, lane)
    return cycles
