"""What `sweep` shows: its progress, and where the time can be saved."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

import polars as pl
from rich.console import Console
from rich.table import Table
from rich.text import Text

from autotune.cli.output import console, plain_table
from autotune.cli.progress import progress_bar
from autotune.results.sweeps import Sweep
from autotune.support.text import printable
from autotune.support.units import duration, size
from autotune.support.wording import (
    DOUBT_LEGEND,
    NOTHING_LEGEND,
    RANGE_LEGEND,
    WEAK_LEGEND,
    WEAK_MARK,
    error_share,
    may_be_nothing,
    release_scope,
    saving_marks,
    speedup_text,
)
from cost_models.problem.releases import Release

LOG_INTERVAL_S = 10
ROWS_SHOWN = 20
TOTALS_SHOWN = 8
WIDE_ENOUGH_FOR_ALL_COLUMNS = 105
NUMERICS_WIDTH = 20
LABEL_CHARACTERS = 60
NAMES_SHOWN = 3
TENSOR_NAMES = {"a": "A", "b": "B", "out": "C"}

Row = dict[str, Any]


class SweepProgress:
    """A bar in a terminal, and plain lines in a log. If the sweep stops early, says how to go on."""

    def __init__(self, folder: Path, *, clock: Callable[[], float] = time.monotonic) -> None:
        self.folder, self.clock, self.errors, self.stack = folder, clock, console(stderr=True), ExitStack()
        self.start: tuple[int, float] | None = None  # workloads already saved, and when
        self.done = self.total = 0
        self.logged_s = 0.0

    def __enter__(self) -> Self:
        self.bar = self.stack.enter_context(progress_bar("Tuning"))
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.stack.close()
        if kind and self.start:
            self.say(
                f"Stopped with {self.done} of {self.total} workloads saved in {self.folder}; the same command resumes."
            )

    def say(self, text: str) -> None:
        self.errors.print(printable(text), soft_wrap=True)

    def update(self, done: int, total: int) -> None:
        now = self.clock()
        self.done, self.total = done, total
        self.bar(done, total)
        if self.start is None:
            self.start, self.logged_s = (done, now), now
            self.say(f"{total} distinct workloads" + (f"; {done} already saved." if done else "."))
        elif not self.errors.is_terminal and (done == total or now - self.logged_s >= LOG_INTERVAL_S):
            left_s = (now - self.start[1]) / (done - self.start[0]) * (total - done)
            self.logged_s = now
            self.say(f"Tuned {done}/{total}, {timedelta(seconds=round(left_s))} left")


def show(screen: Console, sweep: Sweep) -> None:
    best, layers = sweep.best, sweep.layers
    boards = ", ".join(
        best.select(pl.format("{} ({})", "board", "device_grid")).to_series().unique(maintain_order=True)
    )
    title = f"{sweep.source}: {best.height:,} workloads tuned" + (f" on {boards}" if boards else "")
    screen.print(Text(printable(title), "bold"))
    for note in sweep.notes:
        screen.print(printable(note))
    if best.height:
        screen.print()
        screen.print(_ranking(best, width=screen.width))
        for line in _legend(best):
            screen.print(line, style="dim")
        screen.print()
    for line in (*_totals(sweep), *_profile_lines(sweep), *_pick_lines(sweep), *_replay_lines(sweep)):
        screen.print(printable(line))
    for line in _warnings(best):
        screen.print(Text.assemble(("Warning ", "yellow"), printable(line)))
    _print_rows(screen, "Given a config that is illegal or a hazard", "yellow", _having(layers, "baseline_problem"))
    _print_rows(
        screen, "Given a slower plan, since the best failed in the replay", "yellow", _having(layers, "fallback")
    )
    _print_rows(screen, "Not used", "yellow", sweep.skipped)
    _print_rows(screen, "Failed", "red", sweep.failed)
    screen.print(printable(f"Tables: {sweep.folder}   For the model: {sweep.lookup_module}"), soft_wrap=True)


def _having(layers: pl.DataFrame, reason: str) -> pl.DataFrame:
    """The layers with that reason, as their `error`. Calls from one place stand once."""
    rows = layers.filter(pl.col(reason).is_not_null()).with_columns(error=reason)
    return rows.unique(["place", "name", "error"], maintain_order=True)


def _ranking(best: pl.DataFrame, *, width: int) -> Table:
    cells: dict[str, Callable[[Row], str]] = {
        "layer": _label,
        "board": lambda row: printable(row["board"]),
        "scenario": lambda row: printable(re.sub(r"\w+=", "", row["scenario"] or ""))[:LABEL_CHARACTERS],
        "MxKxN": _shape,
        "calls": lambda row: f"{row['count']:,}",
        "now": lambda row: _time(row["before_ns"]),
        "tuned": lambda row: _time(row["after_ns"]) + (WEAK_MARK if row["extrapolated"] else " "),
        "saves": lambda row: _time(row["saved_ns"]) + saving_marks(row).ljust(2),
        "error": lambda row: error_share(row["predicted_error"]),
        "numerics": _numerics,
        "family": lambda row: row["family"],
    }
    if best["board"].n_unique() == 1:
        del cells["board"]
    if all(not scenario or scenario in (name or "") for name, scenario in best[["name", "scenario"]].iter_rows()):
        del cells["scenario"]
    changes_numerics = any(map(_numerics, best.head(ROWS_SHOWN).iter_rows(named=True)))
    if not changes_numerics:
        del cells["numerics"]
    if width < WIDE_ENOUGH_FOR_ALL_COLUMNS + NUMERICS_WIDTH * changes_numerics:
        cells = {title: cell for title, cell in cells.items() if title not in ("MxKxN", "numerics", "family")}
        cells["layer"] = lambda row: f"{_label(row)}\n  {_shape(row)} {_numerics(row)}"
    table = plain_table(collapse_padding=True)
    for title in cells:
        is_text = title in ("layer", "board", "scenario", "MxKxN", "numerics", "family")
        table.add_column(title, justify="left" if is_text else "right", no_wrap=not is_text, overflow="fold")
    for row in best.head(ROWS_SHOWN).iter_rows(named=True):
        table.add_row(*(cell(row) for cell in cells.values()))
    return table


def _label(row: Row) -> str:
    others = len(row["names"]) - 1
    name = printable(row["name"] or f"#{row['workload_id']}")
    return name[:LABEL_CHARACTERS] + (f" +{others}" if others > 0 else "")


def _shape(row: Row) -> str:
    batch = f"{row['batch']}*" if row["batch"] > 1 else ""
    return f"{batch}{row['m']}x{row['k']}x{row['n']}"


def _changed(row: Row) -> list[str]:
    """The columns in which a pick differs from what the user gave."""
    return [pair.partition("=")[0] for pair in (row["given"] or "").split()]


def _numerics(row: Row) -> str:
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


def _time(ns: float | None) -> str:
    return "" if ns is None else duration(ns)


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


def _details(total: Row) -> Iterator[str]:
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


def _print_rows(screen: Console, title: str, style: str, layers: pl.DataFrame) -> None:
    if layers.height:
        screen.print(Text(f"{title} ({layers.height:,}):", style))
    for place, name, error in layers.head(ROWS_SHOWN).select("place", "name", "error").iter_rows():
        screen.print(
            printable(f"  {place}{f' ({name})' if name not in (None, place) else ''}: {error}"), soft_wrap=True
        )
    if layers.height > ROWS_SHOWN:
        screen.print(f"  ... and {layers.height - ROWS_SHOWN:,} more, in layers.parquet.")
