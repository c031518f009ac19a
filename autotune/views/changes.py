"""The change list: what to edit in the model, the greatest saving first."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from autotune.results.folders import open_folders
from autotune.support.units import duration
from autotune.support.wording import MAY_BE_NOTHING, counted, may_be_nothing
from autotune.views.blocks import Block, ListEntry, Text, and_more
from autotune.views.figures import Record, ranged, some
from autotune.views.headline import headlines
from autotune.views.layers import MODEL, model_name
from autotune.views.markdown import markdown
from autotune.views.risks import risk_blocks
from autotune.views.sources import Sources

KEPT_REASONS_SHOWN = 4
_PARTS = {
    "changed": ("What to change", "saves"),
    "by_hand": ("What to change by hand, which no total counts", "would save"),
    "worth_measuring": ("Worth measuring, and left as it is", "may save"),
}


def changes_markdown(folder: Path) -> str:
    """The text of changes.md for a finished sweep, to paste into a pull request."""
    sources = Sources(open_folders([folder]))
    return markdown(
        [
            Text("heading", "Tuned configs"),
            *headlines(sources, top=sources.totals.height),
            *change_blocks(sources.changes, sources.layers, top=sources.changes.height),
            *risk_blocks(sources.layers),
        ]
    )


def change_blocks(changes: pl.DataFrame, layers: pl.DataFrame, *, top: int) -> Iterator[Block]:
    """The first `top` changes of each status, and why the other layers stay as they are."""
    varied = [name for name in MODEL if layers[name].n_unique() > 1]
    if layers["kept"].count() and changes.filter(pl.col("status") != "worth_measuring").is_empty():
        yield Text("heading", "Change nothing")
    for status, (heading, verb) in _PARTS.items():
        own = changes.filter(status=status)
        if own.height:
            yield Text("heading", heading)
        for number, change in enumerate(own.head(top).iter_rows(named=True), start=1):
            yield _entry(change, number, verb, model_name(change, varied))
        yield from and_more(own.height - top, "changes.md has them all")
    is_listed = pl.col("workload_id").is_in(changes.filter(pl.col("status") != "changed")["workload_id"].to_list())
    kept = layers.drop_nulls("kept").filter(~is_listed).group_by("kept", maintain_order=True).agg("title")
    for reason, names in kept.head(KEPT_REASONS_SHOWN).iter_rows():
        yield Text("aside", f"Left alone: {some(names)}: {reason.rstrip('.')}.")
    yield from and_more(kept.height - KEPT_REASONS_SHOWN, "see `kept` in layers.parquet for the other reasons")


def _entry(change: Record, number: int, verb: str, model: str) -> ListEntry:
    name = change["name"]
    place = f" at {change['place']}" if change["place"] and change["place"] not in name else ""
    scope = f" ({model})" if model and model not in name else ""
    summary = f"{counted(change['count'], 'call')} of {duration(change['after_ns'])}"
    if change["saved_ns"] is not None:
        times = (
            f"{counted(change['count'], 'call')} of {duration(change['before_ns'])} -> {duration(change['after_ns'])}"
        )
        doubt = f"; {MAY_BE_NOTHING}" if may_be_nothing(change) else ""
        summary = f"{verb} {ranged(change, 'saved')}: {times}{doubt}"
    settings = {each["name"]: f"{each['old']} -> {each['new']}" for each in change["settings"]}
    layouts = {name: text for name, text in settings.items() if name.endswith(" layout")}  # these are long
    lines = {
        "Set": ", ".join(f"{name} {text}" for name, text in settings.items() if name not in layouts),
        **{name[0].upper() + name[1:]: text for name, text in layouts.items()},
        "Why": change["reason"],
        "Weight": change["weight"],
        "By hand": change["by_hand"],
        "Evidence": change["weak_evidence"] and f"weak: {change['weak_evidence']}",
        "Doubt": change["doubt"] and f"{change['doubt']}, so the range is widened",
    }
    return ListEntry(
        title=f"{number}. {name}{place}{scope}",
        summary=summary,
        lines=[(label, text) for label, text in lines.items() if text],
        code=change["code"] or "",
        layer=change["layer"],
    )
