"""Our generator's own space: the 2D and 1D splits, with any sharing of each operand and any buffer depth."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from cost_models.families.common import tiled, tiled_rules
from cost_models.families.common.case import Case, Columns, Definition
from cost_models.families.common.filling import complete_tiled, given_grid
from cost_models.families.common.rules import INTERLEAVED_ONLY, Rule
from cost_models.plans.arrays import Bools, Ints
from cost_models.plans.blocking import Split, divisors, spreads, wrapped
from cost_models.plans.dataflow import Arrangement, Dataflow
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Grid, Sharing

SEARCHED_DEPTHS = (2, 1, 3, 4)


def dataflow(case: Case) -> Dataflow:
    workload, plans = case.workload, case.plans
    one_row, one_column = (
        plans.per_core_m >= tiled.rows(workload, plans.fuse_batch),
        plans.per_core_n >= workload.n_tiles,
    )
    arrangement = Arrangement.LINE if np.all(one_row | one_column) else Arrangement.GRID
    depth = plans.buffer_depth
    flow = tiled.dataflow(workload, plans, arrangement, a_depth=depth, b_depth=depth, fuses_bias=workload.bias)
    return flow.as_generated(workload)


def _suits(sharing: Sharing, consumers: Ints) -> Bools:
    return (consumers == 1) == (sharing is Sharing.PARTITIONED)


RULES = (
    *tiled_rules.RULES,
    tiled_rules.BLOCKS_FIT_GRID,
    *INTERLEAVED_ONLY,
    Rule(
        "a_sharing",
        "a_sharing is {plans.a_sharing} among {flow.a.consumers} cores, but partitioned means exactly one consumer",
        lambda case: _suits(case.plans.a_sharing, case.flow.a.consumers),
    ),
    Rule(
        "b_sharing",
        "b_sharing is {plans.b_sharing} among {flow.b.consumers} cores, but partitioned means exactly one consumer",
        lambda case: _suits(case.plans.b_sharing, case.flow.b.consumers),
    ),
)


def complete(workload: Workload, board: Board, given: Columns) -> Columns:
    """An operand that is said to be partitioned makes the split 1D. A sharing with one consumer is partitioned."""
    grid, transposed = given_grid(board, given), given.get("transpose_mcast", False)
    across, down = reversed(grid) if transposed else grid
    if given.get("a_sharing") is Sharing.PARTITIONED:
        across, down = 1, 1 if given.get("b_sharing") is Sharing.PARTITIONED else grid.cores
    elif given.get("b_sharing") is Sharing.PARTITIONED:
        across, down = grid.cores, 1
    filled = complete_tiled(workload, board, given, cores_down=down, cores_across=across)
    shared = [name for name in ("a_sharing", "b_sharing") if filled[name] is not Sharing.PARTITIONED]
    return {
        **filled,
        **{name: given[name] for name in (*shared, "buffer_depth") if name in given},
        "transpose_mcast": transposed,
    }


def _sharings(consumers: int) -> tuple[Sharing, ...]:
    return (Sharing.PARTITIONED,) if consumers == 1 else (Sharing.BROADCAST, Sharing.CHAIN, Sharing.REPLICATED)


def _grids(down: int, across: int, board: Board) -> Iterator[tuple[Grid, bool]]:
    """Each (grid, transposed) on which the board holds that many blocks."""
    if 1 in (down, across):
        yield wrapped(down * across, board.grid.x), False
        return
    for grid, transposed in ((Grid(across, down), False), (Grid(down, across), True)):
        if grid.x <= board.grid.x and grid.y <= board.grid.y:
            yield grid, transposed


def splits(workload: Workload, board: Board) -> Iterator[Split]:
    all_widths = spreads(workload.n_tiles, board.grid.cores)
    for fuse_batch in tiled.batch_fusions(workload):
        all_heights = spreads(tiled.rows(workload, fuse_batch), board.grid.cores)
        for down, across in product(all_heights, all_widths):
            for grid, transposed in _grids(down, across, board):
                for depth, a_sharing, b_sharing in product(SEARCHED_DEPTHS, _sharings(across), _sharings(down)):
                    yield Split(
                        grid=grid,
                        cores=down * across,
                        heights=all_heights[down],
                        widths=all_widths[across],
                        k_blocks=divisors(workload.k_tiles),
                        a_sharing=a_sharing,
                        b_sharing=b_sharing,
                        transpose_mcast=transposed,
                        fuse_batch=fuse_batch,
                        buffer_depth=depth,
                    )


DEFINITION = Definition(dataflow=dataflow, buffers=tiled.buffers, rules=RULES, complete=complete, splits=splits)
