"""ttnn.experimental.minimal_matmul: edge cores read, and blocks pass from core to core along rows and columns.

The grid fixes the split, so per_core_m and per_core_n are derived. The last M and N blocks shrink, and K is padded.
Sharded inputs are read tile by tile, like interleaved ones. minimal_matmul_split and
dit_minimal_matmul_addcmul_fused run the same kernels, with another last step.
"""

from collections.abc import Iterator
from functools import lru_cache

from cost_models.families.common.buffers import buffers_of, partial_tile_bytes, shared_by
from cost_models.families.common.case import Case
from cost_models.families.common.completion import complete_subblock, given_grid
from cost_models.families.common.definition import Columns, Definition
from cost_models.families.common.rules import (
    GRID_FITS_DEVICE,
    KNOWN_ACTIVATION,
    SUBBLOCK_RULES,
    UNBATCHED_B,
    Rule,
    fed_by,
    placed,
)
from cost_models.plans.arrays import Ints, ceil_div, uniform
from cost_models.plans.blocking import Cut, Cuts, Split, padded_cuts
from cost_models.plans.dataflow import Arrangement, Buffer, Dataflow, Feed
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import TILE_SIDE, Activation, Grid, Memory, Sharing

DEFAULT_BLOCK = 8
_L1_SHARDED = (Memory.L1_HEIGHT_SHARDED, Memory.L1_WIDTH_SHARDED, Memory.L1_BLOCK_SHARDED)


def _is_tall(workload: Workload) -> bool:
    return bool(uniform(workload.batch * workload.m_tiles > workload.n_tiles))


def _cores_down_and_across(workload: Workload, grid_x: Ints, grid_y: Ints) -> tuple[Ints, Ints]:
    return (grid_x, grid_y) if _is_tall(workload) else (grid_y, grid_x)


def dataflow(case: Case) -> Dataflow:
    """The smaller operand's engine, on NoC 1, also writes the output."""
    workload, plans = case.workload, case.plans
    tall, m_tiles = _is_tall(workload), workload.batch * workload.m_tiles
    down, across = _cores_down_and_across(workload, plans.grid_x, plans.grid_y)
    core_m, core_n = ceil_div(m_tiles, down), ceil_div(workload.n_tiles, across)
    out_down, out_across = ceil_div(core_m, plans.out_block_h), ceil_div(core_n, plans.out_block_w)
    return Dataflow(
        arrangement=Arrangement.GRID,
        transposed=tall,
        m_tiles=m_tiles,
        blocks_down=down,
        blocks_across=across,
        cores=down * across,
        core_m_tiles=core_m,
        core_n_tiles=core_n,
        batch_loops=1,
        out_blocks_down=out_down,
        out_blocks_across=out_across,
        k_blocks=ceil_div(workload.k_tiles, plans.in0_block_w),
        l1_accumulation=True,
        partial_tile_bytes=partial_tile_bytes(workload, True),
        defers_writes=True,
        copies_out=True,
        keeps_a_block=True,
        zeroes_k_padding=False,
        fuses_bias=workload.bias,
        fuses_activation=workload.activation is not Activation.NONE,
        a=Feed(
            sharing=plans.a_sharing,
            consumers=across,
            panels=down,
            in_place=False,
            noc=0 if tall else 1,
            writes_output=not tall,
            depth=2,
            bytes_per_copy=workload.a_bytes,
            copies=out_across,
        ),
        b=Feed(
            sharing=plans.b_sharing,
            consumers=down,
            panels=across,
            in_place=False,
            noc=1 if tall else 0,
            writes_output=tall,
            depth=2,
            bytes_per_copy=workload.b_bytes,
            copies=out_down,
        ),
    )


def buffers(case: Case) -> tuple[Buffer, ...]:
    plans, flow = case.plans, case.flow
    block = plans.out_block_h * plans.out_block_w
    found = buffers_of(
        case,
        in0=flow.a.depth * plans.in0_block_w * plans.out_block_h,
        in1=flow.b.depth * plans.in0_block_w * plans.out_block_w,
        out=2 * block,
        partials=block,
        bias=plans.out_block_w,
    )
    if not case.workload.addcmul:
        return found
    residual = Buffer("residual", block, case.workload.b_dtype.tile_bytes)  # ttnn wants it in B's format
    return (*found, residual, Buffer("gate", plans.out_block_w, case.workload.gate_dtype.tile_bytes))


