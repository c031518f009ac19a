"""Which NoC links a transfer crosses, and so how much traffic the busiest link carries.

Each NoC is a one-way torus. NoC 0 goes right and then down, and NoC 1 goes up and then left. So a route has one leg
along the bank's row or column, and one along the core's.
"""

import math
from functools import cache
from itertools import cycle, islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cost_models.cycles.arithmetic import larger, smaller
from cost_models.plans.arrays import Floats, Ints
from cost_models.problem.hardware import Board
from cost_models.vocabulary import ChipName, Grid

Place = tuple[int, int]
Table = NDArray[np.float64]


class Rates(NamedTuple):
    """A board's figures, as the cycle model uses them."""

    clock_mhz: Floats
    link_bytes_per_cycle: Floats
    dram_bytes_per_cycle: Floats
    grid_side: Floats  # of a square grid with as many cores

    @classmethod
    def of(cls, board: Board) -> Self:
        return cls(
            board.clock_mhz, board.chip.noc_bytes_per_cycle, board.dram_bytes_per_cycle, math.sqrt(board.grid.cores)
        )


class Floorplan(NamedTuple):
    """Where cores and banks lie on the NoCs, from the SoC descriptors of ttnn 0.81.1. Harvesting is ignored."""

    sides: Place
    core_xs: tuple[int, ...]
    core_ys: tuple[int, ...]
    endpoints: tuple[tuple[Place, ...], tuple[Place, ...]]  # of each bank on NoC 0, and on NoC 1

    def banks(self, count: int, noc: int) -> list[Place]:
        return list(islice(cycle(self.endpoints[noc]), count))

    def cores(self, columns: int, rows: int, *, by_columns: bool = False) -> list[Place]:
        """The cores of a rectangle from the first core, row by row."""
        places = [(x, y) for y in self.core_ys[:rows] for x in self.core_xs[:columns]]
        return sorted(places) if by_columns else places

    def links(self, bank: Place, core: Place, *, in_banks_row: bool) -> NDArray[np.bool_]:
        """The links between a bank and a core, by leg (the bank's, the core's), x and y.

        Reads on NoC 0 and writes on NoC 1 run along the bank's row. The other two run along its column.
        """
        crossed = np.zeros((2, *self.sides), dtype=np.bool_)
        start, end = (bank, core) if in_banks_row else (core, bank)
        xs, ys = (np.arange(a, a + (b - a) % side) % side for a, b, side in zip(start, end, self.sides, strict=True))
        crossed[int(not in_banks_row), xs, start[1]] = crossed[int(in_banks_row), end[0], ys] = True
        return crossed


_WORMHOLE_BANKS = (*((0, y) for y in (11, 1, 5, 7)), *((5, y) for y in (1, 11, 2, 9, 8, 3, 5, 7)))
FLOORPLANS = {
    ChipName.WORMHOLE: Floorplan(
        (10, 12), (*range(1, 5), *range(6, 10)), (*range(1, 6), *range(7, 12)), (_WORMHOLE_BANKS, _WORMHOLE_BANKS)
    ),
    ChipName.BLACKHOLE: Floorplan(
        (17, 12),
        (*range(1, 8), *range(10, 17)),
        tuple(range(2, 12)),
        (
            (*((0, y) for y in (11, 2, 9, 5)), *((9, y) for y in (11, 3, 8, 6))),
            tuple((x, y) for x in (0, 9) for y in (1, 10, 4, 7)),
        ),
    ),
}


class Crowd(NamedTuple):
    """The first `cores` cores, taken in rows (or columns) of `line`. The last counts by its share of the work."""

    cores: Floats | Ints
    line: Ints
    by_columns: bool = False


def crowding(board: Board, crowd: Crowd, *, noc: int, writes: bool) -> Floats:
    """The share of interleaved traffic on the busiest link beside the banks, over that for all cores and banks."""
    places, loads = _loads(board.chip.name, board.dram_banks, noc, writes, crowd.by_columns)
    lines, counts = loads.shape
    cores = larger(smaller(crowd.cores, counts - 1), 1)
    ratio: Floats = np.interp((smaller(crowd.line, lines) - 1) * counts + cores, places, loads.ravel()) / cores
    return ratio


@cache
def _loads(chip: ChipName, banks: int, noc: int, writes: bool, by_columns: bool) -> tuple[Table, Table]:
    """A table of the busiest link's load by line and count of cores, after the numbers of its cells.

    Cores past the chip's edge wrap round.
    """
    floor = FLOORPLANS[chip]
    shares = _shares(floor, banks, noc, writes)
    shares = shares[..., shares.any((0, 1))].swapaxes(0, int(by_columns))
    lines, others, _ = shares.shape
    counted = np.arange(lines * others)
    orders = [shares[counted % line, counted // line % others] for line in range(1, lines + 1)]
    whole_chip = _shares(floor, len(floor.endpoints[noc]), noc, writes).mean((0, 1)).max()
    loads = np.pad(np.cumsum(orders, axis=1).max(2) / whole_chip, ((0, 0), (1, 0)))
    return np.arange(loads.size, dtype=np.float64), loads


def _shares(floor: Floorplan, banks: int, noc: int, writes: bool) -> Table:
    """The share of each core's traffic on each link beside the banks, by the core's column, its row and the link."""
    in_banks_row = (noc == 0) != writes
    cores = [(x, 0) for x in floor.core_xs] if in_banks_row else [(0, y) for y in floor.core_ys]
    legs = [
        [floor.links(bank, core, in_banks_row=in_banks_row)[0].ravel() for core in cores]
        for bank in floor.banks(banks, noc)
    ]
    shares = np.expand_dims(np.mean(legs, axis=0), int(in_banks_row))
    return np.broadcast_to(shares, (len(floor.core_xs), len(floor.core_ys), shares.shape[-1]))


@cache
def readers_on_a_link(chip: ChipName, banks: int, per_bank: int, shard_grid: Grid, shard_cores: int) -> int:
    """How many of ttnn's bank-side readers share the busiest link, when A is sharded over those cores.

    A bank's first reader is on its right. Each further one is the core without a shard that has the shortest way to
    the first. That is usually the core above, whose data then goes round the whole column.
    """
    floor = FLOORPLANS[chip]
    across, down = floor.sides
    endpoints = floor.banks(banks, 0)
    firsts = [(x + 1, y) for x, y in endpoints]
    used = {*firsts, *floor.cores(*shard_grid)[:shard_cores]}
    loads = np.zeros((2, across, down))
    for bank, (x, y) in zip(endpoints, firsts, strict=True):
        free = (core for core in floor.cores(across, down) if core not in used)
        further = sorted(free, key=lambda core: ((x - core[0]) % across + (y - core[1]) % down, core))[: per_bank - 1]
        used.update(further)
        loads += sum(floor.links(bank, core, in_banks_row=True) for core in ((x, y), *further))
    return int(loads.max())
