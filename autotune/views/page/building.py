"""Putting the page together. Users' text is in the escaped title and in the packed data, and nowhere else."""

import base64
import gzip
import json
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import polars as pl
from jinja2 import Environment
from plotly.offline import get_plotlyjs

from autotune.support.text import printable
from autotune.support.units import duration
from autotune.support.wording import NOTHING_LEGEND, RANGE_LEGEND, WEAK_LEGEND, counted, may_be_nothing
from autotune.views.answers import answer_blocks, first_to_change, saving
from autotune.views.blocks import Text
from autotune.views.configs import BLOCKING
from autotune.views.figures import Record, interval, predicted, ratio, shape, title
from autotune.views.layers import MODEL, model_name
from autotune.views.model_view import baseline_words, left_out_blocks, profile_blocks, total_blocks
from autotune.views.page.details import details
from autotune.views.sources import Sources
from autotune.views.terms import TERMS
from autotune.views.views import ROWS_SHOWN, compared_blocks, heading, layer_notes, notes
from cost_models.errors import InputError
from cost_models.problem.hardware import BOARD_OF_CHIP
from cost_models.vocabulary import ChipName, Family

MAX_LAYERS = 20_000
RUNNERS_UP_SHOWN = 3
TRIALS_DRAWN = 200_000  # in all; a workload gets its share of them, within the next bounds
TRIALS_DRAWN_EACH = (20, 3_000)
SCRIPTS = ("elements", "charts", "model_charts", "workload_charts", "cores", "flow", "list", "page")


def page(sources: Sources, chosen: Record | None, *, top: int | None) -> str:
    """The whole page, open at the `chosen` layer."""
    if sources.layers.height > MAX_LAYERS:
        raise InputError(
            f"{sources.layers.height:,} layers are past the limit of {MAX_LAYERS:,} for a page; write .parquet or .csv"
        )
    data = _summary(sources, top or ROWS_SHOWN) | _lists(sources)
    # The first run's models come first, and the chosen layer is one of theirs.
    models = sources.totals.select(MODEL).rows()
    data["opening"] = (
        {"model": models.index(tuple(chosen[name] for name in MODEL)), "layer": chosen["layer"]}
        if chosen
        else {"model": 0}
    )
    text = json.dumps(data, default=vars, separators=(",", ":"), allow_nan=False)
    template = Environment(autoescape=True).from_string(_asset("page.html"))
    return template.render(
        title=printable(heading(sources)),
        legends=(RANGE_LEGEND, WEAK_LEGEND, NOTHING_LEGEND),
        style=_asset("page.css"),
        plotly=get_plotlyjs(),
        script="\n".join(_asset(f"{name}.js") for name in SCRIPTS),
        data=base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode(),
    )


def _asset(name: str) -> str:
    return files("autotune.views.page").joinpath(name).read_text(encoding="utf-8")


def _summary(sources: Sources, top: int) -> dict[str, Any]:
    layers, totals = sources.layers, sources.totals
    stamps = layers.select("run", "calibration", "seed").unique(maintain_order=True).rows()
    return {
        "stamps": [f"{run}: calibration {calibration}, seed {seed}" for run, calibration, seed in stamps],
        "notes": [Text("note", note, "Note") for note in notes(sources)],
        "alternatives": (
            [Text("heading", "Totals"), *total_blocks(layers, totals, top=top)] if totals.height > 1 else []
        )
        + compared_blocks(sources, top),
        "leftOut": left_out_blocks(sources.left_out, with_run=not sources.is_one_run, top=MAX_LAYERS),
        "knobs": list(BLOCKING),
        "terms": TERMS,
        "families": list(Family),
    }


