"""A model's time before and after. The sweep's screen, its change list and the report all start with these words."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from autotune.support.units import duration, size
from autotune.support.wording import RANGE_LEGEND, counted, error_share, saving_marks
from autotune.views.blocks import Block, Table, Text, and_more, table_of
from autotune.views.figures import Record, interval, maybe_duration, ranged, ratio, speedup
from autotune.views.layers import MODEL, of_model
from autotune.views.plans import numerics_changes
from autotune.views.sources import Sources

MODELS_ITEMISED = 6
WASTE_SHOWN = 3
FEW_LAYERS = 4  # a model that decodes with no more is most likely a slice of the real one
_BASELINE_WORDS = {"ran": "the configs that ran", "guessed": "our guess at what ran", "default": "ttnn's defaults"}


def headlines(sources: Sources, *, top: int) -> Iterator[Block]:
    """The headline of each model or, where there are many, a table of them."""
    totals = sources.totals
    if totals.height > MODELS_ITEMISED or not sources.is_one_run:
        yield from totals_blocks(totals, top=top)
        yield from _numerics_blocks(sources.layers)
    else:
        for total in totals.iter_rows(named=True):
            yield from headline(total, of_model(sources.layers, total), sources.name_of(total))
    yield from untuned_phases(sources)
    if totals.height:
        yield basis(sources.layers)


def untuned_phases(sources: Sources) -> Iterator[Block]:
    """The time of each phase that has no call to tune, and so no layers and no headline."""
    for folder in sources.folders:
        idle = folder.totals.filter(pl.col("before_ns") == 0).drop_nulls(["scenario", "model_before_ns"])
        run = "" if sources.is_one_run else f" in {folder.label}"
        for scenario, time_ns in idle.select("scenario", "model_before_ns").iter_rows():
            yield Text("lead", f"Predicted model time of {scenario}{run}: {duration(time_ns)}, with no call to tune")


def headline(total: Record, layers: pl.DataFrame, name: str) -> Iterator[Block]:
    """One row of the totals in words. `layers` are that model's."""
    of = f" of {name}" if name else ""
    change = f"{duration(total['before_ns'])} -> {duration(total['after_ns'])}, {speedup(total) or 'no calls'}"
    if total["model_before_ns"]:
        times = f"{duration(total['model_before_ns'])} -> {duration(total['model_after_ns'])}"
        yield Text("lead", f"Predicted model time{of}: {times}, {speedup(total, 'model_')}")
        details = [*_model_ranges(total), f"The tuned calls are {total['tuned_share']:.0%} of it: {change}."]
    else:
        subject = "time in the tuned calls" if layers["m"].has_nulls() else "matmul time"
        yield Text("lead", f"Predicted {subject}{of}: {change}")
        details = []
    yield from _numerics_blocks(layers)
    yield from (Text("plain", f"  {sentence}") for sentence in (*details, *_details(total, layers)))


def _model_ranges(total: Record) -> Iterator[str]:
    ends = {when: (total[f"model_{when}_low_ns"], total[f"model_{when}_high_ns"]) for when in ("before", "after")}
    if ranges := [f"{interval(low, high)} {when}" for when, (low, high) in ends.items() if low != high]:
        yield f"It should take {', and '.join(ranges)}."


def _details(total: Record, layers: pl.DataFrame) -> Iterator[str]:
    if total["saved_ns"]:
        moves = f", after paying {duration(total['move_ns'])} for moves" if total["move_ns"] else ""
        yield f"That saves {ranged(total, 'saved')}{moves}."
    if (
        total["has_change_list"]
        and (alone_ns := total["alone_ns"])
        and duration(alone_ns) != duration(total["after_ns"])
    ):
        gain = f"{duration(alone_ns)}, {ratio(total['before_ns'] / alone_ns)}"
        if model_ns := total["model_before_ns"]:
            gain += f", or {ratio(model_ns / (model_ns - total['before_ns'] + alone_ns))} for the model"
        yield f"With no edit, and so with the weights as they are given: {gain}."
        if alone_ns < total["after_ns"]:
            yield _why_edits_lose(layers)
    if saved := total["weight_bytes_saved"]:
        yield f"Other formats make its weights {size(abs(saved))} {'smaller' if saved > 0 else 'larger'}."
    if total["tokens_per_s_before"]:
        rates = (
            f"{total['tokens_per_s_before']:,.1f} -> {total['tokens_per_s_after']:,.1f} tokens a second for each user"
        )
        context = f" at a context of {total['context_len']:,}" if total["context_len"] else ""
        yield f"{rates}{context}, in device time only."
        if total["decode_layers"] <= FEW_LAYERS:
            depth = counted(total["decode_layers"], "layer")
            yield f"That is for {depth} with attention. If the real model has more, scale it with --repeat PATTERN=N."
    if total["no_total"]:
        yield f"{total['no_total']} They are: {total['unpriced']}."
    elif total["unpriced"]:
        yield f"Not priced, and so in no total: {total['unpriced']}."


