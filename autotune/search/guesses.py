"""Where in a region to look first. A guess only orders the trials: it is no bound, and no prediction."""

import numpy as np
from numpy.typing import NDArray

from cost_models.space.choices import CODES, Region
from cost_models.vocabulary import Sharing

NOC_SHARE = 0.5  # of a link's peak, at which a core takes in its operands
FIRST_POINTS = 4


def guessed_ns(region: Region) -> NDArray[np.float64]:
    """For each choice: one core's math plus the bytes that it takes in, or DRAM's time for what no cores share."""
    height, width, cores, slices = map(region.column, ("height", "width", "cores", "k_splits"))
    board, numerics, tiles = region.board, region.numerics, height * width
    k_steps = np.maximum(numerics.tile_products / cores / tiles, np.ceil(numerics.k_tiles / slices))
    a_bytes, b_bytes = k_steps * height * numerics.a_dtype.tile_bytes, k_steps * width * numerics.b_dtype.tile_bytes
    taken_in = a_bytes + b_bytes + np.log2(slices) * tiles * numerics.out_dtype.tile_bytes
    cycles = k_steps * tiles * numerics.fidelity.tile_product_cycles
    cycles += taken_in / (NOC_SHARE * board.chip.noc_bytes_per_cycle)
    unshared = b_bytes * _is(region, "b_sharing", Sharing.REPLICATED, Sharing.PARTITIONED)
    if not region.kind.a_memory.in_l1:
        unshared += a_bytes * _is(region, "a_sharing", Sharing.REPLICATED, Sharing.PARTITIONED)
    return np.asarray(np.maximum(cycles * 1000 / board.clock_mhz, cores * unshared / board.dram_gb_per_s))


def first_choices(region: Region, guesses_ns: NDArray[np.float64]) -> NDArray[np.intp]:
    """The best guess of each of a few designs. Between designs a guess says little, and one may be unusable."""
    designs = region.column("workers_per_bank")
    for trait in (
        region.column("transpose_mcast"),
        region.column("k_splits") > 1,
        _is(region, "a_sharing", Sharing.PARTITIONED),
        _is(region, "b_sharing", Sharing.PARTITIONED),
    ):
        designs = 2 * designs + trait
    order = np.argsort(guesses_ns, kind="stable")
    _, firsts = np.unique(designs[order], return_index=True)
    return order[np.sort(firsts)[:FIRST_POINTS]]


def _is(region: Region, name: str, *sharings: Sharing) -> NDArray[np.bool_]:
    return np.isin(region.column(name), [CODES[each] for each in sharings])
