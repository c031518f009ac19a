"""What must fit in each core's L1."""

from cost_models.families.common.case import Case
from cost_models.families.common.rules import Rule
from cost_models.legality.warnings import unfused_steps
from cost_models.plans.arrays import Bools, Ints
from cost_models.plans.dataflow import Buffer
from cost_models.vocabulary import Activation, DataFormat

SECOND_OP_BUFFER_BYTES = 32_768  # at most: an elementwise op double-buffers four tiles


def room_for_buffers(case: Case) -> Ints:
    """The bytes of each core's L1 that the firmware and all tensors leave."""
    return case.board.l1_free_bytes - case.tensor_bytes


def second_op_buffers(case: Case) -> tuple[Buffer, ...]:
    """What a generated program needs besides, to do the work that ttnn leaves to another op."""
    workload, plan, flow = case.workload, case.plan, case.flow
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


def _second_op_fits_l1(case: Case) -> Bools:
    if not unfused_steps(case.workload, case.flow):
        return True
    output_bytes: Ints = case.layouts.out.l1_bytes(case.workload.tensors["out"], case.board)
    return output_bytes + SECOND_OP_BUFFER_BYTES <= room_for_buffers(case)


L1_RULES = (
    Rule(
        "fits_l1",
        "circular buffers of {buffer_bytes:,} bytes{scratch} and L1 tensors of {tensor_bytes:,} exceed the "
        "{board.l1_free_bytes:,} free on each core",
        lambda case: case.buffer_bytes <= room_for_buffers(case) - case.flow.scratch_bytes,
    ),
    Rule(
        "second_op_fits_l1",
        "the bias or activation runs as a second op, whose output and buffers do not fit beside L1 tensors of "
        "{tensor_bytes:,} bytes in the {board.l1_free_bytes:,} free on each core",
        _second_op_fits_l1,
        when=lambda workload: workload.bias or workload.activation is not Activation.NONE,
    ),
)
