"""The cycle model's constants: what each means, where its prior is from, and how far a fit may move it."""

from dataclasses import dataclass, fields
from typing import Annotated, NamedTuple, TypeVar, get_args

from cost_models.plans.arrays import Floats
from cost_models.vocabulary import ChipName

NOC = "tt-metal's NoC latency tables"
ISA = "Wormhole's ISA documentation"  # Blackhole's priors are scaled from it, or read off the timings
ROUTES = "estimated from the NoCs' routes"
FABRIC = "tt-metal's report on collectives"
KERNELS = "estimated from ttnn's kernels"
TIMINGS = "read off the timings"

AnyConstants = TypeVar("AnyConstants")


class About(NamedTuple):
    """A constant's meaning, unit, priors for Wormhole and Blackhole, bounds, and the source of the priors."""

    meaning: str
    unit: str
    priors: tuple[float, float]
    bounds: tuple[float, float]
    source: str


@dataclass(frozen=True, kw_only=True)
class Constants:
    """One chip's constants. While fitting, each is a column of trial values."""

    launch_cycles: Annotated[Floats, About("Starting and ending kernels", "cycles", (1000, 1000), (200, 5000), TIMINGS)]
    clock_stretch: Annotated[
        Floats, About("A card's times over the average card's", "ratio", (1, 1), (0.5, 4), "its definition")
    ]

    # Compute
    product_overhead_cycles: Annotated[
        Floats, About("Idle matrix unit in each tile product", "cycles", (2, 2), (0.2, 16), TIMINGS)
    ]
    subblock_step_cycles: Annotated[
        Floats, About("Least time to issue a subblock's step in K", "cycles", (32, 32), (8, 100), KERNELS)
    ]
    unpack_bytes_per_cycle: Annotated[Floats, About("Unpacking operands", "bytes/cycle", (64, 128), (16, 256), ISA)]
    pack_bytes_per_cycle: Annotated[Floats, About("Packing results", "bytes/cycle", (64, 128), (16, 256), ISA)]
    pack_tile_cycles: Annotated[Floats, About("Setting up a tile's pack", "cycles", (8, 8), (1, 60), TIMINGS)]
    accumulating_pack_ratio: Annotated[
        Floats, About("A pack that adds in L1 over one that stores", "ratio", (2, 2), (1, 5), ISA)
    ]
    subblock_cycles: Annotated[Floats, About("Handing a subblock to the packer", "cycles", (30, 30), (4, 300), TIMINGS)]
    subblock_publish_cycles: Annotated[
        Floats, About("Reserving and publishing a subblock of partial sums", "cycles", (25, 25), (2, 200), KERNELS)
    ]
    k_block_drain_subblocks: Annotated[
        Floats, About("Packing that math waits for after a K block", "subblocks", (1, 1), (0.1, 3), KERNELS)
    ]
    reload_bytes_per_cycle: Annotated[
        Floats, About("Copying fp32 partial sums back to DST", "bytes/cycle", (40, 40), (8, 200), TIMINGS)
    ]
    narrow_reload_share: Annotated[
        Floats, About("Time for a byte of narrower sums over that of fp32", "share", (0.5, 0.5), (0.1, 1), TIMINGS)
    ]
    reload_subblock_cycles: Annotated[
        Floats, About("Switching the unpacker to a reload and back", "cycles", (120, 120), (10, 600), TIMINGS)
    ]
    epilogue_bytes_per_cycle: Annotated[
        Floats, About("Unpacking finished sums for a bias or copy pass", "bytes/cycle", (64, 64), (16, 256), ISA)
    ]
    lone_tile_copy_cycles: Annotated[
        Floats, About("Copying out one tile at a time, beyond its pack", "cycles", (20, 20), (2, 200), KERNELS)
    ]
    out_block_cycles: Annotated[
        Floats, About("Setting the engines up for an out block", "cycles", (150, 150), (10, 1000), KERNELS)
    ]
    bias_block_cycles: Annotated[Floats, About("And again for its bias", "cycles", (200, 200), (10, 1500), KERNELS)]
    sfpu_step_cycles: Annotated[Floats, About("An activation's step on 32 values", "cycles", (1, 1), (0.5, 3), TIMINGS)]

    # One core's transfers
    read_latency_cycles: Annotated[
        Floats, About("A block's first read to its barrier", "cycles", (390, 480), (100, 1500), NOC)
    ]
    l1_latency_cycles: Annotated[
        Floats, About("The same from another core's L1", "cycles", (290, 370), (100, 1500), NOC)
    ]
    write_latency_cycles: Annotated[Floats, About("A subblock's write barrier", "cycles", (290, 360), (50, 1500), NOC)]
    tile_issue_cycles: Annotated[
        Floats, About("Issuing an interleaved tile's transfer", "cycles", (35, 35), (15, 100), NOC)
    ]
    shard_lookup_cycles: Annotated[
        Floats, About("Finding a sharded tile, beyond that", "cycles", (40, 40), (5, 200), KERNELS)
    ]
    zeroing_cycles: Annotated[
        Floats,
        About(
            "Zeroing one column of a tile's padding",
            "cycles",
            (170, 230),
            (30, 600),
            "170 ns in tt-metal's report of the change",
        ),
    ]
    multicast_latency_cycles: Annotated[
        Floats, About("A multicast's handshake and flag", "cycles", (200, 250), (50, 1500), TIMINGS)
    ]
    multicast_receiver_cycles: Annotated[
        Floats, About("The same, for each core that it spans", "cycles", (9, 11), (1, 30), ISA)
    ]
    multicast_link_share: Annotated[
        Floats, About("Link rate that a multicast reaches", "share", (0.9, 0.83), (0.2, 1), NOC)
    ]
    multicast_receiver_drag: Annotated[
        Floats, About("Its slowing for each core that it spans", "share", (0.007, 0.007), (0.0005, 0.03), TIMINGS)
    ]
    chain_hop_cycles: Annotated[
        Floats, About("Handshake with a chain's next core", "cycles", (150, 170), (50, 1500), NOC)
    ]
    relay_cycles: Annotated[
        Floats, About("Both handshakes of a core within a chain", "cycles", (400, 450), (100, 1500), NOC)
    ]
    chain_link_share: Annotated[
        Floats, About("Link rate that forwarding reaches", "share", (0.7, 0.7), (0.2, 1), TIMINGS)
    ]
    sender_lockstep_share: Annotated[
        Floats,
        About(
            "How far senders all read, then all send, rather than take turns", "share", (0.2, 0.2), (0.01, 1), TIMINGS
        ),
    ]

    # What all cores share
    dram_read_share: Annotated[
        Floats, About("Peak DRAM rate that reads reach at best", "share", (0.92, 0.96), (0.2, 1), ISA)
    ]
    distant_read_share: Annotated[
        Floats,
        About("Of that, for cores away from the banks", "share", (0.8, 0.8), (0.3, 0.82), "at most 419 GB/s on a p150"),
    ]
    dram_write_share: Annotated[Floats, About("Peak DRAM rate that writes reach", "share", (0.5, 0.52), (0.15, 1), ISA)]
    dram_burst_loss: Annotated[
        Floats, About("Extra time of very long bursts of interleaved reads", "share", (0.45, 0.45), (0.02, 2), ISA)
    ]
    write_burst_loss: Annotated[Floats, About("The same for writes", "share", (0.2, 0.2), (0.02, 2), TIMINGS)]
    dram_burst_cycles: Annotated[
        Floats, About("The burst that loses half of that", "cycles", (10_000, 10_000), (1000, 100_000), TIMINGS)
    ]
    noc0_read_links: Annotated[
        Floats, About("Interleaved DRAM reads on NoC 0, in all", "links", (8, 5.2), (2, 12), ROUTES)
    ]
    noc1_read_links: Annotated[Floats, About("DRAM reads on NoC 1, in all", "links", (2.5, 3), (1, 6), ISA)]
    noc0_write_links: Annotated[Floats, About("DRAM writes on NoC 0, in all", "links", (1.7, 2), (0.7, 5), ISA)]
    split_write_share: Annotated[
        Floats, About("Writes left on NoC 0 when a grid uses both", "share", (0.6, 0.6), (0.3, 1), KERNELS)
    ]
    noc0_lane_links: Annotated[
        Floats, About("Into one column of cores on NoC 0", "links", (1.2, 1.2), (0.4, 2), ROUTES)
    ]
    noc1_lane_links: Annotated[Floats, About("Into one row of cores on NoC 1", "links", (1, 1), (0.3, 2), ROUTES)]
    l1_lane_links: Annotated[
        Floats, About("Into a column or row of cores from other cores' L1", "links", (1, 1), (0.3, 2), ROUTES)
    ]
    write_lane_links: Annotated[Floats, About("Out of a column or row of cores", "links", (1, 1), (0.3, 2), ROUTES)]
    stream_link_share: Annotated[
        Floats, About("Link rate that bank-side readers reach together", "share", (0.9, 0.9), (0.5, 1), NOC)
    ]
    l1_fabric_links: Annotated[
        Floats, About("L1-interleaved reads, for each core of the grid's side", "links", (1, 1), (0.2, 4), ROUTES)
    ]
    l1_write_links: Annotated[Floats, About("The same for writes", "links", (0.7, 0.7), (0.2, 4), ROUTES)]
    l1_burst_loss: Annotated[
        Floats, About("Extra time of very long bursts of L1 reads", "ratio", (2, 2), (0.05, 6), TIMINGS)
    ]
    l1_burst_cycles: Annotated[
        Floats, About("The burst that loses half of that", "cycles", (4000, 4000), (500, 50000), TIMINGS)
    ]
    write_drain_tiles: Annotated[
        Floats, About("A core's writes still queued at the end of an out block", "tiles", (2, 2), (0.1, 8), TIMINGS)
    ]

    # Bank conflicts: how much is felt of the busiest bank's, or column's, excess load
    read_bank_conflict: Annotated[
        Floats, About("All readers on the same banks", "share", (0.2, 0.2), (0.01, 1), TIMINGS)
    ]
    read_column_conflict: Annotated[
        Floats, About("All readers on one column of banks, on NoC 1", "share", (0.3, 0.3), (0.01, 1), TIMINGS)
    ]
    own_bank_conflict: Annotated[
        Floats, About("Each reader on few banks", "share", (0.02, 0.02), (0.001, 0.3), TIMINGS)
    ]
    write_bank_conflict: Annotated[
        Floats, About("All writers on the same banks", "share", (0.15, 0.15), (0.01, 1), TIMINGS)
    ]
    write_column_conflict: Annotated[
        Floats, About("All writers on one column of banks", "share", (0.7, 0.7), (0.05, 1), TIMINGS)
    ]
    deferred_burst_rows: Annotated[
        Floats, About("Rows of a deferred write that feel those in full", "tiles", (12, 12), (1, 80), TIMINGS)
    ]

    # The pipeline
    double_buffer_stall_share: Annotated[
        Floats, About("Overlap lost between two equally long stages", "share", (0.08, 0.08), (0.01, 0.5), TIMINGS)
    ]
    straggler_share: Annotated[
        Floats, About("Lag of the last core, in K blocks", "share", (0.15, 0.15), (0.01, 1), TIMINGS)
    ]
    early_write_share: Annotated[
        Floats,
        About("Writing that unshared readers start while others still read", "share", (0.5, 0.5), (0.05, 1), TIMINGS),
    ]
    last_subblock_share: Annotated[
        Floats, About("The last subblock's write that nothing overlaps", "share", (0.7, 0.7), (0.01, 1), KERNELS)
    ]
    write_read_contention_share: Annotated[
        Floats, About("Writing that delays the other engine's reads", "share", (0.2, 0.2), (0.01, 1), TIMINGS)
    ]
    deferred_stall_share: Annotated[
        Floats, About("A deferred write that holds up its chain", "share", (0.8, 0.8), (0.05, 1), KERNELS)
    ]
    head_write_share: Annotated[
        Floats, About("The lane's time that a chain's head waits to write", "share", (0.7, 0.7), (0.02, 1), KERNELS)
    ]

    # Adding the slices of K, which is fitted to timings of its own
    reduce_hop_cycles: Annotated[
        Floats, About("Handshakes that pass a subblock of sums on", "cycles", (400, 450), (250, 2000), NOC)
    ]
    reduce_link_share: Annotated[Floats, About("Link rate that those sums reach", "share", (0.7, 0.7), (0.2, 0.9), NOC)]
    reduce_add_bytes_per_cycle: Annotated[
        Floats, About("Adding them to a core's own", "bytes/cycle", (40, 40), (8, 128), KERNELS)
    ]

    # Moves and the other small ops, which are fitted to timings of their own
    pass_launch_cycles: Annotated[
        Floats,
        About(
            "Starting and ending movement kernels alone",
            "cycles",
            (400, 400),
            (100, 2000),
            "the shortest kernels in public profiles",
        ),
    ]
    pass_compute_launch_cycles: Annotated[
        Floats, About("What a compute kernel adds to that", "cycles", (700, 700), (100, 3000), TIMINGS)
    ]
    pass_dram_share: Annotated[Floats, About("Peak DRAM rate that it reaches", "share", (0.8, 0.8), (0.3, 1), ISA)]
    pass_dram_read_links: Annotated[Floats, About("Its DRAM reads, in all", "links", (6.5, 5.2), (2, 12), ISA)]
    pass_dram_write_links: Annotated[Floats, About("Its DRAM writes, in all", "links", (4.5, 3.1), (1, 8), ISA)]
    pass_read_links: Annotated[
        Floats, About("L1-interleaved reads, for each core of the grid's side", "links", (1, 1), (0.2, 4), ROUTES)
    ]
    pass_write_links: Annotated[Floats, About("The same for writes", "links", (0.7, 0.7), (0.2, 4), ROUTES)]
    pass_read_lane_links: Annotated[Floats, About("Into one column of cores", "links", (1.5, 1.5), (0.3, 3), ROUTES)]
    pass_write_lane_links: Annotated[Floats, About("Out of one column of cores", "links", (1, 1), (0.3, 3), ROUTES)]
    pass_page_wait_ratio: Annotated[
        Floats, About("Waiting for a lone page, in read latencies", "ratio", (1, 1), (0.3, 2), KERNELS)
    ]
    pass_broadcast_cycles: Annotated[
        Floats, About("Filling a tile from one row or column", "cycles", (1000, 1000), (50, 4000), TIMINGS)
    ]
    pass_tile_cycles: Annotated[
        Floats, About("A tile's way through DST, beyond its bytes", "cycles", (25, 25), (5, 300), TIMINGS)
    ]
    pass_dst_bytes_per_cycle: Annotated[Floats, About("Those bytes", "bytes/cycle", (32, 48), (8, 128), ISA)]
    pass_sfpu_step_cycles: Annotated[
        Floats, About("A function's step on 32 values", "cycles", (1, 1), (0.5, 3), TIMINGS)
    ]
    pass_page_cycles: Annotated[Floats, About("Issuing one page's transfer", "cycles", (45, 45), (15, 120), NOC)]
    pass_l1_wait_cycles: Annotated[Floats, About("Waiting for a page from L1", "cycles", (290, 370), (100, 900), NOC)]
    pass_write_wait_cycles: Annotated[Floats, About("Waiting for a write", "cycles", (290, 360), (100, 900), NOC)]
    pass_dram_request_bytes: Annotated[
        Floats, About("The page that DRAM serves as fast as any shorter one", "bytes", (256, 256), (32, 1000), TIMINGS)
    ]
    pass_word_cycles: Annotated[Floats, About("A reader's own store of a word", "cycles", (5, 5), (1, 15), KERNELS)]
    pass_setup_cycles: Annotated[
        Floats, About("Setting the engines up for another operation", "cycles", (250, 250), (30, 900), KERNELS)
    ]

    # Collectives, which are fitted to timings of their own
    fabric_launch_ns: Annotated[Floats, About("Starting a collective", "ns", (5000, 3000), (500, 20_000), TIMINGS)]
    fabric_hop_ns: Annotated[Floats, About("A gather's hop", "ns", (1500, 1200), (500, 5000), FABRIC)]
    fabric_adding_hop_ns: Annotated[Floats, About("A hop that adds", "ns", (3000, 2400), (500, 8000), FABRIC)]
    fabric_barrier_ns: Annotated[
        Floats, About("The chips' barrier before an async op", "ns", (6000, 4000), (500, 20_000), FABRIC)
    ]
    fabric_link_bytes_per_ns: Annotated[Floats, About("One link, one way", "GB/s", (12.5, 25), (5, 50), FABRIC)]
    fabric_ring_share: Annotated[Floats, About("Of that, with both ways in use", "share", (0.9, 0.9), (0.4, 1), FABRIC)]
    fabric_adding_share: Annotated[Floats, About("And where chips add", "share", (0.85, 0.85), (0.4, 1), FABRIC)]
    fabric_pair_share: Annotated[Floats, About("And in a gather of two chips", "share", (0.95, 0.95), (0.3, 1), FABRIC)]
    fabric_link_drag: Annotated[
        Floats,
        About("Slowing for each link beyond two", "share", (0.2, 0.2), (0.01, 1), "58% of the rate on four links"),
    ]
    fabric_ramp_ns: Annotated[
        Floats, About("What a long transfer loses before it streams", "ns", (8000, 8000), (500, 50_000), TIMINGS)
    ]
    fabric_ramp_share: Annotated[
        Floats, About("What a short transfer loses, of its own time", "ratio", (1, 1), (0.05, 5), TIMINGS)
    ]

    # Timing from the host
    op_gap_ns: Annotated[
        Floats, About("Between queued ops", "ns", (1000, 900), (200, 20_000), "gaps in public profiles")
    ]
    dispatch_ns: Annotated[
        Floats, About("An untraced call from Python", "ns", (15_000, 15_000), (2000, 300_000), TIMINGS)
    ]
    sync_ns: Annotated[Floats, About("Waiting for the device", "ns", (8000, 8000), (1000, 300_000), TIMINGS)]


def about_of(kind: type) -> dict[str, About]:
    """The annotations of a dataclass of constants, by name."""
    return {each.name: get_args(each.type)[1] for each in fields(kind)}


def priors_of(kind: type[AnyConstants]) -> dict[ChipName, AnyConstants]:
    """Each chip's constants before any fit."""
    return {
        chip: kind(**{name: about.priors[place] for name, about in about_of(kind).items()})
        for place, chip in enumerate((ChipName.WORMHOLE, ChipName.BLACKHOLE))
    }


ABOUT = about_of(Constants)
OF_PASSES = tuple(name for name in ABOUT if name.startswith("pass_"))
OF_REDUCTIONS = tuple(name for name in ABOUT if name.startswith("reduce_"))
OF_COLLECTIVES = tuple(name for name in ABOUT if name.startswith("fabric_"))
OF_MATMULS = tuple(name for name in ABOUT if name not in (*OF_PASSES, *OF_COLLECTIVES))
PRIORS = priors_of(Constants)
