"""A rough time for the matmuls that no family describes, such as those fused with a collective."""

import math

from cost_models.ops.device_op import DeviceOp
from cost_models.problem.hardware import Board

LAUNCH_NS = 2000
# What a well-configured matmul reaches of the peaks, in round figures
MATH_SHARE = 0.6
DRAM_SHARE = 0.75


def rough_matmul_ns(op: DeviceOp, board: Board) -> float | None:
    """The math of the cores that it names, or one trip of each tensor in DRAM. None where it shows no weight."""
    a, *others = op.inputs or (None,)
    if a is None or not others:
        return None
    b = max(others[:2], key=lambda tensor: tensor.tiles * (tensor.side(-2) % a.side(-1) == 0))
    used_share = min((op.number("nnz") or b.batches) / b.batches, 1)
    batches = max(a.batches, b.batches * used_share)
    products = batches * (a.tile_rows / a.batches) * (b.tiles / b.batches)
    cores = min(math.prod(op.numbers("compute_with_storage_grid_size")[:2] or board.grid) or 1, board.grid.cores)
    math_cycles = products * op.fidelity.tile_product_cycles / (cores * MATH_SHARE)
    weight_share = 0 if op.word("global_cb") else used_share  # a prefetcher has brought it already
    trips = ((a, 1.0), (b, weight_share), (op.target, used_share))
    dram_bytes = sum(tensor.bytes * share for tensor, share in trips if not tensor.memory.in_l1)
    dram_cycles = dram_bytes / (board.dram_bytes_per_cycle * DRAM_SHARE)
    return LAUNCH_NS + max(math_cycles, dram_cycles) * 1000 / board.clock_mhz
