"""A search's alternatives: saved by the worker that found them, and read back to be chosen among."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from autotune.graph.calls import Option, Options
from autotune.search.ranking import Contender, first_of_each
from autotune.search.tuning import Tuning
from autotune.tables.rows import case_cells
from codegen.bundle import why_no_bundle
from cost_models.cycles import move_ns
from cost_models.evaluation import Evaluation
from cost_models.families.common.case import Case
from cost_models.plans.layouts import Layout
from cost_models.vocabulary import DataFormat, Family, Memory, Orientation

SPARE_PLANS = 2  # runners-up, to fall back on like the plans that take less L1

Saved = dict[str, Any]


def is_worth_generating(each: Evaluation, tuning: Tuning) -> bool:
    """A generated kernel must beat ttnn's by more than the model's uncertainty."""
    rival = tuning.best_for_ttnn
    is_clear_gain = each.plan.family is Family.CUSTOM and not (rival and each.speedup_over(rival).may_be_nothing)
    return is_clear_gain and not why_no_bundle(each.case)


def saved_options(tuning: Tuning, as_it_was: Evaluation) -> list[Saved]:
    """The best for a lone matmul comes first. Last is the model's own call, which only a fallback takes."""
    best = tuning.best if is_worth_generating(tuning.best, tuning) else tuning.best_for_ttnn or tuning.best
    spares = [(each, each.charged_ns) for each in (*tuning.runners_up[:SPARE_PLANS], *tuning.front[1:])]
    costs_ns: dict[Case, tuple[Evaluation, float]] = {}
    for each, cost_ns in [(best, best.charged_ns), *_worth_offering(tuning), *spares]:
        if each.plan.family is not Family.CUSTOM or is_worth_generating(each, tuning):
            costs_ns.setdefault(each.case, (each, cost_ns))
    saved = [_saved(*pair) for pair in (*costs_ns.values(), (as_it_was, as_it_was.charged_ns))]
    first, alone_ns = saved[0], [each["cost_ns"] + sum(each["moves"].values()) for each in saved[:-1]]
    first["cost_ns"] -= alone_ns[0] - min(alone_ns) + 1  # the search has reasons of its own to break a near tie
    saved[-1] |= {"l1_bytes": 0, "moves": {}}
    return saved


def _worth_offering(tuning: Tuning) -> list[tuple[Evaluation, float]]:
    """The best plan, with its cost, for each way of taking the inputs and leaving the output.

    Neighbours can spare a plan no more than moves of its A and its output. So it is dropped if it is further than the
    dearest such moves behind the best lone plan for the same B.
    """

    def stored_b(each: Contender) -> Hashable:
        return each.workload.tensors["b"], each.family is Family.CUSTOM

    def ends(each: Contender) -> Hashable:
        output = each.pick.sizes if each.workload.out_memory.is_sharded else None
        return *each.workload.tensors.values(), each.family is Family.CUSTOM, output

    def layouts(each: Contender) -> Hashable:
        return each.evaluation.case.layouts, stored_b(each), each.workload.a_dtype, each.workload.out_dtype

    allowed = [each for each in tuning.contenders if each.pick.within_bound]
    slack_ns = max((each.pick.move_ns for each in allowed), default=0)
    bars_ns = {stored_b(each): each.pick.ranked_ns + slack_ns for each in first_of_each(allowed, stored_b)}
    near = sorted(
        (each for each in allowed if each.pick.charged_ns <= bars_ns[stored_b(each)]),
        key=lambda each: each.pick.charged_ns,
    )
    return [(each.evaluation, each.pick.charged_ns) for each in first_of_each(first_of_each(near, ends), layouts)]


def _saved(each: Evaluation, cost_ns: float) -> Saved:
    case, b = each.case, each.workload.tensors["b"]
    layouts = case.layouts
    moves = {
        move.tensor.name: float(move_ns(move, each.board, each.calibration)) for move in case.moves if not move.once
    }
    return {
        "cells": case_cells(case),
        "measured_ns": each.measured_ns,
        "cost_ns": cost_ns,
        "l1_bytes": min(each.l1_bytes, each.board.l1_free_bytes),  # the rules have said that it fits
        "b_bytes": int(max(layouts.b.cores * layouts.b.tiles, b.tiles) * b.dtype.tile_bytes),
        "layouts": [_layout_cells(layout) for layout in (layouts.a, layouts.b, layouts.out)],
        "moves": moves,
        "casts": {move.tensor.name: move.dtype for move in case.moves if move.dtype is not move.tensor.dtype},
    }


def _layout_cells(layout: Layout) -> Saved:
    return {name: cell if isinstance(cell, str) else int(cell) for name, cell in vars(layout).items()}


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
