"""The compute stage: how an out block's sums are carried from one K block to the next, and finished."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from codegen.ir.program import CircularBuffer, Engine, Program, Stage
from codegen.ir.steps import Dst, Math, Pack, Pop, Prepare, PreparePacker, Push, Repeat, Reserve, Steps, Wait
from codegen.ir.tiling import Tiling
from codegen.lowering.movement import CoreRole
from cost_models.plans.dataflow import Dataflow
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation

_NOT_SFPU = (Activation.NONE, Activation.RELU)  # the packer applies ReLU at no cost


def compute_stage(program: Program, flow: Dataflow, sums: CoreRole) -> Stage:
    """`sums` says whether the core takes in those of the next slice of K, and whether it passes its own on."""
    buffers = {buffer.name: buffer for buffer in program.buffers}
    compute = _Compute(program.workload, program.tiling, buffers, bool(flow.l1_accumulation), sums)
    return compute.stage_holding_dst() if flow.sums_stay_in_dst and program.tiling.k_blocks > 1 else compute.stage()


def transpose_run_tiles(workload: Workload, tiling: Tiling) -> int:
    """How many of A's tiles are transposed in one turn of DST."""
    return max(run for run in range(1, workload.dst_tiles + 1) if tiling.tiles_of("a") % run == 0)


