"""The layouts that follow from a plan: those of B, the bias and the output."""

from dataclasses import replace

from cost_models.plans.arrays import ceil_div
from cost_models.plans.batch import Plans
from cost_models.plans.dataflow import Arrangement, Dataflow
from cost_models.plans.layouts import INTERLEAVED, Layout
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Memory, Orientation


def b_layout(workload: Workload, board: Board, plans: Plans, flow: Dataflow, a: Layout) -> Layout:
    """Over the banks, or on the cores that would otherwise read it, with every batch that a core works on."""
    memory = workload.b_memory
    if not memory.is_sharded:
        return INTERLEAVED[memory]
    if not memory.in_l1:
        banks = board.dram_banks
        width = plans.workers_per_bank * ceil_div(workload.n_tiles, banks * plans.workers_per_bank)
        return Layout.wrapped(memory, banks, banks, (workload.tensors["b"].rows, width))
    height = flow.batch_loops * workload.k_tiles if workload.b_batched else workload.k_tiles
    if flow.arrangement is not Arrangement.SPREAD:
        return Layout.wrapped(memory, flow.blocks_across, plans.grid_x, (height, plans.per_core_n))
    row_cores = a.grid_x if flow.a.in_place else plans.grid_x
    return Layout.wrapped(memory, flow.cores, row_cores, (height, plans.per_core_n), a.orientation)


def bias_layout(flow: Dataflow, b: Layout, *, reads_bias_as_b: bool) -> Layout:
    """Interleaved in DRAM, unless the kernel that reads B wants it sharded as B is."""
    by_bank = b.memory is Memory.DRAM_WIDTH_SHARDED and reads_bias_as_b
    in_place = flow.fuses_bias and flow.b.in_place and flow.arrangement is Arrangement.LINE
    return replace(b, height=1) if by_bank or in_place else INTERLEAVED[Memory.DRAM_INTERLEAVED]


def out_layout(workload: Workload, board: Board, plans: Plans, flow: Dataflow, a: Layout) -> Layout:
    """A shard is one core's block, on the core that computes it. Bank-side workers send theirs to the first cores."""
    memory = workload.out_memory
    if not memory.is_sharded:
        return INTERLEAVED[memory]
    shape = plans.per_core_m, plans.per_core_n
    if flow.arrangement is Arrangement.BANKS:
        return Layout.wrapped(memory, ceil_div(workload.n_tiles, plans.per_core_n), board.grid.x, shape)
    if flow.arrangement is Arrangement.LINE:
        return Layout.wrapped(memory, flow.slice_cores, plans.grid_x, shape)
    if flow.arrangement is Arrangement.GRID:
        orientation = Orientation.COL_MAJOR if flow.transposed else Orientation.ROW_MAJOR
        row_cores = flow.blocks_down if flow.transposed else flow.blocks_across
        return Layout.wrapped(memory, flow.slice_cores, row_cores, shape, orientation)
    by_columns = a.orientation is Orientation.COL_MAJOR or not (flow.a.in_place or flow.b.in_place)
    cores = ceil_div(workload.tensors["out"].rows, plans.per_core_m)
    line, orientation = (plans.grid_y, Orientation.COL_MAJOR) if by_columns else (plans.grid_x, Orientation.ROW_MAJOR)
    return Layout.wrapped(memory, cores, line, shape, orientation, by_columns=by_columns)
