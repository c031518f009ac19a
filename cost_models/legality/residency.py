"""What must fit in each core's L1."""

from cost_models.families.common import changes
from cost_models.families.common.case import Case
from cost_models.families.common.rules import Rule
from cost_models.plans.arrays import Bools, Ints
from cost_models.vocabulary import DataFormat, Family

SECOND_OP_BUFFER_BYTES = 32_768  # at most: an elementwise op double-buffers four tiles


def room_for_buffers(case: Case) -> Ints:
    """The bytes of each core's L1 that the firmware and all tensors leave."""
    return case.board.l1_free_bytes - case.tensor_bytes - case.copy_bytes


def _fits_l1(case: Case) -> Bools:
    return case.buffer_bytes <= room_for_buffers(case) - case.flow.scratch_bytes


def _later_ops_fit_l1(case: Case) -> Bools:
    """Each makes a new output beside the old, and moves that come before the matmul need buffers too."""
    if not (case.second_ops or case.moves):
        return True
    needed = case.layouts.out.l1_bytes(case.workload.tensors["out"], case.board) if case.second_ops else 0
    for move in case.moves:
        if move.tensor.name == "out":
            needed = needed + move.extra_l1_bytes(case.board)
    fits: Bools = needed + SECOND_OP_BUFFER_BYTES <= room_for_buffers(case)
    return fits


FITS_L1 = Rule(
    "fits_l1",
    "circular buffers of {buffer_bytes:,} bytes{other_l1} and L1 tensors of {tensor_bytes:,} exceed the "
    "{board.l1_free_bytes:,} free on each core",
    _fits_l1,
)
LATER_OPS_FIT_L1 = Rule(
    "second_op_fits_l1",
    "a bias, an activation or a move runs as an op of its own, whose output and buffers do not fit beside L1 tensors "
    "of {tensor_bytes:,} bytes{other_l1} in the {board.l1_free_bytes:,} free on each core",
    _later_ops_fit_l1,
)


def _fits_on(change: changes.Change, case: Case) -> Bools:
    return _fits_l1(case.on(change.releases.last))


# Where an older release needs more L1. Each leaves more free than the newest, which covers all smaller differences.
_OVERFLOW = (
    "its circular buffers are larger there than the {buffer_bytes:,} bytes of the newest release, and overflow L1"
)
OLDER_L1_RULES = (
    Rule(
        "doubled_b_fits_l1",
        _OVERFLOW,
        lambda case: (
            case.plans.fuse_batch
            or case.plans.family is not Family.MCAST_1D_IN0
            or _fits_on(changes.LOOPED_B_IS_DOUBLED, case)
        ),
        when=lambda workload: workload.has_batches and not workload.b_batched,
        releases=changes.LOOPED_B_IS_DOUBLED.releases,
    ),
    Rule(
        "fp32_partials_fit_l1",
        _OVERFLOW,
        lambda case: _fits_on(changes.TWO_BLOCKS_ARE_RELOADED, case),
        when=lambda workload: workload.out_dtype is DataFormat.FP32 and workload.out_memory.is_sharded,
        releases=changes.TWO_BLOCKS_ARE_RELOADED.releases,
    ),
)