RULES = (
    GRID_FITS_DEVICE,
    *SUBBLOCK_RULES,
    Rule(
        "two_by_two",
        "the grid is {plans.grid_x}x{plans.grid_y}, but minimal needs at least 2x2 cores",
        lambda case: (case.plans.grid_x >= 2) & (case.plans.grid_y >= 2),
    ),
    fed_by(Sharing.CHAIN, Sharing.CHAIN),
    UNBATCHED_B,
    KNOWN_ACTIVATION,
    Rule(
        "no_transposes",
        "minimal cannot transpose A or B",
        when=lambda workload: workload.transpose_a or workload.transpose_b,
    ),
    placed("a_memory", *_L1_SHARDED),
    placed("b_memory", *_L1_SHARDED, Memory.DRAM_WIDTH_SHARDED),
    placed("out_memory"),
    Rule(
        "whole_tile_chunks",
        "each of the {workload.out_chunks} chunks of N = {workload.n} must be a whole number of tiles",
        lambda case: case.workload.n % ((case.workload.out_chunks or 1) * TILE_SIDE) == 0,
        when=lambda workload: (workload.out_chunks or 1) > 1,
    ),
)
HAZARDS = (
    Rule(
        "padding_in_k",
        "minimal multiplies the padding of the last tile of K = {workload.k} too, so the result is wrong unless "
        "earlier ops left that padding clean (tt-metal issues 22012 and 39270)",
        when=lambda workload: workload.has_padded_k,
    ),
)


def complete(workload: Workload, board: Board, given: Columns) -> Columns:
    grid = given_grid(board, given)
    down, across = _cores_down_and_across(workload, *grid)
    block_h, block_w = given.get("out_block_h", DEFAULT_BLOCK), given.get("out_block_w", DEFAULT_BLOCK)
    if workload.fp32_acc:
        height, width = 2, 2
    else:
        height, width = (4, 2) if _is_tall(workload) else (2, 4)
    usual = {"subblock_h": height, "subblock_w": width}
    takes_usual = not usual.keys() & given.keys() and uniform((block_h % height == 0) & (block_w % width == 0))
    return {
        "grid_x": grid.x,
        "grid_y": grid.y,
        "in0_block_w": given.get("in0_block_w", DEFAULT_BLOCK),
        "per_core_m": ceil_div(workload.batch * workload.m_tiles, down),
        "per_core_n": ceil_div(workload.n_tiles, across),
        "out_block_h": block_h,
        "out_block_w": block_w,
        **(usual if takes_usual else complete_subblock(workload, given, block_h, block_w)),
        "a_sharing": shared_by(across, Sharing.CHAIN),
        "b_sharing": shared_by(down, Sharing.CHAIN),
    }


@lru_cache(maxsize=1024)
def _cuts(per_core: int) -> Cuts:
    """Blocks that divide the side, or nearly."""
    return tuple(Cut(per_core, cut.block, cut.subblock) for cut in padded_cuts(per_core, 2 * per_core))


def splits(workload: Workload, board: Board) -> Iterator[Split]:
    m_tiles, n_tiles = workload.batch * workload.m_tiles, workload.n_tiles
    k_blocks = tuple(sorted({cut.block for cut in _cuts(workload.k_tiles) if cut.block <= workload.k_tiles}))
    for grid in (Grid(x, y) for y in range(2, board.grid.y + 1) for x in range(2, board.grid.x + 1)):
        down, across = _cores_down_and_across(workload, *grid)
        core_m, core_n = ceil_div(m_tiles, down), ceil_div(n_tiles, across)
        if (down == 2 or (down - 1) * core_m < m_tiles) and (across == 2 or (across - 1) * core_n < n_tiles):
            yield Split(
                grid=grid,
                cores=grid.cores,
                heights=_cuts(core_m),
                widths=_cuts(core_n),
                k_blocks=k_blocks,
                a_sharing=Sharing.CHAIN,
                b_sharing=Sharing.CHAIN,
            )


DEFINITION = Definition(
    dataflow=dataflow,
    buffers=buffers,
    rules=RULES,
    hazards=HAZARDS,
    complete=complete,
    splits=splits,
    takes_b_as_it_lies=True,
)
