"""Chips and boards, as data. Each figure names its source."""

import reprlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Self

from cost_models.columns import Cell, settle
from cost_models.errors import InputError
from cost_models.problem.releases import L1_SYSTEM_BYTES, NEWEST, Release, Releases, nearest_supported
from cost_models.vocabulary import ChipName, Grid, whole_number

MAX_L1_BYTES = 64 * 2**20
MAX_DRAM_BANKS = 64


@dataclass(frozen=True, kw_only=True)
class Chip:
    """What all boards of one architecture have in common."""

    name: ChipName
    l1_bytes: int  # ttnn 0.81.1, dev_mem_map.h
    noc_bytes_per_cycle: int  # ttnn 0.81.1, noc_parameters.h
    dram_alignment_bytes: int  # ttnn 0.81.1, noc_parameters.h

    @property
    def l1_system_bytes(self) -> int:
        """What the firmware of the newest release takes."""
        return L1_SYSTEM_BYTES[NEWEST][self.name]

    @property
    def least_system_bytes(self) -> int:
        """What the firmware takes on the release where it takes least."""
        return min(each[self.name] for each in L1_SYSTEM_BYTES.values())


WORMHOLE = Chip(name=ChipName.WORMHOLE, l1_bytes=1_499_136, noc_bytes_per_cycle=32, dram_alignment_bytes=32)
BLACKHOLE = Chip(name=ChipName.BLACKHOLE, l1_bytes=1_572_864, noc_bytes_per_cycle=64, dram_alignment_bytes=64)


@dataclass(frozen=True, kw_only=True)
class Board:
    """One chip of a card, as a program sees it."""

    name: str
    chip: Chip
    grid: Annotated[Grid, Cell("The compute grid: compute_with_storage_grid_size().")]
    clock_mhz: Annotated[float, Cell("The core clock.", bounds=(50, 10_000))]
    l1_bytes: Annotated[int, Cell("L1 of one core, with what the firmware takes.", bounds=(1, MAX_L1_BYTES))]
    dram_banks: Annotated[int, Cell("DRAM banks.", bounds=(1, MAX_DRAM_BANKS))]
    dram_gb: Annotated[float, Cell("DRAM size.", bounds=(0.001, 10_000))]
    dram_gb_per_s: Annotated[float, Cell("Peak DRAM rate.", bounds=(1, 100_000))]
    l1_reserved_bytes: Annotated[
        int, Cell("L1 on each core that l1_small_size and other tensors hold.", bounds=(0, MAX_L1_BYTES))
    ] = 0
    ttnn_version: Release | None = None  # None: verdicts are the newest release's, and picks suit every supported one
    sources: tuple[tuple[str, str], ...] = field(default=(), compare=False)  # (figure, where it is from)

    def __post_init__(self) -> None:
        whole_number(self.l1_bytes, "l1_bytes", self.chip.l1_system_bytes + 1, MAX_L1_BYTES)
        whole_number(self.l1_reserved_bytes, "l1_reserved_bytes", 0, self.l1_bytes - self.chip.least_system_bytes)
        settle(self)
        if self.ttnn_version is not None:
            object.__setattr__(self, "ttnn_version", Release.parse(self.ttnn_version, "ttnn_version"))

    @cached_property
    def release(self) -> Release:
        """The supported release whose verdicts and buffers hold."""
        return nearest_supported(self.ttnn_version or NEWEST)

    def may_run(self, releases: Releases) -> bool:
        """Whether a pick must suit any of these."""
        return self.ttnn_version is None or self.release in releases

    @property
    def system_bytes(self) -> int:
        """What the firmware of its release takes of each core's L1."""
        return L1_SYSTEM_BYTES[self.release][self.chip.name]

    @cached_property
    def l1_free_bytes(self) -> int:
        """What each core has for circular buffers and the workload's own L1 tensors."""
        return max(self.l1_bytes - self.system_bytes - self.l1_reserved_bytes, 0)

    @property
    def dram_bytes_per_cycle(self) -> float:
        """The published peak, in core clock cycles."""
        return self.dram_gb_per_s * 1000 / self.clock_mhz

    def with_overrides(
        self,
        *,
        device_grid: Grid | str | None = None,
        clock_mhz: float | None = None,
        l1_reserved_bytes: int | None = None,
        ttnn_version: Release | str | None = None,
    ) -> Self:
        """This board, changed by the table's device columns. None keeps a figure."""
        return replace(
            self,
            grid=self.grid if device_grid is None else Grid.parse(device_grid, "device_grid"),
            clock_mhz=self.clock_mhz if clock_mhz is None else clock_mhz,
            l1_reserved_bytes=self.l1_reserved_bytes if l1_reserved_bytes is None else l1_reserved_bytes,
            ttnn_version=self.ttnn_version if ttnn_version is None else Release.parse(ttnn_version, "ttnn_version"),
        )


