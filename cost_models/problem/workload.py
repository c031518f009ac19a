"""A matmul to be tuned: its shape, numerics and placement. Field names are the table's columns."""

from dataclasses import dataclass, fields
from functools import partial

from cost_models.errors import InputError
from cost_models.vocabulary import (
    MAX_GRID_SIDE,
    TILE_SIDE,
    Activation,
    DataFormat,
    Fidelity,
    Grid,
    Memory,
    Orientation,
    Word,
    switch,
    whole_number,
)

MAX_DIMENSION = 2**24
MAX_BATCH = 2**20
MAX_TILE_PRODUCTS = 2**50  # keeps every byte count within an int64


@dataclass(frozen=True, kw_only=True)
class Workload:
    """C[batch, m, n] = activation(A[batch, m, k] @ B[k, n] + bias), with sizes in elements, after any transposes.

    Words may be given as text: `Workload(m=32, k=4096, n=4096, b_dtype="bfp8")`.
    """

    m: int
    k: int
    n: int
    batch: int = 1
    b_batched: bool = False
    a_dtype: DataFormat = DataFormat.BF16
    b_dtype: DataFormat = DataFormat.BF16
    out_dtype: DataFormat = DataFormat.BF16
    fidelity: Fidelity = Fidelity.HIFI2
    fp32_acc: bool = False
    packer_l1_acc: bool = True
    math_approx: bool = False
    bias: bool = False
    bias_dtype: DataFormat = DataFormat.BF16
    activation: Activation = Activation.NONE
    transpose_a: bool = False
    transpose_b: bool = False
    a_memory: Memory = Memory.DRAM_INTERLEAVED
    b_memory: Memory = Memory.DRAM_INTERLEAVED
    out_memory: Memory = Memory.DRAM_INTERLEAVED
    a_shard_cores: int | None = None
    a_shard_grid: Grid | None = None
    a_shard_orientation: Orientation = Orientation.ROW_MAJOR

    def __post_init__(self) -> None:
        settle = partial(object.__setattr__, self)
        for name, high in (("m", MAX_DIMENSION), ("k", MAX_DIMENSION), ("n", MAX_DIMENSION), ("batch", MAX_BATCH)):
            settle(name, whole_number(getattr(self, name), name, 1, high))
        for column in fields(self):
            if isinstance(column.default, Word):
                settle(column.name, column.default.parse(getattr(self, column.name), column.name))
            elif isinstance(column.default, bool):
                settle(column.name, switch(getattr(self, column.name), column.name))
        settle("b_batched", self.b_batched and self.batch > 1)
        if self.a_shard_cores is not None:
            settle("a_shard_cores", whole_number(self.a_shard_cores, "a_shard_cores", 1, MAX_GRID_SIDE**2))
        if self.a_shard_grid is not None:
            settle("a_shard_grid", Grid.parse(self.a_shard_grid, "a_shard_grid"))
        if self.tile_products > MAX_TILE_PRODUCTS:
            raise InputError(
                f"{self.shape} is {self.tile_products:.2g} tile products, past the limit of {MAX_TILE_PRODUCTS:.2g}; "
                "give the sizes of one chip's share, in elements"
            )

    @property
    def shape(self) -> str:
        """MxKxN, with the batch if there is one."""
        return f"{self.m}x{self.k}x{self.n}" + (f" (batch {self.batch})" if self.batch > 1 else "")

    @property
    def m_tiles(self) -> int:
        """Tile rows of one batch."""
        return -(-self.m // TILE_SIDE)

    @property
    def k_tiles(self) -> int:
        return -(-self.k // TILE_SIDE)

    @property
    def n_tiles(self) -> int:
        return -(-self.n // TILE_SIDE)

    @property
    def macs(self) -> int:
        """Multiply-accumulates that the user asked for: unpadded, all batches."""
        return self.batch * self.m * self.k * self.n

    @property
    def tile_products(self) -> int:
        return self.batch * self.m_tiles * self.k_tiles * self.n_tiles

    @property
    def a_bytes(self) -> int:
        return self.batch * self.m_tiles * self.k_tiles * self.a_dtype.tile_bytes

    @property
    def b_bytes(self) -> int:
        return (self.batch if self.b_batched else 1) * self.k_tiles * self.n_tiles * self.b_dtype.tile_bytes

    @property
    def out_bytes(self) -> int:
        return self.batch * self.m_tiles * self.n_tiles * self.out_dtype.tile_bytes

    @property
    def is_interleaved(self) -> bool:
        """Whether no tensor is sharded."""
        return not (self.a_memory.is_sharded or self.b_memory.is_sharded or self.out_memory.is_sharded)

    @property
    def dst_tiles(self) -> int:
        """Tiles that half of the DST register holds: the limit of a subblock."""
        return 4 if self.fp32_acc else 8
