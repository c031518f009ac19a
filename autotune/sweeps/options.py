"""A search's alternatives: saved by the worker that found them, and read back to be chosen among."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from autotune.graph.calls import Option, Options
from autotune.search.tuning import Tuning
from autotune.tables.rows import case_cells
from cost_models.cycles import move_ns
from cost_models.evaluation import Evaluation
from cost_models.plans.layouts import Layout
from cost_models.vocabulary import DataFormat, Family, Memory, Orientation

Saved = dict[str, Any]


def is_worth_generating(each: Evaluation, tuning: Tuning) -> bool:
    """A generated kernel must beat ttnn's by more than the model's uncertainty."""
    rival = tuning.best_for_ttnn
    return each.plan.family is Family.CUSTOM and not (rival and each.speedup_over(rival).may_be_nothing)


def saved_options(tuning: Tuning, as_it_was: Evaluation) -> list[Saved]:
    """The best for a lone matmul comes first. Last is the model's own call, which only a fallback takes."""
    best = tuning.best if is_worth_generating(tuning.best, tuning) else tuning.best_for_ttnn or tuning.best
    others = [
        each
        for each in tuning.options
        if each.case != best.case and (each.plan.family is not Family.CUSTOM or is_worth_generating(each, tuning))
    ]
    saved = [_saved(each) for each in (best, *others, as_it_was)]
    first, alone_ns = saved[0], [each["cost_ns"] + sum(each["moves"].values()) for each in saved[:-1]]
    first["cost_ns"] -= alone_ns[0] - min(alone_ns) + 1  # the search has reasons of its own to break a near tie
    saved[-1] |= {"l1_bytes": 0, "moves": {}}
    return saved


def _saved(each: Evaluation) -> Saved:
    case, b = each.case, each.workload.tensors["b"]
    layouts = case.layouts
    moves = {
        move.tensor.name: float(move_ns(move, each.board, each.calibration)) for move in case.moves if not move.once
    }
    return {
        "cells": case_cells(case),
        "measured_ns": each.measured_ns,
        "cost_ns": each.charged_ns,
        "l1_bytes": each.l1_bytes,
        "b_bytes": int(max(layouts.b.cores * layouts.b.tiles, b.tiles) * b.dtype.tile_bytes),
        "layouts": [_layout_cells(layout) for layout in (layouts.a, layouts.b, layouts.out)],
        "moves": moves,
        "casts": {move.tensor.name: move.dtype for move in case.moves if move.dtype is not move.tensor.dtype},
    }


def _layout_cells(layout: Layout) -> Saved:
    return {name: cell if isinstance(cell, str) else int(cell) for name, cell in asdict(layout).items()}


def options_of(saved: Sequence[Mapping[str, Any]]) -> Options:
    return Options(tuple(map(_option, saved)))


def _option(saved: Mapping[str, Any]) -> Option:
    a, b, out = (
        Layout(**cells | {"memory": Memory(cells["memory"]), "orientation": Orientation(cells["orientation"])})
        for cells in saved["layouts"]
    )
    return Option(
        cost_ns=saved["cost_ns"],
        l1_bytes=saved["l1_bytes"],
        a=a,
        out=out,
        form=(b, DataFormat(saved["cells"]["b_dtype"])),
        b_bytes=saved["b_bytes"],
        a_move_ns=saved["moves"].get("a", 0),
        b_move_ns=saved["moves"].get("b", 0),
        out_move_ns=saved["moves"].get("out", 0),
        a_cast=DataFormat(saved["casts"]["a"]) if "a" in saved["casts"] else None,
        casts_out="out" in saved["casts"],
    )
