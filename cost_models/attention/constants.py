"""The constants of attention's cycle model: what each means, where its prior is from, and how far a fit may move it."""

from dataclasses import dataclass
from typing import Annotated

from cost_models.cycles.constants import ISA, KERNELS, NOC, TIMINGS, About, about_of, priors_of
from cost_models.plans.arrays import Floats


def _cycles(meaning: str, prior: float, source: str = KERNELS) -> About:
    """A constant in cycles. Both chips run the same kernels on much the same engines, so they start from one prior."""
    return About(meaning, "cycles", (prior, prior), (prior / 8, prior * 8), source)


@dataclass(frozen=True, kw_only=True)
class AttentionConstants:
    """One chip's constants. A step is one K chunk against one Q chunk; a score tile is 32 queries by 32 keys."""

    launch_cycles: Annotated[Floats, _cycles("Starting and ending kernels", 3000)]

    # Compute
    step_cycles: Annotated[Floats, _cycles("Setting the engines up for the phases of a step", 1000)]
    row_cycles: Annotated[Floats, _cycles("A tile row's maximum, sum and correction in a step", 500)]
    rescale_cycles: Annotated[Floats, _cycles("Rescaling one tile of the partial output", 60)]
    score_cycles: Annotated[Floats, _cycles("Subtracting, exponentiating and summing a score tile", 100)]
    product_overhead_cycles: Annotated[Floats, _cycles("Idle matrix unit in each tile product", 3, ISA)]
    older_score_cycles: Annotated[Floats, _cycles("What the older kernel adds to a score tile", 100)]
    older_step_cycles: Annotated[Floats, _cycles("What it adds to a step, whose phases do not overlap", 500)]
    mask_cycles: Annotated[Floats, _cycles("Adding one tile of a mask", 50)]

    # Reading
    read_latency_cycles: Annotated[Floats, _cycles("From a batch of reads to its barrier", 450, NOC)]
    hop_cycles: Annotated[Floats, _cycles("Handing a chunk to the next core of a chain", 400, NOC)]
    fill_word_cycles: Annotated[Floats, _cycles("Storing four bytes of a mask's padding", 3, ISA)]
    dram_share: Annotated[Floats, About("Peak DRAM rate that all readers reach", "share", (0.6, 0.75), (0.3, 1), ISA)]

    # Decode
    decode_launch_cycles: Annotated[
        Floats,
        About("Reading Q, the positions and the page table", "cycles", (10_000, 10_000), (2000, 16_000), KERNELS),
    ]  # timings from a host cannot tell it from dispatch; on the device, all that is fixed takes about 15 µs
    decode_step_cycles: Annotated[Floats, _cycles("One K chunk's softmax and correction", 2500)]
    decode_merge_cycles: Annotated[Floats, _cycles("One round of merging two cores' partial outputs", 4000)]
    decode_dram_share: Annotated[
        Floats, About("Peak DRAM rate that reading the cache reaches", "share", (0.6, 0.7), (0.3, 1), TIMINGS)
    ]

    # Timing from the host
    dispatch_ns: Annotated[
        Floats, About("An untraced call from Python", "ns", (25_000, 25_000), (2000, 300_000), TIMINGS)
    ]


ABOUT: dict[str, About] = about_of(AttentionConstants)
OF_DECODE = tuple(name for name in ABOUT if name.startswith("decode_") or name == "dispatch_ns")
OF_PREFILL = tuple(name for name in ABOUT if name not in OF_DECODE)
PRIORS = priors_of(AttentionConstants)
