"""What a reader asks first of a model's report: what to change, what that should gain, and how sure that is."""

from collections.abc import Iterator

import polars as pl

from autotune.support.units import duration
from autotune.support.wording import MAY_BE_NOTHING, RANGE_LEGEND, counted, may_be_nothing
from autotune.views.blocks import Block, Items, Text
from autotune.views.figures import Record, speedup, title

MOST_OF_THE_GAIN = 0.8


def first_to_change(layers: pl.DataFrame) -> Record:
    """The layer with the greatest saving or, where none saves anything, the longest."""
    order = (pl.col("saved_ns").fill_null(0).clip(lower_bound=0), "after_total_ns")
    return layers.sort(order, descending=True, maintain_order=True).row(0, named=True)


def answer_blocks(layers: pl.DataFrame, total: Record) -> list[Block]:
    """For the layers of one model, and their row of the totals."""
    first = first_to_change(layers)
    if (first["saved_ns"] or 0) <= 0:
        reason = "no tuned config is predicted to beat the one that it would replace"
        if layers["baseline"].is_null().all():
            return [Text("lead", "Use the tuned configs: ttnn has no default here, so there is no gain to predict.")]
        return [Text("lead", f"Change nothing: {reason}.")]
    answers = {
        "Change first": _what(layers, first),
        "It should gain": _gain(layers, first, total),
        "How sure that is": _certainty(layers, first, total),
    }
    return [Items([(question, " ".join(sentences)) for question, sentences in answers.items()])]


def saving(layer: Record) -> str:
    """A layer's saving over all its calls, in a few words."""
    return "" if layer["saved_ns"] is None else f"saves {duration(layer['saved_ns'])}, a speed-up of {speedup(layer)}"


def _what(layers: pl.DataFrame, first: Record) -> Iterator[str]:
    yield f"{title(first)} (#{first['number']}), to {first['family']} on {first['cores']} cores."
    savings = layers["saved_ns"].fill_null(0).clip(lower_bound=0).sort(descending=True).cum_sum()
    needed = int((savings < MOST_OF_THE_GAIN * savings[-1]).sum()) + 1
    if layers.height > 1:
        share = savings[needed - 1] / savings[-1]
        yield f"Of {counted(layers.height, 'layer')}, the best {needed:,} will give {share:.0%} of the gain."
    if layers["hands_on"].sum():
        yield "Some layers hand their layouts on, so apply them together, with tuned_matmuls.py."


def _gain(layers: pl.DataFrame, first: Record, total: Record) -> Iterator[str]:
    basis = "measured " * (first["measured_ns"] == first["before_ns"])
    yield (
        f"A predicted {duration(first['saved_ns'])} of its {basis}{duration(first['before_total_ns'])}, "
        f"over {counted(first['count'], 'call')}: {first['speedup']:.2f}x."
    )
    if layers.height > 1:
        moves = f", after paying {duration(total['move_ns'])} for moves" * bool(total["move_ns"])
        saved = f"{duration(total['saved_ns'])} of {duration(total['before_ns'])}"
        yield f"All layers together: {saved}, or {total['speedup']:.2f}x{moves}."


def _certainty(layers: pl.DataFrame, first: Record, total: Record) -> Iterator[str]:
    timed = first["timed_ns"] is not None
    yield "A card has timed this config." if timed else "No card has timed this config."
    if first["speedup_low"] is None:
        yield "This folder holds no ranges of its savings; tune again to get them."
        return
    doubt = f", so {MAY_BE_NOTHING}" * may_be_nothing(first)
    yield (
        f"The evidence for it is {first['evidence']}, and its speed-up should lie between {first['speedup_low']:.2f}x "
        f"and {first['speedup_high']:.2f}x{doubt}."
    )
    if first["doubt"]:
        yield f"That range is widened: {first['doubt'].rstrip('.')}."
    if layers.height > 1:
        yield f"All layers: {speedup(total)}."
    yield RANGE_LEGEND
