"""Where a model's time goes, layer by layer, and what its totals leave out."""

from collections.abc import Iterator

import polars as pl

from autotune.results.folders import Folder
from autotune.support.units import duration, size
from autotune.support.wording import DOUBT_LEGEND, NOTHING_LEGEND, WEAK_LEGEND, counted, may_be_nothing, saving_marks
from autotune.views.blocks import Block, Items, Text, and_more, first_items, noted, table_of
from autotune.views.figures import Record, maybe_error, moves_text, predicted, ranged, ratio, speedup
from autotune.views.headline import MODELS_ITEMISED, kinds_table, waste_blocks
from autotune.views.layers import of_model
from autotune.views.sources import Sources

LAYER_WORDS = ("layer", "of", "before is", "family", "bottleneck")  # the columns of `layer_cells` that are text
NOTABLE_TERM = 0.005


def breakdown_blocks(sources: Sources, *, top: int) -> Iterator[Block]:
    """The time of each model of one run. Where there are many alternatives, one list has all their layers."""
    if sources.totals.height > MODELS_ITEMISED:
        yield Text("heading", "The longest layers")
        yield from _layer_blocks(sources, sources.layers, top=top)
        return
    for total in sources.totals.iter_rows(named=True):
        name = sources.name_of(total)
        yield Text("heading", f"Where the time goes: {name}" if name else "Where the time goes")
        yield from op_blocks(total, of_model(sources.ops, total))
        yield from _layer_blocks(sources, of_model(sources.layers, total), top=top)
        if shares := [label for *_, label in term_shares(of_model(sources.terms, total))]:
            yield Text("aside", f"By cycle term: {', '.join(shares)}.")


def term_shares(terms: pl.DataFrame) -> list[tuple[str, float, str]]:
    """Each notable cycle term of one model, with its share of the time and both in words."""
    notable = terms.filter(pl.col("time_share") >= NOTABLE_TERM).select("term", "time_share")
    return [(term, share, f"{term} {share:.0%}") for term, share in notable.iter_rows()]


def op_blocks(total: Record, ops: pl.DataFrame) -> Iterator[Block]:
    """What there is to say of a model's other ops."""
    if total["model_before_ns"]:
        yield kinds_table(ops)
        yield Text("aside", "The dark part of a bar is the time after, and the light part is saved.")
    yield from waste_blocks(ops)


def layer_cells(layer: Record) -> dict[str, str]:
    """A layer's row in the terminal and on the page. Times are for all its calls."""
    return {
        "layer": layer["title"],
        "#": str(layer["number"]),
        "shape": layer["shape"] if layer["name"] else "",
        "calls": f"{layer['count']:,}",
        "before": duration(layer["before_total_ns"]),
        "before is": "measured" if layer["is_measured"] else "",
        "after": predicted(layer["after_total_ns"], layer["extrapolated"]),
        "saved": duration(layer["saved_ns"]) + saving_marks(layer) if layer["saved_ns"] else "",
        "speed-up": ratio(layer["speedup"]),
        "share of after": f"{layer['time_share'] or 0:.0%}",
        "error": maybe_error(layer["predicted_error"]),
        "family": layer["family"] or layer["op"],
        "bottleneck": layer["bottleneck"] or "",
    }


def _layer_blocks(sources: Sources, layers: pl.DataFrame, *, top: int) -> Iterator[Block]:
    ranked = layers.sort("after_total_ns", descending=True, maintain_order=True)
    rows = [layer_cells(layer) for layer in ranked.head(top).iter_rows(named=True)]
    if sources.totals.height > MODELS_ITEMISED:
        rows = [
            row | {"of": sources.name_of(layer)} for row, layer in zip(rows, ranked.head(top).to_dicts(), strict=True)
        ]
    spare = ["speed-up", "calls", "share of after", "shape", "error", "family", "bottleneck"]
    yield table_of(rows, words=LAYER_WORDS, spare=spare)
    yield from and_more(layers.height - top)