def _lists(sources: Sources) -> dict[str, Any]:
    """Models, each with its layers; a layer names its workload by a place in `workloads`."""
    fewest, most = TRIALS_DRAWN_EACH
    drawn = min(max(TRIALS_DRAWN // max(sources.layers.height, 1), fewest), most)
    workloads: list[dict[str, Any]] = []
    starts = {}
    for folder in sources.folders:
        starts[folder.label] = len(workloads)
        workloads += details(sources, folder, runners_up=RUNNERS_UP_SHOWN, trials_drawn=drawn)
    layers = sources.layers if sources.matched is None else sources.matched
    layers = layers.with_columns(
        workload=pl.col("run").replace_strict(starts, return_dtype=pl.Int64) + pl.col("number") - 1
    )
    own_layers, own_terms = (frame.partition_by(MODEL, as_dict=True) for frame in (layers, sources.terms))
    profiles = {folder.label: profile_blocks(folder) for folder in sources.folders}
    models = []
    for total in sources.totals.iter_rows(named=True):
        key = tuple(total[name] for name in MODEL)
        models.append(
            {
                "name": model_name(total, with_run=not sources.is_one_run),
                "answers": answer_blocks(own_layers[key], total),
                "firstLayer": first_to_change(own_layers[key])["layer"],
                "figures": list(_figures(total, baseline_words(own_layers[key]))),
                "profile": profiles[total["run"]],
                "terms": own_terms.get(key, sources.terms.clear()).select("term", "time_share").rows(),
                "layers": list(map(_layer, _named_apart(own_layers[key]).iter_rows(named=True))),
            }
        )
    return {"models": models, "workloads": workloads}


def _figures(total: Record, baseline: str) -> Iterator[tuple[str, str, str, str]]:
    """Each card's label, figure, small print and style."""
    span = interval(total["predicted_low_ns"], total["predicted_high_ns"])
    moves = f", and {duration(total['move_ns'])} of moves" if total["move_ns"] else ""
    yield "Predicted, tuned", predicted(total["predicted_ns"], total["extrapolated"]), span + moves, ""
    if total["speedup"] and total["baseline_extrapolated"] is not None:
        yield "Predicted, baseline", predicted(total["baseline_ns"], total["baseline_extrapolated"]), baseline, ""
        is_sure = total["saved_ns"] > 0 and not may_be_nothing(total)
        yield "Predicted speed-up", ratio(total["speedup"]), saving(total), "saving" * is_sure
    if total["measured_ns"] is not None:
        part = f"{total['layers_measured']:,} of {counted(total['layers'], 'layer')}"
        yield "Measured, before tuning", duration(total["measured_ns"]), part, ""
    yield "Matmuls", counted(total["layers"], "layer"), f"{counted(total['calls'], 'call')} on {total['device']}", ""


def _named_apart(layers: pl.DataFrame) -> pl.DataFrame:
    """Layers that share a name are told apart by their places in the input, and failing that by a number."""
    name = pl.col("name")
    has_places = pl.col("place").n_unique().over(name) > 1
    for mark, is_alike in (
        (pl.col("place"), has_places),
        (pl.int_range(1, pl.len() + 1).over(name), name.is_duplicated()),
    ):
        layers = layers.with_columns(name=pl.when(is_alike).then(pl.format("{} ({})", name, mark)).otherwise(name))
    return layers


def _layer(row: Record) -> dict[str, Any]:
    kept = ("layer", "workload", "number", "count", "family", "bottleneck", "extrapolated", "baseline_extrapolated")
    totals = ("total_ns", "baseline_total_ns", "measured_total_ns", "before_total_ns", "after_total_ns", "saved_ns")
    return {name: row[name] for name in (*kept, *totals, "speedup", "time_share", "predicted_error", "doubt")} | {
        "name": title(row),
        "shape": shape(row),
        "low": row["count"] * row["predicted_low_ns"],
        "high": row["count"] * row["predicted_high_ns"],
        "saving": saving(row),
        "may_be_nothing": may_be_nothing(row),
        "match": row.get("match"),
        "speedup_over_first": row.get("time_ratio") and 1 / row["time_ratio"],
        "notes": [Text("note", note, "Note") for note in layer_notes(row)],
        "flow": row["a_layout"] and _flow(row),
    }


def _flow(row: Record) -> dict[str, Any]:
    chip = BOARD_OF_CHIP[ChipName.parse(row["chip"], "chip")].chip
    return {
        "layouts": [f"{label}: {row[f'{name}_layout']}" for name, label in (("a", "A"), ("b", "B"), ("out", "Out"))],
        "moves": row["moves"],
        "handsOn": row["hands_on"],
        "l1Bytes": row["l1_used_bytes"] or 0,
        "l1Capacity": chip.l1_bytes - chip.l1_system_bytes,
    }
