"""From a plan, by way of its dataflow, to a placed program."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from codegen.ir.program import OPERANDS, CircularBuffer, Core, Link, Phase, Program, Site, Stage, Tensor, Tiling
from codegen.ir.steps import BufferStep
from codegen.lowering.compute import compute_stage
from codegen.lowering.cores import groups, links, shares, working_cores
from codegen.lowering.movement import movement_stage, semaphores
from cost_models.families.common.case import Case
from cost_models.legality.residency import second_op_buffers
from cost_models.plans.dataflow import Arrangement, Dataflow
from cost_models.plans.plan import Plan
from cost_models.problem.workload import Workload
from cost_models.vocabulary import DataFormat

_NAMES = {
    "in0": "a",
    "in1": "b",
    "bias": "bias",
    "in0_transposed": "a_transposed",
    "out": "out",
    "partials": "partials",
}
_FORMATS = {data_format.tile_bytes: data_format for data_format in DataFormat}


def lower(case: Case, *, name: str) -> Program:
    workload, plan, flow = case.workload, case.plan, case.flow.as_generated(case.workload)
    tiling, feeds, cores = _tiling(workload, plan, flow), {"a": flow.a, "b": flow.b}, working_cores(plan, flow)
    buffers = {buffer.name: buffer for buffer in program_buffers(case)}
    compute = compute_stage(workload, tiling, buffers, flow)
    used = {step.buffer for step in compute.steps if isinstance(step, BufferStep)}
    shared = tuple(group for operand in OPERANDS for group in groups(operand, flow, cores))
    linked = {(group.operand, core): link for group in shared for core, link in links(group).items()}
    middle_x = max(core.x + 1 for core in cores) // 2

    @cache
    def mover(operand: str, receives: bool, sends: bool) -> Stage:
        return movement_stage(operand, feeds[operand], tiling, receives=receives, sends=sends, bias=workload.bias)

    def site(core: Core, first_core_block: int, core_blocks: int) -> Site:
        own = {operand: linked.get((operand, core), Link()) for operand in OPERANDS}
        movers = [mover(operand, bool(link.upstream), bool(link.downstream)) for operand, link in own.items()]
        swap = flow.swaps_nocs and core.x > middle_x and all(link.upstream for link in own.values())
        return Site(
            core=core,
            first_core_block=first_core_block,
            core_blocks=core_blocks,
            stages=(*movers, compute),
            nocs=(*(feed.noc ^ swap for feed in feeds.values()), None),
            links=own,
        )

    return Program(
        name=name,
        phase=Phase.PLACED,
        case=case,
        tiling=tiling,
        tensors=tuple(_tensors(workload)),
        buffers=tuple(buffer for buffer in buffers.values() if buffer.name in used or not buffer.shares),
        semaphores=tuple(name for operand, feed in feeds.items() if feed.is_passed_on for name in semaphores(operand)),
        sites=tuple(site(core, *share) for core, share in zip(cores, shares(flow, tiling), strict=True)),
        groups=shared,
    )


def program_buffers(case: Case) -> list[CircularBuffer]:
    """The model's buffers. Partial sums that it gives no memory share the output's."""
    sized = (*case.buffers, *second_op_buffers(case))
    buffers = {
        _NAMES[name]: CircularBuffer(
            name=_NAMES[name], index=list(_NAMES).index(name), format=_FORMATS[int(tile_bytes)], tiles=int(tiles)
        )
        for name, tiles, tile_bytes in sized
    }
    shared = replace(buffers["out"], name="partials", index=list(_NAMES).index("partials"), shares="out")
    return sorted(({"partials": shared} | buffers).values(), key=lambda buffer: buffer.index)


def _tiling(workload: Workload, plan: Plan, flow: Dataflow) -> Tiling:
    return Tiling(
        batches=workload.batch * workload.m_tiles // flow.m_tiles,
        sheet_rows=flow.m_tiles,
        sheet_columns=workload.n_tiles,
        core_blocks_down=int(flow.blocks_down),
        core_blocks_across=int(flow.blocks_across),
        core_rows=int(flow.core_m_tiles),
        core_columns=int(flow.core_n_tiles),
        block_rows=plan.out_block_h,
        block_columns=plan.out_block_w,
        subblock_rows=plan.subblock_h,
        subblock_columns=plan.subblock_w,
        out_blocks_down=int(flow.out_blocks_down),
        out_blocks_across=int(flow.out_blocks_across),
        k_tiles=workload.k_tiles,
        block_depth=plan.in0_block_w,
        k_blocks=int(flow.k_blocks),
        core_block_stride=1 if flow.arrangement is Arrangement.SPREAD else int(flow.cores),
    )


def _tensors(workload: Workload) -> Iterator[Tensor]:
    m, k, n, batch = workload.m, workload.k, workload.n, workload.batch
    a_shape = (batch, k, m) if workload.transpose_a else (batch, m, k)
    b_shape = (batch if workload.b_batched else 1, *((n, k) if workload.transpose_b else (k, n)))
    yield Tensor(name="a", format=workload.a_dtype, in_l1=workload.a_memory.in_l1, shape=a_shape)
    yield Tensor(name="b", format=workload.b_dtype, in_l1=workload.b_memory.in_l1, shape=b_shape)
    if workload.bias:
        yield Tensor(name="bias", format=workload.bias_dtype, in_l1=False, shape=(1, 1, n))
    yield Tensor(name="out", format=workload.out_dtype, in_l1=workload.out_memory.in_l1, shape=(batch, m, n))
