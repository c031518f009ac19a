"""Where a tensor lies, and the move from one such layout to another."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cost_models.plans.arrays import Bools, Figure, Ints, ceil_div, least, select
from cost_models.problem.hardware import Board
from cost_models.problem.tensors import TensorSpec
from cost_models.vocabulary import TILE_SIDE, DataFormat, Grid, Memory, Orientation


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A tensor's memory and, if it is sharded, its shards: on the first `cores` cores (or banks) of a rectangle.

    Under a batch of plans the sizes are columns. Under one plan they are numbers, and equal layouts compare equal.
    """

    memory: Memory
    grid_x: Figure = 0  # the smallest rectangle from core (0, 0) that holds the cores
    grid_y: Figure = 0
    cores: Figure = 0
    height: Figure = 0  # of a shard, in tiles
    width: Figure = 0
    orientation: Orientation = Orientation.ROW_MAJOR  # the order in which shards are dealt to those cores
    by_columns: Bools = False  # it is the rectangle's last column that is ragged, rather than its last row

    @classmethod
    def wrapped(
        cls,
        memory: Memory,
        cores: Ints,
        line: Ints,
        shape: tuple[Ints, Ints],
        orientation: Orientation = Orientation.ROW_MAJOR,
        *,
        by_columns: bool = False,
    ) -> Self:
        """Shards on that many cores, taken in rows (or columns) of `line`."""
        along, lines = least(cores, line), ceil_div(cores, line)
        return cls(
            memory=memory,
            grid_x=lines if by_columns else along,
            grid_y=along if by_columns else lines,
            cores=cores,
            height=shape[0],
            width=shape[1],
            orientation=orientation,
            by_columns=by_columns and (cores != along * lines),
        )

    def __str__(self) -> str:
        if not self.memory.is_sharded:
            return str(self.memory)
        cores = str(self.grid) if self.cores == self.grid.cores else f"{self.cores} of {self.grid}"
        cores += " by columns" if self.by_columns else ""
        order = " col_major" if self.orientation is Orientation.COL_MAJOR else ""
        return f"{self.memory} on {cores}{order}, shards {self.height * TILE_SIDE}x{self.width * TILE_SIDE}"

    @property
    def grid(self) -> Grid:
        return Grid(self.grid_x, self.grid_y)

    @property
    def tiles(self) -> Figure:
        """The tiles of one shard."""
        return self.height * self.width

    def has_core(self, x: int, y: int) -> Bools:
        place = select(self.by_columns, x * self.grid_y + y, y * self.grid_x + x)
        has: Bools = (x < self.grid_x) & (y < self.grid_y) & (place < self.cores)
        return has

    def l1_bytes(self, tensor: TensorSpec, board: Board) -> Figure:
        """What it takes of each core. It has the same addresses on all of them, whether or not it has data there."""
        if not self.memory.in_l1:
            return 0
        tiles: Ints = self.tiles if self.memory.is_sharded else ceil_div(tensor.tiles, board.grid.cores)
        return tiles * tensor.dtype.tile_bytes

    def differs_from(self, other: "Layout") -> Bools:
        differs: Bools = False
        for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            differs = differs | (mine != theirs)
        return differs


INTERLEAVED = {memory: Layout(memory=memory) for memory in Memory if not memory.is_sharded}


@dataclass(frozen=True, kw_only=True)
class Move:
    """A copy of `tensor` in another layout, another format, or both."""

    tensor: TensorSpec  # its size, and its format before the move
    source: Layout
    target: Layout
    dtype: DataFormat  # after it
    once: bool = False  # it is a weight, so it is converted when it is loaded and not at every call

    @property
    def is_needed(self) -> Bools:
        """Within a batch, only some plans may need it."""
        return self.source.differs_from(self.target) | (self.dtype is not self.tensor.dtype)

    def extra_l1_bytes(self, board: Board) -> Figure:
        """What the copy that the matmul does not touch takes of each core: an input's source, or the output's target.

        If both format and layout change, the copy in between is counted too, in whichever order is the larger.
        """
        casts = self.dtype is not self.tensor.dtype
        moved = self.source.differs_from(self.target)
        converted = replace(self.tensor, dtype=self.dtype) if casts else self.tensor
        is_output = self.tensor.name == "out"
        held = self.target.l1_bytes(converted, board) if is_output else self.source.l1_bytes(self.tensor, board)
        if not casts:
            return held * moved
        between = np.maximum(self.source.l1_bytes(converted, board), self.target.l1_bytes(self.tensor, board))
        return held + moved * between
