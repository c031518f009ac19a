"""Collectives: what the chips of a line or a ring send each other, and how long that takes."""

from dataclasses import dataclass
from typing import NamedTuple

from cost_models.cycles.arithmetic import larger, saturating
from cost_models.cycles.constants import Constants
from cost_models.plans.arrays import Bools, Floats, select
from cost_models.problem.hardware import Board
from cost_models.vocabulary import ChipName, Word

PACKET_HEADER_BYTES = 400  # what a packet costs beyond its payload: Wormhole's links reach 94% with 6,144 bytes
TIMED_PAYLOAD_BYTES = {ChipName.WORMHOLE: 6144, ChipName.BLACKHOLE: 8192}  # those behind the links' fitted rate
DEFAULT_PAYLOAD_BYTES = 4352


class CollectiveKind(Word):
    """What a collective does."""

    ALL_GATHER = "all_gather"
    REDUCE_SCATTER = "reduce_scatter"
    ALL_REDUCE = "all_reduce"
    ALL_TO_ALL = "all_to_all"


class Topology(Word):
    """How the chips along an axis are joined."""

    LINEAR = "linear"
    RING = "ring"


@dataclass(frozen=True, kw_only=True)
class Collective:
    """One collective among the chips along one axis of a mesh."""

    kind: CollectiveKind
    devices: int
    full_bytes: float  # of the whole tensor, as a gather leaves it on each chip
    topology: Topology = Topology.LINEAR
    links: int | None = None  # None: all that the board has
    payload_bytes: int = DEFAULT_PAYLOAD_BYTES
    has_barrier: bool = False  # the async kernels wait for every chip before they start


class Leg(NamedTuple):
    """The gathering or the adding part of a collective."""

    runs: Bools = False
    hops: Floats = 0.0
    link_bytes: Floats = 0.0  # that the busiest link carries one way, with their headers


class Exchange(NamedTuple):
    """What a collective asks of the links. No constant enters here."""

    gathering: Leg
    adding: Leg
    links: Floats
    is_ring: Bools
    is_pair: Bools
    has_barrier: Bools


def usual_links(board: Board) -> int:
    """The links between two chips that Tenstorrent's own models use."""
    if board.chip.name is ChipName.BLACKHOLE:
        return 2
    return 4 if board.name == "galaxy" else 1


def exchange_of(collective: Collective, board: Board) -> Exchange:
    """A ring sends half of the data each way. An all-reduce is a reduce-scatter and then a gather."""
    chips = collective.devices
    kind = collective.kind
    links = collective.links or usual_links(board)
    is_ring = collective.topology is Topology.RING and chips > 2
    share = (chips - 1) / chips / (2 if is_ring else 1)
    if kind is CollectiveKind.ALL_TO_ALL:  # each chip holds that much, and sends every other a part of its own
        share = (chips + 2) / 8 if is_ring else chips / 4
    timed = TIMED_PAYLOAD_BYTES[board.chip.name]
    headers = (1 + PACKET_HEADER_BYTES / collective.payload_bytes) / (1 + PACKET_HEADER_BYTES / timed)
    leg = Leg(True, chips - 1, collective.full_bytes * share * headers / links)
    adding = leg._replace(hops=chips // 2) if is_ring else leg  # a gather's last handshake goes all the way round
    return Exchange(
        gathering=Leg() if kind is CollectiveKind.REDUCE_SCATTER else leg,
        adding=adding if kind in (CollectiveKind.REDUCE_SCATTER, CollectiveKind.ALL_REDUCE) else Leg(),
        links=links,
        is_ring=is_ring,
        is_pair=chips == 2,
        has_barrier=collective.has_barrier,
    )


def exchange_ns(work: Exchange, constants: Constants) -> Floats:
    rate = constants.fabric_link_bytes_per_ns * select(work.is_ring, constants.fabric_ring_share, 1.0)
    rate = rate / (1 + constants.fabric_link_drag * larger(work.links - 2, 0))
    gathering_rate = rate * select(work.is_pair, constants.fabric_pair_share, 1.0)
    gathering = _leg_ns(work.gathering, constants.fabric_hop_ns, gathering_rate, constants)
    adding = _leg_ns(work.adding, constants.fabric_adding_hop_ns, rate * constants.fabric_adding_share, constants)
    return gathering + adding + work.has_barrier * constants.fabric_barrier_ns


def _leg_ns(leg: Leg, hop_ns: Floats, bytes_per_ns: Floats, constants: Constants) -> Floats:
    """A short transfer has few workers and few packets under way, so it does not reach the link's rate."""
    streaming = leg.link_bytes / bytes_per_ns
    ramp = constants.fabric_ramp_ns * saturating(streaming * constants.fabric_ramp_share, constants.fabric_ramp_ns)
    return leg.runs * constants.fabric_launch_ns + leg.hops * hop_ns + streaming + ramp
