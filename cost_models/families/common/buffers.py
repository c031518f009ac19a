"""A family's circular buffers, and the counts and formats that their sizes depend on."""

import numpy as np

from cost_models.families.common.case import Case
from cost_models.families.common.changes import TWO_BLOCKS_ARE_RELOADED
from cost_models.plans.arrays import Bools, Ints, ceil_div, scalar_if_uniform, select, uniform
from cost_models.plans.dataflow import Buffer
from cost_models.problem.workload import Workload
from cost_models.vocabulary import DataFormat, Sharing


def count_blocks(tiles: int, size: Ints) -> Ints:
    """How many blocks cover `tiles`."""
    return scalar_if_uniform(ceil_div(tiles, size))


def shared_by(consumers: Ints, sharing: Sharing) -> Sharing:
    return Sharing.PARTITIONED if uniform(consumers == 1) else sharing


def accumulates_in_l1(case: Case, k_blocks: Ints) -> Bools:
    """Whether `packer_l1_acc` takes effect in a program that reloads its sums for the last K block."""
    return case.workload.packer_l1_acc and k_blocks > (2 if TWO_BLOCKS_ARE_RELOADED.holds_on(case.board) else 1)


def partial_tile_bytes(workload: Workload, l1_accumulation: Bools) -> Ints:
    """Partial sums are fp32 if DST is; else bf16 if the packer adds to them; else in the output's format."""
    if workload.fp32_acc:
        return DataFormat.FP32.tile_bytes
    if workload.out_dtype is DataFormat.BF16:
        return DataFormat.BF16.tile_bytes
    return select(l1_accumulation, DataFormat.BF16.tile_bytes, workload.out_dtype.tile_bytes)


def buffers_of(
    case: Case, *, in0: Ints, in1: Ints, out: Ints, partials: Ints, bias: Ints, in0_transposed: Ints = 0
) -> tuple[Buffer, ...]:
    """Buffers from their sizes in tiles, without those that no plan of the batch has."""
    workload = case.workload
    buffers = (
        Buffer("in0", in0, workload.a_dtype.tile_bytes),
        Buffer("in1", in1, workload.b_dtype.tile_bytes),
        Buffer("out", out, workload.out_dtype.tile_bytes),
        Buffer("partials", partials, case.flow.partial_tile_bytes),
        Buffer("bias", bias if case.flow.fuses_bias else 0, workload.bias_dtype.tile_bytes),
        Buffer("in0_transposed", in0_transposed if workload.transpose_a else 0, workload.a_dtype.tile_bytes),
    )
    return tuple(buffer for buffer in buffers if isinstance(buffer.tiles, np.ndarray) or buffer.tiles)


def partials_differ(case: Case) -> Bools:
    """Whether partial sums are in another format than the output, and so cannot share its buffer."""
    return case.flow.partial_tile_bytes != case.workload.out_dtype.tile_bytes
