"""What a plan keeps in each core's L1: its circular buffers, and the workload's own tensors."""

from cost_models.families import DEFINITIONS
from cost_models.families.common.rules import Case, shards_under
from cost_models.plans.arrays import Ints
from cost_models.plans.dataflow import Arrangement, Buffer, Dataflow
from cost_models.plans.plan import Plans
from cost_models.plans.sharding import a_is_sharded, interleaved_input_bytes, l1_interleaved_bytes
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload


def buffers(workload: Workload, board: Board, plans: Plans, flow: Dataflow) -> tuple[Buffer, ...]:
    """The circular buffers that are not backed by a tensor."""
    return DEFINITIONS[plans.family].buffers(Case(workload, board, plans, flow))


def buffer_bytes(workload: Workload, board: Board, plans: Plans, flow: Dataflow) -> Ints:
    # From the last, since the small columns (output, bias) then meet before the full-size ones (inputs)
    return sum(buffer.tiles * buffer.tile_bytes for buffer in reversed(buffers(workload, board, plans, flow)))


def tensor_bytes(workload: Workload, board: Board, plans: Plans, flow: Dataflow) -> Ints:
    """The workload's L1 tensors. A tensor takes the same addresses on every core, whether or not it has data there."""
    total = interleaved_input_bytes(workload, board) + output_bytes(workload, board, plans)
    if a_is_sharded(workload):
        total = total + shards_under(workload, board, plans).tiles * workload.a_dtype.tile_bytes
    if flow.b.in_place:
        total = total + b_shard_height(workload, plans, flow) * plans.per_core_n * workload.b_dtype.tile_bytes
    if bias_is_in_l1(workload, flow):
        total = total + plans.per_core_n * workload.bias_dtype.tile_bytes
    return total


def output_bytes(workload: Workload, board: Board, plans: Plans) -> Ints:
    """The output's part of `tensor_bytes`."""
    if workload.out_memory.is_sharded and workload.out_memory.in_l1:
        return plans.per_core_m * plans.per_core_n * workload.out_dtype.tile_bytes
    return l1_interleaved_bytes(workload.out_memory, workload.out_bytes, workload.out_dtype.tile_bytes, board)


def b_shard_height(workload: Workload, plans: Plans, flow: Dataflow) -> Ints:
    """Tile rows in a shard of a B in L1: those of every batch that a core works on."""
    return flow.batch_loops * workload.k_tiles if workload.b_batched else workload.k_tiles


def bias_is_in_l1(workload: Workload, flow: Dataflow) -> bool:
    """The 1D config wants the bias sharded as B is."""
    return flow.fuses_bias and flow.b.in_place and flow.arrangement is Arrangement.LINE
