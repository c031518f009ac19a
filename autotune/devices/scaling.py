"""A stand-in for a plan that is too large to simulate: a small one with the same loops, edges and sharing."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any, NamedTuple

from codegen.bundle import why_no_bundle
from cost_models.defaults.completion import complete_plan
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.plans.dataflow import Arrangement
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import TILE_SIDE, DataFormat, Family

MAX_TILE_PRODUCTS = 600
SIMULATED_TILE_PRODUCTS_PER_S = 8  # allows for both launches, and for a slow machine
GRID_SIDES = (1, 2, 3, 4)
MOST_SLICES = 3  # a first, a middle and a last
_UNPINNED: dict[str, Any] = {
    f"{name}_shard_{what}": None for name in ("a", "b", "out") for what in ("cores", "grid", "shape")
}


@dataclass(frozen=True, kw_only=True)
class ScaledDown:
    workload: Workload
    plan: Plan
    differences: tuple[str, ...]  # what it does not keep of the original, besides the sizes


class Side(NamedTuple):
    """How one side of the output is cut, in tiles."""

    tiles: int
    per_core: int
    out_block: int
    subblock: int

    def shrunk(self, *, cores: int, subblock: int) -> "Side":
        """Each loop runs at most twice, and a short last turn stays short."""
        subblock = min(self.subblock, subblock)
        out_block = _turns(self.out_block, self.subblock, step=subblock, most=2)
        per_core = _turns(self.per_core, self.out_block, step=out_block, most=2)
        return Side(_turns(self.tiles, self.per_core, step=per_core, most=cores), per_core, out_block, subblock)


def require_simulable(workload: Workload, *, timeout_s: float) -> None:
    offer = "Use --scaled-down to run a small plan of the same structure{}, or --compile-only to build this one"
    if block_float := block_float_columns(workload):
        formats = ", ".join(f"{name} is {getattr(workload, name)}" for name in block_float)
        raise InputError(f"the simulator cannot execute block-float formats ({formats}). {offer.format(' in bf16')}")
    most = int(timeout_s * SIMULATED_TILE_PRODUCTS_PER_S)
    if workload.tile_products > most:
        raise InputError(
            f"{workload.shape} is too large to simulate: it has {workload.tile_products:,} tile products, and "
            f"{most:,} fit a --timeout of {timeout_s:g} s. {offer.format('')}"
        )


def block_float_columns(workload: Workload) -> list[str]:
    """The tensors in a format that the simulator cannot execute."""
    names = ["a_dtype", "b_dtype", "out_dtype"]
    if workload.bias:
        names.append("bias_dtype")
    return [name for name in names if getattr(workload, name).is_block_float]


def scale_down(workload: Workload, board: Board, plan: Plan) -> ScaledDown:
    """The small legal plan that keeps most of `structure`, with bf16 in place of block-float formats."""
    block_float = block_float_columns(workload)
    as_bf16: dict[str, Any] = dict.fromkeys(block_float, DataFormat.BF16)
    plain = replace(workload, **as_bf16)
    original = case_of(plain, board, plan)
    wanted = structure(original)

    def lost(case: Case) -> list[str]:
        return [trait for trait, value in structure(case).items() if value != wanted[trait]]

    def rank(case: Case) -> tuple[list[bool], int]:
        return list(map(lost(case).__contains__, wanted)), case.workload.tile_products

    cases = (case_of(small, board, small_plan) for small, small_plan in dict.fromkeys(_candidates(original)))
    for case in sorted(cases, key=rank):
        if why_no_bundle(case) is None:
            formats = [f"{name} ({getattr(workload, name)} became bf16)" for name in block_float]
            return ScaledDown(workload=case.workload, plan=case.plan, differences=(*formats, *lost(case)))
    raise InputError("found no small plan of this structure; use --compile-only, or `autotune emit` a smaller shape")


def structure(case: Case) -> dict[str, object]:
    """What decides the paths that the kernels take, most important first."""
    workload, plan, flow = case.workload, case.plan, case.flow
    wraps = flow.arrangement is Arrangement.LINE and flow.slice_cores > plan.grid_x
    return {
        "the layout": (flow.arrangement, flow.transposed, plan.fuse_batch),
        "the sharing": (plan.a_sharing, plan.b_sharing),
        "the shards that are used in place": (flow.a.in_place, flow.b.in_place, flow.out_in_place),
        "the slices of K": min(flow.k_splits, MOST_SLICES),
        "the engine that writes": flow.a.writes_output,
        "the accumulation": (flow.l1_accumulation, min(flow.k_blocks, 2)),
        "the batch loop": flow.batch_loops > 1,
        "the out-block loops": (flow.out_blocks_down > 1, flow.out_blocks_across > 1),
        "the wrap onto a second row": (wraps, wraps and flow.slice_cores % plan.grid_x > 0),
        "the ragged last row": flow.m_tiles % flow.core_m_tiles > 0,
        "the ragged last column": workload.n_tiles % flow.core_n_tiles > 0,
        "the uneven slices of K": workload.k_tiles % flow.k_splits > 0,
        "the subblock loops": (plan.out_block_h > plan.subblock_h, plan.out_block_w > plan.subblock_w),
        "the middle K blocks": flow.k_blocks > 2,
        "the short last blocks": (
            workload.k_tiles % plan.in0_block_w > 0,
            flow.core_m_tiles % plan.out_block_h > 0,
            flow.core_n_tiles % plan.out_block_w > 0,
        ),
        "the cores between first and last": (flow.blocks_down > 2, flow.blocks_across > 2),
        "the loop within a K block": plan.in0_block_w > 1,
        "the subblock's size": (plan.subblock_h, plan.subblock_w),
    }


def _candidates(case: Case) -> Iterator[tuple[Workload, Plan]]:
    """Slices of K, and cores beside the banks, take their places on the whole grid."""
    board, plan = case.board, case.plan
    grids = list(product(GRID_SIDES[: board.grid.x], GRID_SIDES[: board.grid.y]))
    if case.flow.arrangement is Arrangement.BANKS or plan.k_splits > 1:
        grids = [board.grid]
    for (small, sizes), (grid_x, grid_y) in product(_shapes(case), grids):
        given = asdict(plan) | sizes | {"grid_x": grid_x, "grid_y": grid_y}
        if plan.family is Family.DRAM_SHARDED:  # it derives the other sizes
            given = {name: given[name] for name in ("family", "in0_block_w", "workers_per_bank")}
        with suppress(InputError):
            yield small, complete_plan(small, board, given)


def _shapes(case: Case) -> list[tuple[Workload, dict[str, int]]]:
    workload, plan, flow = case.workload, case.plan, case.flow
    slices = min(plan.k_splits, MOST_SLICES)
    slice_tiles = -(-workload.k_tiles // plan.k_splits)
    beside_banks = flow.arrangement is Arrangement.BANKS
    rows = Side(int(flow.m_tiles), int(flow.core_m_tiles), plan.out_block_h, plan.subblock_h)
    columns = Side(workload.n_tiles, int(flow.core_n_tiles), plan.out_block_w, plan.subblock_w)
    batch = min(workload.batch, 2)
    fused = batch if flow.m_tiles > workload.m_tiles else 1
    shapes = []
    for cores, subblock, k_block, round_up in product((2, 3, 4), (1, 2, workload.dst_tiles), (1, 2), range(fused)):
        down, across = (side.shrunk(cores=cores, subblock=subblock) for side in (rows, columns))
        if beside_banks and cores > 2:
            across = Side(1, 1, 1, 1)
        if beside_banks:  # a worker's columns are a share of a bank's, so only one tile leaves some banks idle
            workers = case.board.dram_banks * plan.workers_per_bank
            across = across._replace(tiles=across.per_core * workers - 1 if across.per_core > 1 else cores)
        k_block = min(plan.in0_block_w, k_block)
        k_tiles = slices * _turns(slice_tiles, plan.in0_block_w, step=k_block, most=3)
        small = replace(
            workload,
            batch=batch,
            m=_elements(max((down.tiles + round_up) // fused, 1), like=workload.m),
            k=_elements(max(k_tiles - (workload.k_tiles % plan.k_splits > 0), slices), like=workload.k),
            n=_elements(across.tiles, like=workload.n),
            **_UNPINNED,
        )
        sizes = {"k_splits": slices, "in0_block_w": k_block, "per_core_m": down.per_core, "per_core_n": across.per_core}
        sizes |= {"out_block_h": down.out_block, "out_block_w": across.out_block}
        sizes |= {"subblock_h": down.subblock, "subblock_w": across.subblock}
        if small.tile_products <= MAX_TILE_PRODUCTS and (small, sizes) not in shapes:
            shapes.append((small, sizes))
    return shapes


def _turns(length: int, old_step: int, *, step: int, most: int) -> int:
    """The length that takes as many steps as before, up to `most`, and ends in a short one if that did."""
    return step * min(-(-length // old_step), most) - (length % old_step > 0 and step > 1)


def _elements(tiles: int, *, like: int) -> int:
    """The elements in so many tiles, with as much padding as `like` has."""
    return tiles * TILE_SIDE - -like % TILE_SIDE
