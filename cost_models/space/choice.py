"""An outer choice of the search, and every blocking under it as columns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cost_models.columns import Role, cells_of
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.legality.verdict import usable
from cost_models.plans.arrays import Ints, occurs, scalar_if_uniform
from cost_models.plans.batch import Plans
from cost_models.plans.blocking import Cuts, Split
from cost_models.plans.plan import SETTING_COLUMNS, SIZE_COLUMNS, Plan
from cost_models.plans.sharding import a_is_sharded
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.space.placements import describe
from cost_models.vocabulary import Family

BATCH_PLANS = 16_384  # a column of this many floats, and its temporaries, stay in a core's cache


@dataclass(frozen=True, kw_only=True)
class Choice:
    """One point of the outer space: a placement, a family and its split of the work."""

    workload: Workload
    given: Workload = field(repr=False)
    board: Board = field(repr=False)
    family: Family
    split: Split = field(repr=False)
    max_subblock_tiles: int

    @property
    def layout(self) -> Split:
        """`split`, under the name that released programs know."""
        return self.split

    def case(self, plans: Plan | Plans) -> Case:
        return case_of(self.workload, self.board, plans, self.given)

    @property
    def parameters(self) -> dict[str, str | int | bool]:
        """What tells this choice from every other. All choices have the same keys."""
        split = self.split
        return {
            "family": str(self.family),
            "grid_x": split.grid.x,
            "grid_y": split.grid.y,
            "cores": split.cores,
            **{name: _plain(getattr(split, name)) for name in SETTING_COLUMNS},
            "placement": describe(self.workload),
            "numerics": " ".join(map(str, cells_of(self.workload, Role.NUMERICS).values())),
        }

    def plans(self) -> Iterator[Plans]:
        """Every blocking that might fit L1: K blocks down the first axis, out blocks and subblocks along the second."""
        cuts, k_limits = self._blocks()
        k_blocks = np.array(self.split.k_blocks)
        start = 0
        while start < len(k_limits):
            fitting = k_blocks[k_blocks <= k_limits[start]]
            stop = start + max(1, BATCH_PLANS // len(fitting))
            yield self._batch(fitting[:, None], *cuts[:, start:stop])
            start = stop

    def _blocks(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The pairs of cuts that might fit, and the longest K block that each could have, longest first.

        The bound counts one out block and the input blocks, but nothing of a sharded tensor: no family needs less.
        """
        workload, split = self.workload, self.split
        cuts = _pairs(split.heights, split.widths, self.max_subblock_tiles)
        block_h, block_w = cuts[1], cuts[4]
        out_tile = 0 if workload.out_memory.is_sharded else workload.out_dtype.tile_bytes
        a_tile = 0 if a_is_sharded(workload) else workload.a_dtype.tile_bytes
        b_tile = 0 if workload.b_memory.is_sharded else workload.b_dtype.tile_bytes
        room = self.board.l1_free_bytes - block_h * block_w * out_tile
        single = room // np.maximum(block_h * a_tile + block_w * b_tile, 1)
        k_limits = np.where(single >= workload.k_tiles, single, single // split.buffer_depth)
        order = (-k_limits).argsort(kind="stable")[: np.count_nonzero(k_limits >= split.k_blocks[0])]
        return cuts.take(order, axis=1), k_limits[order]

    def plan(self, sizes: Iterable[int]) -> Plan:
        """The plan that has these values of SIZE_COLUMNS."""
        cells: dict[str, Any] = dict(zip(SIZE_COLUMNS, sizes, strict=True))
        return Plan(family=self.family, **cells, **{name: getattr(self.split, name) for name in SETTING_COLUMNS})

    def _batch(self, k_block: Ints, *cuts: Ints) -> Plans:
        per_core_m, block_h, subblock_h, per_core_n, block_w, subblock_w = cuts
        split = self.split
        return Plans(
            family=self.family,
            grid_x=split.grid.x,
            grid_y=split.grid.y,
            in0_block_w=k_block,
            per_core_m=scalar_if_uniform(per_core_m),
            per_core_n=scalar_if_uniform(per_core_n),
            out_block_h=block_h,
            out_block_w=block_w,
            subblock_h=subblock_h,
            subblock_w=subblock_w,
            **{name: getattr(split, name) for name in SETTING_COLUMNS},
        )

    def smallest(self) -> Plans:
        """The plan with the smallest blocks, as a batch of one."""
        return self._batch(self.split.k_blocks[0], *self.split.heights[0], *self.split.widths[0])

    def holds_a_plan(self) -> bool:
        """The smallest plan nearly always settles it, with no arrays."""
        smallest = self.smallest()
        if smallest.subblock_h * smallest.subblock_w <= self.max_subblock_tiles and self._any_usable(smallest):
            return True
        return any(self._any_usable(plans) for plans in self.plans())

    def _any_usable(self, plans: Plans) -> bool:
        return occurs(usable(self.case(plans)))


def _plain(setting: Any) -> Any:
    return str(setting) if isinstance(setting, str) else setting


@lru_cache(maxsize=16)  # those of a very large matmul take a megabyte or more each
def _pairs(heights: Cuts, widths: Cuts, max_subblock_tiles: int) -> NDArray[np.int64]:
    """A column for each height and width whose subblock is small enough: the sizes of the one, then of the other."""
    tall, wide = _columns(heights), _columns(widths)
    down, across = np.nonzero(tall[2, :, None] * wide[2] <= max_subblock_tiles)
    return np.concatenate([tall.take(down, axis=1), wide.take(across, axis=1)])


@lru_cache(maxsize=1024)
def _columns(cuts: Cuts) -> NDArray[np.int64]:
    return np.array(cuts, dtype=np.int64).T.copy()
