"""Cycles that a core's two movement engines need for one block, from its traffic and the constants."""

from typing import NamedTuple

from cost_models.cycles.arithmetic import Sum, contending, larger, saturating, taking_turns
from cost_models.cycles.constants import Constants
from cost_models.cycles.traffic import OperandTraffic, OutputTraffic
from cost_models.cycles.work import Work
from cost_models.plans.arrays import Floats, occurs, select


class FeedCycles(NamedTuple):
    """The cycles to deliver one K block of an operand."""

    total: Floats
    dram: Floats  # for which the banks are busy with all cores' reads
    passing_on: Floats
    chain_lag: Floats  # of a chain's last core behind its first receiver
    unheld: Floats  # of an operand that is then held, while it is still being fetched


class WriteCycles(NamedTuple):
    """The cycles to write one out block."""

    total: Floats
    dram: Floats
    gathering: Floats  # into the output's shards, once all is computed
    at_head: Floats = 0.0  # by the heads of the chains alone, which never defer their writes


def _memory_cycles(work: Work, operand: OperandTraffic, constants: Constants) -> tuple[Floats, Floats]:
    """Serving every reader one block: (the DRAM banks alone, with the links on the way).

    The banks, the links beside them and the readers' lanes each set a pace. Long bursts clog DRAM and the fabric.
    """
    machine, k_tiles = work.machine, work.k_block_tiles_read
    if not occurs(operand.is_read):
        return 0.0, 0.0
    byte_cycles = k_tiles / machine.link_bytes_per_cycle
    dram: Floats = 0.0
    links: Floats = 0.0
    if occurs(operand.in_dram):
        at_peak = k_tiles * (operand.chip_bytes * (operand.in_dram / machine.dram_bytes_per_cycle))
        slowdown = (
            1 / constants.dram_read_share
            + operand.conflict.bank * constants.read_bank_conflict
            + operand.own_bank_conflict * constants.own_bank_conflict
        )
        burst_loss = (1 - operand.streams) * constants.dram_burst_loss
        dram = at_peak * slowdown * (1 + burst_loss * saturating(at_peak, constants.dram_burst_cycles))
        best_share = constants.dram_read_share * select(operand.beside_banks, 1.0, constants.distant_read_share)
        dram = larger(dram, at_peak / best_share)
        on_noc1 = (1 + operand.conflict.column * constants.read_column_conflict) / constants.noc1_read_links
        beside_banks = operand.chip_bytes * operand.crowding
        streamed = operand.core_tiles * (operand.link_streams * operand.tile_bytes / constants.stream_link_share)
        link_bytes = beside_banks * select(operand.on_noc1, on_noc1, 1 / constants.noc0_read_links) + streamed
        links = larger(dram, byte_cycles * link_bytes)
    if occurs(in_l1 := 1 - operand.in_dram):
        fabric = byte_cycles * (operand.chip_bytes * (in_l1 / (constants.l1_fabric_links * machine.grid_side)))
        links = links + fabric * (1 + constants.l1_burst_loss * saturating(fabric, constants.l1_burst_cycles))
    if occurs(operand.lane_mates):
        from_dram = select(operand.on_noc1, constants.noc1_lane_links, constants.noc0_lane_links)
        lane_links = select(operand.in_dram, from_dram, constants.l1_lane_links)
        lane_bytes = operand.core_tiles * (operand.tile_bytes * operand.lane_mates / lane_links)
        links = contending(links, byte_cycles * lane_bytes)
    return dram, links


def feed_cycles(work: Work, operand: OperandTraffic, constants: Constants) -> FeedCycles:
    """A reader fetches a block, waits for it, and only then passes it on.

    Senders in lockstep all wait for memory at once. Out of step, one's read hides behind another's multicast. A core
    in the middle of a chain takes a block and then forwards it, and never does both at once.
    """
    link_cycles = operand.tile_bytes / work.machine.link_bytes_per_cycle
    waits = operand.is_read * (1 - operand.prefetches)
    issue = (1 - operand.streams) * constants.tile_issue_cycles + operand.finds_shards * constants.shard_lookup_cycles
    own = work.k_block_tiles * (operand.core_tiles * (waits * larger(issue, link_cycles)))
    sending: Sum = 0.0
    if occurs(operand.is_broadcast) or occurs(operand.is_chained):
        sending = (operand.core_tiles * (link_cycles * _passing_slowdown(operand, constants))) * work.k_block_tiles
    passing_on = sending + handshake_cycles(operand, constants)
    latency = waits * select(operand.in_dram, constants.read_latency_cycles, constants.l1_latency_cycles)
    serial = passing_on + latency
    if occurs(operand.zeroed_columns):  # the reader waits for each padded tile, and then stores zeros one by one
        zeroing = operand.zeroed_columns * constants.zeroing_cycles + (operand.zeroed_columns > 0) * latency
        serial = serial + operand.core_tiles * (zeroing / work.k_blocks)
    dram, memory = _memory_cycles(work, operand, constants)
    in_lockstep = serial + contending(own, memory)
    out_of_step = contending(serial + own, memory)
    total = out_of_step + constants.sender_lockstep_share * (in_lockstep - out_of_step)
    if occurs(share_a_bank := waits * operand.bank_readers >= 2):  # while one waits, the others keep the bank busy
        total = select(share_a_bank, taking_turns(serial + memory / larger(operand.bank_readers, 1), memory), total)
    lag: Floats = 0.0
    if occurs(hops := operand.is_chained * (operand.span - 2)):
        total = larger(total, (hops > 0) * (2 * sending + constants.relay_cycles))
        lag = work.k_block_tiles * (operand.core_tiles * (hops * link_cycles)) + hops * constants.chain_hop_cycles
    unheld = select(operand.is_held, total, 0.0)
    if occurs(operand.kept_share):
        total, dram = total * (1 - operand.kept_share), dram * (1 - operand.kept_share)
    return FeedCycles(total=total, dram=dram, passing_on=passing_on, chain_lag=lag, unheld=unheld)


