"""Many ways of writing matmuls. Runs the functions that its arguments name, or all, and describes what they return."""

import sys

import torch
import ttnn
from ttnn import linear

device = ttnn.open_device(device_id=0)
DRAM, L1 = ttnn.DRAM_MEMORY_CONFIG, ttnn.L1_MEMORY_CONFIG
EXACT = ttnn.init_device_compute_kernel_config(
    device.arch(), math_fidelity=ttnn.MathFidelity.HiFi4, fp32_dest_acc_en=True, packer_l1_acc=False
)
STYLES = {}


def style(function):
    STYLES[function.__name__] = function


def tensor(*shape, dtype=ttnn.bfloat16, memory=DRAM, layout=ttnn.TILE_LAYOUT):
    return ttnn.from_torch(torch.zeros(shape), dtype=dtype, layout=layout, device=device, memory_config=memory)


def sharded(shape, across, down, strategy):
    return ttnn.create_sharded_memory_config(shape, ttnn.CoreGrid(x=across, y=down), strategy)


@style
def spellings():
    x, w, bias = tensor(64, 256), tensor(256, 256, dtype=ttnn.bfloat8_b), tensor(1, 256)
    operator = x @ w
    imported = linear(operator, w, bias=bias, activation="relu")
    by_keyword = ttnn.matmul(input_tensor_a=imported, input_tensor_b=w, dtype=ttnn.bfloat8_b, memory_config=L1)
    on_grid = ttnn.matmul(x, w, core_grid=ttnn.CoreGrid(x=4, y=2))
    exact = ttnn.matmul(x, w, compute_kernel_config=EXACT, dtype=ttnn.float32, program_config=None)
    minimal = ttnn.experimental.minimal_matmul(x, w, bias_tensor=bias)
    return by_keyword, on_grid, exact, minimal


@style
def shapes():
    ragged = tensor(3, 50, 100) @ tensor(100, 70)
    batched = tensor(2, 4, 64, 96) @ tensor(2, 4, 96, 64)
    transposed = ttnn.matmul(tensor(128, 64), tensor(96, 128), transpose_a=True, transpose_b=True)
    widened = ttnn.linear(tensor(32, 128), tensor(1, 1, 128, 64), bias=tensor(64))
    return ragged, batched, transposed, widened


@style
def resident():
    cache = tensor(4096, 7168, memory=L1)
    up = tensor(1024, 1024) @ tensor(1024, 2048)
    down = up @ tensor(2048, 1024)
    ttnn.deallocate(cache)
    afterwards = down @ tensor(1024, 2048)
    return [afterwards]


@style
def presharded():
    x = tensor(32, 1024, memory=sharded((32, 1024), 8, 2, ttnn.ShardStrategy.WIDTH))
    wide = ttnn.linear(x, tensor(1024, 2048), memory_config=ttnn.L1_WIDTH_SHARDED_MEMORY_CONFIG)
    narrow = ttnn.linear(wide, tensor(2048, 1024), memory_config=L1)
    tall = tensor(2048, 64, memory=sharded((2048, 64), 8, 4, ttnn.ShardStrategy.HEIGHT))
    rows = ttnn.matmul(tall, tensor(64, 128), memory_config=ttnn.L1_HEIGHT_SHARDED_MEMORY_CONFIG)
    return narrow, rows


@style
def configured():
    x = ttnn.to_memory_config(tensor(1, 1, 512, 512), sharded((512, 512), 4, 4, ttnn.ShardStrategy.BLOCK))
    config = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=(4, 4),
        in0_block_w=1,
        out_subblock_h=1,
        out_subblock_w=1,
        per_core_M=4,
        per_core_N=4,
        transpose_mcast=False,
        fused_activation=(ttnn.UnaryOpType.GELU, True),
    )
    blocks = ttnn.linear(x, tensor(512, 512), program_config=config, memory_config=ttnn.L1_BLOCK_SHARDED_MEMORY_CONFIG)
    summed = ttnn.add(blocks, x, memory_config=blocks.memory_config())
    return [ttnn.sharded_to_interleaved(summed, DRAM) @ tensor(512, 256), summed]


@style
def dram_sharded():
    banks = device.dram_grid_size().x
    cores = ttnn.CoreRangeSet({ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(banks - 1, 0))})
    shards = ttnn.ShardSpec(cores, (1024, 3072 // banks), ttnn.ShardOrientation.ROW_MAJOR)
    in_banks = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.WIDTH_SHARDED, ttnn.BufferType.DRAM, shards)
    x = tensor(1, 1, 32, 1024, memory=sharded((32, 1024), 8, 1, ttnn.ShardStrategy.WIDTH))
    config = ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(in0_block_w=1, per_core_M=1, per_core_N=12)
    w = tensor(1024, 3072, dtype=ttnn.bfloat8_b, memory=in_banks)
    return [ttnn.linear(x, w, program_config=config, memory_config=ttnn.L1_WIDTH_SHARDED_MEMORY_CONFIG)]


@style
def chain():
    x, weights = tensor(1, 1, 32, 2048), [tensor(2048, 2048, dtype=ttnn.bfloat8_b) for _ in range(4)]
    for w in weights:
        y = ttnn.matmul(x, w)
        x.deallocate()
        x = ttnn.relu(y)
        ttnn.deallocate(y)
    return [x]


@style
def in_place():
    x, w1, w2 = tensor(32, 2048), tensor(2048, 2048), tensor(2048, 2048)
    hidden = x @ w1
    ttnn.add_(hidden, x)
    ttnn.relu(hidden, output_tensor=hidden)
    out = hidden @ w2
    ttnn.multiply_(w2, 0.5)
    return out, ttnn.matmul(out, w2, optional_output_tensor=x), w1


@style
def reshaped():
    hidden = tensor(2, 32, 1024) @ tensor(1024, 2048)
    folded = ttnn.reshape(hidden, (1, 1, 64, 2048)) @ tensor(2048, 1024)
    halves = ttnn.concat([folded[..., :512], folded[..., 512:]], dim=-2) @ tensor(512, 512)
    return [ttnn.typecast(halves, ttnn.bfloat8_b) @ ttnn.transpose(halves, -2, -1)]


@style
def tied():
    table = tensor(2048, 1024)
    tokens = ttnn.from_torch(torch.zeros(1, 32, dtype=torch.int32), dtype=ttnn.uint32, device=device)
    outputs = []
    for _ in range(2):
        x = ttnn.embedding(tokens, table, layout=ttnn.TILE_LAYOUT)
        logits = ttnn.matmul(x, table, transpose_b=True)
        outputs.append(logits @ table)
    return outputs


for name in sys.argv[1:] or STYLES:
    for out in STYLES[name]():
        print("RESULT", name, out.shape, out.dtype, out.memory_config(), ttnn.to_torch(out).shape)
    del out
    print("RESULT", name, "leaves", ttnn.get_memory_view(device, ttnn.BufferType.L1).total_bytes_allocated_per_bank)
ttnn.close_device(device)
