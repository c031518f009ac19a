"""A call of prefill attention, and the plan that it runs with. Field names are the table's columns."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, Generic

from cost_models.columns import Cell, Role, settle
from cost_models.errors import InputError
from cost_models.plans.plan import Size
from cost_models.problem.hardware import Board
from cost_models.problem.workload import MAX_BATCH, MAX_TILE_PRODUCTS
from cost_models.vocabulary import MAX_DIMENSION, MAX_GRID_SIDE, TILE_SIDE, DataFormat, Fidelity, Memory, tiles_of

MAX_HEADS = 4096
MAX_HEAD_DIM = 16_384
MAX_CHUNK = 2**16
DEFAULT_CHUNK = 32  # ttnn's, for Q and for K

SHAPE, NUMERICS, PLACEMENT = Role.SHAPE, Role.NUMERICS, Role.PLACEMENT
LENGTHS, HEADS = (1, MAX_DIMENSION), (1, MAX_HEADS)


@dataclass(frozen=True, kw_only=True)
class AttentionHeads:
    """The columns that prefill and decode attention share."""

    batch: Annotated[int, Cell("Batch entries, or users (1).", SHAPE, (1, MAX_BATCH))] = 1
    heads: Annotated[int, Cell("Heads of Q.", SHAPE, HEADS)]
    kv_heads: Annotated[int, Cell("Heads of K and V (those of Q).", SHAPE, HEADS)] = 0
    head_dim: Annotated[int, Cell("Columns of one head.", SHAPE, (1, MAX_HEAD_DIM))]
    window: Annotated[int | None, Cell("The sliding window, in tokens.", SHAPE, LENGTHS)] = None
    page: Annotated[int | None, Cell("Tokens in a page of the cache, if it is paged.", SHAPE, LENGTHS)] = None
    q_dtype: Annotated[DataFormat, Cell("Format of Q and the output (bf16).", NUMERICS)] = DataFormat.BF16
    kv_dtype: Annotated[DataFormat, Cell("Format of K and V (bf16).", NUMERICS)] = DataFormat.BF16
    fidelity: Annotated[Fidelity, Cell("Math fidelity (HiFi2).", NUMERICS)] = Fidelity.HIFI2
    fp32_acc: Annotated[bool, Cell("Accumulate in fp32 in DST.", NUMERICS)] = False
    exp_approx: Annotated[bool, Cell("exp_approx_mode (on), which no pick changes.", NUMERICS)] = True

    def __post_init__(self) -> None:
        settle(self)
        object.__setattr__(self, "kv_heads", self.kv_heads or self.heads)

    @property
    def head_tiles(self) -> int:
        return tiles_of(self.head_dim)


@dataclass(frozen=True, kw_only=True)
class Attention(AttentionHeads):
    """softmax(Q @ K.T + mask) @ V for each head of each batch entry, with sizes in elements.

    With a `page` it is the chunked form: Q holds the tokens from `chunk_start` on, and K and V are a paged cache.
    """

    OP: ClassVar = "attention"

    q_len: Annotated[int, Cell("Tokens of Q.", SHAPE, LENGTHS)]
    kv_len: Annotated[int, Cell("Tokens of K and V (chunk_start + q_len).", SHAPE, LENGTHS)] = 0
    causal: Annotated[bool, Cell("A token sees only itself and earlier ones (on).", SHAPE)] = True
    mask_dtype: Annotated[DataFormat | None, Cell("Format of attn_mask, if there is one.", NUMERICS)] = None
    sink: Annotated[bool, Cell("The call has an attention_sink.", SHAPE)] = False
    chunk_start: Annotated[int | None, Cell("Chunked form: chunk_start_idx.", SHAPE, (0, MAX_DIMENSION))] = None
    start_step: Annotated[int | None, Cell("Chunked form: every start is a multiple of this.", SHAPE, LENGTHS)] = None
    start_is_tensor: Annotated[bool, Cell("Chunked form: the start is given as a tensor.", SHAPE)] = False
    pages: Annotated[int | None, Cell("Chunked form: the page table's width (the least).", SHAPE, LENGTHS)] = None
    q_memory: Annotated[Memory, Cell("Where Q lives (dram_interleaved).", PLACEMENT)] = Memory.DRAM_INTERLEAVED
    kv_memory: Annotated[Memory, Cell("Where K and V live (dram_interleaved).", PLACEMENT)] = Memory.DRAM_INTERLEAVED
    out_memory: Annotated[Memory, Cell("Where the output lives (dram_interleaved).", PLACEMENT)] = (
        Memory.DRAM_INTERLEAVED
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "kv_len", self.kv_len or self.start + self.q_len)
        if self.page:
            self._settle_chunked(self.page)
        elif self.chunk_start is not None or self.pages or self.start_step or self.start_is_tensor:
            raise InputError("chunked attention reads a paged cache; give the tokens in one of its pages as `page`")
        if self.tile_products > MAX_TILE_PRODUCTS:
            raise InputError(
                f"{self.shape} is {self.tile_products:.2g} tile products, past the limit of {MAX_TILE_PRODUCTS:.2g}; "
                "give the sizes of one chip's share, in elements"
            )

    def _settle_chunked(self, page: int) -> None:
        if not self.causal or self.mask_dtype:
            raise InputError("chunked attention is causal and takes no mask; leave out `page`, or set causal to 1")
        if self.chunk_start is None:
            object.__setattr__(self, "chunk_start", max(self.kv_len - self.q_len, 0))
        if self.kv_len != self.start + self.q_len:
            raise InputError(
                f"kv_len is {self.kv_len}, but chunked attention reads chunk_start + q_len = "
                f"{self.start + self.q_len} tokens; leave kv_len empty"
            )
        if self.start % (self.start_step or 1):
            raise InputError(f"chunk_start {self.start} is no multiple of start_step {self.start_step}; correct either")
        object.__setattr__(self, "pages", self.pages or math.ceil(self.kv_len / page))

    @property
    def shape(self) -> str:
        """Such as `attention 32x4096x128`: heads, tokens and head size, with whatever else sets the work."""
        tokens = str(self.q_len) if self.kv_len == self.q_len else f"({self.q_len} of {self.kv_len})"
        batch = f" (batch {self.batch})" if self.batch > 1 else ""
        return f"attention {self.heads}x{tokens}x{self.head_dim}{batch}"

    @property
    def start(self) -> int:
        """The place of Q's first token among those of K."""
        return self.chunk_start or 0

    @property
    def cache_len(self) -> int:
        """The tokens that the page table covers."""
        return (self.pages or 0) * (self.page or 0)

    @property
    def q_tiles(self) -> int:
        """Tile rows of one head of Q."""
        return tiles_of(self.q_len)

    @property
    def kv_tiles(self) -> int:
        return tiles_of(self.kv_len)

    @property
    def visible_share(self) -> float:
        """The share of the scores that the diagonal and the window leave."""
        if not self.causal:
            return min((self.window or self.kv_len) / self.kv_len, 1)
        reach = min(self.window or math.inf, self.kv_len)
        growing = min(max(reach - self.start, 0), self.q_len)  # tokens that see back to the very first
        return (growing * (self.start + growing / 2) + (self.q_len - growing) * reach) / (self.q_len * self.kv_len)

    @property
    def macs(self) -> int:
        """Multiply-accumulates of both products, for the visible scores."""
        return math.ceil(2 * self.batch * self.heads * self.q_len * self.kv_len * self.head_dim * self.visible_share)

    @property
    def math_cycles(self) -> float:
        """What one core's matrix unit would need for those."""
        return self.macs / TILE_SIDE**3 * self.fidelity.tile_product_cycles

    @property
    def tile_products(self) -> int:
        """The tile products of both matmuls, with every score counted."""
        return 2 * self.batch * self.heads * self.q_tiles * self.kv_tiles * self.head_tiles

    @property
    def tensors(self) -> tuple[tuple[int, DataFormat, Memory], ...]:
        """The tiles, format and memory of Q, K, V and the output."""
        q_tiles = self.batch * self.heads * self.q_tiles * self.head_tiles
        kv_tiles = self.batch * self.kv_heads * tiles_of(self.cache_len or self.kv_len) * self.head_tiles
        kv = kv_tiles, self.kv_dtype, self.kv_memory
        return (q_tiles, self.q_dtype, self.q_memory), kv, kv, (q_tiles, self.q_dtype, self.out_memory)

    @property
    def least_dram_bytes(self) -> int:
        """One trip for each tensor in DRAM, and of a cache only for the call's own tokens."""
        q_bytes = self.batch * self.heads * self.q_tiles * self.head_tiles * self.q_dtype.tile_bytes
        kv_bytes = 2 * self.batch * self.kv_heads * self.kv_tiles * self.head_tiles * self.kv_dtype.tile_bytes
        trips = ((q_bytes, self.q_memory), (kv_bytes, self.kv_memory), (q_bytes, self.out_memory))
        return sum(size for size, memory in trips if not memory.in_l1)


@dataclass(frozen=True, kw_only=True)
class Chunking(Generic[Size]):
    """The knobs of `SDPAProgramConfig`."""

    grid_x: Annotated[Size, Cell("Width of the config's grid.", Role.GRID, (1, MAX_GRID_SIDE))]
    grid_y: Annotated[Size, Cell("Height of that grid.", Role.GRID, (1, MAX_GRID_SIDE))]
    q_chunk: Annotated[Size, Cell("q_chunk_size, in tokens.", Role.BLOCKING, (1, MAX_CHUNK))]
    k_chunk: Annotated[Size, Cell("k_chunk_size, in tokens.", Role.BLOCKING, (1, MAX_CHUNK))]


@dataclass(frozen=True, kw_only=True)
class AttentionPlan(Chunking[int]):
    """One config. It is well formed but need not be legal."""

    def __post_init__(self) -> None:
        settle(self)

    @classmethod
    def default(cls, board: Board) -> "AttentionPlan":
        """What ttnn runs for a call with no config."""
        return cls(grid_x=board.grid.x, grid_y=board.grid.y, q_chunk=DEFAULT_CHUNK, k_chunk=DEFAULT_CHUNK)
