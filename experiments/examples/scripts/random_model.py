"""A random graph of matmuls and other ops, for `experiments/scripts_random.py`. Its arguments: a seed, and steps.

A step that ttnn refuses is left out. Each step prints what the script can see of its result.
"""

import random
import sys

import ttnn

device = ttnn.open_device(device_id=0)
draw = random.Random(int(sys.argv[1]))
DRAM, L1 = ttnn.DRAM_MEMORY_CONFIG, ttnn.L1_MEMORY_CONFIG
WIDTHS = draw.sample([96, 200, 512, 768, 1024, 1280, 2048, 3072, 4096], 2)
ROWS = draw.choice([(1, 1, 32), (1, 1, 32), (8,), (1, 128), (4, 64), (2, 197), (1, 1, 512), (2048,)])
FORMATS = [ttnn.bfloat16, ttnn.bfloat8_b, ttnn.bfloat4_b]


def tensor(*shape, dtype=ttnn.bfloat16, memory=DRAM):
    return ttnn.empty(shape, dtype, ttnn.TILE_LAYOUT, device, memory)


def sometimes(chance, name, *values):
    return {name: draw.choice(values)} if draw.random() < chance else {}


def options():
    numerics = ttnn.WormholeComputeKernelConfig(
        math_fidelity=draw.choice([ttnn.MathFidelity.LoFi, ttnn.MathFidelity.HiFi2, ttnn.MathFidelity.HiFi4]),
        **{name: draw.random() < 0.5 for name in ("fp32_dest_acc_en", "packer_l1_acc", "math_approx_mode")},
    )
    return (
        sometimes(
            0.3, "memory_config", L1, L1, DRAM, ttnn.L1_WIDTH_SHARDED_MEMORY_CONFIG, ttnn.L1_BLOCK_SHARDED_MEMORY_CONFIG
        )
        | sometimes(0.2, "dtype", ttnn.bfloat16, ttnn.bfloat8_b, ttnn.float32)
        | sometimes(0.3, "compute_kernel_config", numerics)
        | sometimes(0.2, "activation", "relu", "gelu", "silu", "gelu_approx")
        | sometimes(0.15, "core_grid", ttnn.CoreGrid(x=8, y=4), ttnn.CoreGrid(x=8, y=8))
    )


def sharded(x):
    strategy = draw.choice([ttnn.ShardStrategy.WIDTH, ttnn.ShardStrategy.HEIGHT, ttnn.ShardStrategy.BLOCK])
    order = draw.choice([ttnn.ShardOrientation.ROW_MAJOR] * 2 + [ttnn.ShardOrientation.COL_MAJOR])
    grid = ttnn.CoreGrid(x=draw.choice([2, 4, 8]), y=draw.choice([1, 2, 4]))
    return ttnn.to_memory_config(x, ttnn.create_sharded_memory_config(list(x.padded_shape), grid, strategy, order))


def weight(x):
    return draw.choice([w for w in WEIGHTS if w.shape[0] == x.shape[-1]])


def alike(x):
    return draw.choice([y for y in live if y.shape == x.shape])


def with_bias(x, w):
    return ttnn.linear(x, w, bias=BIASES[w.shape[1]], **options())


STEPS = [
    *[lambda x: x @ weight(x), lambda x: ttnn.linear(x, weight(x), **options())] * 3,
    *[lambda x: with_bias(x, weight(x))] * 2,
    lambda x: ttnn.experimental.minimal_matmul(x, weight(x)),
    lambda x: ttnn.matmul(x, draw.choice([w for w in WEIGHTS if w.shape[1] == x.shape[-1]]), transpose_b=True),
    lambda x: ttnn.matmul(x, alike(x), transpose_b=True) @ x,
    *(ttnn.relu, ttnn.silu, ttnn.gelu, ttnn.rms_norm, ttnn.softmax, sharded, sharded),
    *(lambda x: x + alike(x), lambda x: ttnn.mul(x, alike(x)), lambda x: x * 0.5, lambda x: ttnn.add_(x, alike(x))),
    lambda x: ttnn.to_memory_config(x, draw.choice([L1, DRAM])),
    lambda x: ttnn.add(x, alike(x), memory_config=x.memory_config()),
    lambda x: ttnn.reshape(x, (1, -1, x.shape[-1])),
    lambda x: ttnn.typecast(x, draw.choice(FORMATS[:2])),
]
WEIGHTS = [tensor(k, n, dtype=draw.choice(FORMATS)) for k in WIDTHS for n in WIDTHS for _ in range(2)]
BIASES = {n: tensor(1, n) for n in WIDTHS}
resident = tensor(2048, draw.choice([32, 32, 4096, 12288]), memory=L1)
live = [tensor(*ROWS, WIDTHS[0])]
for number in range(int(sys.argv[2])):
    step = draw.choice(STEPS)
    try:  # compiled apart, so that each step has a line of its own, as in a written model
        exec(compile("\n" * number + "live.append(step(draw.choice(live[-2:])))", "steps.py", "exec"))
    except (RuntimeError, ValueError, ZeroDivisionError):
        print("STEP", number, "refused")
    else:
        print("STEP", number, live[-1].shape, live[-1].dtype)
    del live[:-3]
for x in live:
    print("STEP last", x.memory_config(), x.cpu().shape)
ttnn.close_device(device)
