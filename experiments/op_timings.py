"""The public timings of small ops and collectives, as samples to fit to."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from autotune.tables.collectives import read_collective
from autotune.tables.moves import read_move
from autotune.tables.rows import read_board
from cost_models.cycles.collectives import exchange_of
from cost_models.cycles.passes import SFPU_STEPS, pass_of
from cost_models.fitting.samples import OpSample
from cost_models.ops.device_op import DeviceOp, OpTensor
from cost_models.ops.pricing import work_of_op
from cost_models.vocabulary import Memory

MOST_CORES_RATIO = 1.5
GRIDS = {"oft": "5x4", "clip": "8x8", "bio": "13x10"}  # of the models whose device was not the board's usual one
MODEL_OF_MOVES = re.compile("oft|clip|bio|deeplab|segformer|llama|mlir|janus|deepseek")
BINARY_FUNCTIONS = ("add", "sub", "subtract", "eq", "ne", "gt", "lt", "ge", "le", "divide", "maximum", "minimum")
# How ttnn prints the attributes that ops.csv has shortened
SPELLINGS = {
    "unary": lambda names: "; ".join(f"UnaryOpType::{name}" for name in names.split("+")),
    "fn": "BinaryOpType::{0}; LayerNormType::{0}".format,
    "dims": lambda axes: f"dims={{{axes.replace('x', '; ')}}}",
    "sfpu": "is_sfpu={}".format,
    "fp32_acc": "fp32_dest_acc_en={}".format,
    "multicore": "use_multicore={}".format,
    "groups": "num_groups={}".format,
    "dim": "TransposeOpDim::{}".format,
}


class OpTiming(NamedTuple):
    """A sample, with the model that it was measured in."""

    sample: OpSample
    model: str
    name: str
    source: str = ""
    calls: int = 1
    is_fitted: bool = True


def profiled_ops(folder: Path) -> Iterator[OpTiming]:
    """The priced ops of ops.csv, without those whose shapes are stale.

    The file does not say how shards lie, so they are guessed. Where the cores that ran show that the guess is wrong,
    the op is scored but not fitted to.
    """
    for row in _rows(folder / "ops.csv"):
        model = row["model_family"]
        board = read_board({"chip": row["chip"], "device_grid": GRIDS.get(model)} | _board_cell(row))
        op = DeviceOp(
            name=row["op"],
            inputs=tuple(_tensors(row, ("a", "b", "c", "d"))),
            outputs=tuple(_tensors(row, ("out", "out1", "out2"))),
            attributes="; ".join(
                SPELLINGS[key](value)
                for key, value in re.findall(r"(\w+)=(\S+)", row["attributes"] or "")
                if key in SPELLINGS
            ),
        )
        if (work := work_of_op(op, board)) and not (row["note"] or "").startswith("suspect"):
            sample = OpSample(work=work, shape=(model, op.name), board=board, duration_ns=float(row["duration_ns"]))
            is_sharded = op.source.is_on_cores or op.target.is_on_cores
            is_fitted = not is_sharded or _is_near(work.cores, row["cores_used"])
            yield OpTiming(sample, model, op.name, row["source_id"], int(row["repeats"]), is_fitted)


def moves(folder: Path) -> Iterator[OpTiming]:
    for row in _rows(folder / "moves.csv"):
        op, board, timed = read_move(row)
        work, model = pass_of(op, board), MODEL_OF_MOVES.search(row["source_id"])
        sample = OpSample(work=work, shape=(row["source_id"], op.kind), board=board, **timed._asdict())
        yield OpTiming(sample, model[0] if model else "", op.kind, is_fitted=_is_near(work.cores, row["cores_used"]))


def functions(folder: Path) -> Iterator[OpTiming]:
    """The rows of eltwise.csv whose function the model knows. Many of the others are several ops."""
    for row in _rows(folder / "eltwise.csv"):
        function = row["function"]
        if function in SFPU_STEPS and not re.match("bitwise|logical_|mul|where|addc|pow|rem|fmod|logadd", function):
            second = {"op": "binary", "b_dtype": "bf16"} if function in BINARY_FUNCTIONS else {"op": "unary"}
            op, board, timed = read_move(row | second)
            sample = OpSample(
                work=pass_of(op, board),
                shape=(op.rows, op.kind, board.name),
                board=board,
                duration_ns=timed.duration_ns or 0,
            )
            yield OpTiming(sample, "functions", function)


def collectives(folder: Path) -> Iterator[OpTiming]:
    """Their `model` is the number of chips."""
    for row in _rows(folder / "collectives.csv"):
        collective, board, timed = read_collective(row)
        shape = collective.kind, collective.devices, collective.topology, row["source_id"]
        work = exchange_of(collective, board)
        sample = OpSample(work=work, shape=shape, board=board, timing=timed.timing, duration_ns=timed.duration_ns or 0)
        yield OpTiming(sample, str(collective.devices), collective.kind, row["source_id"])


def _rows(path: Path) -> list[dict[str, Any]]:
    return pl.read_csv(path, infer_schema=False).to_dicts()


def _board_cell(row: Mapping[str, Any]) -> dict[str, str | None]:
    return {"board": "p100a" if row["board"] == "p100" else row["board"]}


def _tensors(row: Mapping[str, Any], names: tuple[str, ...]) -> Iterator[OpTensor]:
    for name in names:
        if shape := row.get(f"{name}_logical") or row[f"{name}_shape"]:
            yield OpTensor(
                shape=tuple(map(int, shape.split("x"))),
                dtype=row[f"{name}_dtype"],
                is_tiled=row.get(f"{name}_layout", row["b_layout"]) != "row_major",
                memory=Memory(row[f"{name}_memory"]),
            )


def _is_near(cores: Any, cores_used: str | None) -> bool:
    return not cores_used or bool(1 / MOST_CORES_RATIO < cores / float(cores_used) < MOST_CORES_RATIO)
