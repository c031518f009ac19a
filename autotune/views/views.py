"""The three views, each put together as a table of figures and as words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from autotune.search.study import RUNNERS_UP
from autotune.support.wording import counted
from autotune.tables.frames import frame_of
from autotune.views.answers import answer_blocks
from autotune.views.blocks import Block, Text
from autotune.views.comparison_view import comparison_blocks, comparison_notes, unmatched_blocks
from autotune.views.config_view import config_blocks, describe
from autotune.views.configs import against_first, distinct_configs
from autotune.views.figures import Record, title
from autotune.views.model_view import (
    breakdown_blocks,
    left_out_blocks,
    legend,
    model_notes,
    profile_blocks,
    total_blocks,
)
from autotune.views.sources import Sources

ROWS_SHOWN = 15
RUNNERS_UP_SHOWN = 2

_LAYER_LEADS = ("run", "number", "name", "device", "scenario", "count", "total_ns", "time_share", "saved_ns")
_INTERNAL = ("workload_id", "layer", "side", "terms", "role", "roles", "users")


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
        f"{folder.label}: " * (not sources.is_one_run) + note
        for folder in sources.folders
        for note in model_notes(folder, sources.layers_of(folder))
    ]
    return found + (comparison_notes(sources.matched) if sources.matched is not None else [])


def layer_notes(layer: Record) -> list[str]:
    is_unpaid = layer["moves_tensors"] and layer["predicted_error"] is None
    notes = {
        "The winner has tensors placed elsewhere; this folder of format 1 does not count those moves.": is_unpaid,
        f"Moves: {layer['moves']}.": layer["moves"],
        f"The range of this layer's saving is widened: {layer['doubt']}.": layer["doubt"],
        f"This is not the best plan, which failed when the script was replayed: {layer['fallback']}.": layer[
            "fallback"
        ],
    }
    return [note for note, holds in notes.items() if holds]


def _noted(texts: Sequence[str]) -> list[Block]:
    return [Text("note", text, "Note") for text in texts]


def compared_blocks(sources: Sources, top: int) -> list[Block]:
    """Where each side is the same one workload, its winners say more than a list of one would."""
    matched = sources.matched
    if matched is None:
        return []
    if not sources.is_one_run and matched["match"].to_list() == [0] * len(sources.folders):
        return _winner_blocks(_winners(sources, matched))
    return [*comparison_blocks(matched, top=top), *unmatched_blocks(matched, top=top)]


def _whole_view(sources: Sources, top: int) -> View:
    layers, totals, matched, found = sources.layers, sources.totals, sources.matched, notes(sources)
    blocks: list[Block] = [Text("heading", f"{heading(sources)}: {counted(layers.height, 'tuned layer')}")]
    if not layers.is_empty():
        blocks += answer_blocks(layers, totals.row(0, named=True)) if totals.height == 1 else []
        blocks += total_blocks(layers, totals, top=top)
        if sources.is_one_run:
            blocks += [*profile_blocks(sources.folders[0]), *breakdown_blocks(layers, totals, sources.terms, top=top)]
        blocks += [legend(layers), *compared_blocks(sources, top)]
    blocks += [*_noted(found), *left_out_blocks(sources.left_out, with_run=not sources.is_one_run, top=top)]
    table = (layers if matched is None else matched).drop(_INTERNAL, strict=False)
    return View("model" if sources.is_one_run else "comparison", _led_by(table, _LAYER_LEADS), blocks, found)


def _configs_view(sources: Sources, layer: Record, runners_up: int) -> View:
    wanted = pl.col("workload_id") == layer["workload_id"]
    candidates = sources.candidates(sources.folders[0], wanted).to_dicts()
    shown, every = (against_first(distinct_configs(candidates, runners_up=most)) for most in (runners_up, RUNNERS_UP))
    found = layer_notes(layer)
    blocks = [Text("heading", title(layer)), Text("plain", describe(layer)), *config_blocks(shown), *_noted(found)]
    return View("configs", _config_table([{"name": layer["name"]} | config for config in every]), blocks, found)


def _winners_view(sources: Sources, layer: Record) -> View:
    """One workload's winner in each run."""
    everything = sources.layers.with_columns(match=None) if sources.matched is None else sources.matched
    is_chosen = (pl.col("run") == layer["run"]) & (pl.col("layer") == layer["layer"])
    partners = everything.filter(is_chosen | (pl.col("match") == layer["layer"]))
    lacking = [folder.label for folder in sources.folders if folder.label not in partners["run"]]
    found = [f"Nothing in {', '.join(lacking)} matches this workload."] * bool(lacking)
    found += comparison_notes(partners) if partners.height > 1 else []
    winners = _winners(sources, partners)
    return View("configs", _config_table(winners), [*_winner_blocks(winners), *_noted(found)], found)


def _winners(sources: Sources, layers: pl.DataFrame) -> list[dict[str, Any]]:
    folders, winners = {folder.label: folder for folder in sources.folders}, []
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
        Text("plain", describe(first)),
        *config_blocks(winners),
    ]


def _config_table(configs: Sequence[Record]) -> pl.DataFrame:
    """With a column of cycles for each term."""
    cycles = [{f"{term['name']} cycles": term["cycles"] for term in config["terms"]} for config in configs]
    zeros = {name: 0.0 for terms in cycles for name in terms}
    rows = [
        {**config, "terms": None, "roles": None, "users": None} | zeros | terms
        for config, terms in zip(configs, cycles, strict=True)
    ]
    table = frame_of(rows).drop(_INTERNAL, strict=False).cast({"measured_ns": float, "differs": str, "why": str})
    return _led_by(table, ("config", "name", "predicted_ns", "time_ratio", "differs", "why"))


def _led_by(table: pl.DataFrame, leads: Sequence[str]) -> pl.DataFrame:
    return table[[*leads, *(name for name in table.columns if name not in leads)]]
