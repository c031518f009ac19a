"""Runs, boards or calibrations against the first of them."""

from collections.abc import Iterator

import polars as pl

from autotune.support.wording import counted
from autotune.tables import columns
from autotune.views.blocks import Block, Table, Text, first_items, table_of
from autotune.views.figures import predicted, ratio, some
from autotune.views.layers import MODEL, SHAPE
from autotune.views.matching import WORKLOAD

EXCEPTIONS_NAMED = 100

_PLAN = [column.name for column in (*columns.PLAN, *columns.ATTENTION_PLAN)]
_PLACEMENT = [name for name in WORKLOAD if name.endswith("_memory") or "_shard_" in name]
_NUMERICS = [name for name in WORKLOAD if name not in (*SHAPE, *_PLACEMENT)]


def _pairs(matched: pl.DataFrame) -> pl.DataFrame:
    """The paired rows of the later sides, each with its partner's columns as `..._first`."""
    is_first = pl.col("side") == matched["side"][0]
    return matched.filter(~is_first).join(matched.filter(is_first), on="match", suffix="_first", maintain_order="left")


def _differ(*names: str) -> pl.Expr:
    return pl.any_horizontal(pl.col(name).ne_missing(pl.col(f"{name}_first")) for name in names)


def comparison_blocks(matched: pl.DataFrame, *, top: int) -> Iterator[Block]:
    first, calls = matched["side"][0], pl.col("count_first")
    pairs = _pairs(matched).with_columns(own_ns=calls * pl.col("call_ns"), first_ns=calls * pl.col("call_ns_first"))
    yield Text("heading", f"Matched layers against {first}")
    if pairs.is_empty():
        yield Text("plain", "No layers match in name and shape, or in all but the name.")
        return
    yield from _verdicts(pairs)
    yield from (_sums(pairs, top), _layers_table(matched, pairs, top))
    text = (
        f"Times are predicted, with moves, for as many calls as {first} has. A speed-up above 1 is faster than {first}."
    )
    if matched["is_measured"].any():
        text += " No measured time enters them, so that both sides are on one basis."
    if (count := pairs["match"].n_unique()) > top:
        text += f" These {top:,} of {count:,} layers change most; raise --top for more."
    yield Text("aside", text)


def _verdicts(pairs: pl.DataFrame) -> Iterator[Block]:
    """Which of two sides is the faster, and in which layers it is not."""
    for (side, first), own in pairs.group_by("side", "side_first", maintain_order=True):
        times = {first: own["first_ns"], side: own["own_ns"]}
        (faster, fast_ns), (slower, slow_ns) = sorted(times.items(), key=lambda each: each[1].sum())
        if not fast_ns.sum():
            continue
        verdict = (
            f"{faster} is predicted to be {ratio(float(slow_ns.sum()) / float(fast_ns.sum()))} as fast as {slower}"
        )
        yield Text("lead", f"{verdict}, over the {counted(own.height, 'layer')} that they share.")
        losers = own.with_columns(speedup=slow_ns / fast_ns).filter(pl.col("speedup").round(2) < 1).sort("speedup")
        names = [f"{name} ({ratio(speedup)})" for name, speedup in losers.select("title_first", "speedup").iter_rows()]
        yield Text("plain", f"Layers in which {faster} is the slower: {some(names, EXCEPTIONS_NAMED) or 'none'}.")


def _sums(pairs: pl.DataFrame, top: int) -> Table:
    """Each later side against the first, over the layers that the two share in one model."""
    sums = (
        pairs.group_by("side", "side_first", *(f"{name}_first" for name in MODEL), maintain_order=True)
        .agg(
            pl.col("extrapolated", "extrapolated_first").max(),
            pl.col("own_ns", "first_ns").sum(),
            matched=pl.len(),
            new_winners=_differ(*_PLAN).sum(),
        )
        .filter(pl.int_range(pl.len()).over("side") < top)
    )
    models = [f"{name}_first" for name in MODEL if sums[f"{name}_first"].n_unique() > 1]
    rows = [
        {
            "": ", ".join(row[name] for name in ("side", *models) if row[name]),
            "matched": f"{row['matched']:,}",
            "other winner": f"{row['new_winners']:,}",
            "predicted": predicted(row["own_ns"], row["extrapolated"]),
            f"in {row['side_first']}": predicted(row["first_ns"], row["extrapolated_first"]),
            "speed-up": ratio(row["first_ns"] / row["own_ns"] if row["own_ns"] else None),
        }
        for row in sums.iter_rows(named=True)
    ]
    return table_of(rows, spare=["other winner"])


def _layers_table(matched: pl.DataFrame, pairs: pl.DataFrame, top: int) -> Table:
    """The layers whose time changes most, with a column for each side."""
    ranked = pairs.sort((pl.col("own_ns") - pl.col("first_ns")).abs(), descending=True, maintain_order=True)
    has_scenarios = matched["scenario"].n_unique() > 1
    rows = []
    for number in ranked["match"].unique(maintain_order=True).head(top):
        first, *others = matched.filter(pl.col("match") == number).to_dicts()
        row = {
            "layer": first["title"],
            "#": str(first["number"]),
            "shape": first["shape"] if first["name"] else "",
            "scenario": (has_scenarios and first["scenario"]) or "",
            "calls": f"{first['count']:,}",
        }
        for layer in (first, *others):
            row[f"in {layer['side']}"] = predicted(first["count"] * layer["call_ns"], layer["extrapolated"])
            if layer is not first:
                row[f"speed-up of {layer['side']}"] = ratio(1 / layer["time_ratio"])
        rows.append(row)
    return table_of(rows, words=["scenario"], spare=["calls", "shape"])


def unmatched_blocks(matched: pl.DataFrame, *, top: int) -> list[Block]:
    """The layers of the first side that any other lacks, and those of the others that the first lacks."""
    first, *others = matched["side"].unique(maintain_order=True).to_list()
    present = set(matched.select("side", "match").iter_rows())
    items = []
    for row in matched.select("side", "number", "match", "title", "shape").iter_rows(named=True):
        partners = others if row["side"] == first else [first]
        if lacking := [side for side in partners if row["match"] is None or (side, row["match"]) not in present]:
            items.append(
                (f"{row['side']} #{row['number']} {row['title']}", f"{row['shape']}, not in {', '.join(lacking)}")
            )
    return [Text("heading", f"Unmatched layers: {len(items):,}"), *first_items(items, top)] if items else []


def comparison_notes(matched: pl.DataFrame) -> list[str]:
    """Where a ratio is not like for like."""
    notes = []
    for (side, first), pairs in _pairs(matched).group_by("side", "side_first", maintain_order=True):
        if pairs.select(_differ("calibration").any()).item():
            identities = f"{pairs['calibration'][0]} against {pairs['calibration_first'][0]}"
            notes.append(
                f"Run {side} has another calibration than {first} ({identities}), "
                "so a ratio may come from the model's constants alone."
            )
        for names, meaning in (
            (_NUMERICS, "they compute different results"),
            (_PLACEMENT, "their tensors lie elsewhere"),
        ):
            if changed := [name for name in names if pairs.select(_differ(name).any()).item()]:
                count = counted(pairs.filter(_differ(*changed)).height, "matched layer")
                notes.append(f"{first} and {side} differ in {', '.join(changed)} for {count}: {meaning}.")
    return notes
