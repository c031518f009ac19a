"""What `sweep` shows: where the time can be saved."""

import re
from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from autotune.results.sweeps import Sweep
from autotune.support.text import printable
from autotune.support.units import duration, size
from autotune.support.wording import (
    DOUBT_LEGEND,
    NOTHING_LEGEND,
    RANGE_LEGEND,
    WEAK_LEGEND,
    error_share,
    may_be_nothing,
    release_scope,
    saving_marks,
    speedup_text,
)
from autotune.views.blocks import Block, Table, Text, and_more, table_of
from autotune.views.figures import Record, maybe_duration, predicted, shape
from cost_models.problem.releases import Release

ROWS_SHOWN = 20
TOTALS_SHOWN = 8
LABEL_CHARACTERS = 60
NAMES_SHOWN = 3
TENSOR_NAMES = {"a": "A", "b": "B", "out": "C"}


def sweep_screen(sweep: Sweep) -> Iterator[Block]:
    best, layers = sweep.best, sweep.layers
    boards = ", ".join(
        best.select(pl.format("{} ({})", "board", "device_grid")).to_series().unique(maintain_order=True)
    )
    title = f"{sweep.source}: {best.height:,} workloads tuned" + (f" on {boards}" if boards else "")
    yield Text("lead", title)
    yield from (Text("plain", note) for note in sweep.notes)
    if best.height:
        yield _ranking(best)
        yield from (Text("aside", line) for line in _legend(best))
    for line in (*_totals(sweep), *_profile_lines(sweep), *_pick_lines(sweep), *_replay_lines(sweep)):
        yield Text("plain", line)
    yield from (Text("warning", line, "Warning") for line in _warnings(best))
    yield from _listed("Given a config that is illegal or a hazard", _having(layers, "baseline_problem"))
    yield from _listed("Given a slower plan, since the best failed in the replay", _having(layers, "fallback"))
    yield from _listed("Not used", sweep.skipped)
    yield from _listed("Failed", sweep.failed)
    yield Text("path", f"Tables: {sweep.folder}   For the model: {sweep.lookup_module}")


def _having(layers: pl.DataFrame, reason: str) -> pl.DataFrame:
    """The layers with that reason, as their `error`. Calls from one place stand once."""
    rows = layers.filter(pl.col(reason).is_not_null()).with_columns(error=reason)
    return rows.unique(["place", "name", "error"], maintain_order=True)


def _ranking(best: pl.DataFrame) -> Table:
    rows = [
        {
            "layer": _label(row),
            "board": row["board"] if best["board"].n_unique() > 1 else "",
            "scenario": re.sub(r"\w+=", "", row["scenario"] or ""),
            "MxKxN": shape(row),
            "calls": f"{row['count']:,}",
            "now": maybe_duration(row["before_ns"]),
            "tuned": predicted(row["after_ns"], row["extrapolated"]),
            "saves": maybe_duration(row["saved_ns"]) + saving_marks(row),
            "error": error_share(row["predicted_error"]),
            "numerics": _numerics(row),
            "family": row["family"],
        }
        for row in best.head(ROWS_SHOWN).iter_rows(named=True)
    ]
    return table_of(rows, words=["board", "scenario", "numerics", "family"], spare=["MxKxN", "family"])


def _label(row: Record) -> str:
    others = len(row["names"]) - 1
    name = printable(row["name"] or f"#{row['workload_id']}")
    return name[:LABEL_CHARACTERS] + (f" +{others}" if others > 0 else "")


def _changed(row: Record) -> list[str]:
    """The columns in which a pick differs from what the user gave."""
    return [pair.partition("=")[0] for pair in (row["given"] or "").split()]


def _numerics(row: Record) -> str:
    """Those that the pick changes."""
    words = {f"{tensor}_dtype": f"{TENSOR_NAMES[tensor]}:{row[f'{tensor}_dtype']}" for tensor in TENSOR_NAMES}
    words |= {name: "no_" * (not row[name]) + name for name in ("fp32_acc", "packer_l1_acc")}
    words["fidelity"] = row["fidelity"]
    return " ".join(words[name] for name in _changed(row) if name in words)


def _pick_lines(sweep: Sweep) -> Iterator[str]:
    best = sweep.best
    if converted := sum(any(name.startswith("b_") for name in _changed(row)) for row in best.iter_rows(named=True)):
        yield f"B is stored otherwise in {converted:,} of the picks. Each weight is converted once, at its first use."
    if handing := sweep.layers.filter(hands_on=1)["workload_id"].n_unique():
        yield f"In {handing:,} of the picks the output is handed on to the next matmul, and not moved back."
    releases = [each and Release.parse(each, "ttnn_version") for each in dict.fromkeys(best["ttnn_version"])]
    if releases:
        yield f"The picks are for {' or '.join(map(release_scope, releases))}."


