"""The space of plans, in two levels: outer choices that can be counted, and every blocking under each as columns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import groupby, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cost_models.errors import InputError
from cost_models.families import DEFINITIONS, case_of
from cost_models.families.common.case import Case
from cost_models.legality.verdict import admits, usable
from cost_models.plans.arrays import Ints
from cost_models.plans.batch import Plans
from cost_models.plans.blocking import MAX_SUBBLOCK_SIDE, Cuts, Split
from cost_models.plans.plan import MAX_THROTTLE_LEVEL, SETTING_COLUMNS, Plan
from cost_models.plans.sharding import a_is_sharded
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.space.placements import describe, placements
from cost_models.vocabulary import MAX_GRID_SIDE, Family, Target, switch, whole_number

BATCH_PLANS = 16_384  # a column of this many floats, and its temporaries, stay in a core's cache
SEARCHED = tuple(family for family in DEFINITIONS if family is not Family.MULTICORE)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a search may choose from."""

    target: Target = Target.TTNN
    families: tuple[Family, ...] = ()  # none means all that the target can run
    max_cores: int | None = None
    max_subblock_tiles: int | None = None
    throttle_level: int = 0  # of every plan
    explore_placement: bool = False

    def __post_init__(self) -> None:
        settle = partial(object.__setattr__, self)
        settle("target", Target.parse(self.target, "target"))
        named = [self.families] if isinstance(self.families, str) else self.families
        families = {Family.parse(family, "family") for family in named}
        if unsearched := sorted(families.difference(SEARCHED)):
            raise InputError(f"family {unsearched[0]} is only a baseline; search any of {', '.join(SEARCHED)}")
        if Family.CUSTOM in families and self.target is Target.TTNN:
            raise InputError("ttnn cannot run family custom; add --target metalium")
        settle("families", tuple(family for family in SEARCHED if family in families))
        for name, high in (("max_cores", MAX_GRID_SIDE**2), ("max_subblock_tiles", 2 * MAX_SUBBLOCK_SIDE)):
            if getattr(self, name) is not None:
                settle(name, whole_number(getattr(self, name), name, 1, high))
        whole_number(self.throttle_level, "throttle_level", 0, MAX_THROTTLE_LEVEL)
        settle("explore_placement", switch(self.explore_placement, "explore_placement"))

    def allows(self, plan: Plan, cores: int) -> bool:
        """Whether a plan that keeps that many cores busy may win."""
        subblock_tiles = plan.subblock_h * plan.subblock_w
        return (
            self.allows_family(plan.family)
            and plan.throttle_level >= self.throttle_level
            and cores <= (self.max_cores or cores)
            and subblock_tiles <= (self.max_subblock_tiles or subblock_tiles)
        )

    def allows_family(self, family: Family) -> bool:
        if self.families:
            return family in self.families
        return family is not Family.CUSTOM or self.target is Target.METALIUM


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
        }

    def plans(self) -> Iterator[Plans]:
        """Every blocking that might fit L1: K blocks down the first axis, out blocks and subblocks along the second."""
        heights, widths, k_limits = self._blocks()
        k_blocks = np.array(self.split.k_blocks)
        start = 0
        while start < len(k_limits):
            fitting = k_blocks[k_blocks <= k_limits[start]]
            stop = start + max(1, BATCH_PLANS // len(fitting))
            yield self._batch(fitting[:, None], *heights[:, start:stop], *widths[:, start:stop])
            start = stop

    def _blocks(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """The pairs of cuts that might fit, and the longest K block that each could have, longest first.

        The bound counts one out block and the input blocks, but nothing of a sharded tensor: no family needs less.
        """
        workload, split = self.workload, self.split
        heights, widths = _columns(split.heights), _columns(split.widths)
        down, across = np.nonzero(heights[2, :, None] * widths[2] <= self.max_subblock_tiles)
        block_h, block_w = heights[1, down], widths[1, across]
        out_tile = 0 if workload.out_memory.is_sharded else workload.out_dtype.tile_bytes
        a_tile = 0 if a_is_sharded(workload) else workload.a_dtype.tile_bytes
        b_tile = 0 if workload.b_memory.is_sharded else workload.b_dtype.tile_bytes
        room = self.board.l1_free_bytes - block_h * block_w * out_tile
        single = room // np.maximum(block_h * a_tile + block_w * b_tile, 1)
        k_limits = np.where(single >= workload.k_tiles, single, single // split.buffer_depth)
        order = np.argsort(-k_limits, kind="stable")[: np.count_nonzero(k_limits >= split.k_blocks[0])]
        return heights[:, down[order]], widths[:, across[order]], k_limits[order]

    def _batch(self, k_block: Ints, *cuts: Ints) -> Plans:
        per_core_m, block_h, subblock_h, per_core_n, block_w, subblock_w = cuts
        split = self.split
        return Plans(
            family=self.family,
            grid_x=split.grid.x,
            grid_y=split.grid.y,
            in0_block_w=k_block,
            per_core_m=_scalar_if_uniform(per_core_m),
            per_core_n=_scalar_if_uniform(per_core_n),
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
        return bool(np.any(usable(self.case(plans))))


def _plain(setting: Any) -> Any:
    return str(setting) if isinstance(setting, str) else setting


@lru_cache(maxsize=1024)
def _columns(cuts: Cuts) -> NDArray[np.int64]:
    return np.array(cuts, dtype=np.int64).T.copy()


def _scalar_if_uniform(column: Ints) -> Ints:
    return int(column[0]) if isinstance(column, np.ndarray) and (column == column[0]).all() else column


def choices(workload: Workload, board: Board, limits: Limits) -> list[Choice]:
    """The outer space, in a fixed order. Every choice holds at least one usable plan."""
    found = []
    for _, alike in groupby(candidates(workload, board, limits), key=_all_but_sharing):
        first, *others = alike
        if first.holds_a_plan():
            found += [first, *others]
    return found


def candidates(workload: Workload, board: Board, limits: Limits) -> Iterator[Choice]:
    """The choices within the limits, whether or not they hold a usable plan."""
    subblock_tiles = min(workload.dst_tiles, limits.max_subblock_tiles or workload.dst_tiles)
    for placed, family in product(placements(workload, board, explore=limits.explore_placement), SEARCHED):
        if limits.allows_family(family) and admits(family, placed):
            for split in DEFINITIONS[family].splits(placed, board):
                if split.cores <= (limits.max_cores or split.cores):
                    if limits.throttle_level:
                        split = replace(split, throttle_level=limits.throttle_level)
                    yield Choice(
                        workload=placed,
                        given=workload,
                        board=board,
                        family=family,
                        split=split,
                        max_subblock_tiles=subblock_tiles,
                    )


def _all_but_sharing(choice: Choice) -> tuple[object, ...]:
    """Choices that differ only in their sharings stand or fall together."""
    return choice.workload, choice.family, {**vars(choice.split), "a_sharing": None, "b_sharing": None}
