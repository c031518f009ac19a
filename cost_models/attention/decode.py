"""Decode attention, which is priced and not tuned: one new token for each user, against a cache."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

from cost_models.attention.call import LENGTHS, MAX_CHUNK, SHAPE, AttentionHeads
from cost_models.attention.constants import AttentionConstants
from cost_models.attention.work import BoardPeaks
from cost_models.columns import Cell, Role
from cost_models.cycles.arithmetic import taking_turns
from cost_models.plans.arrays import Floats, ceil_div
from cost_models.problem.hardware import Board
from cost_models.vocabulary import MAX_GRID_SIDE, TILE_SIDE, tiles_of

_GRID_SIDE = (1, MAX_GRID_SIDE)


@dataclass(frozen=True, kw_only=True)
class DecodeAttention(AttentionHeads):
    """A call with its config. `batch` counts the users."""

    OP: ClassVar = "attention_decode"

    kv_len: Annotated[int, Cell("Tokens of context that each user has.", SHAPE, LENGTHS)]
    grid_x: Annotated[int | None, Cell("Width of the config's grid (the device's).", Role.GRID, _GRID_SIDE)] = None
    grid_y: Annotated[int | None, Cell("Height of that grid.", Role.GRID, _GRID_SIDE)] = None
    k_chunk: Annotated[int, Cell("k_chunk_size, or 0 to leave it to ttnn (0).", Role.BLOCKING, (0, MAX_CHUNK))] = 0
    max_cores_per_head: Annotated[int, Cell("max_cores_per_head_batch (16).", Role.GRID, (1, MAX_GRID_SIDE**2))] = 16


class DecodeWork(NamedTuple):
    """What the busiest core does, and what all cores read."""

    rates: BoardPeaks
    cores: Floats
    steps: Floats
    score_tiles: Floats  # in all steps
    products: Floats
    product_cycles: Floats
    merges: Floats
    own_bytes: Floats
    dram_bytes: Floats


def decode_work(call: DecodeAttention, board: Board) -> DecodeWork:
    """Cores are shared among the K/V heads of all users. Those of one head split its chunks, and merge in a tree."""
    cores = (call.grid_x or board.grid.x) * (call.grid_y or board.grid.y)
    heads = call.batch * call.kv_heads
    tokens = min(call.window or call.kv_len, call.kv_len)
    chunk_tiles = tiles_of(call.k_chunk) or min(4 if call.fp32_acc else 8, 2 ** math.ceil(math.log2(tiles_of(tokens))))
    chunk = chunk_tiles * TILE_SIDE
    chunks = ceil_div(call.kv_len, chunk) - (call.kv_len - tokens) // chunk
    cores_per_head = max(min(cores // heads, call.max_cores_per_head, chunks), 1)
    turns = ceil_div(heads, cores)
    steps = turns * ceil_div(chunks, cores_per_head)
    chunk_bytes = 2 * chunk_tiles * call.head_tiles * call.kv_dtype.tile_bytes
    score_tiles = steps * chunk_tiles * tiles_of(call.heads)
    return DecodeWork(
        rates=BoardPeaks.of(board),
        cores=ceil_div(heads, turns) * cores_per_head,
        steps=steps,
        score_tiles=score_tiles,
        products=2 * score_tiles * call.head_tiles,
        product_cycles=call.fidelity.tile_product_cycles,
        merges=math.ceil(math.log2(cores_per_head)),
        own_bytes=steps * chunk_bytes,
        dram_bytes=heads * chunks * chunk_bytes,
    )


def decode_terms(work: DecodeWork, constants: AttentionConstants) -> dict[str, Floats]:
    """Cycles that add up to the time on the device."""
    rates = work.rates
    compute = (
        work.steps * constants.decode_step_cycles
        + work.score_tiles * constants.score_cycles
        + work.products * (work.product_cycles + constants.product_overhead_cycles)
    )
    reading = 2 * work.steps * constants.read_latency_cycles + work.own_bytes / rates.link_bytes_per_cycle
    dram = work.dram_bytes / (rates.dram_bytes_per_cycle * constants.decode_dram_share)
    return {
        "launch": constants.decode_launch_cycles,
        "math and softmax": compute,
        "waiting for the cache": taking_turns(compute, taking_turns(reading, dram)) - compute,
        "merging": work.merges * constants.decode_merge_cycles,
    }


def decode_kernel_ns(work: DecodeWork, constants: AttentionConstants) -> Floats:
    return sum(decode_terms(work, constants).values()) * work.rates.ns_per_cycle
