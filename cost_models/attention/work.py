"""What attention's busiest core has to do, counted with no fitted constant."""

from typing import NamedTuple

import numpy as np

from cost_models.attention.case import AttentionCase
from cost_models.cycles.arithmetic import larger, smaller
from cost_models.plans.arrays import Bools, Figure, Floats, Ints, ceil_div, select
from cost_models.problem.hardware import Board

LONGEST_CAUSAL_CHAIN = 8
HEAVY_SHARE = 0.75  # of a causal head's steps, those of the later half of its chunks, which alone are forwarded


class BoardPeaks(NamedTuple):
    """A board's peaks."""

    ns_per_cycle: float
    dram_bytes_per_cycle: float
    link_bytes_per_cycle: float

    @classmethod
    def of(cls, board: Board) -> "BoardPeaks":
        return cls(1000 / board.clock_mhz, board.dram_bytes_per_cycle, board.chip.noc_bytes_per_cycle)


class ChunkStep(NamedTuple):
    """An average step: one K chunk against one Q chunk, with its share of reading Q and writing the output."""

    rows: Ints  # of tiles
    score_tiles: Ints
    output_tiles: Ints
    products: Figure
    product_cycles: Floats
    is_older_kernel: Bools
    mask_tiles: Floats  # that compute adds
    kv_bytes: Floats
    kv_barriers: Floats
    mask_bytes: Floats
    mask_barriers: Floats
    q_bytes: Floats
    q_barriers: Floats
    filled_words: Floats  # of the mask's padding, which the reader stores itself
    kv_dram_bytes: Floats
    other_dram_bytes: Floats


class AttentionWork(NamedTuple):
    """All cores work side by side until the less busy ones are done, and then the busiest have DRAM to themselves."""

    rates: BoardPeaks
    step: ChunkStep
    early_steps: Floats
    early_cores: Ints
    late_steps: Floats
    late_cores: Floats
    chained_share: Floats  # of the steps, those in which cores pass K and V on
    chain_dram_share: Floats  # of the cores, those that still read K and V from DRAM in such a step
    chain_hops: Floats  # from a chain's first core to its last
    scaled_mask_bytes: Floats  # that an op of its own reads and writes before the kernel


def work_of(case: AttentionCase) -> AttentionWork:
    call, plans, deal = case.workload, case.plans, case.deal
    units = call.batch * call.heads * ceil_div(call.q_len, plans.q_chunk)
    mean_steps, most_steps = _steps(case)
    all_steps = units * mean_steps
    early_steps = smaller(all_steps / deal.cores * deal.other_units * deal.cores / units, most_steps)
    early_steps = select(deal.busiest_cores == deal.cores, smaller(all_steps / deal.cores, most_steps), early_steps)
    late_steps = most_steps - early_steps
    chained_share, chain_dram_share, chain_length = _chains(case)
    mask_bytes = call.heads * call.q_tiles * call.kv_tiles * call.mask_dtype.tile_bytes if call.mask_dtype else 0
    return AttentionWork(
        rates=BoardPeaks.of(case.board),
        step=_step(case, mean_steps),
        early_steps=early_steps,
        early_cores=deal.cores,
        late_steps=late_steps,
        late_cores=smaller(larger((all_steps - early_steps * deal.cores) / larger(late_steps, 1e-9), 1), deal.cores),
        chained_share=chained_share,
        chain_dram_share=chain_dram_share,
        chain_hops=select(chained_share > 0, chain_length - 1, 0.0),
        scaled_mask_bytes=2 * mask_bytes,
    )


def _steps(case: AttentionCase) -> tuple[Floats, Floats]:
    """The steps of an average unit, and those of the busiest core."""
    call, plans, units = case.workload, case.plans, case.deal.most_units
    q_chunks, k_chunks = ceil_div(call.q_len, plans.q_chunk), ceil_div(call.kv_len, plans.k_chunk)
    rounding = (1 - np.gcd(plans.q_chunk, plans.k_chunk) / plans.k_chunk) / 2  # up to a whole K chunk, on average
    in_window = (plans.q_chunk + (call.window or 0)) / plans.k_chunk + 2 * rounding
    # Only the streaming kernel skips what lies outside of a window
    heaviest = select(case.is_streaming & (call.window is not None), smaller(in_window, k_chunks), 1.0 * k_chunks)
    if not call.causal:
        return heaviest, units * heaviest
    to_diagonal = smaller((call.start + (q_chunks + 1) / 2 * plans.q_chunk) / plans.k_chunk + rounding, k_chunks)
    beyond_window = (k_chunks - heaviest) ** 2 / (2 * larger(k_chunks - call.start / plans.k_chunk, 1))
    in_pairs = smaller(to_diagonal, heaviest)
    return larger(to_diagonal - beyond_window, 1), (units - units % 2) * in_pairs + units % 2 * heaviest


