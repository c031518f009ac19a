"""One tensor of a matmul, as a workload declares it."""

from dataclasses import dataclass
from typing import ClassVar

from cost_models.vocabulary import DataFormat, Grid, Memory, Orientation, ShardShape


@dataclass(frozen=True, kw_only=True)
class TensorSpec:
    """Sizes are in tiles, as the tensor is stored: before any transpose, and with its batches one below the other."""

    COLUMNS: ClassVar = ("dtype", "memory", "shard_cores", "shard_grid", "shard_orientation", "shard_shape")

    name: str  # the prefix of those columns in a table
    rows: int
    columns: int
    dtype: DataFormat
    memory: Memory = Memory.DRAM_INTERLEAVED
    shard_cores: int | None = None
    shard_grid: Grid | None = None
    shard_orientation: Orientation | None = None
    shard_shape: ShardShape | None = None

    @property
    def tiles(self) -> int:
        return self.rows * self.columns

    @property
    def bytes(self) -> int:
        return self.tiles * self.dtype.tile_bytes

    @property
    def placement(self) -> tuple[object, ...]:
        """All that the workload says of where it lies."""
        return self.memory, self.shard_cores, self.shard_grid, self.shard_orientation, self.shard_shape

    @property
    def is_pinned(self) -> bool:
        """Whether the workload says how its shards lie."""
        return (self.shard_cores, self.shard_grid, self.shard_shape) != (None, None, None)

    @property
    def is_column_major(self) -> bool:
        return self.memory.is_sharded and self.memory.in_l1 and self.shard_orientation is Orientation.COL_MAJOR
