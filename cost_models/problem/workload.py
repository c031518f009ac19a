"""A matmul to be tuned: its shape, numerics and placement. Field names are the table's columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Any, Self

from cost_models.columns import Cell, Role, columns_of, settle
from cost_models.errors import InputError
from cost_models.problem.tensors import TensorSpec
from cost_models.vocabulary import (
    MAX_DIMENSION,
    MAX_GRID_SIDE,
    TILE_SIDE,
    Activation,
    DataFormat,
    Fidelity,
    Grid,
    Memory,
    Orientation,
    ShardShape,
    Variant,
    tiles_of,
)

GIB = 2**30  # what cards' specifications call a GB
MAX_BATCH = 2**20
MAX_TILE_PRODUCTS = 2**50  # keeps every byte count within an int64

SHAPE, NUMERICS, PLACEMENT = Role.SHAPE, Role.NUMERICS, Role.PLACEMENT
_SIDE, _CORES = (1, MAX_DIMENSION), (1, MAX_GRID_SIDE**2)


@dataclass(frozen=True, kw_only=True)
class Workload:
    """C[batch, m, n] = activation(A[batch, m, k] @ B[k, n] + bias), with sizes in elements, after any transposes.

    Words may be given as text: `Workload(m=32, k=4096, n=4096, b_dtype="bfp8")`. The plan follows A's shards. B's
    and the output's follow the plan; where the workload says otherwise, those tensors are moved.
    """

    m: Annotated[int, Cell("Rows of A and C, in elements.", SHAPE, _SIDE)]
    k: Annotated[int, Cell("Columns of A and rows of B.", SHAPE, _SIDE)]
    n: Annotated[int, Cell("Columns of B and C.", SHAPE, _SIDE)]
    batch: Annotated[int, Cell("Batches (1).", SHAPE, (1, MAX_BATCH))] = 1
    a_batched: Annotated[bool, Cell("A has a matrix for each batch (on).", SHAPE)] = True
    b_batched: Annotated[bool, Cell("B has a matrix for each batch.", SHAPE)] = False
    a_dtype: Annotated[DataFormat, Cell("Format of A (bf16).", NUMERICS)] = DataFormat.BF16
    b_dtype: Annotated[DataFormat, Cell("Format of B (bf16).", NUMERICS)] = DataFormat.BF16
    out_dtype: Annotated[DataFormat, Cell("Format of C (bf16).", NUMERICS)] = DataFormat.BF16
    fidelity: Annotated[Fidelity, Cell("Math fidelity (HiFi2).", NUMERICS)] = Fidelity.HIFI2
    fp32_acc: Annotated[bool, Cell("Accumulate in fp32 in DST.", NUMERICS)] = False
    packer_l1_acc: Annotated[bool, Cell("Let the packer accumulate in L1 (on).", NUMERICS)] = True
    math_approx: Annotated[bool, Cell("Approximate SFPU math.", NUMERICS)] = False
    bias: Annotated[bool, Cell("Add a bias row.", SHAPE)] = False
    bias_dtype: Annotated[DataFormat, Cell("Format of the bias (bf16).", NUMERICS)] = DataFormat.BF16
    activation: Annotated[Activation, Cell("Fused activation (none).", SHAPE)] = Activation.NONE
    transpose_a: Annotated[bool, Cell("A is stored as K x M.", SHAPE)] = False
    transpose_b: Annotated[bool, Cell("B is stored as N x K.", SHAPE)] = False
    experts: Annotated[int | None, Cell("Makes it a sparse_matmul: the matrices of B.", SHAPE, (1, MAX_BATCH))] = None
    active_experts: Annotated[
        float | None, Cell("Of those, how many each batch uses on average (all).", SHAPE, (1e-6, MAX_BATCH))
    ] = None
    a_sparse: Annotated[bool, Cell("sparse_matmul: A has a matrix for each expert too.", SHAPE)] = False
    out_chunks: Annotated[int | None, Cell("Makes it a minimal_matmul_split: its outputs.", SHAPE, _SIDE)] = None
    addcmul: Annotated[bool, Cell("Makes it a dit_minimal_matmul_addcmul_fused.", SHAPE)] = False
    gate_dtype: Annotated[DataFormat, Cell("Format of that op's gate (bf16).", SHAPE)] = DataFormat.BF16
    a_memory: Annotated[Memory, Cell("Where A lives (dram_interleaved).", PLACEMENT)] = Memory.DRAM_INTERLEAVED
    b_memory: Annotated[Memory, Cell("Where B lives (dram_interleaved).", PLACEMENT)] = Memory.DRAM_INTERLEAVED
    out_memory: Annotated[Memory, Cell("Where C lives (dram_interleaved).", PLACEMENT)] = Memory.DRAM_INTERLEAVED
    a_shard_cores: Annotated[int | None, Cell("Cores that hold a sharded A.", PLACEMENT, _CORES)] = None
    a_shard_grid: Annotated[Grid | None, Cell("The grid that holds a sharded A.", PLACEMENT)] = None
    a_shard_orientation: Annotated[Orientation, Cell("Order of A's shards (row_major).", PLACEMENT)] = (
        Orientation.ROW_MAJOR
    )
    a_shard_shape: Annotated[ShardShape | None, Cell("A shard of A, if not the least that fits.", PLACEMENT)] = None
    b_shard_cores: Annotated[int | None, Cell("Cores that hold a sharded B.", PLACEMENT, _CORES)] = None
    b_shard_grid: Annotated[Grid | None, Cell("The grid that holds a sharded B.", PLACEMENT)] = None
    b_shard_orientation: Annotated[Orientation | None, Cell("Order of B's shards (row_major).", PLACEMENT)] = None
    b_shard_shape: Annotated[ShardShape | None, Cell("A shard of B, if not the least that fits.", PLACEMENT)] = None
    out_shard_cores: Annotated[int | None, Cell("Cores that hold a sharded C.", PLACEMENT, _CORES)] = None
    out_shard_grid: Annotated[Grid | None, Cell("The grid that holds a sharded C.", PLACEMENT)] = None
    out_shard_orientation: Annotated[Orientation | None, Cell("Order of C's shards (row_major).", PLACEMENT)] = None
    out_shard_shape: Annotated[ShardShape | None, Cell("A shard of C, if not the least that fits.", PLACEMENT)] = None

    def __post_init__(self) -> None:
        settle(self)
        self._check_variant()
        object.__setattr__(self, "b_batched", bool(self.experts) or (self.b_batched and self.batch > 1))
        object.__setattr__(self, "a_batched", self.a_batched or self.batch == 1)
        if not (self.a_batched or self.b_batched):
            raise InputError(f"batch is {self.batch}, but neither A nor B is batched; set a_batched or b_batched")
        if self.tile_products > MAX_TILE_PRODUCTS:
            raise InputError(
                f"{self.shape} is {self.tile_products:.2g} tile products, past the limit of {MAX_TILE_PRODUCTS:.2g}; "
                "give the sizes of one chip's share, in elements"
            )

    def _check_variant(self) -> None:
        if sum(map(bool, (self.experts, self.out_chunks, self.addcmul))) > 1:
            raise InputError("experts, out_chunks and addcmul each stand for another op of ttnn; give one of them")
        if not self.experts and (self.active_experts or self.a_sparse):
            raise InputError("active_experts and a_sparse describe a sparse_matmul; give the matrices of B as experts")
        if (self.active_experts or 0) > (self.experts or 0):
            raise InputError(f"active_experts is {self.active_experts:g}, but there are only {self.experts} experts")
        has_extras = self.bias or self.transpose_a or self.transpose_b or not self.a_batched
        if self.experts and (has_extras or self.activation is not Activation.NONE):
            raise InputError("sparse_matmul is modelled with an A for each batch, and no bias, activation or transpose")
        if self.addcmul and self.activation is not Activation.NONE:
            raise InputError("dit_minimal_matmul_addcmul_fused takes no activation; leave that out")

    @property
    def variant(self) -> Variant | None:
        """The op, if it is not a plain matmul."""
        if self.experts:
            return Variant.SPARSE
        if self.out_chunks:
            return Variant.SPLIT
        return Variant.ADDCMUL if self.addcmul else None

    @property
    def shape(self) -> str:
        """MxKxN, with the batch and the experts if there are any."""
        remarks = [f"batch {self.batch}"] if self.batch > 1 else []
        if self.experts:
            remarks.append(f"{self.active_experts or self.experts:.3g} of {self.experts} experts")
        return f"{self.m}x{self.k}x{self.n}" + (f" ({', '.join(remarks)})" if remarks else "")

    @property
    def products(self) -> int:
        """How many products of an MxK and a KxN matrix are computed."""
        if not self.experts:
            return self.batch
        active = Fraction(self.active_experts or self.experts).limit_denominator(MAX_BATCH)
        return -(-self.batch * active.numerator // active.denominator)

    @property
    def has_batches(self) -> bool:
        return self.batch > 1

    @property
    def has_padded_k(self) -> bool:
        """Whether K ends within a tile."""
        return self.k % TILE_SIDE != 0

    @property
    def a_batches(self) -> int:
        return self.products if self.a_batched else 1

    @property
    def b_batches(self) -> int:
        return self.products if self.b_batched else 1

    @property
    def m_tiles(self) -> int:
        """Tile rows of one batch."""
        return tiles_of(self.m)

    @property
    def k_tiles(self) -> int:
        return tiles_of(self.k)

    @property
    def n_tiles(self) -> int:
        return tiles_of(self.n)

    @property
    def macs(self) -> int:
        """Multiply-accumulates that the user asked for: unpadded, all batches."""
        return self.products * self.m * self.k * self.n

    @property
    def tile_products(self) -> int:
        return self.products * self.m_tiles * self.k_tiles * self.n_tiles

    @cached_property
    def tensors(self) -> dict[str, TensorSpec]:
        """A, B, the output and any bias, under the names a, b, out and bias. Of experts, only the active ones count."""
        sizes = {
            "a": (self.a_batches, self.m_tiles, self.k_tiles, self.transpose_a),
            "b": (self.b_batches, self.k_tiles, self.n_tiles, self.transpose_b),
            "out": (self.products, self.m_tiles, self.n_tiles, False),
        }
        found = {
            name: TensorSpec(
                name=name,
                rows=batch * (columns if transposed else rows),
                columns=rows if transposed else columns,
                **{field: getattr(self, f"{name}_{field}") for field in TensorSpec.COLUMNS},
            )
            for name, (batch, rows, columns, transposed) in sizes.items()
        }
        if self.bias:
            found["bias"] = TensorSpec(name="bias", rows=1, columns=self.n_tiles, dtype=self.bias_dtype)
        return found

    @property
    def stored_batches(self) -> dict[str, int]:
        """The matrices that A, B and the output hold in memory, with those of idle experts."""
        if not self.experts:
            return {"a": self.a_batches, "b": self.b_batches, "out": self.batch}
        slots = self.batch * self.experts
        return {"a": slots if self.a_sparse else self.batch, "b": self.experts, "out": slots}

    @property
    def stored_tensors(self) -> dict[str, TensorSpec]:
        """`tensors`, as they lie in memory."""
        if not self.experts:
            return self.tensors
        rows = {"a": self.m_tiles, "b": self.k_tiles, "out": self.m_tiles}
        return {name: replace(each, rows=self.stored_batches[name] * rows[name]) for name, each in self.tensors.items()}

    def placed(self, memories: Mapping[str, Memory]) -> Self:
        """This workload with the named tensors in those memories, and their shards left open."""
        own = (each for each in columns_of(Workload, PLACEMENT) if each.name.partition("_")[0] in memories)
        cells: dict[str, Any] = {each.name: each.default for each in own}
        cells |= {f"{name}_memory": memory for name, memory in memories.items()}
        return replace(self, **cells)

    @property
    def a_bytes(self) -> int:
        return self.tensors["a"].bytes

    @property
    def b_bytes(self) -> int:
        return self.tensors["b"].bytes

    @property
    def out_bytes(self) -> int:
        return self.tensors["out"].bytes

    @property
    def dram_gb(self) -> float:
        """What the tensors in DRAM take."""
        return sum(each.bytes for each in self.stored_tensors.values() if not each.memory.in_l1) / GIB

    @property
    def is_interleaved(self) -> bool:
        """Whether no tensor is sharded."""
        return not (self.a_memory.is_sharded or self.b_memory.is_sharded or self.out_memory.is_sharded)

    @property
    def dst_tiles(self) -> int:
        """Tiles that half of the DST register holds: the limit of a subblock."""
        return 4 if self.fp32_acc else 8
