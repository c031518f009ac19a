"""The cycle model's constants: what each means, where its starting value is from, and how far a fit may move it."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from cost_models.arrays import Floats
from cost_models.vocabulary import ChipName

_NOC = "tt-metal's measured NoC latencies"
_ISA = "Wormhole's ISA documentation"
_KERNELS = "estimated from ttnn's kernels"
_TIMINGS = "read off the timings"


class Description(NamedTuple):
    meaning: str
    unit: str
    priors: dict[ChipName, float]
    low: float
    high: float
    source: str  # of the priors


def _constant(meaning: str, unit: str, priors: tuple[float, float], bounds: tuple[float, float], source: str) -> Any:
    """`priors` are Wormhole's and Blackhole's."""
    by_chip = dict(zip(ChipName, priors, strict=True))
    return field(metadata={"description": Description(meaning, unit, by_chip, *bounds, source)})


@dataclass(frozen=True, kw_only=True)
class Constants:
    """One chip's constants. While fitting, each is a column of trial values."""

    launch_cycles: Floats = _constant(
        "Starting and ending the kernels", "cycles", (1000, 1000), (200, 5000), "the shortest profiled kernels"
    )
    clock_stretch: Floats = _constant(
        "Nominal over sustained clock", "ratio", (1.02, 1.02), (1, 4), "cards slow down under load"
    )

    # Compute
    product_overhead_cycles: Floats = _constant(
        "Idle matrix unit in each tile product", "cycles", (2, 2), (0.2, 16), "tt-metal's GEMM FLOPS report"
    )
    subblock_step_cycles: Floats = _constant(
        "Least time to issue a subblock's step in K", "cycles", (32, 32), (8, 100), _KERNELS
    )
    unpack_bytes_per_cycle: Floats = _constant("Unpacking operands", "bytes/cycle", (64, 128), (16, 256), _ISA)
    pack_bytes_per_cycle: Floats = _constant("Packing results", "bytes/cycle", (64, 128), (16, 256), _ISA)
    pack_tile_cycles: Floats = _constant("Setting up a tile's pack", "cycles", (8, 8), (1, 60), _KERNELS)
    accumulating_pack_ratio: Floats = _constant(
        "A pack that adds in L1 over one that stores", "ratio", (2, 2), (1, 5), _ISA
    )
    pack_contention_share: Floats = _constant(
        "Packing that slows math, as both use L1", "share", (0.15, 0.15), (0.01, 1), _ISA
    )
    subblock_cycles: Floats = _constant("Handing a subblock to the packer", "cycles", (30, 30), (4, 300), _KERNELS)
    k_block_drain_subblocks: Floats = _constant(
        "Packing that math waits for after a K block", "subblocks", (1, 1), (0.1, 3), _KERNELS
    )
    reload_bytes_per_cycle: Floats = _constant(
        "Copying partial sums back to DST", "bytes/cycle", (40, 40), (8, 200), _ISA
    )
    reload_subblock_cycles: Floats = _constant(
        "Switching the unpacker to a reload and back", "cycles", (120, 120), (10, 600), _KERNELS
    )
    epilogue_bytes_per_cycle: Floats = _constant(
        "Unpacking finished sums for a bias or copy pass", "bytes/cycle", (64, 64), (16, 256), _ISA
    )
    sfpu_step_cycles: Floats = _constant("An activation's step on 32 values", "cycles", (1, 1), (0.5, 3), _KERNELS)

    # One core's transfers
    read_latency_cycles: Floats = _constant(
        "A block's first read to its barrier", "cycles", (390, 480), (100, 1500), _NOC
    )
    write_latency_cycles: Floats = _constant("A subblock's write barrier", "cycles", (290, 360), (50, 1500), _NOC)
    tile_issue_cycles: Floats = _constant("Issuing an interleaved tile's transfer", "cycles", (35, 35), (15, 100), _NOC)
    multicast_latency_cycles: Floats = _constant(
        "A multicast's handshake and flag", "cycles", (200, 250), (50, 1500), _NOC
    )
    multicast_receiver_cycles: Floats = _constant(
        "The same, for each core that it spans", "cycles", (9, 11), (1, 30), "a router hop, in " + _ISA
    )
    multicast_link_share: Floats = _constant("Link rate that a multicast reaches", "share", (0.9, 0.83), (0.2, 1), _NOC)
    multicast_receiver_drag: Floats = _constant(
        "Its slowing for each core that it spans", "share", (0.007, 0.007), (0.0005, 0.03), _TIMINGS
    )
    chain_hop_cycles: Floats = _constant("Handshake with a chain's next core", "cycles", (150, 170), (50, 1500), _NOC)
    chain_link_share: Floats = _constant("Link rate that forwarding reaches", "share", (0.7, 0.7), (0.2, 1), _TIMINGS)
    sender_lockstep_share: Floats = _constant(
        "How far senders all read, then all send, rather than take turns", "share", (0.2, 0.2), (0.01, 1), _TIMINGS
    )

    # What all cores share
    dram_stream_share: Floats = _constant(
        "Peak DRAM rate that a sharded tensor streams at", "share", (0.92, 0.96), (0.4, 1), _ISA + "; tt-metal 47885"
    )
    dram_write_share: Floats = _constant("Peak DRAM rate that writes reach", "share", (0.5, 0.52), (0.15, 1), _ISA)
    dram_burst_loss: Floats = _constant(
        "Extra time of very long bursts of interleaved reads", "share", (0.45, 0.45), (0.02, 2), _ISA
    )
    dram_burst_cycles: Floats = _constant(
        "The burst that loses half of that", "cycles", (1e4, 1e4), (1e3, 1e5), _TIMINGS
    )
    noc1_read_links: Floats = _constant("DRAM reads on NoC 1, in all", "links", (2.5, 3), (1, 6), _ISA)
    noc0_write_links: Floats = _constant("DRAM writes on NoC 0, in all", "links", (1.7, 2), (0.7, 5), _ISA)
    split_write_share: Floats = _constant(
        "Writes left on NoC 0 when a grid uses both", "share", (0.6, 0.6), (0.3, 1), "ttnn's 2D program factory"
    )
    noc0_lane_links: Floats = _constant("Into one column of cores on NoC 0", "links", (1.2, 1.2), (0.4, 2), _ISA)
    noc1_lane_links: Floats = _constant("Into one row of cores on NoC 1", "links", (1, 1), (0.3, 2), _ISA)
    l1_fabric_links: Floats = _constant(
        "L1-interleaved traffic, for each core of the grid's side", "links", (1, 1), (0.2, 4), "a torus's bisection"
    )
    write_drain_tiles: Floats = _constant(
        "A core's writes still queued at the end of an out block", "tiles", (2, 2), (0.1, 8), _KERNELS
    )

    # Bank conflicts: the share of the busiest bank's or column's excess load that is felt
    read_bank_conflict: Floats = _constant("All readers on the same banks", "share", (0.2, 0.2), (0.01, 1), _TIMINGS)
    read_column_conflict: Floats = _constant(
        "All readers on one column of banks, on NoC 1", "share", (0.3, 0.3), (0.01, 1), _TIMINGS
    )
    own_bank_conflict: Floats = _constant("Each reader on few banks", "share", (0.02, 0.02), (0.001, 0.3), _TIMINGS)
    write_bank_conflict: Floats = _constant("All writers on the same banks", "share", (0.15, 0.15), (0.01, 1), _TIMINGS)
    write_column_conflict: Floats = _constant(
        "All writers on one column of banks", "share", (0.7, 0.7), (0.05, 1), _TIMINGS
    )

    # The pipeline
    double_buffer_stall_share: Floats = _constant(
        "Overlap lost between two equally long stages", "share", (0.08, 0.08), (0.01, 0.5), _TIMINGS
    )
    straggler_share: Floats = _constant("Lag of the last core, in K blocks", "share", (0.15, 0.15), (0.01, 1), _TIMINGS)
    early_write_share: Floats = _constant(
        "Writing that unshared readers start while others still read", "share", (0.5, 0.5), (0.05, 1), _TIMINGS
    )
    deferred_write_share: Floats = _constant(
        "A deferred write that still stalls its core", "share", (0.5, 0.5), (0.05, 1), _KERNELS
    )

    # Timing from the host
    op_gap_ns: Floats = _constant("Between queued ops", "ns", (1000, 900), (200, 20_000), "profiled op-to-op gaps")
    dispatch_ns: Floats = _constant("An untraced call from Python", "ns", (15_000, 15_000), (2000, 300_000), _TIMINGS)
    sync_ns: Floats = _constant("Waiting for the device", "ns", (8000, 8000), (1000, 300_000), _TIMINGS)


DESCRIPTIONS: dict[str, Description] = {each.name: each.metadata["description"] for each in fields(Constants)}
PRIORS = {chip: Constants(**{name: each.priors[chip] for name, each in DESCRIPTIONS.items()}) for chip in ChipName}
