"""The description of a machine's chips that ttnn's mock device reads, in UMD's YAML. The wheels ship none."""

import json
from itertools import count, product
from typing import NamedTuple

from cost_models.errors import InputError
from cost_models.problem.hardware import BOARDS, Board
from cost_models.vocabulary import ChipName, Grid

# A chip's grid, by the mask of Tensix rows (Wormhole) or columns (Blackhole) that are fused off.
GRID_OF_HARVEST_MASK = {
    ChipName.WORMHOLE: {65: Grid(8, 7), 1: Grid(8, 8), 0: Grid(8, 9)},
    ChipName.BLACKHOLE: {192: Grid(11, 10), 128: Grid(12, 10), 0: Grid(13, 10)},
}
DRAM_MASK_OF_BANKS = {ChipName.WORMHOLE: {12: 0}, ChipName.BLACKHOLE: {8: 0, 7: 8}}
# Rows and columns of the machines that ttnn knows, by their number of chips (its mesh_graph_descriptors).
MESH_OF_CHIPS = {1: (1, 1), 2: (1, 2), 4: (2, 2), 8: (2, 4), 32: (8, 4)}
GALAXY_CHIPS = 32
# The first PCIe bus of each tray of a Galaxy, as the trays lie in its mesh.
TRAY_BUSES = {ChipName.WORMHOLE: ((0x00, 0x40), (0xC0, 0x80)), ChipName.BLACKHOLE: ((0x00, 0xC0), (0x40, 0x80))}


class MockCard(NamedTuple):
    """What UMD calls a board. The figures are those of the cluster descriptors in tt-metal's tests."""

    kind: str
    code: int  # in its id
    chips: int
    cluster_types: dict[int, str]  # what ttnn calls a machine of such cards, by its chips (tt_cluster.cpp)
    links: int = 2  # between neighbouring chips


N150 = MockCard("n150", 0x18, 1, dict.fromkeys((1, 2, 4, 8), "N150"))
N300 = MockCard("n300", 0x14, 2, {2: "N300", 4: "N300_2x2", 8: "T3K"})
P150 = MockCard("p150", 0x40, 1, {1: "P150", 2: "P150_X2", 4: "P150_X4", 8: "P150_X8"})
MACHINES = {  # a board's card, and the chips that it usually has
    "n300": (N300, 2),
    "t3000": (N300, 8),
    "galaxy": (MockCard("ubb", 0x35, 32, {32: "GALAXY"}, links=4), 32),
    "p100a": (MockCard("p100", 0x43, 1, {1: "P100"}), 1),
    "p300": (MockCard("p300", 0x45, 2, {2: "P300", 4: "P300_X2"}), 2),
    "p150x4": (P150._replace(links=4), 4),
    "p150x8": (P150, 8),
    "galaxy_bh": (MockCard("ubb_blackhole", 0x47, 32, {32: "BLACKHOLE_GALAXY"}), 32),
}
PLAIN_CARDS = {ChipName.WORMHOLE: N150, ChipName.BLACKHOLE: P150}


class Cluster(NamedTuple):
    """A mock machine."""

    descriptor: str
    grid: Grid  # of each chip, which may be larger than the board's


def machine_of(board: Board) -> tuple[MockCard, int]:
    """The card that a board is made of, and the chips that a machine of it usually has."""
    return MACHINES.get(board.name, (PLAIN_CARDS[board.chip.name], 1))


