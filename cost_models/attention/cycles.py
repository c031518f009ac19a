"""The time of attention's work, under one chip's constants. Each function takes numbers or columns."""

from typing import NamedTuple

from cost_models.attention.constants import AttentionConstants
from cost_models.attention.work import AttentionWork, ChunkStep
from cost_models.cycles.arithmetic import taking_turns
from cost_models.plans.arrays import Figure, Floats


class StepCycles(NamedTuple):
    """What compute spends on a step."""

    math: Floats
    softmax: Floats
    bookkeeping: Floats  # what does not grow with the K chunk

    @classmethod
    def of(cls, step: ChunkStep, constants: AttentionConstants) -> "StepCycles":
        score_cycles = constants.score_cycles + step.is_older_kernel * constants.older_score_cycles
        return cls(
            math=step.products * (step.product_cycles + constants.product_overhead_cycles),
            softmax=step.score_tiles * score_cycles + step.mask_tiles * constants.mask_cycles,
            bookkeeping=constants.step_cycles
            + step.is_older_kernel * constants.older_step_cycles
            + step.rows * constants.row_cycles
            + step.output_tiles * constants.rescale_cycles,
        )

    @property
    def total(self) -> Floats:
        return self.math + self.softmax + self.bookkeeping


def device_cycles(work: AttentionWork, constants: AttentionConstants) -> Floats:
    """The busiest core's time. Reading overlaps with compute, and the slower of them sets the pace."""
    step, rates = work.step, work.rates
    compute = StepCycles.of(step, constants).total
    dram_rate = rates.dram_bytes_per_cycle * constants.dram_share
    mask_reading = step.mask_barriers * constants.read_latency_cycles + step.mask_bytes / rates.link_bytes_per_cycle
    others = mask_reading + step.q_barriers * constants.read_latency_cycles + step.q_bytes / rates.link_bytes_per_cycle
    kv_transfer = step.kv_bytes / rates.link_bytes_per_cycle
    alone = others + step.kv_barriers * constants.read_latency_cycles + kv_transfer
    # A chain's first core reads each chunk of K and of V in one batch, and then sends it on
    chained = others + 2 * (constants.read_latency_cycles + constants.hop_cycles + kv_transfer)
    filling = step.filled_words * constants.fill_word_cycles

    def paced(reading: Floats, dram_bytes: Floats) -> Floats:
        return taking_turns(compute, filling + taking_turns(reading, dram_bytes / dram_rate))

    def step_cycles(cores: Figure) -> Floats:
        plain = paced(alone, cores * (step.kv_dram_bytes + step.other_dram_bytes))
        passed_on = paced(chained, cores * (step.kv_dram_bytes * work.chain_dram_share + step.other_dram_bytes))
        return plain + work.chained_share * (passed_on - plain)

    early, late = step_cycles(work.early_cores), step_cycles(work.late_cores)
    # A core hands K on only once it has read its own mask, so the last core of a chain starts that much later
    chain_fill = work.chain_hops * (constants.hop_cycles + kv_transfer / 2 + mask_reading)
    return constants.launch_cycles + alone + chain_fill + work.early_steps * early + work.late_steps * late


def mask_scaling_ns(work: AttentionWork, constants: AttentionConstants) -> Floats:
    """The op that divides a mask by the scale. A host's timing includes it, and a kernel's does not."""
    rates = work.rates
    return work.scaled_mask_bytes / (rates.dram_bytes_per_cycle * constants.dram_share) * rates.ns_per_cycle


def kernel_ns(work: AttentionWork, constants: AttentionConstants) -> Floats:
    return device_cycles(work, constants) * work.rates.ns_per_cycle
