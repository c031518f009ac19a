"""The places that a search may move a workload's tensors to."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cost_models.columns import Role, columns_of
from cost_models.plans.sharding import a_is_sharded, shardings
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Memory, Orientation

_DRAM, _L1 = Memory.DRAM_INTERLEAVED, Memory.L1_INTERLEAVED
_HEIGHT, _WIDTH, _BLOCK = Memory.L1_HEIGHT_SHARDED, Memory.L1_WIDTH_SHARDED, Memory.L1_BLOCK_SHARDED

# (A, B, output). Weights stay in DRAM, where a model can keep all of them; a batched B is an activation, and may move.
_FOR_WEIGHTS = (
    (_DRAM, _DRAM, _DRAM),
    (_L1, _DRAM, _L1),
    (_L1, _DRAM, _DRAM),
    (_DRAM, _DRAM, _L1),
    (_HEIGHT, _DRAM, _HEIGHT),
    (_WIDTH, _DRAM, _WIDTH),
    (_BLOCK, _DRAM, _BLOCK),
    (_WIDTH, Memory.DRAM_WIDTH_SHARDED, _WIDTH),
)
_FOR_BATCHED_B = ((_DRAM, _DRAM, _DRAM), (_L1, _L1, _L1), (_L1, _L1, _DRAM), (_HEIGHT, _L1, _HEIGHT), (_HEIGHT,) * 3)
_UNPLACED = {column.name: column.default for column in columns_of(Workload, Role.PLACEMENT)}


def placements(workload: Workload, board: Board, *, explore: bool) -> list[Workload]:
    """The workload as given, with A's cores pinned if it is sharded; then, if asked, the others."""
    found = list(shardings(workload, board))
    if explore:
        found += _moved(workload, board)
    return list(dict.fromkeys(found))


def _moved(workload: Workload, board: Board) -> Iterator[Workload]:
    for a_memory, b_memory, out_memory in _FOR_BATCHED_B if workload.b_batched else _FOR_WEIGHTS:
        memories: dict[str, Any] = {"a_memory": a_memory, "b_memory": b_memory, "out_memory": out_memory}
        moved = replace(workload, **_UNPLACED | memories)
        if (
            sum(each.bytes for each in moved.tensors.values() if each.memory.in_l1)
            < board.l1_free_bytes * board.grid.cores
        ):
            yield from shardings(moved, board)


def describe(workload: Workload) -> str:
    """A label that tells placements apart."""
    cores = f" on {workload.a_shard_grid or workload.a_shard_cores}" if a_is_sharded(workload) else ""
    order = " col_major" if cores and workload.a_shard_orientation is Orientation.COL_MAJOR else ""
    return f"{workload.a_memory}{cores}{order}, {workload.b_memory}, {workload.out_memory}"
