"""Calls and weights that are out of the ordinary. Each call is known by the variable that takes its result."""

import os
from functools import partial

import ttnn
from ttnn import matmul as product

device = ttnn.open_device(device_id=0)


def load(columns):
    return ttnn.empty((64, 32 * columns), ttnn.bfloat16, ttnn.TILE_LAYOUT, device)


def through_a_variable(columns):
    tensor = load(columns)
    assert tensor.shape[0] == 64
    return tensor


def cached(columns, cache={}):  # noqa: B006
    cache[columns] = load(columns)
    return cache[columns]


def only_mapped(columns):
    return ttnn.empty((64, 32 * columns), ttnn.bfloat16, ttnn.TILE_LAYOUT, device)


def apply(op, a, b):
    return op(a, b)


class Layer:
    def __init__(self):
        self.w = through_a_variable(5)

    def __call__(self, x):
        return ttnn.linear(x, self.w)


def step():
    hidden = x @ traced_weight
    ttnn.relu(hidden)


x, options, traced_weight = load(2), {"dtype": ttnn.bfloat16}, load(12)
state = {name: load(columns) for name, columns in (("scale", 15), ("w", 16))}
twins = [load(17) for _ in range(2)]
parameter, swapped, square = load(9), load(10), load(2)
view = ttnn.reshape(parameter, (1, 1, 64, 288))
operator = x @ load(1)
größe = ttnn.linear(
    x,
    load(2),
)
aliased = product(x, load(3), **options)
queued = ttnn.linear(x, load(4), queue_id=0)
in_bfp8, bound_weight = partial(ttnn.linear, dtype=ttnn.bfloat8_b), load(6)
bound = in_bfp8(x, bound_weight)
apply(ttnn.matmul, x, load(2)), apply(ttnn.add, x, x)

Layer()(x)
from_cache = x @ cached(7)
from_map = x @ list(map(only_mapped, [8]))[0]  # noqa: RUF015
viewed = x @ parameter
of_a_view = x @ view
overwritten = x @ swapped
ttnn.copy(load(10), swapped)
of_a_dict, of_twins = x @ state["w"], x @ twins[0]
ttnn.relu(state["scale"]), ttnn.relu(twins[1])
squared = square @ square
a, b = (load(columns) for columns in (2, 11))
beside_input = a @ b

transposed = ttnn.Tile([32, 32], transpose_tile=True)
odd = ttnn.Tensor([0.0] * 4096, [64, 64], ttnn.bfloat16, ttnn.TILE_LAYOUT, tile=transposed).to(device)
odd_tiles = x @ odd
synced = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi2, dst_full_sync_en=True)
full_sync = ttnn.matmul(x, square, compute_kernel_config=synced)
row = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(7, 0))])
device.load_sub_device_manager(device.create_sub_device_manager([ttnn.SubDevice([row])], 0))
divided = x @ square
device.clear_loaded_sub_device_manager()

resident = ttnn.empty((1024, 1024), ttnn.bfloat16, ttnn.TILE_LAYOUT, device, ttnn.L1_MEMORY_CONFIG)
step()
ttnn.deallocate(resident)
trace = ttnn.begin_trace_capture(device, cq_id=0)
step()
ttnn.end_trace_capture(device, trace, cq_id=0)
for _ in range(5):
    ttnn.execute_trace(device, trace, cq_id=0, blocking=False)
    ttnn.wait_for_event(0, ttnn.record_event(device, 0))
late = x @ load(13)
os.environ["TT_MM_THROTTLE_PERF"] = "5"
throttled = x @ load(14)
