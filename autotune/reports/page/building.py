"""Putting the page together. Users' text is in the escaped title and in the packed data, and nowhere else."""

import base64
import gzip
import json
from importlib.resources import files
from typing import Any

import polars as pl
from jinja2 import Environment
from plotly.offline import get_plotlyjs

from autotune.reports.blocks import Record, Text, shape, title
from autotune.reports.configs import BLOCKING
from autotune.reports.layers import MODEL, model_name
from autotune.reports.model_view import baseline_words, left_out_blocks, profile_blocks, total_blocks
from autotune.reports.page.details import details
from autotune.reports.sources import Sources
from autotune.reports.views import ROWS_SHOWN, compared_blocks, heading, notes
from autotune.support.text import printable
from cost_models.errors import InputError

MAX_LAYERS = 20_000
RUNNERS_UP_SHOWN = 3
TRIALS_DRAWN = 200_000  # in all; a workload gets its share of them, within the next bounds
TRIALS_DRAWN_EACH = (20, 3_000)
SCRIPTS = ("elements.js", "charts.js", "model_charts.js", "workload_charts.js", "cores.js", "list.js", "page.js")


def page(sources: Sources, chosen: Record | None, *, top: int | None) -> str:
    """The whole page, open at the `chosen` layer."""
    if sources.layers.height > MAX_LAYERS:
        raise InputError(
            f"{sources.layers.height:,} layers are past the limit of {MAX_LAYERS:,} for a page; write .parquet or .csv"
        )
    data = _summary(sources, top or ROWS_SHOWN) | _lists(sources) | {"chosen": chosen and chosen["layer"]}
    text = json.dumps(data, default=vars, separators=(",", ":"), allow_nan=False)
    template = Environment(autoescape=True).from_string(_asset("page.html"))
    return template.render(
        title=printable(heading(sources)),
        style=_asset("page.css"),
        plotly=get_plotlyjs(),
        script="\n".join(map(_asset, SCRIPTS)),
        data=base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode(),
    )


def _asset(name: str) -> str:
    return files("autotune.reports.page").joinpath(name).read_text(encoding="utf-8")


def _summary(sources: Sources, top: int) -> dict[str, Any]:
    layers, totals = sources.layers, sources.totals
    stamps = layers.select("run", "calibration", "seed").unique(maintain_order=True).rows()
    return {
        "stamps": [f"{run}: calibration {calibration}, seed {seed}" for run, calibration, seed in stamps],
        "notes": notes(sources),
        "alternatives": (
            [Text("heading", "Totals"), *total_blocks(layers, totals, top=top)] if totals.height > 1 else []
        )
        + compared_blocks(sources, top),
        "leftOut": left_out_blocks(sources.left_out, with_run=not sources.is_one_run, top=MAX_LAYERS),
        "knobs": list(BLOCKING),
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
                "total": total,
                "baseline": baseline_words(own_layers[key]),
                "profile": profiles[total["run"]],
                "terms": own_terms.get(key, sources.terms.clear()).select("term", "time_share").rows(),
                "layers": list(map(_layer, own_layers[key].iter_rows(named=True))),
            }
        )
    return {"models": models, "workloads": workloads}


def _layer(row: Record) -> dict[str, Any]:
    kept = ("layer", "workload", "number", "count", "family", "bottleneck", "extrapolated", "baseline_extrapolated")
    times = ("total_ns", "baseline_total_ns", "saved_ns", "measured_total_ns", "speedup", "time_share")
    return {"name": title(row), "shape": shape(row), "time_ratio": row.get("time_ratio")} | {
        name: row[name] for name in (*kept, *times)
    }