def _legend(best: pl.DataFrame) -> list[str]:
    shown = best.head(ROWS_SHOWN)
    now = "measured" if best["measured_ns"].count() else "predicted"
    now += " for the config that ran" if best["baseline"].is_in(["ran", "guessed"]).any() else " for ttnn's default"
    tuned = "that less the share that is predicted to be saved" if best["measured_ns"].count() else "predicted"
    lines = [f"... and {best.height - ROWS_SHOWN:,} that save less."] * (best.height > ROWS_SHOWN)
    lines.append(f"For one call: now is {now}; tuned is {tuned}, with any moves. saves is over all calls.")
    if best["measured_ns"].count() and (unmeasured := best["measured_ns"].null_count()):
        lines.append(f"{unmeasured:,} of them have no measured time, so there now is predicted too.")
    if guessed := (best["baseline"] == "guessed").sum():
        lines.append(f"The input does not record the config of {guessed:,} of them: ttnn's own choice is our guess.")
    if shown["extrapolated"].sum():
        lines.append(WEAK_LEGEND)
    if any(map(may_be_nothing, shown.iter_rows(named=True))):
        lines.append(NOTHING_LEGEND)
    if shown["doubt"].count():
        lines.append(DOUBT_LEGEND)
    if "inferred" in shown.columns and shown["inferred"].count():
        lines.append(
            f"The profile does not record how A was sharded for {shown['inferred'].count()}: that is inferred."
        )
    if "separate_activation" in shown.columns and shown["separate_activation"].count():
        lines.append("Where a call's activation ran as an op of its own, the tuned call includes it.")
    return lines


def _totals(sweep: Sweep) -> list[str]:
    totals = sweep.totals
    varied = ["board"] * (totals["board"].n_unique() > 1)
    varied += [
        name for name in ("device_grid", "clock_mhz") if totals.n_unique(["board", name]) > totals.n_unique("board")
    ]
    lines = []
    for row in totals.head(TOTALS_SHOWN).iter_rows(named=True):
        label = ", ".join(str(row[name]) for name in ("scenario", *varied) if row[name])
        change = f"{duration(row['baseline_ns'])} -> {duration(row['predicted_ns'])}"
        speedup = speedup_text(row["speedup"], row["speedup_low"], row["speedup_high"])
        lines += [f"Predicted matmul time{f' of {label}' if label else ''}: {change}, {speedup}", *_details(row)]
    lines += [f"... and {totals.height - TOTALS_SHOWN:,} more totals."] * (totals.height > TOTALS_SHOWN)
    return lines + [RANGE_LEGEND] * bool((totals["speedup_low"] != totals["speedup_high"]).any())


def _details(total: Record) -> Iterator[str]:
    if total["move_ns"]:
        yield f"  That includes {duration(total['move_ns'])} of moves."
    if total["alone_ns"] and (alone := f"{total['baseline_ns'] / total['alone_ns']:.2f}") != f"{total['speedup']:.2f}":
        yield f"  Tuning each matmul alone would give {alone}x."
    if saved := total["weight_bytes_saved"]:
        yield f"  Other formats make its weights {size(abs(saved))} {'smaller' if saved > 0 else 'larger'}."


def _replay_lines(sweep: Sweep) -> list[str]:
    if not (replay := sweep.replay):
        return []
    verdict = f"Replay on the mock device {replay.status}: {replay.hits:,} hits, {replay.misses:,} misses."
    return [verdict] * (replay.status != "not run") + ([replay.note] if replay.note else [])


def _warnings(best: pl.DataFrame) -> Iterator[str]:
    """Each kind once, with the words that it has for the layer that saves most."""
    kinds: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for row in best.iter_rows(named=True):
        for kind, message in re.findall(r"(\w+): (.*?)(?:; (?=\w+: )|$)", row["warning"] or ""):
            kinds[kind].append((_label(row), message))
    for kind, found in kinds.items():
        labels = ", ".join(label for label, _ in found[:NAMES_SHOWN])
        more = f" and {len(found) - NAMES_SHOWN:,} more" * (len(found) > NAMES_SHOWN)
        yield f"{kind}, for {labels}{more}: {found[0][1]}"


def _profile_lines(sweep: Sweep) -> list[str]:
    if not sweep.profiled:
        return []
    all_ops, matmuls = map(duration, sweep.profiled)
    return [f"Measured: matmuls are {matmuls} of {all_ops} of kernel time ({sweep.profiled.matmul_share:.1%})"]


def _listed(title: str, layers: pl.DataFrame) -> Iterator[Block]:
    items = [
        (f"{place} ({name}):" if name not in (None, place) else f"{place}:", error)
        for place, name, error in layers.select("place", "name", "error").iter_rows()
    ]
    if items:
        yield Text("warning", f"{title} ({layers.height:,}):")
        yield from (Text("plain", f"  {place} {error}") for place, error in items[:ROWS_SHOWN])
        yield from and_more(len(items) - ROWS_SHOWN, "layers.parquet has them")