def _step(case: AttentionCase, steps_per_unit: Floats) -> ChunkStep:
    call, plans = case.workload, case.plans
    q, k, d = plans.q_tiles, plans.k_tiles, call.head_tiles
    q_filled = call.q_tiles / (ceil_div(call.q_tiles, q) * q)
    k_filled = call.kv_tiles / (ceil_div(call.kv_tiles, k) * k)
    # The reader waits after every few tiles, so that the cores together keep about 576 KB in flight
    in_flight = (512 // plans.cores) * 1152 // call.q_dtype.tile_bytes
    in_flight = select(in_flight > 0, in_flight, 2**20)
    mask_tile_bytes = call.mask_dtype.tile_bytes if call.mask_dtype else 0
    mask_bytes = q * k * q_filled * k_filled * mask_tile_bytes
    mask_barriers = q * q_filled * ceil_div(k, in_flight) if call.mask_dtype else 0
    kv_bytes = 2 * k * k_filled * d * call.kv_dtype.tile_bytes
    q_bytes = q * q_filled * d * call.q_dtype.tile_bytes / steps_per_unit
    # The core with a head's last Q chunk fills all of its padded rows
    q_chunks = ceil_div(call.q_tiles, q)
    q_unfilled = (1 - q_filled) * q_chunks / smaller(case.deal.most_units, q_chunks)
    masked_tiles: Figure = q * k / (1 if call.mask_dtype or call.window else steps_per_unit)
    return ChunkStep(
        rows=q,
        score_tiles=q * k,
        output_tiles=q * d,
        products=2 * q * k * d,
        product_cycles=call.fidelity.tile_product_cycles,
        is_older_kernel=np.logical_not(case.is_streaming),
        mask_tiles=select(case.builds_whole_masks | (call.mask_dtype is not None), masked_tiles, 0.0),
        kv_bytes=kv_bytes,
        kv_barriers=2 * ceil_div(k * d, in_flight),
        mask_bytes=mask_bytes,
        mask_barriers=mask_barriers,
        q_bytes=q_bytes,
        q_barriers=ceil_div(q * d, in_flight) / steps_per_unit,
        filled_words=q * k * (1 - (1 - q_unfilled) * k_filled) * mask_tile_bytes / 4,
        kv_dram_bytes=0.0 if call.kv_memory.in_l1 else kv_bytes,
        other_dram_bytes=mask_bytes + q_bytes * [call.q_memory.in_l1, call.out_memory.in_l1].count(False),
    )


def _chains(case: AttentionCase) -> tuple[Floats, Floats, Floats]:
    """The share of the steps that pass K and V on, the share of the cores that then read DRAM, and a chain's cores."""
    call, deal = case.workload, case.deal
    # A core joins one chain only, so where it has parts of two heads it reads the second itself
    readers = smaller(select(deal.splits_heads_evenly, 1.0, 1.5) / deal.cores_per_head, 1)
    if not (call.causal or call.window):
        return 1.0 * (readers < 1), readers, deal.cores_per_head
    if case.board.ttnn_version is None:  # every older release, and so every timing, is without causal forwarding
        return 0.0, 1.0, 1.0
    # From a Q chunk of 128 on, the heads that share K and V share a chain
    pooled_heads = select(case.plans.q_tiles >= 4, call.heads // call.kv_heads, 1)
    length = smaller(larger(deal.cores_per_head * pooled_heads, 1), LONGEST_CAUSAL_CHAIN)
    in_first_head = smaller(deal.cores_per_head, 1) * select(deal.splits_heads_evenly, 1.0, 0.85)
    return case.forwards_causally * (length > 1) * HEAVY_SHARE * in_first_head, 1 / length, length
