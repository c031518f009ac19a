"""One description of a plan, for legality, cycles, explanation and code generation. Its fields are table columns."""

import math
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from cost_models.errors import InputError
from cost_models.plans.arrays import Ints
from cost_models.vocabulary import Family, Sharing, switch, whole_number

MAX_PLAN_TILES = 2**31
MAX_THROTTLE_LEVEL = 5
MAX_BUFFER_DEPTH = 8
SIZE_COLUMNS = (
    "grid_x",
    "grid_y",
    "in0_block_w",
    "per_core_m",
    "per_core_n",
    "out_block_h",
    "out_block_w",
    "subblock_h",
    "subblock_w",
)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How one workload is tiled, laid on the grid and fed, with nothing left open. Sizes are in tiles.

    A plan is well formed but need not be legal. The sharings and the buffer depth are free only in the `custom`
    family; in the others they say what the family does.
    """

    family: Family
    grid_x: int
    grid_y: int
    in0_block_w: int
    per_core_m: int
    per_core_n: int
    out_block_h: int
    out_block_w: int
    subblock_h: int
    subblock_w: int
    transpose_mcast: bool = False
    fuse_batch: bool = True
    workers_per_bank: int = 1
    throttle_level: int = 0
    a_sharing: Sharing
    b_sharing: Sharing
    buffer_depth: int = 2

    def __post_init__(self) -> None:
        settle = partial(object.__setattr__, self)
        settle("family", Family.parse(self.family, "family"))
        if self.family is Family.AUTO:
            raise InputError("family auto is not a plan; ask for ttnn's default with default_plan()")
        limits = dict.fromkeys(SIZE_COLUMNS, (1, MAX_PLAN_TILES)) | {
            "workers_per_bank": (1, 64),
            "throttle_level": (0, MAX_THROTTLE_LEVEL),
            "buffer_depth": (1, MAX_BUFFER_DEPTH),
        }
        for name, (low, high) in limits.items():
            settle(name, whole_number(getattr(self, name), name, low, high))
        for name in ("transpose_mcast", "fuse_batch"):
            settle(name, switch(getattr(self, name), name))
        for name in ("a_sharing", "b_sharing"):
            settle(name, Sharing.parse(getattr(self, name), name))


@dataclass(frozen=True, kw_only=True)
class Plans:
    """A batch of plans of one family. The size columns broadcast together, so a term costs only what it varies with."""

    family: Family
    grid_x: Ints
    grid_y: Ints
    in0_block_w: Ints
    per_core_m: Ints
    per_core_n: Ints
    out_block_h: Ints
    out_block_w: Ints
    subblock_h: Ints
    subblock_w: Ints
    transpose_mcast: bool = False
    fuse_batch: bool = True
    workers_per_bank: int = 1
    throttle_level: int = 0
    a_sharing: Sharing
    b_sharing: Sharing
    buffer_depth: int = 2

    @classmethod
    def of(cls, plan: Plan) -> Self:
        """A batch of one, whose columns are scalars."""
        return cls(**{column.name: getattr(plan, column.name) for column in fields(plan)})

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast(*(getattr(self, name) for name in SIZE_COLUMNS)).shape

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    def plan(self, flat_index: int) -> Plan:
        """The plan at that place of the flattened batch."""
        place = np.unravel_index(flat_index, self.shape)
        sizes = {name: _cell(getattr(self, name), place) for name in SIZE_COLUMNS}
        cells: dict[str, Any] = {column.name: getattr(self, column.name) for column in fields(self)} | sizes
        return Plan(**cells)


def _cell(column: Ints, place: tuple[Any, ...]) -> int:
    """What the column has at that place once it is broadcast; quicker than broadcasting it."""
    if not isinstance(column, np.ndarray):
        return column
    return int(column[tuple(index % side for index, side in zip(place[::-1], column.shape[::-1], strict=False))[::-1]])
