"""What the page shows of each model. Every figure is put into words here, by the code that the terminal uses."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from autotune.support.text import printable
from autotune.support.units import duration, size
from autotune.support.wording import counted
from autotune.views.changes import change_blocks
from autotune.views.figures import Record, moves_text, ratio
from autotune.views.headline import basis, headline
from autotune.views.layers import MODEL, model_name
from autotune.views.model_view import layer_blocks, layer_cells, legend, op_blocks, profile_blocks, term_shares
from autotune.views.risks import risk_blocks
from autotune.views.sources import Sources
from cost_models.problem.hardware import BOARD_OF_CHIP
from cost_models.vocabulary import ChipName

AGAINST_FIRST = "speed-up over the first"
# The list's columns, each with the value that sorts it
SORT_KEYS = {
    "layer": "title",
    "#": "number",
    "shape": "shape",
    "calls": "count",
    "before": "before_total_ns",
    "before is": "is_measured",
    "after": "after_total_ns",
    "saved": "saved_ns",
    "speed-up": "speedup",
    AGAINST_FIRST: "speedup_over_first",
    "share of after": "time_share",
    "error": "predicted_error",
    "family": "family",
    "bottleneck": "bottleneck",
}


def models(sources: Sources, starts: Mapping[str, int], *, top: int) -> Iterator[dict[str, Any]]:
    """One entry for each row of the totals. `starts` says where each run's workloads start in the page's list."""
    layers = sources.layers.with_columns(match=None, time_ratio=1.0) if sources.matched is None else sources.matched
    layers = layers.with_columns(
        workload=pl.col("run").replace_strict(starts, return_dtype=pl.Int64) + pl.col("number") - 1,
        speedup_over_first=pl.when(sources.matched is not None).then(1 / pl.col("time_ratio")),
    )
    tables = [
        (frame.partition_by(MODEL, as_dict=True), frame.clear())
        for frame in (layers, sources.changes, sources.ops, sources.terms)
    ]
    profiles = {folder.label: profile_blocks(folder) for folder in sources.folders}
    for total in sources.totals.iter_rows(named=True):
        own, changes, ops, terms = (parts.get(tuple(total[name] for name in MODEL), none) for parts, none in tables)
        greatest = own.sort("saved_ns", "after_total_ns", descending=True, nulls_last=True, maintain_order=True)
        yield {
            "name": model_name(total, MODEL[1:] if sources.is_one_run else MODEL),
            "headline": [*headline(total, own, sources.name_of(total)), *profiles[total["run"]], basis(own)],
            "changes": [*change_blocks(changes, own, top=top)],
            "risks": [*risk_blocks(own)],
            "ops": [*op_blocks(total, ops)],
            "firstLayer": greatest["layer"][0],
            "terms": term_shares(terms),
            "layers": list(map(_layer, _named_apart(own).iter_rows(named=True))),
            "legend": legend(own).text,
            "moves": f"All moves together take {duration(total['move_ns'])}."
            if total["move_ns"]
            else "No call adds a move.",
        }


def _named_apart(layers: pl.DataFrame) -> pl.DataFrame:
    """Layers that share a name are told apart by their places in the input, and failing that by a number."""
    name = pl.col("title")
    has_places = pl.col("place").n_unique().over(name) > 1
    for mark, is_alike in (
        (pl.col("place"), has_places),
        (pl.int_range(1, pl.len() + 1).over(name), name.is_duplicated()),
    ):
        layers = layers.with_columns(title=pl.when(is_alike).then(pl.format("{} ({})", name, mark)).otherwise(name))
    return layers


def _layer(layer: Record) -> dict[str, Any]:
    cells = layer_cells(layer) | {AGAINST_FIRST: ratio(layer["speedup_over_first"])}
    return {
        name: layer[name] for name in ("layer", "workload", "match", "changed", "baseline_ns", *SORT_KEYS.values())
    } | {
        "title": printable(layer["title"]),
        "cells": {title: printable(cell) for title, cell in cells.items()},
        "blocks": layer_blocks(layer),
        "flow": layer["l1_used_bytes"] and _flow(layer),
    }


def _flow(layer: Record) -> dict[str, Any]:
    chip = BOARD_OF_CHIP[ChipName.parse(layer["chip"], "chip")].chip
    used_bytes = layer["l1_used_bytes"]
    capacity_bytes = chip.l1_bytes - chip.l1_system_bytes
    layouts = {"A": layer["a_layout"], "B": layer["b_layout"], "Out": layer["out_layout"]}
    moves = ""
    if each_ns := layer["move_ns"]:
        calls = f"{counted(layer['count'], 'call')} of {duration(each_ns)}"
        moves = f"Moves: {duration(layer['count'] * each_ns)} in {calls}: {moves_text(layer)}"
    return {
        "layouts": " · ".join(f"{tensor}: {layout}" for tensor, layout in layouts.items() if layout),
        "fedBy": layer["fed_by"],
        "moves": moves,
        "l1": f"L1: {size(used_bytes)} of {size(capacity_bytes)}",
        "l1Share": used_bytes / capacity_bytes,
    }
