"""What a plan's program is made of, counted from its dataflow without building it."""

from dataclasses import dataclass

from cost_models.families import dataflow
from cost_models.legality.residency import buffers
from cost_models.plans.dataflow import Buffer, Dataflow, Feed
from cost_models.plans.plan import Plan, Plans
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import DataFormat, Sharing


@dataclass(frozen=True, kw_only=True)
class Census:
    buffer_templates: int  # distinct buffers with memory of their own, before placement
    fifos: int  # their instances on all cores
    semaphores: int
    barrier_semaphores: int
    mcast_groups: int
    kernels: int  # distinct sources
    sites: int


def census(workload: Workload, board: Board, plan: Plan) -> Census:
    """For a plan on interleaved tensors."""
    plans = Plans.of(plan)
    flow = dataflow(workload, board, plans)
    templates = len(buffers(workload, board, plans, flow)) + len(second_op_buffers(workload, plan, flow))
    passed_on = [feed for feed in (flow.a, flow.b) if is_passed_on(feed)]
    relays = sum(feed.sharing is Sharing.CHAIN and int(feed.consumers) > 2 for feed in passed_on)
    return Census(
        buffer_templates=templates,
        fifos=templates * int(flow.cores),
        semaphores=2 * len(passed_on),
        barrier_semaphores=0,
        mcast_groups=sum(int(feed.panels) for feed in passed_on if feed.sharing is Sharing.BROADCAST),
        kernels=3 + len(passed_on) + relays,  # two that read and one that computes; receivers; relays
        sites=int(flow.cores),
    )


def second_op_buffers(workload: Workload, plan: Plan, flow: Dataflow) -> tuple[Buffer, ...]:
    """What a generated program needs besides, to do the work that ttnn leaves to another op."""
    sums_leave_dst = flow.sums_stay_in_dst and (workload.bias or workload.transpose_a)
    sums_format = DataFormat.FP32 if workload.fp32_acc else DataFormat.BF16
    needs = {
        Buffer("bias", plan.out_block_w, workload.bias_dtype.tile_bytes): workload.bias and not flow.fuses_bias,
        Buffer("partials", plan.out_block_h * plan.out_block_w, sums_format.tile_bytes): sums_leave_dst,
        Buffer("in0_transposed", plan.out_block_h * plan.in0_block_w, workload.a_dtype.tile_bytes): (
            flow.sums_stay_in_dst and workload.transpose_a
        ),
    }
    return tuple(buffer for buffer, is_needed in needs.items() if is_needed)


def is_passed_on(feed: Feed) -> bool:
    """Whether, in a single plan, the operand goes from core to core."""
    return feed.sharing in (Sharing.BROADCAST, Sharing.CHAIN) and int(feed.consumers) > 1
