"""Cores, and the tensors that lie on them or in DRAM."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from cost_models.plans.arrays import ceil_div
from cost_models.plans.layouts import Layout
from cost_models.vocabulary import DataFormat, Memory, Orientation, tiles_of


class Core(NamedTuple):
    """Logical coordinates. Rows above the grid stand for cores beside the DRAM banks, which are found at launch."""

    x: int
    y: int

    @classmethod
    def beside(cls, bank: int, rank: int) -> Self:
        """The core that is `rank`th nearest to a bank."""
        return cls(bank, -1 - rank)

    @property
    def rank(self) -> int | None:
        return -1 - self.y if self.y < 0 else None


class Rectangle(NamedTuple):
    """A rectangle of cores. Both corners are inside."""

    first: Core
    last: Core

    @classmethod
    def around(cls, cores: list[Core]) -> Self:
        xs, ys = zip(*cores, strict=True)
        return cls(Core(min(xs), min(ys)), Core(max(xs), max(ys)))

    @property
    def cores(self) -> list[Core]:
        return [Core(x, y) for y in range(self.first.y, self.last.y + 1) for x in range(self.first.x, self.last.x + 1)]


@dataclass(frozen=True, kw_only=True)
class Tensor:
    """A tensor in tiles, counted as they are stored, with the batches one below the other."""

    name: str
    format: DataFormat
    layout: Layout
    shape: tuple[int, int, int]  # batches, rows and columns as it is stored, in elements

    @property
    def in_l1(self) -> bool:
        return self.layout.memory.in_l1

    @property
    def is_sharded(self) -> bool:
        return self.layout.memory.is_sharded

    @property
    def rows(self) -> int:
        return self.shape[0] * tiles_of(self.shape[1])

    @property
    def columns(self) -> int:
        return tiles_of(self.shape[2])

    @property
    def shards_down(self) -> int:
        return int(ceil_div(self.rows, self.layout.height))

    @property
    def shards_across(self) -> int:
        return int(ceil_div(self.columns, self.layout.width))

    @property
    def is_column_major(self) -> bool:
        return self.layout.orientation is Orientation.COL_MAJOR

    @property
    def shard_rectangles(self) -> list[Rectangle]:
        """The cores (or banks) that shards are dealt to, one rectangle after the other: whole lines, then the rest."""
        layout, origin = self.layout, Core(0, 0)
        if layout.memory is Memory.L1_BLOCK_SHARDED:
            turned = self.is_column_major
            rectangles = [(origin, Core(self.shards_across - 1, self.shards_down - 1))]
        else:
            turned = bool(layout.by_columns)
            line = layout.grid.y if turned else layout.grid.x
            lines, rest = divmod(int(layout.cores), line)
            rectangles = [(origin, Core(line - 1, lines - 1))] if lines else []
            if rest:
                rectangles.append((Core(0, lines), Core(rest - 1, lines)))
        return [Rectangle(*(Core(y, x) if turned else Core(x, y) for x, y in corners)) for corners in rectangles]

    @cached_property
    def shard_cores(self) -> list[Core]:
        """Where each shard lies, with the shards counted row by row. Empty unless it is sharded in L1."""
        if not (self.is_sharded and self.in_l1):
            return []
        boxes = (sorted(box.cores) if self.is_column_major else box.cores for box in self.shard_rectangles)
        return [core for box in boxes for core in box][: self.shards_down * self.shards_across]

    def holder(self, row: int, column: int) -> Core:
        """The core whose shard has that tile."""
        return self.shard_cores[row // int(self.layout.height) * self.shards_across + column // int(self.layout.width)]
