"""The description of a machine's chips that ttnn's mock device reads, in UMD's YAML. The wheels ship none."""

import json
from itertools import count, product
from typing import NamedTuple

from cost_models.errors import InputError
from cost_models.problem.hardware import Board
from cost_models.vocabulary import ChipName, Grid

# A chip's grid, by the mask of Tensix rows (Wormhole) or columns (Blackhole) that are fused off.
GRID_OF_HARVEST_MASK = {
    ChipName.WORMHOLE: {65: Grid(8, 7), 1: Grid(8, 8), 0: Grid(8, 9)},
    ChipName.BLACKHOLE: {192: Grid(11, 10), 128: Grid(12, 10), 0: Grid(13, 10)},
}
DRAM_MASK_OF_BANKS = {ChipName.WORMHOLE: {12: 0}, ChipName.BLACKHOLE: {8: 0, 7: 8}}
# Rows and columns of the machines that ttnn knows, by their number of chips (its mesh_graph_descriptors).
MESH_OF_CHIPS = {1: (1, 1), 2: (1, 2), 4: (2, 2), 8: (2, 4), 32: (8, 4)}
LINKS_BETWEEN_NEIGHBOURS = 2
CARD_OF_CHIP = {ChipName.WORMHOLE: ("n150", 0x18), ChipName.BLACKHOLE: ("p150", 0x40)}  # with its code in a board id


class Cluster(NamedTuple):
    descriptor: str
    grid: Grid  # of each chip, which may be larger than the board's


def mock_cluster(board: Board, chips: int) -> Cluster:
    """`chips` of the board's chip, linked by Ethernet. Each stands as a card of its own."""
    chip = board.chip.name
    grids = GRID_OF_HARVEST_MASK[chip]
    harvest_mask = next(
        (mask for mask in grids if grids[mask].x >= board.grid.x and grids[mask].y >= board.grid.y), None
    )
    dram_mask = DRAM_MASK_OF_BANKS[chip].get(board.dram_banks)
    if harvest_mask is None or dram_mask is None:
        raise InputError(f"ttnn has no mock {chip} device with a {board.grid} grid and {board.dram_banks} DRAM banks")
    if chips not in MESH_OF_CHIPS:
        raise InputError(f"ttnn knows no machine of {chips} chips; use one of {', '.join(map(str, MESH_OF_CHIPS))}")
    harvesting = {"noc_translation": True, "harvest_mask": harvest_mask}
    if chip is ChipName.BLACKHOLE:
        harvesting |= {"dram_harvesting_mask": dram_mask, "eth_harvesting_mask": 288, "pcie_harvesting_mask": 2}
    card, product_code = CARD_OF_CHIP[chip]
    rows, columns = MESH_OF_CHIPS[chips]
    places = dict(enumerate(product(range(rows), range(columns))))
    sections = {
        "arch": dict.fromkeys(places, "wormhole_b0" if chip is ChipName.WORMHOLE else "blackhole"),
        "chips": {each: [x, y, 0, 0] for each, (y, x) in places.items() if chip is ChipName.WORMHOLE},
        "ethernet_connections": _links(places),
        "chips_with_mmio": [{each: each} for each in places],
        "harvesting": dict.fromkeys(places, harvesting),
        "boards": [
            [{"board_id": product_code << 36 | each + 1}, {"board_type": card}, {"chips": [each]}] for each in places
        ],
    }
    return Cluster(json.dumps(sections), grids[harvest_mask])


def _links(places: dict[int, tuple[int, int]]) -> list[list[dict[str, int]]]:
    channels = {each: count() for each in places}
    return [
        [{"chip": end, "chan": next(channels[end])} for end in (first, second)]
        for first, (y, x) in places.items()
        for second, place in places.items()
        if place in ((y, x + 1), (y + 1, x))
        for _ in range(LINKS_BETWEEN_NEIGHBOURS)
    ]
