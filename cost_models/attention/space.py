"""The configs of attention that a search may choose from: a grid for each trial, and all chunks under it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cost_models.attention.call import Attention, AttentionPlan
from cost_models.attention.case import AttentionCase
from cost_models.attention.plans import AttentionPlans
from cost_models.plans.arrays import ceil_div
from cost_models.vocabulary import TILE_SIDE, Grid

# In tiles. A K chunk in fours fills ttnn's subblocks, whatever the Q chunk is.
Q_CHUNKS = (*range(1, 17), 18, 20, 24, 28, 32)
K_CHUNKS = (1, 2, 4, 8, 12, 16, 20, 24, 32)
LONGEST_CHUNK = 32
MOST_EQUAL_PARTS = 4  # a short sequence is also cut into this many equal chunks, or fewer


def with_start_step(call: Attention, own: AttentionPlan | None) -> Attention:
    """A chunked call with the step of its starts, where the user has not given that.

    A config of its own allows every multiple of both its chunks. Without one, a start that is an integer is taken to be
    a multiple of what the start seen, Q's length and the page have in common. A tensor may hold any whole tile.
    """
    if not call.page or call.start_step:
        return call
    if own:
        step = math.lcm(own.q_chunk, own.k_chunk)
    else:
        step = TILE_SIDE if call.start_is_tensor else math.gcd(call.q_tiles * TILE_SIDE, call.page)
    return replace(call, start_step=math.gcd(step, call.start))


def grids(own: AttentionCase, max_cores: int | None = None) -> list[Grid]:
    """One grid for each number of cores, the largest first: the call's own, or else the widest.

    Work is dealt out by count, so the shape is immaterial.
    """
    device = own.board.grid
    every = [Grid(x, y) for x in range(1, device.x + 1) for y in range(1, device.y + 1)]
    own_last = sorted(every, key=lambda grid: grid == (own.plan.grid_x, own.plan.grid_y))
    by_cores = {grid.cores: grid for grid in own_last if grid.cores <= (max_cores or grid.cores)}
    return [by_cores[cores] for cores in sorted(by_cores, reverse=True)]


def cases_under(own: AttentionCase, chosen: Sequence[Grid]) -> AttentionCase:
    """A batch whose axes are the grids, the Q chunks and the K chunks. No K chunk is smaller than the call's own."""
    call, plan = own.workload, own.plan
    q_chunks = _chunks(Q_CHUNKS, call.q_tiles, plan.q_chunk)
    k_chunks = [chunk for chunk in _chunks(K_CHUNKS, call.kv_tiles, plan.k_chunk) if chunk >= plan.k_chunk]
    grid_x, grid_y = np.array(chosen).T[:, :, None, None]
    plans = AttentionPlans(
        grid_x=grid_x, grid_y=grid_y, q_chunk=np.array(q_chunks)[:, None], k_chunk=np.array(k_chunks)
    )
    return AttentionCase(workload=call, board=own.board, plans=plans)


def _chunks(usual: Sequence[int], length_tiles: int, own: int) -> list[int]:
    """The chunk lengths to try, in tokens. None but the call's own is longer than the sequence."""
    equal_parts = (ceil_div(length_tiles, parts) for parts in range(1, MOST_EQUAL_PARTS + 1))
    tiles = {each for each in (*usual, *equal_parts) if each <= min(length_tiles, LONGEST_CHUNK)}
    return sorted({each * TILE_SIDE for each in tiles} | {own})
