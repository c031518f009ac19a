"""What `sweep` shows: its progress, and where the time can be saved."""

import re
import time
from collections.abc import Callable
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
from autotune.store.sweeps import Sweep
from autotune.support.text import printable
from autotune.support.units import duration

LOG_INTERVAL_S = 10
ROWS_SHOWN = 20
TOTALS_SHOWN = 8
WIDE_ENOUGH_FOR_ALL_COLUMNS = 105
LABEL_CHARACTERS = 60
DOUBTFUL_RATIO = 1.5  # between the measured and the predicted time of the config that ran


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
    for line in (*_totals(sweep), *_profile_lines(sweep)):
        screen.print(printable(line))
    doubted = layers.filter(pl.col("baseline_problem").is_not_null()).with_columns(error="baseline_problem")
    _print_rows(screen, "Given a config that is illegal or a hazard on ttnn 0.81.1", "yellow", doubted)
    _print_rows(screen, "Not used", "yellow", sweep.skipped)
    _print_rows(screen, "Failed", "red", sweep.failed)
    screen.print(printable(f"Tables: {sweep.folder}   For the model: {sweep.lookup_module}"), soft_wrap=True)


def _ranking(best: pl.DataFrame, *, width: int) -> Table:
    cells: dict[str, Callable[[dict[str, Any]], str]] = {
        "layer": _label,
        "board": lambda row: printable(row["board"]),
        "scenario": lambda row: printable(re.sub(r"\w+=", "", row["scenario"] or ""))[:LABEL_CHARACTERS],
        "MxKxN": _shape,
        "calls": lambda row: f"{row['count']:,}",
        "measured": lambda row: _time(row["measured_ns"]),
        "now": lambda row: _time(row["baseline_ns"]) + ("?" if _is_doubtful(row) else " "),
        "tuned": lambda row: _time(row["predicted_ns"]) + ("*" if row["extrapolated"] else " "),
        "saves": lambda row: _time(row["saved_ns"]),
        "family": lambda row: row["family"],
    }
    if best["board"].n_unique() == 1:
        del cells["board"]
    if all(not scenario or scenario in (name or "") for name, scenario in best[["name", "scenario"]].iter_rows()):
        del cells["scenario"]
    if not best["measured_ns"].count():
        del cells["measured"]
    if width < WIDE_ENOUGH_FOR_ALL_COLUMNS:
        del cells["family"], cells["MxKxN"]
        cells["layer"] = lambda row: f"{_label(row)}\n  {_shape(row)}"
    table = plain_table(collapse_padding=True)
    for title in cells:
        is_text = title in ("layer", "board", "scenario", "MxKxN", "family")
        table.add_column(title, justify="left" if is_text else "right", no_wrap=not is_text, overflow="fold")
    for row in best.head(ROWS_SHOWN).iter_rows(named=True):
        table.add_row(*(cell(row) for cell in cells.values()))
    return table


def _label(row: dict[str, Any]) -> str:
    others = len(row["names"]) - 1
    name = printable(row["name"] or f"#{row['workload_id']}")
    return name[:LABEL_CHARACTERS] + (f" +{others}" if others > 0 else "")


def _shape(row: dict[str, Any]) -> str:
    batch = f"{row['batch']}*" if row["batch"] > 1 else ""
    return f"{batch}{row['m']}x{row['k']}x{row['n']}" + (" ~" if row.get("inferred") else "")


def _is_doubtful(row: dict[str, Any]) -> bool:
    times = row["measured_ns"], row["baseline_ns"]
    return all(times) and max(times) > DOUBTFUL_RATIO * min(times)


def _time(ns: float | None) -> str:
    return "" if ns is None else duration(ns)


def _legend(best: pl.DataFrame) -> list[str]:
    shown = best.head(ROWS_SHOWN)
    now = "the config that ran" if (best["baseline"] == "ran").any() else "ttnn's default"
    lines = [f"now ({now}) and tuned are predictions for one call; saves is their difference over all calls."]
    if best.height > ROWS_SHOWN:
        lines.insert(0, f"... and {best.height - ROWS_SHOWN:,} that save less.")
    if shown["extrapolated"].sum():
        lines.append("* Extrapolated: few timings of this chip and family back it.")
    if any(map(_is_doubtful, shown.iter_rows(named=True))):
        lines.append(f"? Over {DOUBTFUL_RATIO}x off the measured time, so check that saving on the card.")
    if "inferred" in shown.columns and shown["inferred"].count():
        lines.append("~ The profile does not record how A was sharded: that is inferred.")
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
        lines.append(f"Predicted matmul time{f' of {label}' if label else ''}: {change} ({row['speedup']:.2f}x)")
    return lines + [f"... and {totals.height - TOTALS_SHOWN:,} more totals."] * (totals.height > TOTALS_SHOWN)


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
