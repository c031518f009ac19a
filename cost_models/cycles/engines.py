"""Cycles that each engine of a core needs for one block, from its work and the constants.

Nothing here branches: the same arithmetic prices a batch of plans and a table of unrelated timings. Factors that vary
with one level of a batch are multiplied together first.
"""

from typing import NamedTuple

import numpy as np

from cost_models.cycles.constants import Constants
from cost_models.cycles.traffic import Operand
from cost_models.cycles.work import Work
from cost_models.plans.arrays import Floats, Ints

DST_TILES_FOR_COPIES = 4


class ComputeCycles(NamedTuple):
    product: Floats  # one tile times one tile
    k_block: Floats  # each but the last
    before_output: Floats  # of the last, until the first subblock can be written
    beside_output: Floats  # the rest of the out block, which hands over subblock after subblock


class FeedCycles(NamedTuple):
    """One K block of an operand."""

    total: Floats
    dram: Floats  # for which the banks are busy with all cores' reads
    passing_on: Floats
    chain_lag: Floats  # of a chain's last core behind its first receiver


class WriteCycles(NamedTuple):
    """One out block."""

    total: Floats
    dram: Floats
    gathering: Floats  # into the output's shards, once all is computed


def contending(first: Floats, second: Floats) -> Floats:
    """Two stages that overlap but queue for the same links or L1 banks: longer than either, shorter than both."""
    cycles: Floats = np.sqrt(first * first + second * second)  # np.hypot is several times slower
    return cycles


def compute_cycles(work: Work, constants: Constants) -> ComputeCycles:
    """Math fills one half of DST while the packer empties the other, so a tile takes the longer of the two."""
    compute = work.compute
    product = contending(
        compute.math_cycles + constants.product_overhead_cycles, compute.unpack_bytes / constants.unpack_bytes_per_cycle
    )
    product = np.maximum(product, constants.subblock_step_cycles / compute.subblock_tiles)
    multiply = work.k_block_tiles * product
    handover = constants.subblock_cycles / compute.subblock_tiles
    accumulation = 1 + compute.accumulates * (constants.accumulating_pack_ratio - 1)
    pack = compute.packs_partials * accumulation * _pack_cycles(compute.partial_tile_bytes, constants)
    reload = (
        compute.partial_tile_bytes / constants.reload_bytes_per_cycle
        + constants.reload_subblock_cycles / compute.subblock_tiles
    )
    transpose = work.k_block_tiles * (compute.transposed_tiles * _transpose_cycles(work, constants))
    filling = multiply + compute.reloading_share * reload + pack * constants.pack_contention_share
    k_block = (
        compute.tiles * np.maximum(filling, pack + compute.packs_partials * handover)
        + compute.subblock_tiles * (pack * constants.k_block_drain_subblocks)
        + transpose
    )
    epilogue = compute.has_epilogue * compute.partial_tile_bytes / constants.epilogue_bytes_per_cycle
    into_dst = (1 - compute.has_epilogue) * multiply + np.maximum(compute.reloads_at_end * reload, epilogue)
    out_of_dst = (
        _pack_cycles(compute.out_tile_bytes, constants) + compute.sfpu_steps * constants.sfpu_step_cycles + handover
    )
    return ComputeCycles(
        product=product,
        k_block=k_block,
        before_output=np.where(compute.has_epilogue, k_block, transpose),
        beside_output=compute.tiles * np.maximum(into_dst, out_of_dst),
    )


def _pack_cycles(tile_bytes: Ints, constants: Constants) -> Floats:
    return constants.pack_tile_cycles + tile_bytes / constants.pack_bytes_per_cycle


def _transpose_cycles(work: Work, constants: Constants) -> Floats:
    """A tile of A goes through DST once more, to be transposed."""
    tile_bytes = work.compute.a_tile_bytes
    cycles: Floats = np.maximum(
        tile_bytes / constants.epilogue_bytes_per_cycle,
        _pack_cycles(tile_bytes, constants) + constants.subblock_cycles / DST_TILES_FOR_COPIES,
    )
    return cycles


def feed_cycles(work: Work, operand: Operand, constants: Constants) -> FeedCycles:
    """A reader fetches a block, waits for it, and only then passes it on.

    Senders in lockstep all wait for memory at once. Out of step, one's read hides behind another's multicast.
    """
    link_cycles = operand.tile_bytes / work.machine.link_bytes_per_cycle
    waits = operand.is_read * (1 - operand.prefetches)
    tile_cycles = waits * np.maximum((1 - operand.streams) * constants.tile_issue_cycles, link_cycles)
    own = work.k_block_tiles * (operand.core_tiles * tile_cycles)
    dram, memory = _memory_cycles(work, operand, constants)
    sending = (operand.core_tiles * _passing_cycles(work, operand, constants)) * work.k_block_tiles
    passing_on = sending + handshake_cycles(operand, constants)
    serial = passing_on + waits * constants.read_latency_cycles
    in_lockstep, out_of_step = serial + contending(own, memory), contending(serial + own, memory)
    hops = operand.is_chained * (operand.span - 2)
    return FeedCycles(
        total=out_of_step + constants.sender_lockstep_share * (in_lockstep - out_of_step),
        dram=dram,
        passing_on=passing_on,
        chain_lag=work.k_block_tiles * (operand.core_tiles * (hops * link_cycles)) + hops * constants.chain_hop_cycles,
    )


