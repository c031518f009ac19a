"""A model's total, and where its time goes."""

from collections.abc import Sequence

import polars as pl

from autotune.results.folders import Folder
from autotune.support.units import duration
from autotune.support.wording import (
    DOUBT_LEGEND,
    NOTHING_LEGEND,
    WEAK_LEGEND,
    counted,
    error_share,
    may_be_nothing,
    saving_marks,
)
from autotune.views.answers import saving
from autotune.views.blocks import Block, ShownColumn, Table, Text, first_items
from autotune.views.figures import Record, interval, maybe_duration, predicted, ratio, shape, title
from autotune.views.layers import MODEL, model_name, of_model

MODELS_ITEMISED = 6
_BASELINE_WORDS = {"ran": "the configs that ran", "guessed": "our guess at what ran", "default": "ttnn's defaults"}


def baseline_words(layers: pl.DataFrame) -> str:
    present = [words for role, words in _BASELINE_WORDS.items() if (layers["baseline"] == role).any()]
    return ", else ".join(present) or "no baseline"


def breakdown_blocks(layers: pl.DataFrame, totals: pl.DataFrame, terms: pl.DataFrame, *, top: int) -> list[Block]:
    """The layers of each model. Where there are many alternatives, one list has them all."""
    blocks: list[Block] = []
    if totals.height > MODELS_ITEMISED:
        blocks += [Text("heading", "The longest layers"), *_layer_blocks(layers, top=top)]
    for total in totals.iter_rows(named=True) if totals.height <= MODELS_ITEMISED else ():
        name = f": {model_name(total, with_run=False)}" * (totals.height > 1)
        blocks += [Text("heading", f"Where the time goes{name}"), *_layer_blocks(of_model(layers, total), top=top)]
        shares = of_model(terms, total).filter(pl.col("time_share") >= 0.005).select("term", "time_share").rows()
        if shares:
            blocks.append(
                Text("plain", f"By cycle term: {', '.join(f'{term} {share:.0%}' for term, share in shares)}.")
            )
    return blocks


def legend(layers: pl.DataFrame) -> Text:
    text = f"Times are for all calls, and predicted unless called measured. Baseline: {baseline_words(layers)}."
    marks = {
        "A measured layer saves its measured time, times the share that is predicted.": (
            layers["measured_ns"] == layers["before_ns"]
        ).any(),
        WEAK_LEGEND: 1 in layers["extrapolated"] or 1 in layers["baseline_extrapolated"],
        NOTHING_LEGEND: any(map(may_be_nothing, layers.iter_rows(named=True))),
        DOUBT_LEGEND: layers["doubt"].count(),
    }
    return Text("aside", " ".join([text, *(mark for mark, is_used in marks.items() if is_used)]))


def total_blocks(layers: pl.DataFrame, totals: pl.DataFrame, *, top: int) -> list[Block]:
    if totals.height == 1:
        return _total_sentences(totals.row(0, named=True), baseline_words(layers))
    rows = totals.head(top).to_dicts()
    keys = [name for name in MODEL if totals[name].n_unique() > 1]
    columns = [
        *(ShownColumn({"device": "board"}.get(name, name), [row[name] or "" for row in rows], False) for name in keys),
        ShownColumn("layers", [f"{row['layers']:,}" for row in rows], spare=3),
        ShownColumn("predicted", [predicted(row["predicted_ns"], row["extrapolated"]) for row in rows]),
        ShownColumn("range", [interval(row["predicted_low_ns"], row["predicted_high_ns"]) for row in rows], spare=4),
        ShownColumn("baseline", [predicted(row["baseline_ns"], row["baseline_extrapolated"]) for row in rows], spare=1),
        ShownColumn("saved", [_saved(row) for row in rows], spare=2),
        ShownColumn("speed-up", [ratio(row["speedup"]) for row in rows]),
        ShownColumn("measured", [_measured(row) for row in rows]),
    ]
    shown = f" The first {top:,} of {totals.height:,} are shown; raise --top for more." * (totals.height > top)
    return [
        Table([each for each in columns if any(each.cells)], keys=len(keys)),
        Text("aside", f"These are alternatives, so they have no sum.{shown}"),
    ]


def _saved(row: Record) -> str:
    return maybe_duration(row["saved_ns"]) + saving_marks(row)


def _measured(total: Record) -> str:
    is_partial = 0 < total["layers_measured"] < total["layers"]
    part = f" ({total['layers_measured']:,} of {total['layers']:,} layers)" if is_partial else ""
    return maybe_duration(total["measured_ns"]) + part


