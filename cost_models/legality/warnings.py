"""Warnings: faults that come and go, and risks in the user's own numerics. None of them stops a plan being picked."""

from collections.abc import Iterator

from cost_models.families.common.case import Case
from cost_models.families.common.rules import Finding
from cost_models.plans.dataflow import Dataflow
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, ChipName, DataFormat, Fidelity

WORMHOLE_SAFE_CORES = 48  # ttnn's own throttle starts above this
LONG_K = 2048
GIB = 2**30  # what cards' specifications call a GB


def cautions(case: Case) -> Iterator[Finding]:
    yield from _faults(case)
    yield from _numerics(case)
    yield from _surprises(case)


def _faults(case: Case) -> Iterator[Finding]:
    if case.board.chip.name is not ChipName.WORMHOLE:
        return
    if case.flow.cores > WORMHOLE_SAFE_CORES and case.subblock_tiles > 1 and not case.plans.throttle_level:
        yield Finding(
            "di_dt",
            f"some Wormhole cards hang or miscompute now and then with more than {WORMHOLE_SAFE_CORES} cores busy "
            f"(here {case.flow.cores}); if yours does, use --max-cores {WORMHOLE_SAFE_CORES} or --max-subblock-tiles 1",
        )
    if case.workload.fp32_acc:
        advice = "; HiFi3 makes that rarer than HiFi4" if case.workload.fidelity is Fidelity.HIFI4 else ""
        yield Finding("fp32_erratum", f"Wormhole's fp32 accumulation is now and then off by a power of two{advice}")


def _numerics(case: Case) -> Iterator[Finding]:
    workload = case.workload
    if workload.k >= LONG_K and not (workload.fp32_acc or workload.packer_l1_acc or case.flow.l1_accumulation):
        yield Finding(
            "long_k_accumulation",
            f"a sum over K = {workload.k} loses accuracy with both accumulation options off; "
            "use --packer-l1-acc or --fp32-acc",
        )
    if workload.fidelity is Fidelity.LOFI and workload.b_dtype in (DataFormat.BF16, DataFormat.FP32):
        yield Finding("truncated_weights", f"LoFi uses only 4 mantissa bits of a {workload.b_dtype} B; HiFi2 uses 9")


def unfused_steps(workload: Workload, flow: Dataflow) -> list[str]:
    """What ttnn leaves to ops of their own."""
    steps = (
        ("bias", workload.bias and not flow.fuses_bias),
        ("activation", workload.activation is not Activation.NONE and not flow.fuses_activation),
    )
    return [name for name, separate in steps if separate]


def _surprises(case: Case) -> Iterator[Finding]:
    workload, board = case.workload, case.board
    if unfused := unfused_steps(workload, case.flow):
        yield Finding("unfused", f"ttnn applies the {' and the '.join(unfused)} after this matmul, not within it")
    tensors = workload.tensors.values()
    for each in (each for each in tensors if each.is_pinned and not each.memory.is_sharded):
        yield Finding(
            "unused_shards", f"the {each.name}_shard columns are ignored, since {each.name}_memory is {each.memory}"
        )
    dram_gb = sum(each.bytes for each in tensors if not each.memory.in_l1) / GIB
    if dram_gb > board.dram_gb:
        yield Finding(
            "exceeds_dram",
            f"the tensors take {dram_gb:,.1f} GB, but {board.name} has {board.dram_gb:g} GB of DRAM; "
            "give the sizes of one chip's share",
        )