_SPECIFICATION = "published: Tenstorrent's card specifications, docs.tenstorrent.com/aibs"
_DESCRIPTORS = "published: core and SoC descriptors of ttnn 0.81.1"
_SOURCES = {
    "grid": _DESCRIPTORS,
    "clock_mhz": _SPECIFICATION,
    "l1_bytes": "published: dev_mem_map.h of ttnn 0.81.1",
    "dram_banks": _DESCRIPTORS,
    "dram_gb": _SPECIFICATION,
    "dram_gb_per_s": _SPECIFICATION,
}


def _sources(**differing: str) -> tuple[tuple[str, str], ...]:
    return tuple((_SOURCES | differing).items())


_N150 = Board(
    name="n150",
    chip=WORMHOLE,
    grid=Grid(8, 8),
    clock_mhz=1000,
    l1_bytes=WORMHOLE.l1_bytes,
    dram_banks=12,
    dram_gb=12,
    dram_gb_per_s=288,
    sources=_sources(),
)
_P150 = Board(
    name="p150",
    chip=BLACKHOLE,
    grid=Grid(11, 10),
    clock_mhz=1350,
    l1_bytes=BLACKHOLE.l1_bytes,
    dram_banks=8,
    dram_gb=32,
    dram_gb_per_s=512,
    sources=_sources(grid="derived: 120 cores since firmware 19.5, less the dispatch column"),
)
_FROM_TIMINGS = "derived: the grid that public timings of this board record"

_N300 = replace(_N150, name="n300", sources=_sources(grid="published: Ethernet dispatch, tt-metal issue 44670"))
_BLACKHOLE_GALAXY = replace(
    _P150,
    name="galaxy_bh",
    grid=Grid(12, 10),
    sources=_sources(
        grid="derived: one column fused off (tt-metal's bh_6u_cluster_desc.yaml), less the dispatch column",
        clock_mhz="derived: that of the same chip on a p150",
        dram_gb="derived: all eight banks of 4 GB (bh_6u_cluster_desc.yaml)",
        dram_gb_per_s="derived: that of the same eight banks on a p150",
    ),
)


def _box(name: str, card: Board, cards: str) -> Board:
    """A machine of several equal cards, each of whose figures holds for its chips."""
    return replace(card, name=name, sources=tuple((figure, f"{source} ({cards})") for figure, source in card.sources))


BOARDS = {
    board.name: board
    for board in (
        _N150,
        _N300,
        _box("t3000", _N300, "four n300 cards"),
        replace(_N150, name="galaxy", grid=Grid(8, 9), sources=_sources(grid=_FROM_TIMINGS)),
        replace(_P150, name="p100a", dram_banks=7, dram_gb=28, dram_gb_per_s=448, sources=_sources()),
        _P150,
        replace(_P150, name="p300", sources=_sources(grid=_FROM_TIMINGS)),
        _box("p150x4", _P150, "four p150 cards"),
        _box("p150x8", _P150, "eight p150 cards"),
        _BLACKHOLE_GALAXY,
    )
}
DEFAULT_BOARD = _N150
BOARD_OF_CHIP = {ChipName.WORMHOLE: _N150, ChipName.BLACKHOLE: _P150}


def known_board(name: str) -> Board:
    """The shipped board of that name, in any letter case."""
    board = BOARDS.get(name.strip().lower())
    if board is None:
        raise InputError(
            f"unknown board {reprlib.repr(name)}; use one of {', '.join(BOARDS)}, or the path of a .toml file"
        )
    return board
