"""Rows that describe a move or an element-wise op, rather than a matmul."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from autotune.tables.cells import parse_bounded_cells, parse_cell
from autotune.tables.rows import RowTiming, read_board, read_timing
from cost_models.columns import Column
from cost_models.cycles import Strength
from cost_models.cycles.calibration import Calibration
from cost_models.cycles.moves import estimate_op
from cost_models.cycles.passes import Op, OpKind, OpSide
from cost_models.errors import InputError
from cost_models.plans.arrays import ceil_div
from cost_models.plans.layouts import Layout
from cost_models.plans.sharding import declared_layout
from cost_models.problem.hardware import Board
from cost_models.problem.tensors import TensorSpec
from cost_models.problem.workload import MAX_BATCH
from cost_models.vocabulary import (
    MAX_DIMENSION,
    MAX_GRID_SIDE,
    TILE_SIDE,
    DataFormat,
    Memory,
    Word,
    tiles_of,
)

_SIDE, _CORES = (1, MAX_DIMENSION), (1, MAX_GRID_SIDE**2)
_AS_WIDE_AS = {"uint32": "fp32", "int32": "fp32", "uint16": "bf16", "uint8": "bfp8"}  # a move sees only the bytes


class PageLayout(Word):
    """What a tensor's pages are."""

    TILE = "tile"
    ROW_MAJOR = "row_major"


OP = Column("op", OpKind, "Makes the row a move or an element-wise op.")
MOVE = (
    OP,
    Column("function", str, "What a unary or binary op computes, such as silu or add+relu."),
    Column("batch", int, "The product of the leading dimensions (1).", bounds=(1, MAX_BATCH)),
    Column("height", int, "Rows, in elements.", bounds=_SIDE),
    Column("width", int, "Columns, in elements.", bounds=_SIDE),
    Column("layout", PageLayout, "tile (the default) or row_major."),
    Column("in_dtype", str, "The input's format (bf16)."),
    Column("out_dtype", str, "The output's format (the input's)."),
    Column("in_memory", Memory, "Where the input lies (dram_interleaved)."),
    Column("out_memory", Memory, "Where the output goes (where the input lies)."),
    Column("in_shard_cores", int, "Cores that hold a sharded input (as many as its shape fills).", bounds=_CORES),
    Column("out_shard_cores", int, "The same for the output.", bounds=_CORES),
    Column("out_shard_height", int, "An output shard's rows, in elements.", bounds=(1, MAX_BATCH * MAX_DIMENSION)),
    Column("out_shard_width", int, "And its columns.", bounds=_SIDE),
    Column("b_batch", int, "The batch of a binary op's second input (the first's).", bounds=(1, MAX_BATCH)),
    Column("b_height", int, "Its rows. Fewer than the first's are broadcast.", bounds=_SIDE),
    Column("b_width", int, "Its columns, likewise.", bounds=_SIDE),
    Column("b_dtype", str, "Its format (the first's)."),
    Column("b_memory", Memory, "Where it lies. With no b_ column at all, it is a scalar."),
)


class MoveRow(NamedTuple):
    """What the row of a move says."""

    op: Op
    board: Board
    timed: RowTiming


def read_move(cells: Mapping[str, object]) -> MoveRow:
    board = read_board(cells)
    return MoveRow(_read_op(cells, board), board, read_timing(cells))


def move_results(row: MoveRow, calibration: Calibration) -> dict[str, Any]:
    found = estimate_op(row.op, row.board, calibration, row.timed.timer)
    return {
        "predicted_ns": found.predicted_ns,
        "predicted_low_ns": found.low_ns,
        "predicted_high_ns": found.high_ns,
        "bottleneck": found.bottleneck,
        "extrapolated": int(row.op.is_row_major),
        "evidence": str(Strength.WEAK if row.op.is_row_major else Strength.FAIR),
        "evidence_reason": f"few timings of {'row-major' if row.op.is_row_major else 'tiled'} moves",
    }


def _read_op(cells: Mapping[str, object], board: Board) -> Op:
    given = parse_bounded_cells(MOVE, cells)
    if missing := [name for name in ("op", "height", "width") if name not in given]:
        raise InputError(f"no value for {', '.join(missing)}; a move needs an op, and its height and width in elements")
    is_row_major = given.get("layout") is PageLayout.ROW_MAJOR
    batch = given.get("batch", 1)
    rows = ceil_div(batch * given["height"], TILE_SIDE) if is_row_major else batch * tiles_of(given["height"])
    source = TensorSpec(
        name="in",
        rows=rows,
        columns=tiles_of(given["width"]),
        dtype=_dtype(given, "in_dtype", DataFormat.BF16),
        memory=given.get("in_memory", Memory.DRAM_INTERLEAVED),
        shard_cores=given.get("in_shard_cores"),
    )
    target = replace(
        source,
        name="out",
        dtype=_dtype(given, "out_dtype", source.dtype),
        memory=given.get("out_memory", source.memory),
        shard_cores=given.get("out_shard_cores"),
    )
    has_second = given["op"] is OpKind.BINARY and any(name.startswith("b_") for name in given)
    second = replace(source, dtype=_dtype(given, "b_dtype", source.dtype), memory=given.get("b_memory", source.memory))
    own_shape = batch * given["height"], given["width"]
    second_rows = given.get("b_batch", batch) * given.get("b_height", given["height"])
    return Op(
        kind=given["op"],
        rows=source.rows,
        columns=source.columns,
        source=OpSide(declared_layout(source, board), source.dtype),
        target=OpSide(_out_layout(target, given, board), target.dtype),
        second=OpSide(declared_layout(second, board), second.dtype) if has_second else None,
        second_is_broadcast=has_second and (second_rows, given.get("b_width", given["width"])) != own_shape,
        function=given.get("function", "").lower(),
        is_row_major=is_row_major,
    )


def _out_layout(target: TensorSpec, given: Mapping[str, Any], board: Board) -> Layout:
    """A profile records the shard's shape, which says more than the count of cores: some of those may be idle."""
    if not (target.memory.is_sharded and {"out_shard_height", "out_shard_width"} <= given.keys()):
        return declared_layout(target, board)
    height, width = tiles_of(given["out_shard_height"]), tiles_of(given["out_shard_width"])
    across, down = ceil_div(target.columns, width), ceil_div(target.rows, height)
    if across * down > board.grid.cores:
        raise InputError(
            f"shards of {given['out_shard_height']}x{given['out_shard_width']} need {across * down} cores, but "
            f"{board.name} has {board.grid.cores}; check out_shard_height and out_shard_width, which are in elements"
        )
    line = across if target.memory is Memory.L1_BLOCK_SHARDED else board.grid.x
    return Layout.wrapped(target.memory, across * down, line, (height, width))


def _dtype(given: Mapping[str, Any], name: str, default: DataFormat) -> DataFormat:
    text = given.get(name, default)
    dtype: DataFormat = parse_cell(Column(name, DataFormat, ""), _AS_WIDE_AS.get(text.lower(), text)) or default
    return dtype