@dataclass(frozen=True)
class _Compute:
    workload: Workload
    tiling: Tiling
    buffers: Mapping[str, CircularBuffer]
    packer_adds: bool
    role: CoreRole

    @property
    def is_split(self) -> bool:
        return self.role.receives or self.role.sends

    @property
    def adds_to_the_end(self) -> bool:
        """Whether the last K block, too, is added in L1. If not, the sums come back to DST for it."""
        return self.packer_adds and (self.workload.bias or self.workload.fp32_acc or self.is_split)

    @property
    def has_finishing_pass(self) -> bool:
        workload = self.workload
        sums_are_final = (
            workload.out_dtype is self.buffers["partials"].format and workload.activation is Activation.NONE
        )
        return not self.role.sends and (workload.bias or (self.adds_to_the_end and not sums_are_final))

    @property
    def sums(self) -> str:
        """The buffer that holds the sums between K blocks."""
        return "out" if self.adds_to_the_end and not (self.has_finishing_pass or self.role.sends) else "partials"

    def stage(self) -> Stage:
        several = self.tiling.k_blocks > 1
        used = ("a", "b", "bias") if self.has_finishing_pass else ("a", "b")
        shards = [buffer for name in used if (buffer := self.buffers.get(name)) and buffer.is_shard]
        sender_name = "compute_sum_relay" if self.role.receives else "compute_sum_head"
        return Stage(
            name=sender_name if self.role.sends else "compute",
            engine=Engine.COMPUTE,
            start=tuple(Wait(shard.name, shard.tiles) for shard in shards),
            first_k=self._first_k() if several else (),
            middle_k=self._middle_k() if self.tiling.k_blocks > 2 else (),
            last_k=self._last_of_slice()
            if self.role.receives
            else self._last_k(reload=several and not self.adds_to_the_end),
            after_k=(
                *(self._reduce() if self.role.receives else ()),
                *(self._finishing_pass() if self.has_finishing_pass else ()),
            ),
            # The packer's accumulation and ReLU would outlive the program.
            finish=(*(Pop(shard.name, shard.tiles) for shard in shards), PreparePacker("out")),
        )

    def stage_holding_dst(self) -> Stage:
        """The stage for an out block of one subblock.

        DST is taken for the first K block, and handed on after the last.
        """
        packer = PreparePacker("partials") if self.workload.bias else self._final_packer()
        work = (Math.MULTIPLY, *(() if self.workload.bias else self._activate()))
        acquire, *rest = _turn(work, Pack(packer.buffer, self.tiling.subblock_tiles))
        return replace(
            self.stage(),
            first_k=self._k_block(packer, Repeat("subblock", 1, (acquire, Math.MULTIPLY))),
            middle_k=self._k_block(None, Repeat("subblock", 1, (Math.MULTIPLY,))),
            last_k=self._k_block(None, Repeat("subblock", 1, tuple(rest))),
        )

    def _first_k(self) -> Steps:
        claim = (Reserve(self.sums, self.tiling.block_tiles),) if self.packer_adds else ()
        products = self._subblocks((Math.MULTIPLY,), self.sums, in_place=self.packer_adds)
        from_now_on = (PreparePacker(self.sums, accumulate=True),) if self._stays_adding else ()
        return *self._await_writer(), *claim, *self._k_block(PreparePacker(self.sums), products), *from_now_on

    @property
    def _stays_adding(self) -> bool:
        """Whether the packer, once told to add, is left alone through the middle K blocks."""
        return self.packer_adds and self.tiling.k_blocks > 2 and not self.workload.transpose_a

    def _middle_k(self) -> Steps:
        work = (Math.MULTIPLY,) if self.packer_adds else (*self._reload(), Math.MULTIPLY)
        packer = PreparePacker(self.sums, accumulate=self.packer_adds) if self.workload.transpose_a else None
        return self._k_block(packer, self._subblocks(work, self.sums, in_place=self.packer_adds))

    def _last_k(self, *, reload: bool) -> Steps:
        work: Steps = (*self._reload(), Math.MULTIPLY) if reload else (Math.MULTIPLY,)
        if self.has_finishing_pass or self.adds_to_the_end:
            packer = PreparePacker(self.sums, accumulate=self.adds_to_the_end and self.tiling.k_blocks > 1)
        else:
            packer, work = self._final_packer(), (*work, *self._activate())
        await_writer = self._await_writer() if self.tiling.k_blocks == 1 and packer.buffer == "partials" else ()
        hand_over = (Push("partials", self.tiling.block_tiles),) if reload and self.packer_adds else ()
        return *await_writer, *hand_over, *self._k_block(packer, self._subblocks(work, packer.buffer))

    def _last_of_slice(self) -> Steps:
        """The sums stay where they are, for those of the other slices to be added."""
        if self.tiling.k_blocks == 1:
            return self._first_k()
        products = self._subblocks((Math.MULTIPLY,), self.sums, in_place=True)
        return self._k_block(PreparePacker(self.sums, accumulate=True), products)

    def _reduce(self) -> Steps:
        """The packer adds the incoming sums to this core's own, in the accumulator's format."""
        tiles, load = self.tiling.subblock_tiles, Math.LOAD_INCOMING
        return (
            Prepare(load, after=Math.MULTIPLY),
            PreparePacker(self.sums, accumulate=True),
            self._subblocks((Wait("incoming", tiles), load, Pop("incoming", tiles)), self.sums),
            Prepare(Math.MULTIPLY, after=load),
        )

    def _finishing_pass(self) -> Steps:
        tiles = self.tiling.subblock_tiles
        load = Math.ADD_BIAS if self.workload.bias else Math.RELOAD
        loop = self._subblocks((Wait("partials", tiles), load, Pop("partials", tiles), *self._activate()), "out")
        inner = self._holding(("bias",), loop) if self.workload.bias else (loop,)
        return Prepare(load, after=Math.MULTIPLY), self._final_packer(), *inner, Prepare(Math.MULTIPLY, after=load)

    def _k_block(self, packer: PreparePacker | None, products: Repeat) -> Steps:
        a, before = ("a_transposed", self._transpose_a()) if self.workload.transpose_a else ("a", ())
        return *before, *((packer,) if packer else ()), *self._holding((a, "b"), products)

    def _holding(self, inputs: tuple[str, ...], work: Repeat) -> Steps:
        """Work on a block of each. A shard is held from start to finish."""
        sizes = {name: self.tiling.tiles_of(name.removesuffix("_transposed")) for name in inputs}
        blocks = [(name, tiles) for name, tiles in sizes.items() if not self.buffers[name].is_shard]
        return *(Wait(*block) for block in blocks), work, *(Pop(*block) for block in blocks)

    def _transpose_a(self) -> Steps:
        run = transpose_run_tiles(self.workload, self.tiling)
        turn = _turn((Wait("a", run), Math.TRANSPOSE, Pop("a", run)), Pack("a_transposed", run))
        return (
            Prepare(Math.TRANSPOSE, after=Math.MULTIPLY),
            PreparePacker("a_transposed"),
            Repeat("run", self.tiling.tiles_of("a") // run, turn),
            Prepare(Math.MULTIPLY, after=Math.TRANSPOSE),
        )

    def _subblocks(self, work: Steps, buffer: str, *, in_place: bool = False) -> Repeat:
        return Repeat(
            "subblock", self.tiling.subblocks, _turn(work, Pack(buffer, self.tiling.subblock_tiles, in_place))
        )

    def _reload(self) -> Steps:
        tiles = self.tiling.subblock_tiles
        return (
            Prepare(Math.RELOAD, after=Math.MULTIPLY),
            Wait("partials", tiles),
            Math.RELOAD,
            Pop("partials", tiles),
            Prepare(Math.MULTIPLY, after=Math.RELOAD),
        )

    def _await_writer(self) -> Steps:
        """Sums that lie in the output's memory must not land on tiles that are still to be stored."""
        overlaps = self.sums == "partials" and self.buffers["partials"].shares and not self.role.sends
        return (Reserve("out", self.buffers["out"].tiles),) if overlaps else ()

    def _final_packer(self) -> PreparePacker:
        return PreparePacker("out", relu=self.workload.activation is Activation.RELU)

    def _activate(self) -> Steps:
        return () if self.workload.activation in _NOT_SFPU else (Math.ACTIVATE,)


def _turn(work: Steps, pack: Pack) -> Steps:
    """One use of DST: the math thread fills it, and the packer empties it."""
    store: Steps = (Dst.WAIT, pack, Dst.RELEASE)
    if not pack.in_place:
        store = (Reserve(pack.buffer, pack.tiles), *store, Push(pack.buffer, pack.tiles))
    return Dst.ACQUIRE, *work, Dst.COMMIT, *store
