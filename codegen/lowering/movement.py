"""The stages of the two movement engines: each brings one operand's blocks, and one also stores the output."""

from codegen.ir.program import Engine, Stage, Tiling
from codegen.ir.steps import (
    Await,
    Drain,
    Flush,
    Pop,
    Push,
    Read,
    Repeat,
    Reserve,
    Reset,
    Send,
    SignalReady,
    SignalValid,
    Steps,
    Wait,
    Write,
)
from cost_models.plans.dataflow import Feed
from cost_models.vocabulary import Sharing

_ROLES = {(False, False): "reader", (False, True): "sender", (True, True): "relay", (True, False): "receiver"}


def semaphores(operand: str) -> tuple[str, str]:
    """`ready` counts the cores downstream that have room for a block, and `valid` says that the block has landed."""
    return f"{operand}_ready", f"{operand}_valid"


def movement_stage(operand: str, feed: Feed, tiling: Tiling, *, receives: bool, sends: bool, bias: bool) -> Stage:
    tiles = tiling.tiles_of(operand)
    arrive = _receive(operand) if receives else (Read(operand),)
    pass_on = _send(operand, int(feed.consumers) - 1 if feed.sharing is Sharing.BROADCAST else 1) if sends else ()
    each_k = (Reserve(operand, tiles), *arrive, *pass_on, Push(operand, tiles))
    return Stage(
        name=f"{operand}_{_ROLES[receives, sends]}" + ("_writer" if feed.writes_output else ""),
        engine=Engine.RISCV_1 if operand == "a" else Engine.RISCV_0,
        operand=operand,
        sharing=feed.sharing,
        first_k=each_k,
        middle_k=each_k,
        last_k=each_k,
        after_k=_write_out(tiling, bias=bias) if feed.writes_output else (),
        finish=(Drain(),),
    )


def _receive(operand: str) -> Steps:
    _, valid = semaphores(operand)
    return SignalReady(operand), Await(valid, 1), Reset(valid)


def _send(operand: str, receivers: int) -> Steps:
    ready, _ = semaphores(operand)
    return Await(ready, receivers), Reset(ready), Send(operand), Flush(), SignalValid(operand)


def _write_out(tiling: Tiling, *, bias: bool) -> Steps:
    columns, tiles = tiling.tiles_of("bias"), tiling.subblock_tiles
    fetch_bias = (Reserve("bias", columns), Read("bias"), Push("bias", columns)) if bias else ()
    return *fetch_bias, Repeat("subblock", tiling.subblocks, (Wait("out", tiles), Write(), Flush(), Pop("out", tiles)))
