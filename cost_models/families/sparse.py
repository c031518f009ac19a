"""ttnn.sparse_matmul: the kernels of `mcast_1d_in0`, in a loop over the active experts.

Its program is built apart from the dense one. It checks less, and sizes its buffers in its own way.
"""

from collections.abc import Iterator
from dataclasses import replace

from cost_models.families import mcast_1d_in0
from cost_models.families.common import changes, tiled, tiled_rules
from cost_models.families.common.buffers import buffers_of, partials_differ, shared_by
from cost_models.families.common.case import Case
from cost_models.families.common.completion import complete_tiled, given_grid
from cost_models.families.common.definition import Columns, Definition
from cost_models.families.common.rules import INTERLEAVED_ONLY, K_BLOCK_DIVIDES_K, SUBBLOCK_RULES, Rule, divides, fed_by
from cost_models.plans.arrays import Bools, Ints, ceil_div, least, negated, select, uniform
from cost_models.plans.blocking import Split, divisors, exact_cuts, spreads
from cost_models.plans.dataflow import Arrangement, Buffer, Dataflow
from cost_models.problem.hardware import Board
from cost_models.problem.releases import Release
from cost_models.problem.workload import Workload
from cost_models.vocabulary import DataFormat, Grid, Sharing

MASK_ENTRY_BYTES = 2


def dataflow(case: Case) -> Dataflow:
    """A batch is never folded into M, and each product reads its own A and B."""
    workload, plans = case.workload, replace(case.plans, fuse_batch=False)
    has_one_block = (plans.in0_block_w >= workload.k_tiles) & (workload.batch * (workload.experts or 1) == 1)
    depth = select(has_one_block, 1, 2)
    flow = tiled.dataflow(workload, plans, Arrangement.LINE, a_depth=depth, b_depth=depth, fuses_bias=False)
    return replace(flow, batch_loops=workload.products)


def buffers(case: Case) -> tuple[Buffer, ...]:
    """The circular buffers. Both readers keep one row of the sparsity mask."""
    workload, plans, flow = case.workload, case.plans, case.flow
    block = plans.out_block_h * plans.out_block_w
    found = buffers_of(
        case,
        in0=flow.a.depth * plans.in0_block_w * plans.out_block_h,
        in1=flow.b.depth * plans.in0_block_w * plans.out_block_w,
        out=block,
        partials=select(partials_differ(case), block, 0),
        bias=0,
    )
    if changes.SPARSE_PARTIALS_ARE_NARROW.holds_on(case.board):
        narrow = workload.out_dtype.tile_bytes
        found = tuple(each._replace(tile_bytes=narrow) if each.name == "partials" else each for each in found)
    alignment = case.board.chip.dram_alignment_bytes
    mask_bytes = ceil_div(MASK_ENTRY_BYTES * (workload.experts or 1), alignment) * alignment
    return (*found, Buffer("sparsity", 2, mask_bytes))


def _rows_in_use(case: Case) -> Ints:
    rows: Ints = ceil_div(case.flow.cores, case.plans.grid_x)
    return rows


def _partials_stay_apart(case: Case) -> Bools:
    """A lone tile has no neighbour to overwrite."""
    flow, plans = case.flow, case.plans
    is_wider = flow.partial_tile_bytes > case.workload.out_dtype.tile_bytes
    stays_apart: Bools = (flow.k_blocks == 1) | (plans.out_block_h * plans.out_block_w == 1) | negated(is_wider)
    return stays_apart


_DIVISIONS = (
    *SUBBLOCK_RULES[1:],
    divides("block_divides_core_m", "out_block_h", "per_core_m"),
    divides("block_divides_core_n", "out_block_w", "per_core_n"),
)
RULES = (
    Rule(
        "cores_fit_device",
        "the {flow.cores} blocks lie in rows of {plans.grid_x}, but the device has {board.grid} cores",
        lambda case: (
            (least(case.flow.cores, case.plans.grid_x) <= case.board.grid.x) & (_rows_in_use(case) <= case.board.grid.y)
        ),
    ),
    K_BLOCK_DIVIDES_K,
    *(replace(rule, checked_since=Release(0, 77)) for rule in _DIVISIONS),
    tiled_rules.BLOCKS_FIT_GRID,
    Rule(
        "blocks_fill_rows",
        "sparse_matmul multicasts to a whole rectangle, but the {flow.cores} blocks do not fill rows of {plans.grid_x}",
        lambda case: (case.flow.cores <= case.plans.grid_x) | (case.flow.cores % case.plans.grid_x == 0),
    ),
    fed_by(Sharing.BROADCAST, Sharing.BROADCAST),
    *INTERLEAVED_ONLY,
)
HAZARDS = (
    SUBBLOCK_RULES[0],
    replace(mcast_1d_in0.ONE_ROW_OF_BLOCKS, checked_since=None),
    *mcast_1d_in0.BEYOND_M,
    Rule(
        "narrow_sparse_partials",
        "its partial sums are wider than the {workload.out_dtype} output, but get tiles of that size, and so overlap; "
        "use an out block of one tile, or one K block",
        _partials_stay_apart,
        when=lambda workload: workload.out_dtype is not DataFormat.FP32,
        releases=changes.SPARSE_PARTIALS_ARE_NARROW.releases,
    ),
)


def _rectangle(cores: int, board: Board) -> Grid | None:
    """The widest grid of exactly that many cores."""
    widths = range(min(cores, board.grid.x), 0, -1)
    return next((Grid(x, cores // x) for x in widths if cores % x == 0 and cores // x <= board.grid.y), None)


def complete(workload: Workload, board: Board, given: Columns) -> Columns:
    """A whole plan from the given columns. Without a grid, the blocks get the rectangle that they fill."""
    given = {"fuse_batch": False, **given}
    columns = complete_tiled(workload, board, given, cores_down=1, cores_across=given_grid(board, given).cores)
    if given.keys() & {"grid_x", "grid_y"}:
        return columns
    grid = _rectangle(uniform(ceil_div(workload.n_tiles, columns["per_core_n"])), board) or board.grid
    return {**columns, "grid_x": grid.x, "grid_y": grid.y}


def splits(workload: Workload, board: Board) -> Iterator[Split]:
    for cores, widths in spreads(workload.n_tiles, board.grid.cores).items():
        if grid := _rectangle(cores, board):
            yield Split(
                grid=grid,
                cores=cores,
                heights=exact_cuts(workload.m_tiles),
                widths=widths,
                k_blocks=divisors(workload.k_tiles),
                a_sharing=shared_by(cores, Sharing.BROADCAST),
                b_sharing=Sharing.PARTITIONED,
                fuse_batch=False,
            )


DEFINITION = Definition(
    dataflow=dataflow, buffers=buffers, rules=RULES, hazards=HAZARDS, complete=complete, splits=splits
)