def _total_sentences(total: Record, baseline: str) -> list[Block]:
    tuned = predicted(total["predicted_ns"], total["extrapolated"])
    text = f"Predicted total, tuned: {tuned} ({interval(total['predicted_low_ns'], total['predicted_high_ns'])})"
    text += f", and {duration(total['move_ns'])} of moves," if total["move_ns"] else ""
    blocks: list[Block] = [Text("lead", f"{text} for {counted(total['calls'], 'call')} on {total['device']}.")]
    if total["speedup"] and total["baseline_extrapolated"] is not None:
        before = predicted(total["baseline_ns"], total["baseline_extrapolated"])
        blocks.append(Text("plain", f"Predicted with {baseline}: {before}."))
    if total["measured_ns"] is not None:
        blocks.append(Text("plain", f"Measured before tuning: {_measured(total)}."))
    if total["speedup"] and total["baseline_extrapolated"] is not None:
        blocks.append(Text("plain", f"Tuning {saving(total)}."))
    return blocks


def _layer_blocks(layers: pl.DataFrame, *, top: int) -> list[Block]:
    ranked = layers.sort("total_ns", descending=True, maintain_order=True)
    rows, rest = ranked.head(top).to_dicts(), ranked.slice(top)
    is_one_model = layers.n_unique(MODEL) == 1
    columns = [
        *key_columns(rows),
        ShownColumn("of", [model_name(row, with_run=False) * (not is_one_model) for row in rows], False),
        ShownColumn("MxKxN", [shape(row) * bool(row["name"]) for row in rows], spare=2),
        ShownColumn("calls", [f"{row['count']:,}" for row in rows], spare=1),
        ShownColumn("predicted", [predicted(row["total_ns"], row["extrapolated"]) for row in rows]),
        ShownColumn("range", [_total_interval(row) for row in rows], spare=5),
        ShownColumn("share", [f"{row['time_share'] or 0:.0%}" * is_one_model for row in rows]),
        ShownColumn(
            "baseline", [predicted(row["baseline_total_ns"], row["baseline_extrapolated"]) for row in rows], spare=3
        ),
        ShownColumn("saved", [_saved(row) for row in rows]),
        ShownColumn("speed-up", [ratio(row["speedup"]) for row in rows], spare=1),
        ShownColumn("measured", [maybe_duration(row["measured_total_ns"]) for row in rows]),
        ShownColumn(
            "error", [error_share(row["predicted_error"]) if row["predicted_error"] else "" for row in rows], spare=3
        ),
        ShownColumn("bottleneck", [row["bottleneck"] for row in rows], False, spare=4),
    ]
    blocks: list[Block] = [Table([each for each in columns if any(each.cells)], keys=2)]
    if rest.height:
        share = f", with {rest['time_share'].sum():.0%} of the time" * is_one_model
        blocks.append(Text("aside", f"And {rest.height:,} more{share}; raise --top to see them."))
    return blocks


def key_columns(rows: Sequence[Record]) -> list[ShownColumn]:
    return [ShownColumn("#", [str(row["number"]) for row in rows]), ShownColumn("layer", list(map(title, rows)), False)]


def _total_interval(row: Record) -> str:
    return interval(row["count"] * row["predicted_low_ns"], row["count"] * row["predicted_high_ns"])


def model_notes(folder: Folder, layers: pl.DataFrame) -> list[str]:
    """What a reader of this folder's totals should know."""
    statuses = folder.left_out["status"]
    cases = {
        "failed, and no total has {them}": (statuses == "failed").sum(),
        "could not be modelled, and no total has {them}": (statuses == "skipped").sum(),
        "had no config to compare with, so no saving is counted for {them}": layers["baseline"].null_count(),
        "ran a config that is a hazard, or that ttnn now refuses": layers["baseline_problem"].count(),
        "won with tensors placed elsewhere, and this folder of format 1 does not count those moves": (
            layers.filter(pl.col("predicted_error").is_null())["moves_tensors"].sum()
        ),
        "fell back from the best plan, which failed when the script was replayed": layers["fallback"].count(),
        "came out slower than a baseline that the search may not pick": (
            layers.filter(pl.col("hands_on").sum() == 0)["speedup"] < 1 - 1e-9
        ).sum(),
    }
    return [
        f"{counted(int(count), 'layer')} {text.format(them='it' if count == 1 else 'them')}."
        for text, count in cases.items()
        if count
    ] + list(folder.notes)


def profile_blocks(folder: Folder) -> list[Block]:
    if not folder.profiled or not folder.profiled.all_ops_ns:
        return []
    matmul_ns, all_ops_ns = folder.profiled.matmul_ns, folder.profiled.all_ops_ns
    return [
        Text("plain", f"Matmul is {matmul_ns / all_ops_ns:.0%} of the {duration(all_ops_ns)} measured for all ops.")
    ]


def left_out_blocks(left_out: pl.DataFrame, *, with_run: bool, top: int) -> list[Block]:
    labels = ("run",) * with_run + ("name", "scenario", "place")
    items = [
        (", ".join(row[label] for label in labels if row[label]), f"{row['status']}: {row['error']}")
        for row in left_out.iter_rows(named=True)
    ]
    return [Text("heading", "Left out"), *first_items(items, top)] if items else []
