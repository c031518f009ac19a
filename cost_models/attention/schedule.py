"""How ttnn deals attention out to cores. A unit of work is one Q chunk of one head of one batch entry."""

from typing import NamedTuple

import numpy as np

from cost_models.attention.call import Attention
from cost_models.attention.plans import AttentionPlans
from cost_models.plans.arrays import Bools, Floats, Ints, ceil_div, least, negated, select


class CoreShares(NamedTuple):
    """The units of each core."""

    cores: Ints  # that get any
    most_units: Ints
    busiest_cores: Ints  # that get the most
    other_units: Ints  # of each of the other cores
    cores_per_head: Floats
    splits_heads_evenly: Bools  # no core has a part of one head and something of another
    has_second_q_slot: Bools


def deal_in_runs(call: Attention, plans: AttentionPlans) -> CoreShares:
    """Each core takes a consecutive run of units. A causal head's chunks go in pairs, a light one with a heavy one."""
    q_chunks = ceil_div(call.q_len, plans.q_chunk)
    together = select(call.causal & (q_chunks % 2 == 0), 2, 1)
    lots = call.batch * call.heads * q_chunks // together
    cores = least(plans.cores, lots)
    most_units = together * ceil_div(lots, cores)
    is_even = lots % cores == 0
    return CoreShares(
        cores=cores,
        most_units=most_units,
        busiest_cores=select(is_even, cores, lots % cores),
        other_units=together * (lots // cores),
        cores_per_head=cores / (call.batch * call.heads),
        splits_heads_evenly=is_even & ((q_chunks % most_units == 0) | (most_units % q_chunks == 0)),
        has_second_q_slot=most_units > 1,
    )


def deal_heads_first(call: Attention, plans: AttentionPlans) -> CoreShares:
    """The older way: cores are shared among batch entries, then among heads, and last among a head's Q chunks."""
    q_chunks = ceil_div(call.q_len, plans.q_chunk)
    for_batch = least(call.batch, plans.cores)
    for_heads = least(plans.cores // for_batch, call.heads)
    for_chunks = least(plans.cores // (for_batch * for_heads), q_chunks)
    entries = ceil_div(call.batch, for_batch)
    heads = ceil_div(call.heads, for_heads)
    chunks = ceil_div(q_chunks, for_chunks)
    most_units = entries * heads * chunks
    cores_per_head = ceil_div(q_chunks, chunks)
    cores = ceil_div(call.batch, entries) * ceil_div(call.heads, heads) * cores_per_head
    busiest_cores = (call.batch // entries) * (call.heads // heads) * (q_chunks // chunks)
    left_over = call.batch * call.heads * q_chunks - busiest_cores * most_units
    return CoreShares(
        cores=cores,
        most_units=most_units,
        busiest_cores=busiest_cores,
        other_units=left_over // select(cores > busiest_cores, cores - busiest_cores, 1),
        cores_per_head=cores_per_head,
        splits_heads_evenly=True,
        has_second_q_slot=chunks > 1,
    )


def pairs_are_equal(call: Attention, plans: AttentionPlans) -> Bools:
    """Whether a causal head's chunks go in pairs that all read the same number of K chunks."""
    q_tiles, k_tiles = np.asarray(plans.q_tiles), np.asarray(plans.k_tiles)
    q_chunks, k_chunks = ceil_div(call.q_tiles, q_tiles), ceil_div(call.kv_tiles, k_tiles)

    def reads(light: Ints) -> Ints:
        heavy = q_chunks - 1 - light
        first, second = (np.minimum(ceil_div((chunk + 1) * q_tiles, k_tiles), k_chunks) for chunk in (light, heavy))
        total: Ints = first + second
        return total

    are_equal: Bools = q_chunks % 2 == 0
    for light in range(1, min(int(k_tiles.max()) + 1, int(q_chunks.max()) // 2)):  # after that the counts repeat
        are_equal = are_equal & ((light >= q_chunks // 2) | (reads(light) == reads(0)))
    return are_equal


def chain_starts_out_of_step(call: Attention, plans: AttentionPlans, deal: CoreShares) -> Bools:
    """Whether a core joins the chain of a head that it reaches after an odd number of K chunks.

    A core joins one chain at most: that of its first head if there is one, and otherwise that of its last.
    """
    q_chunks = ceil_div(call.q_len, plans.q_chunk)
    found: Bools = False
    is_chained: Bools = False
    start: Ints = 0
    for core in range(int(np.max(deal.cores))):
        end = start + select(core < deal.busiest_cores, deal.most_units, deal.other_units) * (core < deal.cores)
        units_before_last_head = end - end % q_chunks - start
        hands_on = end % q_chunks != 0
        found = found | (
            hands_on & negated(is_chained) & (units_before_last_head > 0) & (units_before_last_head % 2 == 1)
        )
        is_chained = hands_on & ((units_before_last_head <= 0) | negated(is_chained))
        start = end
    has_odd_chunks: Bools = ceil_div(call.kv_len, plans.k_chunk) % 2 == 1
    return found & has_odd_chunks
