"""Putting the page together. Users' text is in the escaped title and in the packed data, and nowhere else."""

import base64
import gzip
import json
from importlib.resources import files
from typing import Any

from jinja2 import Environment
from plotly.offline import get_plotlyjs

from autotune.support.text import printable
from autotune.views.blocks import Text, noted
from autotune.views.figures import Record
from autotune.views.headline import totals_blocks, untuned_phases
from autotune.views.layers import BASELINE_ROLES, MODEL
from autotune.views.model_view import LAYER_WORDS, left_out_blocks
from autotune.views.page.details import details
from autotune.views.page.models import SORT_KEYS, models
from autotune.views.sources import Sources
from autotune.views.terms import TERMS
from autotune.views.views import ROWS_SHOWN, compared_blocks, heading, notes
from cost_models.errors import InputError
from cost_models.vocabulary import Family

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
    data = _summary(sources, top or ROWS_SHOWN) | _lists(sources, top)
    # The first run's models come first, and the chosen layer is one of theirs.
    keys = sources.totals.select(MODEL).rows()
    data["opening"] = (
        {"model": keys.index(tuple(chosen[name] for name in MODEL)), "layer": chosen["layer"]}
        if chosen
        else {"model": 0}
    )
    text = json.dumps(data, default=vars, separators=(",", ":"), allow_nan=False)
    template = Environment(autoescape=True).from_string(_asset("page.html"))
    return template.render(
        title=printable(heading(sources)),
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
    alternatives = [Text("heading", "Totals"), *totals_blocks(totals, top=top)] if totals.height > 1 else []
    return {
        "stamps": [f"{run}: calibration {calibration}, seed {seed}" for run, calibration, seed in stamps],
        "notes": noted(notes(sources)),
        "alternatives": [*alternatives, *untuned_phases(sources), *compared_blocks(sources, top)],
        "leftOut": left_out_blocks(sources.left_out, with_run=not sources.is_one_run, top=MAX_LAYERS),
        "columns": [{"title": title, "key": key, "isText": title in LAYER_WORDS} for title, key in SORT_KEYS.items()],
        "terms": TERMS,
        "baselines": BASELINE_ROLES,
        "families": list(Family),
    }


def _lists(sources: Sources, top: int | None) -> dict[str, Any]:
    """Models, each with its layers; a layer names its workload by a place in `workloads`."""
    fewest, most = TRIALS_DRAWN_EACH
    drawn = min(max(TRIALS_DRAWN // max(sources.layers.height, 1), fewest), most)
    workloads: list[dict[str, Any]] = []
    starts = {}
    for folder in sources.folders:
        starts[folder.label] = len(workloads)
        workloads += details(sources, folder, runners_up=RUNNERS_UP_SHOWN, trials_drawn=drawn)
    return {"models": list(models(sources, starts, top=top or MAX_LAYERS)), "workloads": workloads}