def handshake_cycles(operand: OperandTraffic, constants: Constants) -> Floats:
    """Receivers say that they have room, and hear that the block has landed."""
    multicast = constants.multicast_latency_cycles + operand.span * constants.multicast_receiver_cycles
    return operand.is_broadcast * multicast + operand.is_chained * constants.chain_hop_cycles


def _passing_slowdown(operand: OperandTraffic, constants: Constants) -> Floats:
    """The time of a multicast or a forwarding, over that of one link at its full rate."""
    multicast = (1 + operand.span * constants.multicast_receiver_drag) / constants.multicast_link_share
    return operand.is_broadcast * multicast + operand.is_chained / constants.chain_link_share


def passing_cycles(work: Work, constants: Constants) -> Floats:
    """One subblock of partial sums goes to the core of the next slice of K."""
    link_cycles = work.compute.subblock_tiles * work.compute.partial_tile_bytes / work.machine.link_bytes_per_cycle
    return constants.reduce_hop_cycles + link_cycles / constants.reduce_link_share


def write_cycles(work: Work, constants: Constants) -> WriteCycles:
    """A writer waits for each subblock's acknowledgements before it starts on the next, unless it defers its writes."""
    machine, output = work.machine, work.output
    link_cycles = output.tile_bytes / machine.link_bytes_per_cycle
    is_prompt = 1 - output.is_deferred
    barriers = is_prompt * constants.write_latency_cycles / work.compute.subblock_tiles
    own = output.core_tiles * (larger(constants.tile_issue_cycles, link_cycles) + barriers)
    queued_bytes = output.in_dram * is_prompt * output.writers * output.tile_bytes * constants.write_drain_tiles
    dram = output.chip_bytes * (output.in_dram / (constants.dram_write_share * machine.dram_bytes_per_cycle))
    dram = dram * (1 + constants.write_burst_loss * saturating(dram, constants.dram_burst_cycles))
    on_one_link = output.chip_bytes / machine.link_bytes_per_cycle
    noc0_share = output.crowding * output.on_noc0 * select(output.on_both_nocs, constants.split_write_share, 1.0)
    slowdown = 1 + _write_conflict(output, constants)
    into_dram = larger(dram, on_one_link * (noc0_share / constants.noc0_write_links)) * slowdown
    into_l1 = on_one_link * ((1 - output.in_dram) / (constants.l1_write_links * machine.grid_side))
    lane = output.core_tiles * (output.lane_mates * link_cycles / constants.write_lane_links)
    total = contending(own, larger(into_dram + into_l1, lane)) + queued_bytes / machine.dram_bytes_per_cycle
    if occurs(is_split := work.k_splits > 1):  # the writers of the other slices pass their sums on
        total = larger(total, is_split * work.compute.handovers * passing_cycles(work, constants))
    gathering: Sum = link_cycles * output.gathered_tiles
    at_head = output.core_tiles * (output.is_deferred * (output.lane_mates + 1) * link_cycles)
    return WriteCycles(total=total, dram=dram, gathering=gathering, at_head=at_head)


def _write_conflict(output: OutputTraffic, constants: Constants) -> Floats:
    """The share by which crowded banks slow the writes.

    A deferred write is one burst with no barriers, whose rows all go to the same banks. Their queues absorb a short
    burst, and a long one is up to twice as bad as writes that pause after each subblock.
    """
    bank, column = output.conflict
    share = bank * constants.write_bank_conflict + column * constants.write_column_conflict
    if not occurs(output.is_deferred):
        return share
    return share * select(output.is_deferred, 2 * saturating(output.rows, constants.deferred_burst_rows), 1.0)
