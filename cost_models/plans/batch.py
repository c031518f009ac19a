"""Many plans as columns, for the vectorised model."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from cost_models.columns import names_of
from cost_models.plans.arrays import Bools, Ints
from cost_models.plans.plan import SETTING_COLUMNS, SIZE_COLUMNS, Plan, Settings, Sizes


@dataclass(frozen=True, kw_only=True)
class Plans(Settings, Sizes[Ints]):
    """A batch of plans of one family. The size columns broadcast together, so a term costs only what it varies with."""

    @classmethod
    def of(cls, plan: Plan) -> Self:
        """A batch of one, whose columns are scalars."""
        return cls(**vars(plan))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast(*(getattr(self, name) for name in SIZE_COLUMNS)).shape

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    def equals(self, other: "Plans") -> Bools:
        """Place by place, whether the two have the same plan."""
        is_same: Bools = True
        for name in names_of(Plan):
            is_same = is_same & (getattr(self, name) == getattr(other, name))
        return is_same

    def plan(self, flat_index: int) -> Plan:
        """The plan at that place of the flattened batch."""
        place = np.unravel_index(flat_index, self.shape)
        cells: dict[str, Any] = {name: _cell(getattr(self, name), place) for name in SIZE_COLUMNS}
        return Plan(family=self.family, **cells, **{name: getattr(self, name) for name in SETTING_COLUMNS})


def _cell(column: Ints, place: tuple[Any, ...]) -> int:
    """What the column has at that place once it is broadcast; quicker than broadcasting it."""
    if not isinstance(column, np.ndarray):
        return column
    return int(column[tuple(index % side for index, side in zip(place[::-1], column.shape[::-1], strict=False))[::-1]])
