"""The columns of a sweep's table of layers, which has a row for each row of the input, and of its change list."""

from typing import Any

import polars as pl

from autotune.tables.columns import TENSOR_COLUMNS
from autotune.tables.frames import NESTED_TYPES

LAYERS_FILE = "layers.parquet"
CHANGES_FILE = "changes.parquet"

LAYER_SCHEMA: dict[str, Any] = {
    "workload_id": pl.Int64,  # its row of best.parquet; empty where the row gave no workload
    "name": pl.String,
    "count": pl.Int64,
    "scenario": pl.String,  # rows of one scenario and board add up to one model run
    "place": pl.String,  # in the input
    "status": pl.String,  # tuned, failed, or skipped: an op of the input that is not modelled
    "error": pl.String,
    "baseline": pl.String,  # ran: the row's own config; guessed: what we take to have run; default: ttnn's
    "baseline_ns": pl.Float64,  # predicted, for one call
    "baseline_problem": pl.String,  # why the row's own config is illegal or a hazard
    "predicted_ns": pl.Float64,  # one call of the pick, without its moves
    "saved_ns": pl.Float64,  # count x (before_ns - after_ns)
    "measured_ns": pl.Float64,  # one call of the row's own config, on a card
    "move_ns": pl.Float64,  # the moves that the pick adds to one call
    "before_ns": pl.Float64,  # one call as it is: measured, or else predicted
    "after_ns": pl.Float64,  # before_ns x (predicted_ns + move_ns) / baseline_ns
    "alone_ns": pl.Float64,  # after_ns with no edit to the model, and so with the weights as given
    "changed": pl.Int64,  # 1: the layer's call changes
    "kept": pl.String,  # why it does not
    "saved_low_ns": pl.Float64,  # the range of saved_ns
    "saved_high_ns": pl.Float64,
    "doubt": pl.String,  # why that range was widened
    "fallback": pl.String,  # why the pick is not the best plan: what went wrong in the replay
    **dict.fromkeys(TENSOR_COLUMNS, pl.String),
    "a_layout": pl.String,  # where the matmul takes A and B
    "b_layout": pl.String,
    "out_layout": pl.String,  # and where it leaves its output
    "hands_on": pl.Int64,  # 1: the next matmul's pick takes the output as it lies, so an edit could drop both moves
    "fed_by": pl.List(pl.Int64),  # the rows of this table whose outputs reach its A
    "moves": pl.String,  # in words
    "move_times": NESTED_TYPES["move_times"],  # each with its time, which add up to move_ns
    "weight_bytes_saved": pl.Int64,  # by a narrower format; a weight counts once in each scenario
    "l1_used_bytes": pl.Int64,  # on each core during the call: buffers, its tensors and all others
}

CHANGE_SCHEMA: dict[str, Any] = {
    "status": pl.String,  # changed, by_hand (the patch cannot make it, so no total counts it) or worth_measuring
    "name": pl.String,
    "scenario": pl.String,
    "place": pl.String,  # the call's file and line; empty unless the input is a capture
    "workload_id": pl.Int64,
    "count": pl.Int64,
    "settings": pl.List(pl.Struct({"name": pl.String, "old": pl.String, "new": pl.String})),  # those that differ
    "reason": pl.String,
    "before_ns": pl.Float64,  # one call
    "after_ns": pl.Float64,
    "saved_ns": pl.Float64,  # all calls
    "saved_low_ns": pl.Float64,
    "saved_high_ns": pl.Float64,
    "code": pl.String,
    "weight": pl.String,  # what to do with its weight
    "by_hand": pl.String,  # why the patch cannot make it, and what to do
}
