"""From a plan, by way of its dataflow, to a placed program."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from codegen.ir.places import Tensor
from codegen.ir.program import OPERANDS, SUMS, Link, Phase, Program, Site, Stage, semaphores
from codegen.ir.steps import BufferStep
from codegen.ir.tiling import Tiling
from codegen.lowering.buffers import buffers_of, fitted
from codegen.lowering.compute import compute_stage
from codegen.lowering.cores import cover, groups, links, placed_sites, reductions
from codegen.lowering.movement import CoreRole, Mover
from cost_models.families.common.case import Case
from cost_models.plans.dataflow import Arrangement, Dataflow
from cost_models.plans.plan import Plan
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Sharing


def lower(case: Case, *, name: str) -> Program:
    flow = case.flow.as_generated(case.workload)
    program = _linked(case, flow, name)
    in_turn = _owners_can_send(program, flow)
    program = replace(program, buffers=buffers_of(program, flow, in_turn=in_turn))
    program = _staged(_with_owners(program) if in_turn else program, flow, in_turn=in_turn)
    used = {step.buffer for stage in program.stages for step in stage.steps if isinstance(step, BufferStep)}
    buffers = tuple(buffer for buffer in program.buffers if buffer.name != "partials" or "partials" in used)
    return fitted(replace(program, buffers=buffers))


def _linked(case: Case, flow: Dataflow, name: str) -> Program:
    """The program with its sites and who passes what to whom, and as yet no buffers or stages."""
    tiling = _tiling(case.workload, case.plan, flow)
    tensors = {tensor.name: tensor for tensor in _tensors(case)}
    sites = placed_sites(case.plan, flow, tiling, tensors)
    cores = [site.core for site in sites]
    shared = (*(group for operand in OPERANDS for group in groups(operand, flow, cores)), *reductions(flow, cores))
    program = Program(
        name=name,
        phase=Phase.PLACED,
        case=case,
        tiling=tiling,
        tensors=tuple(tensors.values()),
        buffers=(),
        semaphores=tuple(dict.fromkeys(name for group in shared for name in semaphores(group.operand))),
        sites=sites,
        groups=shared,
    )
    linked = {(group.operand, core): link for group in shared for core, link in links(group, program.area).items()}
    own = [{operand: linked.get((operand, core), Link()) for operand in (*OPERANDS, SUMS)} for core in cores]
    return replace(program, sites=tuple(replace(site, links=each) for site, each in zip(sites, own, strict=True)))


def _owners_can_send(program: Program, flow: Dataflow) -> bool:
    """Each panel of A must be one row of shards, and have a buffer to land in."""
    is_multicast = flow.a.in_place and flow.a.is_passed_on and flow.a.sharing is Sharing.BROADCAST
    has_buffer = any(buffer.name == "in0" and buffer.tiles for buffer in program.case.buffers)
    tiling = program.tiling
    return is_multicast and has_buffer and tiling.batches == 1 and program.tensor("a").layout.height == tiling.core_rows


def _with_owners(program: Program) -> Program:
    """Every core of a panel, and every owner of one of its shards, can multicast to all of them."""
    sites = {site.core: site for site in program.sites}
    owners = []
    a = program.tensor("a")
    grid = program.area
    for group in (group for group in program.groups if group.operand == "a"):
        first = sites[group.members[0]]
        row = program.tiling.span_of(first.first_core_block)[0].start
        holders = [a.holder(row, column) for column in range(0, a.columns, int(a.layout.width))]
        link = Link(downstream=cover([*group.members, *holders], grid))
        sites |= {core: replace(sites[core], links={**sites[core].links, "a": link}) for core in group.members}
        idle = {"a": link, "b": Link(), SUMS: Link()}
        owners += [replace(first, core=core, links=idle) for core in holders if core not in group.members]
    return replace(
        program, sites=tuple(sites.values()), owners=tuple(owners), semaphores=(*program.semaphores, "a_raised")
    )


def _staged(program: Program, flow: Dataflow, *, in_turn: bool) -> Program:
    movers = {"a": Mover(program, "a", flow.a, in_turn), "b": Mover(program, "b", flow.b, in_turn=False)}
    middle_x = max(site.core.x + 1 for site in program.sites) // 2
    compute = cache(lambda sums: compute_stage(program, flow, sums))
    made = cache(lambda operand, role, sums: movers[operand].stage(role, sums))
    named: dict[str, Stage] = {}  # roles that differ may still have the same steps, and then the same name

    def staged(site: Site) -> Site:
        sums = CoreRole.of(site.links[SUMS])
        stages = [made(operand, CoreRole.of(site.links[operand]), sums) for operand in OPERANDS]
        only_receives = all(site.links[operand].upstream for operand in OPERANDS)
        rank = site.core.rank
        swap = flow.swaps_nocs and (site.core.x > middle_x and only_receives if rank is None else rank % 2 == 1)
        stages = [named.setdefault(stage.name, stage) for stage in stages]
        return replace(site, stages=(*stages, compute(sums)), nocs=(flow.a.noc ^ swap, flow.b.noc ^ swap, None))

    sending = (movers["a"].owner_stage(),) if program.owners else ()
    owners = tuple(replace(site, stages=sending, nocs=(flow.a.noc,)) for site in program.owners)
    return replace(program, sites=tuple(map(staged, program.sites)), owners=owners)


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
        a_uses=int(flow.a_uses(workload)),
        core_block_stride=1 if flow.arrangement is Arrangement.SPREAD else int(flow.slice_cores),
    )


def _tensors(case: Case) -> Iterator[Tensor]:
    workload = case.workload
    m, k, n, batch = workload.m, workload.k, workload.n, workload.batch
    shapes = {
        "a": (batch if workload.a_batched else 1, *((k, m) if workload.transpose_a else (m, k))),
        "b": (batch if workload.b_batched else 1, *((n, k) if workload.transpose_b else (k, n))),
        "bias": (1, 1, n),
        "out": (batch, m, n),
    }
    for name, shape in shapes.items():
        if name in workload.tensors:
            layout = getattr(case.layouts, name)
            yield Tensor(name=name, format=workload.tensors[name].dtype, layout=layout, shape=shape)
