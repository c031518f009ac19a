"""Cycles that a core's compute engines need for one out block, from its work and the constants.

Here, in `transfers` and in `pipeline`, the same arithmetic prices a batch of plans and a table of unrelated timings.
Factors that vary with one level of a batch are multiplied together first.
"""

from typing import NamedTuple

from cost_models.cycles.arithmetic import Sum, contending, larger
from cost_models.cycles.constants import Constants
from cost_models.cycles.work import Work
from cost_models.plans.arrays import Floats, Ints, occurs, select
from cost_models.vocabulary import DataFormat

DST_TILES_FOR_COPIES = 4


class ComputeCycles(NamedTuple):
    product: Floats  # one tile times one tile
    k_block: Floats  # each but the last
    before_output: Floats  # of the last, until the first subblock can be written
    beside_output: Floats  # the rest of the out block, which hands over subblock after subblock


def compute_cycles(work: Work, constants: Constants) -> ComputeCycles:
    """Math fills one half of DST while the packer empties the other, so a tile takes the longer of the two."""
    compute = work.compute
    product = contending(
        compute.math_cycles + constants.product_overhead_cycles, compute.unpack_bytes / constants.unpack_bytes_per_cycle
    )
    product = larger(product, constants.subblock_step_cycles / compute.subblock_tiles)
    multiply = work.k_block_tiles * product
    handover = constants.subblock_cycles / compute.subblock_tiles
    accumulation = 1 + compute.accumulates * (constants.accumulating_pack_ratio - 1)
    pack = compute.packs_partials * accumulation * pack_cycles(compute.partial_tile_bytes, constants)
    reload = _reload_cycles(work, constants)
    publishes = compute.packs_partials * (1 - compute.copies_out)  # `minimal` reserves its whole out block once
    filling = multiply + publishes * constants.subblock_publish_cycles / compute.subblock_tiles
    if occurs(compute.reloading_share):
        filling = filling + compute.reloading_share * reload
    k_block = compute.tiles * larger(filling, pack + compute.packs_partials * handover)
    k_block = k_block + compute.subblock_tiles * (pack * constants.k_block_drain_subblocks)
    transpose: Sum = 0.0
    if occurs(compute.transposed_tiles):
        transpose = work.k_block_tiles * (compute.transposed_tiles * copy_cycles(compute.a_tile_bytes, constants))
        k_block = k_block + transpose
    epilogue = compute.has_epilogue * compute.partial_tile_bytes / constants.epilogue_bytes_per_cycle
    into_dst = select(compute.has_epilogue, 0.0, multiply) + larger(compute.reloads_at_end * reload, epilogue)
    if occurs(is_split := work.k_splits > 1):
        into_dst = into_dst + is_split * (compute.partial_tile_bytes / constants.reduce_add_bytes_per_cycle)
    finishing = pack_cycles(compute.out_tile_bytes, constants) + compute.sfpu_steps * constants.sfpu_step_cycles
    copying: Sum = compute.copied_tiles * (finishing + constants.lone_tile_copy_cycles)
    set_up = constants.out_block_cycles + work.fuses_bias * constants.bias_block_cycles
    last_pass = select(compute.copies_out, copying, compute.tiles * larger(into_dst, finishing + handover))
    return ComputeCycles(
        product=product,
        k_block=k_block,
        before_output=select(compute.has_epilogue, k_block, transpose),
        beside_output=set_up + last_pass,
    )


def pack_cycles(tile_bytes: Ints, constants: Constants) -> Floats:
    return constants.pack_tile_cycles + tile_bytes / constants.pack_bytes_per_cycle


def copy_cycles(tile_bytes: Ints, constants: Constants) -> Floats:
    """One tile's pass through DST."""
    cycles: Floats = larger(
        tile_bytes / constants.epilogue_bytes_per_cycle,
        pack_cycles(tile_bytes, constants) + constants.subblock_cycles / DST_TILES_FOR_COPIES,
    )
    return cycles


def _reload_cycles(work: Work, constants: Constants) -> Floats:
    """One tile of partial sums. fp32 bypasses the source registers, which would round it, by a slower way."""
    tile_bytes = work.compute.partial_tile_bytes
    share = select(tile_bytes < DataFormat.FP32.tile_bytes, constants.narrow_reload_share, 1.0)
    switching = constants.reload_subblock_cycles / work.compute.subblock_tiles
    return tile_bytes * share / constants.reload_bytes_per_cycle + switching
