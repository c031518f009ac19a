"""ttnn's unblocked fallback: output tiles are dealt to all cores, and each reads a row of A and a column of B.

Python cannot ask for it, so it is only ever a baseline.
"""

from collections.abc import Iterator

from cost_models.families.common.buffers import buffers_of, shared_by
from cost_models.families.common.case import Case
from cost_models.families.common.definition import Columns, Definition
from cost_models.families.common.rules import BATCHED_A, INTERLEAVED_ONLY, SECOND_OP_RULES, Rule, fed_by
from cost_models.plans.arrays import ceil_div, least
from cost_models.plans.blocking import Split
from cost_models.plans.dataflow import Arrangement, Buffer, Dataflow, Feed
from cost_models.plans.plan import SIZE_COLUMNS
from cost_models.problem.hardware import Board
from cost_models.problem.releases import since
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Sharing


def dataflow(case: Case) -> Dataflow:
    workload, board, plans = case.workload, case.board, case.plans
    out_tiles = workload.batch * workload.m_tiles * workload.n_tiles
    cores = least(out_tiles, board.grid.cores)

    def feed(sharing: Sharing, sharers: int, *, noc: int, bytes_per_copy: int, copies: int) -> Feed:
        consumers = least(sharers, cores)
        return Feed(
            sharing=sharing,
            consumers=consumers,
            panels=ceil_div(cores, consumers),
            in_place=False,
            noc=noc,
            writes_output=False,
            depth=2,
            bytes_per_copy=bytes_per_copy,
            copies=copies,
        )

    b_copies = workload.m_tiles * (1 if workload.b_batched else workload.batch)
    return Dataflow(
        arrangement=Arrangement.SPREAD,
        transposed=True,
        line_cores=plans.grid_y,
        m_tiles=workload.m_tiles,
        blocks_down=workload.m_tiles,
        blocks_across=workload.n_tiles,
        cores=cores,
        core_m_tiles=1,
        core_n_tiles=1,
        batch_loops=ceil_div(out_tiles, cores),
        out_blocks_down=1,
        out_blocks_across=1,
        k_blocks=workload.k_tiles,
        l1_accumulation=False,
        partial_tile_bytes=workload.out_dtype.tile_bytes,
        sums_stay_in_dst=True,
        fuses_bias=False,
        fuses_activation=False,
        a=feed(plans.a_sharing, workload.n_tiles, noc=0, bytes_per_copy=workload.a_bytes, copies=workload.n_tiles),
        b=feed(plans.b_sharing, b_copies, noc=0, bytes_per_copy=workload.b_bytes, copies=b_copies),
    )


def buffers(case: Case) -> tuple[Buffer, ...]:
    return buffers_of(case, in0=2, in1=2, out=2, partials=0, bias=0)


RULES = (
    *INTERLEAVED_ONLY,
    BATCHED_A,
    *SECOND_OP_RULES,
    fed_by(Sharing.REPLICATED, Sharing.REPLICATED),
    Rule(
        "bias_after_transposes",
        "ttnn's fallback mistakes the output's shape when it adds a bias after transposing an input; give a config",
        when=lambda workload: workload.bias and (workload.transpose_a or workload.transpose_b),
        releases=since("0.71.2"),
    ),
)


def complete(workload: Workload, board: Board, given: Columns) -> Columns:
    return {
        **dict.fromkeys(SIZE_COLUMNS, 1),
        "grid_x": board.grid.x,
        "grid_y": board.grid.y,
        "fuse_batch": False,
        "a_sharing": shared_by(workload.n_tiles, Sharing.REPLICATED),
        "b_sharing": shared_by(workload.m_tiles * (1 if workload.b_batched else workload.batch), Sharing.REPLICATED),
    }


def splits(workload: Workload, board: Board) -> Iterator[Split]:
    return iter(())


DEFINITION = Definition(dataflow=dataflow, buffers=buffers, rules=RULES, complete=complete, splits=splits)
