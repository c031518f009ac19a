"""The places that a search may move a workload's tensors to."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from cost_models.plans.sharding import a_is_sharded, declared_layout, shardings
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.space.limits import Limits
from cost_models.vocabulary import Memory, Orientation

_DRAM, _L1, _BANKS = Memory.DRAM_INTERLEAVED, Memory.L1_INTERLEAVED, Memory.DRAM_WIDTH_SHARDED
_HEIGHT, _WIDTH, _BLOCK = Memory.L1_HEIGHT_SHARDED, Memory.L1_WIDTH_SHARDED, Memory.L1_BLOCK_SHARDED

# (A, B, output), where None keeps a tensor as it is given. Weights stay in DRAM, where a model can keep all of them.
_ENDS = ((_DRAM, _DRAM), (_L1, _L1), (_L1, _DRAM), (_DRAM, _L1), (_HEIGHT, _HEIGHT), (_WIDTH, _WIDTH), (_BLOCK, _BLOCK))
_FOR_ANY_B = (*((a, None, out) for a, out in _ENDS), (None, None, _DRAM), (None, None, _L1), (_DRAM, None, None))
_FOR_WEIGHTS = (
    *((a, _DRAM, out) for a, _, out in _FOR_ANY_B),
    (None, _DRAM, None),
    (None, _BANKS, None),
    (_WIDTH, _BANKS, _WIDTH),
    (_DRAM, _BANKS, _DRAM),
    (_L1, _BANKS, _L1),
)
_FOR_BATCHED_B = ((_DRAM, _DRAM, _DRAM), (_L1, _L1, _L1), (_L1, _L1, _DRAM), (_HEIGHT, _L1, _HEIGHT), (_HEIGHT,) * 3)
_LEAST_SHARE_OF_CORES = 0.5  # of the most that could hold A; fewer also means fewer that compute


def placements(workload: Workload, board: Board, limits: Limits) -> tuple[Workload, ...]:
    """The workload as given, with A's cores pinned if it is sharded; then, if asked, the others."""
    return _placements(workload, replace(board, ttnn_version=None), limits)


@lru_cache(maxsize=2)  # a second search, on another release, has the same ones
def _placements(workload: Workload, board: Board, limits: Limits) -> tuple[Workload, ...]:
    found = list(shardings(workload, board))
    if limits.explore_placement:
        weights = _FOR_WEIGHTS if limits.b_is_weight else ()
        for memories in dict.fromkeys((*_FOR_ANY_B, *(_FOR_BATCHED_B if workload.b_batched else weights))):
            found += _moved(workload, board, dict(zip(("a", "b", "out"), memories, strict=True)))
    return tuple(dict.fromkeys(found))


def _moved(workload: Workload, board: Board, memories: dict[str, Memory | None]) -> Iterator[Workload]:
    moved = workload.placed({name: memory for name, memory in memories.items() if memory})
    if (
        sum(each.bytes for each in moved.tensors.values() if each.memory.in_l1)
        >= board.l1_free_bytes * board.grid.cores
    ):
        return
    if not (memories["a"] and a_is_sharded(moved)):
        yield from shardings(moved, board)
        return
    layouts = {each: declared_layout(each.tensors["a"], board) for each in shardings(moved, board)}
    least_cores = (moved.a_memory is not _WIDTH) * _LEAST_SHARE_OF_CORES * max(each.cores for each in layouts.values())
    yield from (each for each, layout in layouts.items() if layout.cores >= least_cores)


def describe(workload: Workload) -> str:
    """A label that tells placements apart."""
    cores = " of ".join(str(each) for each in (workload.a_shard_cores, workload.a_shard_grid) if each)
    order = " col_major" if workload.a_shard_orientation is Orientation.COL_MAJOR else ""
    shards = f" on {cores}{order}" if a_is_sharded(workload) else ""
    return f"{workload.a_memory}{shards}, {workload.b_memory}, {workload.out_memory}"
