"""One description of a plan, for legality, cycles, explanation and code generation. Its fields are table columns."""

from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from cost_models.columns import Cell, Role, names_of, settle
from cost_models.errors import InputError
from cost_models.vocabulary import Family, Sharing

MAX_PLAN_TILES = 2**31
MAX_THROTTLE_LEVEL = 5
MAX_BUFFER_DEPTH = 8
MAX_K_SPLITS = 256

Size = TypeVar("Size")  # a number in a plan, and a column of them in a batch
_SIZE = (1, MAX_PLAN_TILES)


@dataclass(frozen=True, kw_only=True)
class Sizes(Generic[Size]):
    """A family, and the knobs that may vary within one batch of its plans."""

    family: Annotated[Family, Cell("Dataflow family; auto is ttnn's default.", Role.ORDER)]
    grid_x: Annotated[Size, Cell("Width of the config's grid; with auto, of the caller's core_grid.", Role.GRID, _SIZE)]
    grid_y: Annotated[Size, Cell("Height of that grid.", Role.GRID, _SIZE)]
    in0_block_w: Annotated[Size, Cell("K block, in tiles.", Role.BLOCKING, _SIZE)]
    per_core_m: Annotated[Size, Cell("Tile rows of C on each core.", Role.PER_CORE, _SIZE)]
    per_core_n: Annotated[Size, Cell("Tile columns of C on each core.", Role.PER_CORE, _SIZE)]
    out_block_h: Annotated[Size, Cell("Out block height in tiles (minimal: the M block).", Role.BLOCKING, _SIZE)]
    out_block_w: Annotated[Size, Cell("Out block width in tiles (minimal: the N block).", Role.BLOCKING, _SIZE)]
    subblock_h: Annotated[Size, Cell("Subblock height in tiles.", Role.BLOCKING, _SIZE)]
    subblock_w: Annotated[Size, Cell("Subblock width in tiles.", Role.BLOCKING, _SIZE)]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The knobs that a whole batch shares. The search's outer choices carry them."""

    transpose_mcast: Annotated[bool, Cell("Lay M along x and N along y.", Role.ORDER)] = False
    fuse_batch: Annotated[bool, Cell("Fold the batch into M.", Role.ORDER)] = True
    workers_per_bank: Annotated[int, Cell("Cores that share a DRAM bank's columns (1).", Role.ORDER, (1, 64))] = 1
    throttle_level: Annotated[int, Cell("Compute throttle, 0 to 5 (0).", Role.GUARD, (0, MAX_THROTTLE_LEVEL))] = 0
    a_sharing: Annotated[Sharing, Cell("How A reaches its cores; free in the custom family.", Role.FEEDING)]
    b_sharing: Annotated[Sharing, Cell("How B reaches its cores; free in the custom family.", Role.FEEDING)]
    buffer_depth: Annotated[
        int, Cell("Blocks in each input buffer; free in the custom family.", Role.FEEDING, (1, MAX_BUFFER_DEPTH))
    ] = 2
    k_splits: Annotated[
        int,
        Cell("custom: cores that share an output block, each with a slice of K (1).", Role.FEEDING, (1, MAX_K_SPLITS)),
    ] = 1


@dataclass(frozen=True, kw_only=True)
class Plan(Settings, Sizes[int]):
    """How one workload is tiled, laid on the grid and fed, with nothing left open. Sizes are in tiles.

    A plan is well formed but need not be legal. The sharings, the buffer depth and the slices of K are free only in
    the `custom` family; in the others they say what the family does.
    """

    def __post_init__(self) -> None:
        settle(self)
        if self.family is Family.AUTO:
            raise InputError("family auto is not a plan; ask for ttnn's default with default_case()")


SIZE_COLUMNS = names_of(Plan, Role.GRID, Role.PER_CORE, Role.BLOCKING)
SETTING_COLUMNS = names_of(Settings)