def _why_edits_lose(layers: pl.DataFrame) -> str:
    if layers.filter(pl.col("changed") == 1, pl.col("alone_ns") < pl.col("after_ns")).is_empty():
        return "That is faster, since it also reaches the calls that must be changed by hand."
    return "So converting the weights costs these calls some of their gain, for a greater one in the other phases."


def _numerics_blocks(layers: pl.DataFrame) -> Iterator[Block]:
    """A gain that changes the model's values says so at once."""
    rows = layers.filter(pl.col("given").is_not_null(), pl.col("changed").ne_missing(0)).iter_rows(named=True)
    changed = [(changes, row["predicted_error"]) for row in rows if (changes := numerics_changes(row))]
    if changed:
        counts = Counter(change for changes, _ in changed for change in changes)
        listed = ", ".join(f"{change} in {counted(count, 'layer')}" for change, count in counts.most_common())
        errors = [error for _, error in changed if error]
        bound = f" A matmul's predicted error is at most {error_share(max(errors))}." if errors else ""
        yield Text("warning", f"{listed}.{bound} Check the model's accuracy.", "This needs other numerics:")


def basis(layers: pl.DataFrame) -> Text:
    """What the times before and after rest on."""
    present = [words for role, words in _BASELINE_WORDS.items() if (layers["baseline"] == role).any()]
    predicted = f"predicted for {', else '.join(present) or 'the tuned configs'}"
    text = f"Before is {predicted}. After is predicted, with any moves."
    if measured := layers["is_measured"].sum():
        others = f", and otherwise {predicted}" if measured < layers.height else ""
        text = (
            f"Before is measured for {measured:,} of {counted(layers.height, 'layer')}{others}. "
            "After is that, less the share that is predicted to be saved."
        )
    return Text("aside", f"{text} {RANGE_LEGEND}")


def totals_blocks(totals: pl.DataFrame, *, top: int) -> Iterator[Block]:
    """Several models, a row each."""
    keys = [name for name in MODEL if totals[name].n_unique() > 1] or ["run"]
    titles = [{"device": "board"}.get(name, name) for name in keys]
    rows = [
        {title: total[name] or "" for title, name in zip(titles, keys, strict=True)}
        | {
            "model before": maybe_duration(total["model_before_ns"]),
            "model after": maybe_duration(total["model_after_ns"]),
            "model speed-up": ratio(total["model_speedup"]),
            "layers": f"{total['layers']:,}",
            "before": duration(total["before_ns"]),
            "after": duration(total["after_ns"]),
            "saved": maybe_duration(total["saved_ns"]) + saving_marks(total),
            "speed-up": ratio(total["speedup"]),
        }
        for total in totals.head(top).iter_rows(named=True)
    ]
    if rows:
        yield table_of(rows, words=titles, spare=["saved", "layers"], keys=len(keys))
        yield Text("aside", "These are alternatives, so they have no sum. Before and after are of the tuned calls.")
        yield from and_more(totals.height - top, "`autotune report --top N` shows more")


def kinds_table(ops: pl.DataFrame) -> Table:
    """One model's time by kind of op, with a bar for each."""
    times = (pl.col("before_ns", "after_ns") * pl.col("count")).sum()
    kinds = ops.drop_nulls("before_ns").group_by("kind").agg(times, pl.sum("count"))
    kinds = kinds.sort("before_ns", "kind", descending=[True, False])
    rows = [
        {
            "kind of op": kind["kind"],
            "calls": f"{kind['count']:,}",
            "before": duration(kind["before_ns"]),
            "share": f"{kind['before_ns'] / kinds['before_ns'].sum():.0%}",
            "after": duration(kind["after_ns"]),
        }
        for kind in kinds.iter_rows(named=True)
    ]
    return table_of(rows, spare=["calls"], bars=kinds.select("before_ns", "after_ns").rows())


def waste_blocks(ops: pl.DataFrame) -> Iterator[Block]:
    """The ops that were not tuned, and that plainly take longer than they need."""
    wasteful = (
        ops.drop_nulls("waste")
        .group_by(*MODEL, pl.coalesce("name", "op"), "waste", maintain_order=True)
        .agg(pl.sum("count"), lost_ns=(pl.col("waste_ns") * pl.col("count")).sum())
    )
    for op in wasteful.sort("lost_ns", descending=True, maintain_order=True).head(WASTE_SHOWN).iter_rows(named=True):
        cost = f"about {duration(op['lost_ns'])} over {counted(op['count'], 'call')}"
        yield Text("note", f"{op['name']}, {cost}. {op['waste']}", "Waste in")
    yield from and_more(wasteful.height - WASTE_SHOWN, "see `waste` in ops.parquet")
