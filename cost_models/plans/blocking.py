"""The ways to cut one side of a core's work into blocks and subblocks, and the outer choice that holds them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import isqrt
from typing import NamedTuple, TypeAlias

from cost_models.plans.arrays import Bools, Figure, ceil_div, select
from cost_models.plans.distinct import per_distinct
from cost_models.plans.plan import Settings
from cost_models.vocabulary import Grid

MAX_BLOCK_TILES = 4096  # no L1 holds a block with a longer side
MAX_SUBBLOCK_SIDE = 8
PADDING_SHARE = 8  # a size is rounded up by about one part in this many at most
MAX_PADDING_TILES = 32
PADDED_SUBBLOCK_SIDES = (1, 2, 4, 8)  # the sides that can fill DST
NEAR_RATIO = 1.25  # a block this close to one that needs less padding adds nothing


class Cut(NamedTuple):
    """One side of a plan: each size divides the one before it."""

    per_core: int
    block: int
    subblock: int


Cuts: TypeAlias = tuple[Cut, ...]


@dataclass(frozen=True, kw_only=True)
class Split(Settings):
    """Where one family puts the work. Its plans are every height x width x K block, each listed from 1 tile up."""

    grid: Grid
    cores: int
    heights: Cuts
    widths: Cuts
    k_blocks: tuple[int, ...]


@lru_cache(maxsize=4096)
def divisors(tiles: int) -> tuple[int, ...]:
    """The divisors that could be a block's side, ascending."""
    low = [size for size in range(1, min(isqrt(tiles), MAX_BLOCK_TILES) + 1) if tiles % size == 0]
    return tuple(sorted({*low, *(tiles // size for size in low if tiles // size <= MAX_BLOCK_TILES)}))


def largest_divisor(tiles: Figure, limit: Figure) -> Figure:
    return per_distinct(lambda tiles, limit: max(size for size in divisors(tiles) if size <= limit), tiles, limit)


@lru_cache(maxsize=1024)
def single_block(per_core: int) -> Cuts:
    """The cuts in which the block is the core's whole side."""
    return tuple(Cut(per_core, per_core, side) for side in range(1, MAX_SUBBLOCK_SIDE + 1) if per_core % side == 0)


@lru_cache(maxsize=1024)
def exact_cuts(per_core: int) -> Cuts:
    return tuple(Cut(per_core, block, cut.subblock) for block in divisors(per_core) for cut in single_block(block))


@lru_cache(maxsize=1024)
def padded_cuts(per_core: int, longest: int) -> Cuts:
    """Every exact cut, then those of sizes rounded up towards `longest` that offer a block unlike any so far."""
    padding = min(round(per_core / PADDING_SHARE + 0.25), MAX_PADDING_TILES, longest - per_core)
    cuts = list(exact_cuts(per_core))
    for side in PADDED_SUBBLOCK_SIDES:
        blocks = [cut.block for cut in cuts if cut.subblock == side]
        for size in range(per_core + 1, per_core + padding + 1):
            for block in divisors(size):
                if block % side == 0 and not any(1 / NEAR_RATIO < block / other < NEAR_RATIO for other in blocks):
                    blocks.append(block)
                    cuts.append(Cut(size, block, side))
    return tuple(cuts)


def spread_counts(tiles: int, most_cores: int) -> list[int]:
    """The numbers of cores over which `tiles` spread with none left idle."""
    return [cores for cores in range(1, min(most_cores, tiles) + 1) if ceil_div(tiles, ceil_div(tiles, cores)) == cores]


def spreads(tiles: int, most_cores: int) -> dict[int, Cuts]:
    """The cuts that spread `tiles` over exactly 1, 2, ... cores, for each count that has any."""
    return {
        cores: padded_cuts(ceil_div(tiles, cores), tiles if cores == 1 else ceil_div(tiles, cores - 1) - 1)
        for cores in spread_counts(tiles, most_cores)
    }


def wrapped(cores: int, width: int) -> Grid:
    """The rectangle around that many cores, laid row by row on a grid of that width."""
    return Grid(min(cores, width), ceil_div(cores, width))


# The order in which ttnn tries subblocks
_SUBBLOCKS = (
    *((4, 2), (2, 4), (8, 1), (1, 8), (7, 1), (1, 7), (3, 2), (2, 3), (6, 1), (1, 6)),
    *((5, 1), (1, 5), (2, 2), (4, 1), (1, 4), (3, 1), (1, 3), (2, 1), (1, 2), (1, 1)),
)


def favourite_subblock(
    block: tuple[Figure, Figure],
    dst_tiles: int,
    *,
    suits: Callable[[int, int], Bools] = lambda height, width: True,
    otherwise: tuple[Figure, Figure] = (1, 1),
    wide_first: bool = False,
) -> tuple[Figure, Figure]:
    """The (height, width) of the first subblock in ttnn's order that divides the block, fits DST and suits."""
    height, width = otherwise
    for sides in reversed(_SUBBLOCKS):
        h, w = sides[::-1] if wide_first else sides
        if h * w <= dst_tiles:
            is_better = (block[0] % h == 0) & (block[1] % w == 0) & suits(h, w)
            height, width = select(is_better, h, height), select(is_better, w, width)
    return height, width
