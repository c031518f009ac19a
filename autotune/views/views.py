"""The three views, each put together as a table of figures and as words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from autotune.search.settings import RUNNERS_UP
from autotune.support.wording import counted
from autotune.tables.frames import frame_of
from autotune.views.blocks import Block, Text, noted
from autotune.views.changes import change_blocks
from autotune.views.comparison_view import comparison_blocks, comparison_notes, unmatched_blocks
from autotune.views.config_view import answer_blocks, config_blocks, knob_blocks
from autotune.views.configs import against_first, distinct_configs
from autotune.views.figures import Record, title
from autotune.views.headline import headlines
from autotune.views.kinds import kind_of
from autotune.views.model_view import (
    breakdown_blocks,
    layer_blocks,
    layer_notes,
    left_out_blocks,
    legend,
    model_notes,
    profile_blocks,
)
from autotune.views.risks import risk_blocks
from autotune.views.sources import Sources

ROWS_SHOWN = 15
RUNNERS_UP_SHOWN = 2

_LAYER_LEADS = ("run", "number", "name", "device", "scenario", "count", "total_ns", "time_share", "saved_ns")
_INTERNAL = (
    "has_unpaid_moves",
    "workload_id",
    "layer",
    "side",
    "terms",
    "role",
    "roles",
    "users",
    "title",
    "shape",
    "is_measured",
    "call_ns",
    "fed_by",
    "findings",
    "move_times",
)


class View(NamedTuple):
    name: str
    table: pl.DataFrame
    blocks: list[Block]
    notes: list[str]


def choose_view(sources: Sources, chosen: Record | None, *, top: int | None) -> View:
    if chosen is None and sources.is_one_run and sources.layers.height == 1 and sources.left_out.is_empty():
        chosen = sources.layers.row(0, named=True)
    if chosen is None:
        return _whole_view(sources, top or ROWS_SHOWN)
    return (
        _configs_view(sources, chosen, top or RUNNERS_UP_SHOWN)
        if sources.is_one_run
        else _winners_view(sources, chosen)
    )


def heading(sources: Sources) -> str:
    first, *others = (folder.label for folder in sources.folders)
    return f"{', '.join(others)} against {first}" if others else first


def notes(sources: Sources) -> list[str]:
    found = [
        note if sources.is_one_run else f"{folder.label}: {note}"
        for folder in sources.folders
        for note in model_notes(folder, sources.layers_of(folder))
    ]
    return found + (comparison_notes(sources.matched) if sources.matched is not None else [])


def compared_blocks(sources: Sources, top: int) -> list[Block]:
    """Where each side is the same one workload, its winners say more than a list of one would."""
    matched = sources.matched
    if matched is None:
        return []
    if not sources.is_one_run and matched["match"].to_list() == [0] * len(sources.folders):
        return _winner_blocks(_winners(sources, matched))
    return [*comparison_blocks(matched, top=top), *unmatched_blocks(matched, top=top)]


def _whole_view(sources: Sources, top: int) -> View:
    layers = sources.layers
    matched = sources.matched
    found = notes(sources)
    blocks: list[Block] = [Text("heading", f"{heading(sources)}: {counted(layers.height, 'tuned layer')}")]
    blocks += headlines(sources, top=top)
    if sources.is_one_run and layers.height:
        blocks += [*profile_blocks(sources.folders[0]), *change_blocks(sources.changes, layers, top=top)]
        blocks += [*breakdown_blocks(sources, top=top), legend(layers), *risk_blocks(layers)]
    blocks += compared_blocks(sources, top)
    blocks += [*noted(found), *left_out_blocks(sources.left_out, with_run=not sources.is_one_run, top=top)]
    table = (layers if matched is None else matched).drop(_INTERNAL, strict=False)
    return View("model" if sources.is_one_run else "comparison", _led_by(table, _LAYER_LEADS), blocks, found)


def _configs_view(sources: Sources, layer: Record, runners_up: int) -> View:
    wanted = pl.col("workload_id") == layer["workload_id"]
    candidates = sources.candidates(sources.folders[0], wanted).to_dicts()
    shown, every = (against_first(distinct_configs(candidates, runners_up=most)) for most in (runners_up, RUNNERS_UP))
    blocks: list[Block] = [Text("heading", layer["title"]), Text("plain", kind_of(layer).describe(layer))]
    blocks += answer_blocks(shown) if layer["changed"] else []
    blocks += [*layer_blocks(layer), *config_blocks(shown), *knob_blocks(sources.folders[0].trials(wanted), candidates)]
    table = _config_table([{"name": layer["name"]} | config for config in every])
    return View("configs", table, blocks, layer_notes(layer))


def _winners_view(sources: Sources, layer: Record) -> View:
    """One workload's winner in each run."""
    everything = sources.layers.with_columns(match=None) if sources.matched is None else sources.matched
    is_chosen = (pl.col("run") == layer["run"]) & (pl.col("layer") == layer["layer"])
    partners = everything.filter(is_chosen | (pl.col("match") == layer["layer"]))
    lacking = [folder.label for folder in sources.folders if folder.label not in partners["run"]]
    found = [f"Nothing in {', '.join(lacking)} matches this workload."] if lacking else []
    found += comparison_notes(partners) if partners.height > 1 else []
    winners = _winners(sources, partners)
    return View("configs", _config_table(winners), [*_winner_blocks(winners), *noted(found)], found)


def _winners(sources: Sources, layers: pl.DataFrame) -> list[dict[str, Any]]:
    folders = {folder.label: folder for folder in sources.folders}
    winners = []
    for run, name, workload_id in layers.select("run", "name", "workload_id").iter_rows():
        candidates = sources.candidates(folders[run], pl.col("workload_id") == workload_id)
        winners.append(
            {"config": run, "name": name} | candidates.row(by_predicate=pl.col("role") == "best", named=True)
        )
    return against_first(winners)


def _winner_blocks(winners: Sequence[Record]) -> list[Block]:
    first = winners[0]
    return [
        Text("heading", f"Each run's winner for {title(first)}"),
        Text("plain", kind_of(first).describe(first)),
        *config_blocks(winners),
    ]


def _config_table(configs: Sequence[Record]) -> pl.DataFrame:
    """The table of configs, with a column of cycles for each term."""
    cycles = [{f"{term['name']} cycles": term["cycles"] for term in config["terms"]} for config in configs]
    zeros = {name: 0.0 for terms in cycles for name in terms}
    rows = [
        {name: cell for name, cell in config.items() if name not in _INTERNAL} | zeros | terms
        for config, terms in zip(configs, cycles, strict=True)
    ]
    table = frame_of(rows).cast({"measured_ns": float, "differs": str, "why": str})
    return _led_by(table, ("config", "name", "predicted_ns", "time_ratio", "differs", "why"))


def _led_by(table: pl.DataFrame, leads: Sequence[str]) -> pl.DataFrame:
    return table[[*leads, *(name for name in table.columns if name not in leads)]]
