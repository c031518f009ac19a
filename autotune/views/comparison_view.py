"""Runs, boards or calibrations against the first of them."""

from collections.abc import Iterator

import polars as pl

from autotune.support.wording import counted
from autotune.tables import columns
from autotune.views.blocks import Block, ShownColumn, Table, Text, first_items
from autotune.views.figures import predicted, ratio, shape, title
from autotune.views.layers import MODEL
from autotune.views.matching import SHAPE, WORKLOAD
from autotune.views.model_view import key_columns

_PLAN = [column.name for column in columns.PLAN]
_PLACEMENT = [name for name in WORKLOAD if name.endswith("_memory") or "_shard_" in name]
_NUMERICS = [name for name in WORKLOAD if name not in (*SHAPE, *_PLACEMENT)]


def _pairs(matched: pl.DataFrame) -> pl.DataFrame:
    """The paired rows of the later sides, each with its partner's columns as `..._first`."""
    is_first = pl.col("side") == matched["side"][0]
    return matched.filter(~is_first).join(matched.filter(is_first), on="match", suffix="_first", maintain_order="left")


def _differ(*names: str) -> pl.Expr:
    return pl.any_horizontal(pl.col(name).ne_missing(pl.col(f"{name}_first")) for name in names)


def comparison_blocks(matched: pl.DataFrame, *, top: int) -> list[Block]:
    first, pairs = matched["side"][0], _pairs(matched)
    blocks: list[Block] = [Text("heading", f"Matched layers against {first}")]
    if pairs.is_empty():
        return [*blocks, Text("plain", "No layers match in name and shape, or in all but the name.")]
    ratios = f"Times are predicted, for as many calls as {first} has. A speed-up above 1 is faster than {first}."
    return [
        *blocks,
        *_verdicts(pairs),
        _sums(pairs, top),
        _moves(matched, pairs, top),
        Text("aside", ratios + _more(pairs, top)),
    ]


def _verdicts(pairs: pl.DataFrame) -> Iterator[Block]:
    """Which of two sides is the faster."""
    for (side, first), own in pairs.group_by("side", "side_first", maintain_order=True):
        times = {first: own["total_ns_first"].sum(), side: (own["count_first"] * own["predicted_ns"]).sum()}
        (faster, least_ns), (slower, most_ns) = sorted(times.items(), key=lambda each: each[1])
        if least_ns:
            verdict = f"{faster} is predicted to be {ratio(float(most_ns) / float(least_ns))} as fast as {slower}"
            yield Text("lead", f"{verdict}, over the {counted(own.height, 'layer')} that they share.")


def _more(pairs: pl.DataFrame, top: int) -> str:
    count = pairs["match"].n_unique()
    return f" These {top:,} of {count:,} layers change most; raise --top for more." * (count > top)


def _sums(pairs: pl.DataFrame, top: int) -> Table:
    """Each later side against the first, over the layers that the two share in one model."""
    rows = (
        pairs.group_by("side", *(f"{name}_first" for name in MODEL), maintain_order=True)
        .agg(
            pl.col("side_first").first(),
            pl.col("extrapolated", "extrapolated_first").max(),
            matched=pl.len(),
            new_winners=_differ(*_PLAN).sum(),
            before=pl.col("total_ns_first").sum(),
            after=(pl.col("count_first") * pl.col("predicted_ns")).sum(),
        )
        .filter(pl.int_range(pl.len()).over("side") < top)
    )
    models = [f"{name}_first" for name in MODEL if rows[f"{name}_first"].n_unique() > 1]
    sums = rows.to_dicts()
    return Table(
        [
            ShownColumn("", [", ".join(row[name] for name in ("side", *models) if row[name]) for row in sums], False),
            ShownColumn("matched", [f"{row['matched']:,}" for row in sums]),
            ShownColumn("other winner", [f"{row['new_winners']:,}" for row in sums], spare=1),
            ShownColumn("predicted", [predicted(row["after"], row["extrapolated"]) for row in sums]),
            ShownColumn(
                f"in {sums[0]['side_first']}", [predicted(row["before"], row["extrapolated_first"]) for row in sums]
            ),
            ShownColumn("speed-up", [ratio(row["before"] / row["after"] if row["after"] else None) for row in sums]),
        ]
    )


def _moves(matched: pl.DataFrame, pairs: pl.DataFrame, top: int) -> Table:
    """The layers whose time changes most, with a column for each side."""
    change = (pl.col("count_first") * pl.col("predicted_ns") - pl.col("total_ns_first")).abs()
    numbers = pairs.sort(change, descending=True, maintain_order=True)["match"].unique(maintain_order=True).head(top)
    found = matched.filter(pl.col("match").is_in(numbers.to_list())).to_dicts()
    cells = {(row["side"], row["match"]): row for row in found}
    first, *others = sides = matched["side"].unique(maintain_order=True).to_list()
    references = [cells[first, number] for number in numbers]
    shown = [
        *key_columns(references),
        ShownColumn("MxKxN", [shape(row) * bool(row["name"]) for row in references], spare=2),
    ]
    if matched["scenario"].n_unique() > 1:
        shown.append(ShownColumn("scenario", [row["scenario"] or "" for row in references], False))
    shown.append(ShownColumn("calls", [f"{row['count']:,}" for row in references], spare=1))
    for side in sides:
        couples = [(reference["count"], cells.get((side, reference["match"]))) for reference in references]
        times = [predicted(count * row["predicted_ns"], row["extrapolated"]) if row else "" for count, row in couples]
        shown.append(ShownColumn(side, times))
        if side in others:
            shown.append(ShownColumn("speed-up", [ratio(1 / row["time_ratio"]) if row else "" for _, row in couples]))
    return Table([each for each in shown if any(each.cells)], keys=2)


def unmatched_blocks(matched: pl.DataFrame, *, top: int) -> list[Block]:
    """Those of the first side that any other lacks, and those of the others that the first lacks."""
    first, *others = matched["side"].unique(maintain_order=True).to_list()
    present = set(matched.select("side", "match").iter_rows())
    items = []
    for row in matched.select("side", "number", "match", "name", *SHAPE).iter_rows(named=True):
        partners = others if row["side"] == first else [first]
        if lacking := [side for side in partners if row["match"] is None or (side, row["match"]) not in present]:
            items.append((f"{row['side']} #{row['number']} {title(row)}", f"{shape(row)}, not in {', '.join(lacking)}"))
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
            (_PLACEMENT, "their times here leave out any moves"),
        ):
            if changed := [name for name in names if pairs.select(_differ(name).any()).item()]:
                count = counted(pairs.filter(_differ(*changed)).height, "matched layer")
                notes.append(f"{first} and {side} differ in {', '.join(changed)} for {count}: {meaning}.")
    return notes
