"""The warnings of picks: each kind once, and a risk that the user already runs as theirs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import polars as pl

from autotune.views.blocks import Block, Text
from autotune.views.figures import Record, some
from cost_models.legality.warnings import oldest_safe_release
from cost_models.problem.releases import NEWEST, Release, nearest_supported


def release_scope(named: Release | None, findings: Iterable[Record]) -> str:
    """The releases that picks are safe on, given the one that was named, if any, and the picks' warnings."""
    if named is None:
        oldest = oldest_safe_release({finding["name"] for finding in findings})
        return f"every ttnn from {oldest} to {NEWEST}"
    nearest = nearest_supported(named)
    return f"ttnn {named}" if nearest == named else f"ttnn {nearest}, the supported release nearest to {named}"


def risk_block(finding: Record, scope: str = "") -> Text:
    text = f"{finding['name']}{scope}: {finding['message']}"
    if finding["name"].startswith("assumed_"):  # this is about the input, and no risk of any call
        return Text("note", text, "Note")
    return Text("note", text, "Your own call already has") if finding["is_own"] else Text("warning", text, "Warning")


def risk_blocks(layers: pl.DataFrame) -> Iterator[Block]:
    """Each kind of warning, in the words that it has for the layer that saves most. Those that picks add come first."""
    kinds: dict[tuple[bool, str], list[tuple[str, Record]]] = defaultdict(list)
    ranked = layers.sort("saved_ns", descending=True, nulls_last=True, maintain_order=True)
    for layer in ranked.select("title", "findings", "baseline").iter_rows(named=True):
        for finding in layer["findings"]:
            if finding["name"] == "large_error" and layer["baseline"] == "ran":
                finding["message"] += "; such a change belongs in the model's source, as no flag alters a call that ran"
            kinds[finding["is_own"], finding["name"]].append((layer["title"], finding))
    for _, found in sorted(kinds.items()):
        yield risk_block(found[0][1], f", for {some([name for name, _ in found])}")
