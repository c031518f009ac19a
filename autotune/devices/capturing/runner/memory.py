"""How much of a chip's memory the script holds."""

from typing import Any

import ttnn


def chip_state(device: Any) -> dict[str, Any]:
    """Circular buffers grow from the bottom of L1 and must end below the lowest tensor, so gaps count as used."""
    view = ttnn.get_memory_view(device, ttnn.BufferType.L1)
    try:
        taken = [int(block["address"]) for block in view.block_table if block["allocated"] == "yes"]
        free = min(taken, default=view.total_bytes_per_bank)
    except TypeError:  # the oldest releases cannot return that table
        free = view.largest_contiguous_bytes_free_per_bank
    small = ttnn.get_memory_view(device, ttnn.BufferType.L1_SMALL).total_bytes_per_bank
    grid = device.compute_with_storage_grid_size()
    used = view.total_bytes_per_bank - free + small
    return {"grid": f"{grid.x}x{grid.y}", "l1_free_bytes": free, "l1_used_bytes": used}


def dram_used_bytes(device: Any) -> int:
    view = ttnn.get_memory_view(device, ttnn.BufferType.DRAM)
    return int(view.total_bytes_allocated_per_bank * view.num_banks)
