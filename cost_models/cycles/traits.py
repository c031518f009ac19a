"""What is compared between a plan and the timings. A calibration stores these names, so they do not change."""

from cost_models.families.common.case import Case
from cost_models.plans.arrays import Ints
from cost_models.vocabulary import TILE_SIDE, Activation


def options_of(case: Case) -> list[str]:
    """The options in use that have a cost of their own, and that a table of timings may well lack."""
    workload, plans = case.workload, case.plans
    activation = f"{workload.activation} {'with' if workload.fp32_acc else 'without'} fp32_acc"
    in_use = {
        "transpose_a": workload.transpose_a,
        "transpose_mcast": plans.transpose_mcast,
        "throttle_level": plans.throttle_level > 0,
        "workers_per_bank": plans.workers_per_bank > 1,
        "one A for a batch of B": not workload.a_batched,
        "sparse_matmul": bool(workload.experts),
        "addcmul": workload.addcmul,
        activation: workload.activation not in (Activation.NONE, Activation.RELU),
    }
    return [name for name, used in in_use.items() if used]


def formats_of(case: Case) -> list[str]:
    workload = case.workload
    return [
        f"{workload.a_dtype} A",
        f"{workload.b_dtype} B",
        f"{workload.out_dtype} output",
        str(workload.fidelity),
        *(["a padded K"] if workload.has_padded_k else []),
    ]


def placements_of(case: Case) -> list[str]:
    workload = case.workload
    return [f"A in {workload.a_memory}", f"B in {workload.b_memory}", f"the output in {workload.out_memory}"]


def sizes_of(case: Case) -> dict[str, Ints]:
    workload = case.workload
    return {
        "M (with its batch)": workload.batch * workload.m_tiles * TILE_SIDE,
        "K": workload.k_tiles * TILE_SIDE,
        "N": workload.n_tiles * TILE_SIDE,
        "in0_block_w": case.plans.in0_block_w,
    }
