"""The NoCs as kernels see them on a card, where coordinates are translated.

There a worker has the same coordinates on both NoCs. A simulated chip is untranslated: the host gives kernels NoC 0
coordinates, but mirrors the NoC 1 half of the bank tables, so one pair of numbers can mean a worker or a DRAM bank.
Undoing that mirroring leaves one set of coordinates, which both NoCs then resolve alike.
"""

import struct
from collections.abc import Collection
from typing import Any

from framework.bridge import Device
from framework.network import tt_noc
from framework.network.tt_noc import NUI

from .patching import Method, patch

Coordinate = tuple[int, int]

SOURCE_INCLUDE = 1 << 17  # NOC_CMD_BRCST_SRC_INCLUDE
SIDE_BITS = 6  # NOC_ADDR_NODE_ID_BITS
MIN_BANKS = 7


def share_coordinates_between_nocs(workers: Collection[Coordinate], *, table_shift: int) -> None:
    """`table_shift` is the chip's NOC_COORD_REG_OFFSET: the lowest bit of a coordinate in a bank table."""
    chips: list[Any] = []

    def tile_at(coordinate: Coordinate, *, mirrored: bool = False) -> Any:
        """Workers are built on first use, so one may still be None."""
        directory = chips[0].noc_1_directory if mirrored else chips[0].noc_0_directory
        return chips[0]._tile_of_nui.get(id(tt_noc.resolved_nui(directory.get(coordinate))))

    def same_bank(noc_0_entry: int, noc_1_entry: int) -> bool:
        first, second = (divmod(entry >> table_shift, 1 << SIDE_BITS)[::-1] for entry in (noc_0_entry, noc_1_entry))
        if first in workers:
            return bool(chips[0].noc1_mirror(first) == second)
        return tile_at(first) is not None and tile_at(first) is tile_at(second, mirrored=True)

    @patch(Device, "__init__")
    def _(original: Method, device: Any, *arguments: Any, **options: Any) -> None:
        original(device, *arguments, **options)
        chips.append(device.tt_device)

    @patch(Device, "write_without_pump")
    def _(original: Method, device: Any, core: Coordinate, address: int, data: bytes) -> None:
        banks, remainder = divmod(len(data), 4)
        if banks >= MIN_BANKS and not remainder and device._brisc_running.get(core) is False:
            entries = struct.unpack(f"<{2 * banks}H", data)
            if all(map(same_bank, entries[:banks], entries[banks:])):
                data = data[: 2 * banks] * 2
        original(device, core, address, data)

    @patch(NUI, "generate_NoC_id_logical")
    def _(original: Method, interface: Any) -> None:
        """Where a kernel reads its own coordinates."""
        interface.noc_id_logical_mirrored_on_noc1 = False
        original(interface)

    @patch(NUI, "resolve_destination")
    def _(original: Method, interface: Any, coordinate: Coordinate) -> Any:
        if coordinate in workers and tile_at(coordinate) is None:
            interface.directory_miss_hook(0, coordinate)
        tile = tile_at(coordinate)
        if tile is None:
            raise LookupError(f"core {interface.id_pair} addressed {coordinate}, where there is no worker or DRAM")
        return tile.get_noc_nui(interface.noc_number)


def multicast_as_a_card_does(workers: Collection[Coordinate]) -> None:
    """NoC 1 names the far corner first, only workers receive, and the sender only if it asks to."""
    sending: list[Any] = []

    @patch(NUI.RequestInitiator, "handle_multicast_write_transfer")
    def _(original: Method, request: Any, *arguments: Any) -> None:
        request.nui.broadcast_corners_descend = request.nui.noc_number == 1
        sending[:] = [request]
        original(request, *arguments)

    @patch(tt_noc, "rectangle_destinations")
    def _(original: Method, *corners: int) -> list[Coordinate]:
        (request,) = sending
        left_out = None if request.ctrl & SOURCE_INCLUDE else request.nui.id_pair
        return [coordinate for coordinate in original(*corners) if coordinate in workers and coordinate != left_out]