def mock_cluster(board: Board, chips: int | None = None) -> Cluster:
    """A machine of the board's own cards, with that many chips. Without `chips`, one chip stands alone."""
    chip = board.chip.name
    grids = GRID_OF_HARVEST_MASK[chip]
    harvest_mask = next(
        (mask for mask in grids if grids[mask].x >= board.grid.x and grids[mask].y >= board.grid.y), None
    )
    if harvest_mask is None or board.dram_banks not in DRAM_MASK_OF_BANKS[chip]:
        raise InputError(f"ttnn has no mock {chip} device with a {board.grid} grid and {board.dram_banks} DRAM banks")
    card, chips = (PLAIN_CARDS[chip], 1) if chips is None else (machine_of(board)[0], chips)
    if chips not in card.cluster_types:
        ways = filter(None, (f"--chips {' or '.join(map(str, card.cluster_types))}", other_machines(chips)))
        raise InputError(f"ttnn knows no {board.name} machine of {chips} chips; give {', or '.join(ways)}")
    places = _places(chips)
    cards = _cards(card, chips)
    with_pcie = [each[0] for each in cards] if card is N300 else list(places)
    sections = {
        "arch": dict.fromkeys(places, "wormhole_b0" if chip is ChipName.WORMHOLE else "blackhole"),
        "chips": {each: [x, y, 0, 0] for each, (y, x) in places.items() if card in (N150, N300)},
        "ethernet_connections": _links(places, card.links),
        "chips_with_mmio": [{each: each} for each in with_pcie],
        "harvesting": {
            each: _harvesting(board, harvest_mask, is_second_chip=card.chips == 2 and each >= len(cards))
            for each in places
        },
        **_addresses(chip, cards, places),
        "boards": [
            [{"board_id": card.code << 36 | number}, {"board_type": card.kind}, {"chips": each}]
            for number, each in enumerate(cards, 1)
        ],
    }
    return Cluster(json.dumps(sections), grids[harvest_mask])


def other_machines(chips: int) -> str:
    """The flag for the boards that have the fewest chips that will do; empty if there is none."""
    sizes = {name: machine_of(board)[1] for name, board in BOARDS.items()}
    fewest = min((size for size in sizes.values() if size >= chips), default=None)
    boards = [name for name, size in sizes.items() if size == fewest]
    return f"--board {' or '.join(boards)}" if boards else ""


def _places(chips: int) -> dict[int, tuple[int, int]]:
    """Each chip's row and column. In a T3000, the four that have PCIe come first, and lie in the middle."""
    rows, columns = MESH_OF_CHIPS[chips]
    order = [(1, 2), (0, 3)] if chips == 8 else [(0,), tuple(range(1, columns))]
    return dict(enumerate(place for part in order for place in product(range(rows), part)))


def _cards(card: MockCard, chips: int) -> list[list[int]]:
    """The chips of each card. Those of a card of two are neighbours in a row."""
    cards = chips // card.chips
    return [list(range(first, chips, cards)) for first in range(cards)]


def _addresses(chip: ChipName, cards: list[list[int]], places: dict[int, tuple[int, int]]) -> dict[str, object]:
    """What tells the chips of one card apart. A Galaxy has four trays of 4x2 chips, which mirror each other."""
    if len(places) < GALAXY_CHIPS:
        return {"asic_locations": {each: at for chips in cards for at, each in enumerate(chips)}}
    locations = {each: min(y, 7 - y) + (5 if x in (1, 2) else 1) for each, (y, x) in places.items()}
    buses = {each: hex(TRAY_BUSES[chip][y // 4][x // 2] + locations[each]) for each, (y, x) in places.items()}
    return {"asic_locations": locations, "chip_to_bus_id": buses}


def _harvesting(board: Board, harvest_mask: int, *, is_second_chip: bool) -> dict[str, int]:
    masks = {"noc_translation": True, "harvest_mask": harvest_mask}
    if board.chip.name is ChipName.WORMHOLE:
        return masks
    return masks | {
        "dram_harvesting_mask": DRAM_MASK_OF_BANKS[ChipName.BLACKHOLE][board.dram_banks],
        "eth_harvesting_mask": 288,
        "pcie_harvesting_mask": 1 if is_second_chip else 2,  # UMD checks this of a p300
    }


def _links(places: dict[int, tuple[int, int]], links: int) -> list[list[dict[str, int]]]:
    """A Galaxy's rows and columns are closed into rings."""
    channels = {each: count() for each in places}
    rows, columns = MESH_OF_CHIPS[GALAXY_CHIPS] if len(places) == GALAXY_CHIPS else (len(places) + 1, len(places) + 1)
    return [
        [{"chip": end, "chan": next(channels[end])} for end in (first, second)]
        for first, (y, x) in places.items()
        for second, place in places.items()
        if place in ((y, (x + 1) % columns), ((y + 1) % rows, x))
        for _ in range(links)
    ]
