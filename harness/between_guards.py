"""Runs under ttnn's Python on a simulator: makes each call between guard tensors, and prints what went wrong.

usage: between_guards.py CALLS_FILE
"""

import json
import sys
from pathlib import Path

import numpy as np
import ttnn

GUARD_TILES = 2  # in each bank of DRAM, and on each core

device = ttnn.open_device(device_id=0)
grid = device.compute_with_storage_grid_size()
random = np.random.default_rng(0)


def uploaded(values, dtype, memory_config):
    rows = ttnn.Tensor(values.astype(np.float32), data_type=ttnn.float32)
    return ttnn.to_dtype(ttnn.to_layout(rows, ttnn.TILE_LAYOUT), dtype).to(device, memory_config)


def downloaded(tensor):
    return np.array(ttnn.to_layout(ttnn.to_dtype(tensor.cpu(), ttnn.float32), ttnn.ROW_MAJOR_LAYOUT).to_numpy())


def guards(memories):
    """One in each of those memories, with the values that it must keep. Each follows whatever was allocated last."""
    banks = {"DRAM": device.dram_grid_size().x, "L1": grid.x * grid.y}
    for memory in memories:
        values = np.full((1, 1, 32 * GUARD_TILES, 32 * banks[memory]), 0.375)
        yield uploaded(values, ttnn.bfloat16, getattr(ttnn, f"{memory}_MEMORY_CONFIG")), values


def dirty_tensor(shape, dtype, memory_config):
    """Small whole numbers, so that the product is exact. The tiles' padding is not zero, as ops may leave it."""
    values = random.integers(-1, 2, [*shape[:2], *(-(-side // 32) * 32 for side in shape[2:])])
    padded = uploaded(values, eval(dtype), eval(memory_config))
    return ttnn.reshape(padded, ttnn.Shape(shape), padded.shape), values[..., : shape[2], : shape[3]]


def effect(call):
    scope, values, watched = {"ttnn": ttnn, "device": device}, {}, list(guards(call["guarded"]))
    for name, spec in call["tensors"].items():
        scope[name], values[name] = dirty_tensor(*spec)
        watched += [(scope[name], values[name]), *guards(call["guarded"])]
    hole, _ = dirty_tensor(*call["out"])
    watched += guards(call["guarded"])
    address = hole.buffer_address()
    ttnn.deallocate(hole)  # the output takes its place
    exec(call["source"], scope)
    out = scope.pop("out")
    scope.clear()
    a, b = (values[name].swapaxes(-1, -2) if name in call["transposed"] else values[name] for name in "ab")
    expected = (a @ b + values.get("bias", 0)).clip(0 if call["relu"] else -np.inf)
    if not all(np.array_equal(downloaded(tensor), kept) for tensor, kept in watched):
        return "overwrites"
    if not np.array_equal(downloaded(out), expected):
        return "wrong"
    return "right" if out.buffer_address() == address or not call["guarded"] else "right, but not between the guards"


for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines():
    print("STARTED", flush=True)
    try:
        found = effect(json.loads(line))
    except RuntimeError as error:
        found = "raises " + " ".join(str(error).split())[:300]
    print("EFFECT", found, flush=True)
    device.clear_program_cache()
ttnn.close_device(device)