def legend(layers: pl.DataFrame) -> Text:
    """What the marks in a list of layers mean."""
    marks = {
        WEAK_LEGEND: 1 in layers["extrapolated"],
        NOTHING_LEGEND: any(map(may_be_nothing, layers.select("saved_ns", "saved_low_ns").iter_rows(named=True))),
        DOUBT_LEGEND: layers["doubt"].count(),
    }
    return Text("aside", " ".join(["A layer's times are for all its calls.", *(mark for mark in marks if marks[mark])]))


def layer_blocks(layer: Record) -> list[Block]:
    """One layer's calls, saving and L1, and how they follow from the predictions for one call."""
    basis = "measured" if layer["is_measured"] else "predicted"
    each = f"{duration(layer['before_ns'])} ({basis}) -> {duration(layer['after_ns'])}"
    facts = {"Calls": f"{layer['count']:,}, each {each}"}
    if layer["saved_ns"]:
        facts["Saves"] = f"{ranged(layer, 'saved')}, a speed-up of {speedup(layer)}"
    if layer["kept"]:
        facts["Left alone"] = layer["kept"]
    if layer["is_measured"] and layer["baseline_ns"] and layer["saved_ns"]:
        facts["The model"] = (
            f"predicts {duration(layer['baseline_ns'])} for the config that it has now, and "
            f"{duration(layer['call_ns'])} for the winner. The measured time is scaled by their ratio."
        )
    if layer["move_ns"]:
        facts["Moves"] = f"{duration(layer['move_ns'])} of each call: {moves_text(layer)}"
    if layer["l1_used_bytes"]:
        facts["L1"] = f"{size(layer['l1_used_bytes'])} of each core, with the tensors that are alive"
    return [Items(list(facts.items())), *noted(layer_notes(layer))]


def layer_notes(layer: Record) -> list[str]:
    notes = {
        "The winner has tensors placed elsewhere; this folder does not count those moves.": layer["has_unpaid_moves"],
        f"The range of this layer's saving is widened: {layer['doubt']}.": layer["doubt"],
        f"This is not the best plan, which failed in the replay: {layer['fallback']}.": layer["fallback"],
    }
    return [note for note, holds in notes.items() if holds]


def model_notes(folder: Folder, layers: pl.DataFrame) -> list[str]:
    """What a reader of this folder's totals should know."""
    statuses = folder.left_out["status"]
    cases = {
        "failed, and no total has {them}": (statuses == "failed").sum(),
        "could not be tuned": (statuses == "skipped").sum(),
        "had no config to compare with, so no saving is counted for {them}": layers["baseline"].null_count(),
        "ran a config that the input does not record, so ttnn's own choice is our guess": (
            layers["baseline"] == "guessed"
        ).sum(),
        "ran a config that is a hazard, or that ttnn now refuses": layers["baseline_problem"].count(),
        "won with tensors placed elsewhere, and this folder does not count those moves": layers[
            "has_unpaid_moves"
        ].sum(),
        "fell back from the best plan, which failed in the replay": layers["fallback"].count(),
        "became slower, for the sake of other calls or of the limits that were set": (layers["saved_ns"] < 0).sum(),
    }
    return [
        f"{counted(int(count), 'layer')} {text.format(them='it' if count == 1 else 'them')}."
        for text, count in cases.items()
        if count
    ] + list(folder.notes)


def profile_blocks(folder: Folder) -> list[Block]:
    if not folder.profiled or not folder.profiled.all_ops_ns:
        return []
    all_ops, matmuls = map(duration, folder.profiled)
    return [
        Text(
            "plain", f"Measured: matmuls are {matmuls} of {all_ops} of kernel time ({folder.profiled.matmul_share:.1%})"
        )
    ]


def left_out_blocks(left_out: pl.DataFrame, *, with_run: bool, top: int) -> list[Block]:
    labels = ("run", "name", "scenario", "place") if with_run else ("name", "scenario", "place")
    items = [
        (", ".join(row[label] for label in labels if row[label]), f"{row['status']}: {row['error']}")
        for row in left_out.iter_rows(named=True)
    ]
    return [Text("heading", "Left out"), *first_items(items, top)] if items else []
