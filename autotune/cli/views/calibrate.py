"""What `calibrate` prints."""

import math
import shlex
from dataclasses import asdict
from pathlib import Path

from rich.console import Console
from rich.table import Table

from autotune.api.calibrate import Calibrated, Comparison
from autotune.cli.output import plain_table
from autotune.support.text import printable
from cost_models.cycles.constants import ABOUT

MOST_UNUSABLE_SHOWN = 10
MOST_MOVES_SHOWN = 6
NOTABLE_MOVE = 1.02
NOTABLE_ERROR = 0.005


def print_calibrated(console: Console, calibrated: Calibrated, out: Path) -> None:
    for note in calibrated.notes:
        console.print(printable(note), style="dim")
    _print_unusable(console, calibrated)
    console.print(_errors(calibrated))
    console.print("Each shape weighs the same. After: predicted by a refit that had not seen that shape.", style="dim")
    before, after = calibrated.overall.before, calibrated.overall.after
    if after.shapes == 1:
        console.print("One shape cannot show whether the refit helps others; time a few more.", style="yellow")
    elif after.median_error > before.median_error - NOTABLE_ERROR:
        console.print("The refit is no better than its start (which may have seen these very timings).", style="yellow")
    console.print()
    _print_moves(console, calibrated)
    usage = f"Use it with --calibration {shlex.quote(str(out))}"
    console.print(printable(f"Calibration {calibrated.calibration.identity} written. {usage}"), soft_wrap=True)


def _print_unusable(console: Console, calibrated: Calibrated) -> None:
    for place, name, reason in calibrated.unusable[:MOST_UNUSABLE_SHOWN]:
        console.print(printable(f"Not used: {place}{f' ({name})' if name else ''}: {reason}"), style="yellow")
    if (more := len(calibrated.unusable) - MOST_UNUSABLE_SHOWN) > 0:
        console.print(f"Not used: {more:,} more, which --json lists", style="yellow")


def _errors(calibrated: Calibrated) -> Table:
    table = plain_table("chip", "family")
    for title in ("rows", "shapes", "median error\nbefore -> after", "90th percentile\nbefore -> after"):
        table.add_column(title, justify="right")
    for pair, comparison in calibrated.by_pair.items():
        table.add_row(*pair, *_error_cells(comparison))
    if len(calibrated.by_pair) > 1:
        table.add_row("all", "", *_error_cells(calibrated.overall), style="bold")
    return table


def _error_cells(comparison: Comparison) -> tuple[str, ...]:
    before, after = comparison.before, comparison.after
    return (
        f"{after.rows:,}",
        f"{after.shapes:,}",
        f"{before.median_error:.1%} -> {after.median_error:5.1%}",
        f"{before.p90_error:.1%} -> {after.p90_error:5.1%}",
    )


def _print_moves(console: Console, calibrated: Calibrated) -> None:
    moves = [
        (abs(math.log(new / old)), f"  {chip} {name}: {old:g} -> {new:g} ({ABOUT[name].unit})")
        for chip, constants in calibrated.calibration.constants.items()
        for name, new in asdict(constants).items()
        for old in [getattr(calibrated.start.constants[chip], name)]
    ]
    notable = [line for size, line in sorted(moves, reverse=True) if size > math.log(NOTABLE_MOVE)]
    console.print("Constants that moved most:" if notable else f"No constant moved by over {NOTABLE_MOVE - 1:.0%}.")
    for line in notable[:MOST_MOVES_SHOWN]:
        console.print(line)