def handshake_cycles(operand: Operand, constants: Constants) -> Floats:
    """Receivers say that they have room, and hear that the block has landed."""
    multicast = constants.multicast_latency_cycles + operand.span * constants.multicast_receiver_cycles
    return operand.is_broadcast * multicast + operand.is_chained * constants.chain_hop_cycles


def _passing_cycles(work: Work, operand: Operand, constants: Constants) -> Floats:
    """For one tile."""
    multicast = (1 + operand.span * constants.multicast_receiver_drag) / constants.multicast_link_share
    slowdown = operand.is_broadcast * multicast + operand.is_chained / constants.chain_link_share
    return slowdown * operand.tile_bytes / work.machine.link_bytes_per_cycle


def _memory_cycles(work: Work, operand: Operand, constants: Constants) -> tuple[Floats, Floats]:
    """Serving every reader one block: (the DRAM banks alone, with the links on the way)."""
    machine, k_tiles = work.machine, work.k_block_tiles_read
    interleaved = operand.in_dram * (1 - operand.streams)
    at_peak = k_tiles * (operand.chip_bytes * (operand.in_dram / machine.dram_bytes_per_cycle))
    slowdown = (
        1 / constants.dram_read_share
        + operand.conflict.bank * constants.read_bank_conflict
        + operand.own_bank_conflict * constants.own_bank_conflict
    )
    burst = at_peak / (at_peak + constants.dram_burst_cycles)
    dram = at_peak * slowdown * (1 + (interleaved * constants.dram_burst_loss) * burst)
    from_columns = (1 + operand.conflict.column * constants.read_column_conflict) / constants.noc1_read_links
    across_fabric = (1 - operand.in_dram) / (constants.l1_fabric_links * machine.grid_side)
    narrowest_link_bytes = operand.chip_bytes * (
        interleaved * operand.on_noc1 * from_columns + across_fabric
    ) + operand.core_tiles * (operand.prefetches * operand.tile_bytes)
    lane_links = np.where(operand.on_noc1, constants.noc1_lane_links, constants.noc0_lane_links)
    lane_bytes = operand.core_tiles * (operand.tile_bytes * operand.lane_mates / lane_links)
    byte_cycles = k_tiles / machine.link_bytes_per_cycle
    return dram, contending(np.maximum(dram, byte_cycles * narrowest_link_bytes), byte_cycles * lane_bytes)


def write_cycles(work: Work, constants: Constants) -> WriteCycles:
    """A writer waits for each subblock's acknowledgements before it starts on the next."""
    machine, output = work.machine, work.output
    link_cycles = output.tile_bytes / machine.link_bytes_per_cycle
    tile_cycles = np.maximum(constants.tile_issue_cycles, link_cycles)
    own = output.core_tiles * (tile_cycles + constants.write_latency_cycles / work.compute.subblock_tiles)
    queued_bytes = output.in_dram * output.writers * output.tile_bytes * constants.write_drain_tiles
    dram = output.chip_bytes * (output.in_dram / (constants.dram_write_share * machine.dram_bytes_per_cycle))
    on_one_link = output.chip_bytes / machine.link_bytes_per_cycle
    noc0_share = output.in_dram * output.on_noc0 * (1 - output.on_both_nocs * (1 - constants.split_write_share))
    slowdown = (
        1
        + output.conflict.bank * constants.write_bank_conflict
        + output.conflict.column * constants.write_column_conflict
    )
    into_dram = np.maximum(dram, on_one_link * (noc0_share / constants.noc0_write_links)) * slowdown
    into_l1 = on_one_link * ((1 - output.in_dram) / (constants.l1_fabric_links * machine.grid_side))
    lane = output.core_tiles * (output.lane_writers * link_cycles / constants.noc0_lane_links)
    shared = np.maximum(into_dram + into_l1, lane)
    total = own + shared + queued_bytes / machine.dram_bytes_per_cycle
    return WriteCycles(total=total, dram=dram, gathering=np.multiply(output.gathered_tiles, link_cycles))


def second_op_cycles(work: Work, constants: Constants) -> Floats:
    """Each such op reads the output and writes it again."""
    machine, ops = work.machine, work.second_ops
    dram = ops.dram_bytes / machine.dram_bytes_per_cycle * (1 + 1 / constants.dram_write_share)
    fabric = 2 * ops.fabric_bytes / (constants.l1_fabric_links * machine.grid_side * machine.link_bytes_per_cycle)
    copy = ops.core_tiles * work.output.tile_bytes / constants.epilogue_bytes_per_cycle
    one_pass = np.maximum(dram + fabric, copy)
    activation = ops.core_tiles * ops.sfpu_steps * constants.sfpu_step_cycles
    cycles: Floats = ops.passes * (constants.launch_cycles + one_pass) + np.maximum(activation - one_pass, 0)
    return cycles
