"""Layers that are too wide for any plan under their placement, cut along N."""

from collections.abc import Collection
from dataclasses import replace

from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.space.limits import Limits
from cost_models.space.why_empty import has_plan
from cost_models.vocabulary import TILE_SIDE, Memory

PIECES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)


def pieces_needed(uses: Collection[tuple[Workload, Board]]) -> int:
    """The fewest equal pieces of one weight that give every use of it a plan. A use that no cut helps has no say."""
    stuck = [use for use in uses if not _is_in_dram(use[0]) and not _has_plan(*use, 1)]
    helped = [use for use in stuck if any(_has_plan(*use, pieces) for pieces in PIECES[1:])]
    if not helped:
        return 1
    needed = [*helped, *(use for use in uses if use not in stuck)]
    return next((pieces for pieces in PIECES[1:] if all(_has_plan(*use, pieces) for use in needed)), 1)


def piece_width(n: int, pieces: int) -> int:
    """The width of one piece of N. It is in whole tiles, so the last piece may be padded."""
    return -(-n // (pieces * TILE_SIDE)) * TILE_SIDE if pieces > 1 else n


def _is_in_dram(workload: Workload) -> bool:
    """Width is then no obstacle, since a plan can work through the output in blocks."""
    return all(tensor.memory is Memory.DRAM_INTERLEAVED for tensor in workload.tensors.values())


def _has_plan(workload: Workload, board: Board, pieces: int) -> bool:
    piece = replace(workload, n=piece_width(workload.n, pieces))
    return pieces <= workload.n_tiles and has_plan(piece, board, Limits())
