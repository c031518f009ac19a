"""The columns of a sweep's table of ops, which has a row for each distinct device op of each scenario."""

from typing import Any

import polars as pl

OPS_FILE = "ops.parquet"

OP_SCHEMA: dict[str, Any] = {
    "name": pl.String,
    "scenario": pl.String,
    "op": pl.String,  # as the profiler has it, without the ending that differs between releases
    "kind": pl.String,  # matmul, attention, collective, norm, elementwise, layout, convolution or other
    "shapes": pl.String,
    "place": pl.String,  # in the input
    "count": pl.Int64,  # calls in one pass
    "predicted_ns": pl.Float64,  # one call as it is now; empty if it is not priced
    "predicted_low_ns": pl.Float64,
    "predicted_high_ns": pl.Float64,  # of an op that is not priced, a generous guess; empty if there is none
    "measured_ns": pl.Float64,
    "before_ns": pl.Float64,  # one call as the total counts it: measured, or else predicted
    "after_ns": pl.Float64,
    "tuned": pl.Boolean,  # a search covered it
    "waste": pl.String,  # what plainly makes it slow, and the cure
    "waste_ns": pl.Float64,  # what the cure might save in one call
    "is_decode": pl.Boolean,  # it is decode attention, in a pass with no prefill, which therefore makes one token
    "context_len": pl.Int64,  # the tokens of context that it is counted at, unless it was measured
    "whole_model": pl.Boolean,  # the input lists every op, as a plain table does not
    "board": pl.String,
    "device_grid": pl.String,
    "clock_mhz": pl.Float64,
}
