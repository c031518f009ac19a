"""Random calls of the variants of matmul, for ttnn's mock device."""

from codegen.ttnn_calls.call import DTYPES, stored_shapes
from codegen.ttnn_calls.config import ttnn_snippet
from codegen.ttnn_calls.memory import DRAM_CONFIG, memory_config
from codegen.ttnn_calls.spellings import VARIANT_OPS, spelling_of
from cost_models.defaults.completion import completed_case
from cost_models.plans.blocking import divisors
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Variant


def random_variant(random, board):
    """Mostly a call that ttnn takes, and now and then one with a fault."""

    def factor(number):
        return random.randint(1, 5) if random.random() < 0.04 else random.choice(divisors(number))

    variant = random.choice((Variant.SPARSE, Variant.SPARSE, Variant.SPLIT, Variant.ADDCMUL))
    m_tiles, k_tiles, n_tiles = (
        random.choice((1, 1, 2, 4)),
        random.choice((1, 8, 30, 90)),
        random.choice((6, 24, 45, 96)),
    )
    cells = {name: random.choice(("bf16", "bf16", "bfp8")) for name in ("a_dtype", "b_dtype", "out_dtype")}
    cells |= {name: random.random() < 0.4 for name in ("fp32_acc", "packer_l1_acc")}
    cells |= {"batch": random.choice((1, 1, 2)), "out_memory": random.choice(("dram_interleaved", "l1_interleaved"))}
    plan = {"family": variant.family, "in0_block_w": factor(k_tiles)}
    if variant is Variant.SPARSE:
        cells |= {"experts": random.choice((1, 4, 40)), "a_sparse": random.random() < 0.4}
        per_core_m, per_core_n = factor(m_tiles) if random.random() < 0.2 else m_tiles, factor(n_tiles)
        block_h, block_w = factor(per_core_m), factor(per_core_n)
        cores = -(-m_tiles // per_core_m) * -(-n_tiles // per_core_n)
        grid_x = random.choice([x for x in range(1, board.grid.x + 1) if cores % x == 0 or random.random() < 0.1][-2:])
        plan |= {"per_core_m": per_core_m, "per_core_n": per_core_n, "grid_x": grid_x, "grid_y": board.grid.y}
    else:
        m_tiles, block_h, block_w = 8 * m_tiles, random.randint(1, 12), random.randint(1, 12)
        cells |= {"out_chunks": random.choice((1, 2, 3, 5))} if variant is Variant.SPLIT else {"addcmul": True}
        cells |= {"bias": random.random() < 0.4, "gate_dtype": random.choice(("bf16", "fp32"))}
        plan |= {"grid_x": random.randint(2, board.grid.x), "grid_y": random.randint(2, board.grid.y)}
    plan |= {"out_block_h": block_h, "out_block_w": block_w}
    plan |= {"subblock_h": factor(block_h) if block_h < 5 else 1, "subblock_w": factor(block_w) if block_w < 9 else 1}
    return completed_case(Workload(m=32 * m_tiles, k=32 * k_tiles, n=32 * n_tiles, **cells), board, plan)


def variant_call(case):
    """The call for `run_calls`, with the config that the change list would give."""
    workload, operation = case.workload, spelling_of(case.plan.family).operation
    shapes = stored_shapes(workload)
    tensors = {name: (shape, DTYPES[workload.tensors[name].dtype], DRAM_CONFIG) for name, shape in shapes.items()}
    inputs, out_memory = "a, b", memory_config(case.layouts.out)
    options = {
        operation.config: operation.config,
        "dtype": DTYPES[workload.out_dtype],
        "memory_config": out_memory,
        "compute_kernel_config": (
            "ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi2, "
            f"fp32_dest_acc_en={workload.fp32_acc}, packer_l1_acc={workload.packer_l1_acc})"
        ),
    }
    if workload.bias:
        options[operation.bias] = "bias"
    if workload.variant is Variant.SPARSE:
        mask_shape = [1, 1, workload.batch, workload.experts]
        tensors["mask"] = mask_shape, "ttnn.bfloat16", DRAM_CONFIG, "ttnn.ROW_MAJOR_LAYOUT"
        options |= {
            "sparsity": "mask",
            "is_input_a_sparse": workload.a_sparse,
            "is_input_b_sparse": not workload.a_sparse,
        }
        if workload.a_sparse:
            tensors["a"] = (workload.batch, workload.experts, workload.m, workload.k), *tensors["a"][1:]
    elif workload.variant is Variant.SPLIT:
        options["chunks"] = workload.out_chunks
    else:
        tensors["residual"] = (1, workload.batch, workload.m, workload.n), DTYPES[workload.b_dtype], DRAM_CONFIG
        tensors["gate"] = (1, workload.n), DTYPES[workload.gate_dtype], DRAM_CONFIG
        inputs += ", 1.0, residual, gate"
    call = (
        f"{VARIANT_OPS[workload.variant]}({inputs}, {', '.join(f'{name}={value}' for name, value in options.items())})"
    )
    return {
        "tensors": tensors,
        "source": f"{ttnn_snippet(case)}out = {call}{'[0]' if workload.out_chunks else ''}",
        "out_memory_config": out_memory,
        "reserved_bytes": 0,
        "traced": True,
    }
