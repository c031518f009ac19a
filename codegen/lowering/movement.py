"""The stages of the two movement engines. Each brings one operand, and one also passes sums on or stores them."""

from dataclasses import dataclass, replace

from codegen.ir.program import SUMS, Engine, Link, Program, Stage, flat, semaphores
from codegen.ir.steps import (
    Adopt,
    Await,
    ClearPadding,
    Drain,
    Flush,
    Gather,
    Land,
    Pop,
    Push,
    Read,
    Repeat,
    Request,
    Reserve,
    Reset,
    Send,
    SignalReady,
    SignalValid,
    Step,
    StepCondition,
    Steps,
    Wait,
    When,
    Write,
)
from cost_models.plans.dataflow import Feed
from cost_models.vocabulary import TILE_SIDE, Sharing

_ROLES = {(False, False): "reader", (False, True): "sender", (True, True): "relay", (True, False): "receiver"}
_SUM_ROLES = {(False, False): "", (False, True): "_sum_head", (True, True): "_sum_relay", (True, False): "_sum_tail"}


@dataclass(frozen=True)
class CoreRole:
    """What a core does with one kind of block."""

    receives: bool = False
    sends: bool = False

    @classmethod
    def of(cls, link: Link) -> "CoreRole":
        return cls(link.upstream is not None, link.downstream is not None)


@dataclass(frozen=True)
class Mover:
    """Makes the stages that move one operand of a program whose buffers are settled."""

    program: Program
    operand: str
    feed: Feed
    in_turn: bool  # the owners of A's shards send its blocks

    def stage(self, role: CoreRole, sums: CoreRole) -> Stage:
        stage, tiling = self._plain_stage(role, sums), self.program.tiling
        if not (self.feed.prefetches and role == CoreRole() and tiling.k_blocks > 1):
            return stage
        tiles = tiling.tiles_of("b")
        land = (Land(), Push("b", tiles))
        middle = (Reserve("b", 2 * tiles), Request(ahead=True), *land)
        return replace(stage, first_k=(Reserve("b", tiles), Request(), *middle), middle_k=middle, last_k=land)

    def _plain_stage(self, role: CoreRole, sums: CoreRole) -> Stage:
        operand, shard = self.operand, self.program.shards.get(self.operand)
        name = _ROLES[role.receives, role.sends]
        start: Steps
        each_k: Steps
        if self.in_turn:
            name = "in_turn"
            start = ()
            each_k = self._receive_in_turn()
        elif shard:
            name = name.replace("reader", "holder")
            start = self._bring(role, Adopt(operand), shard.tiles)
            each_k = ()
        else:
            start = ()
            each_k = self._bring(role, Read(operand), self.program.tiling.tiles_of(operand))
        if not self.feed.writes_output:
            return self._stage(name, start, each_k)
        name += _SUM_ROLES[sums.receives, sums.sends]
        if sums.sends:
            return self._stage(name, start, each_k, self._empty_out_block(sums))
        bias = self.program.shards.get("bias")
        adopt_bias = (Reserve("bias", bias.tiles), Adopt("bias"), Push("bias", bias.tiles)) if bias else ()
        return self._stage(f"{name}_writer", (*start, *adopt_bias), each_k, self._empty_out_block(sums))

    def owner_stage(self) -> Stage:
        """The stage of a core that has a shard of A, and no work."""
        return self._stage("owner", (), (self._send_in_turn(),))

    def _stage(self, name: str, start: Steps, each_k: Steps, after_k: Steps = ()) -> Stage:
        writes = any(isinstance(step, Send | SignalReady | Write) for step in flat(start + each_k + after_k))
        return Stage(
            name=f"{self.operand}_{name}",
            engine=Engine.RISCV_1 if self.operand == "a" else Engine.RISCV_0,
            operand=self.operand,
            sharing=self.feed.sharing,
            start=start,
            first_k=each_k,
            middle_k=each_k,
            last_k=each_k,
            after_k=after_k,
            finish=(Drain(),) if writes else (),
        )

    def _bring(self, role: CoreRole, fetch: Read | Adopt, tiles: int) -> Steps:
        operand = self.operand
        arrive = _receive(operand) if role.receives else (fetch,)
        receivers = int(self.feed.consumers) - 1 if self.feed.sharing is Sharing.BROADCAST else 1
        pass_on = _send(operand, receivers) if role.sends else ()
        fill: Steps = (*arrive, *pass_on)
        if operand == "a" and self.program.tiling.a_uses > 1:
            fill = (When(StepCondition.NEEDS_NEW_A, fill),)
        return Reserve(operand, tiles), *fill, Push(operand, tiles)

    def _receive_in_turn(self) -> Steps:
        """An owner that works is one of its own receivers."""
        tiles = self.program.tiling.tiles_of("a")
        ask, *wait = _receive("a")
        clear = (ClearPadding(),) if self.program.workload.k % TILE_SIDE else ()
        return Reserve("a", tiles), ask, self._send_in_turn(), *wait, *clear, Push("a", tiles)

    def _send_in_turn(self) -> When:
        gathers = any(buffer.name == "a_gathered" for buffer in self.program.buffers)
        send = _send("a", int(self.feed.consumers))
        return When(StepCondition.OWNS_BLOCK, (Gather(), *send) if gathers else send)

    def _empty_out_block(self, sums: CoreRole) -> Steps:
        """Sums go a subblock at a time, so that all cores of a chain add at once."""
        program, tiling = self.program, self.program.tiling
        columns, tiles = tiling.tiles_of("bias"), tiling.subblock_tiles

        def each_subblock(*body: Step) -> Repeat:
            return Repeat("subblock", tiling.subblocks, body)

        take = (Reserve("incoming", tiles), *_receive(SUMS), Push("incoming", tiles)) if sums.receives else ()
        if sums.sends:
            return (each_subblock(*take, Wait("partials", tiles), *_send(SUMS, 1), Pop("partials", tiles)),)
        reads_bias = program.workload.bias and "bias" not in program.shards
        fetch_bias = (Reserve("bias", columns), Read("bias"), Push("bias", columns)) if reads_bias else ()
        store = () if "out" in program.shards else (Write(), Flush())
        write = each_subblock(Wait("out", tiles), *store, Pop("out", tiles))
        return *fetch_bias, *((each_subblock(*take),) if take else ()), write


def _receive(operand: str) -> Steps:
    _, valid = semaphores(operand)
    return SignalReady(operand), Await(valid, 1), Reset(valid)


def _send(operand: str, receivers: int) -> Steps:
    ready, _ = semaphores(operand)
    return Await(ready, receivers), Reset(ready), Send(operand), Flush(), SignalValid(operand)
