"""What `calibrate` shows."""

import math
import shlex
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from autotune.api.calibrate import Calibrated, Comparison
from autotune.views.blocks import Block, Items, Table, Text, and_more, table_of
from cost_models.cycles.constants import ABOUT

MOST_UNUSABLE_SHOWN = 10
MOST_MOVES_SHOWN = 6
NOTABLE_MOVE = 1.02
NOTABLE_ERROR = 0.005


def calibrate_screen(calibrated: Calibrated, out: Path) -> Iterator[Block]:
    yield from (Text("aside", note) for note in calibrated.notes)
    for place, name, reason in calibrated.unusable[:MOST_UNUSABLE_SHOWN]:
        yield Text("note", f"{place}{f' ({name})' if name else ''}: {reason}", "Not used:")
    yield from and_more(len(calibrated.unusable) - MOST_UNUSABLE_SHOWN, "--json lists them")
    yield _errors(calibrated)
    yield Text("aside", "Each shape weighs the same. After: predicted by a refit that had not seen that shape.")
    before, after = calibrated.overall.before, calibrated.overall.after
    if after.shapes == 1:
        yield Text("warning", "One shape cannot show whether the refit helps others; time a few more.")
    elif after.median_error > before.median_error - NOTABLE_ERROR:
        yield Text("warning", "The refit is no better than its start (which may have seen these very timings).")
    yield from _card_shifts(calibrated)
    yield from _moved_constants(calibrated)
    usage = f"Use it with --calibration {shlex.quote(str(out))}"
    yield Text("path", f"Calibration {calibrated.calibration.identity} written. {usage}")


def _errors(calibrated: Calibrated) -> Table:
    rows = [_error_cells(chip, family, each) for (chip, family), each in calibrated.by_pair.items()]
    total = [_error_cells("all", "", calibrated.overall)] if len(rows) > 1 else []
    return table_of(rows + total, words=["family"], keys=2, bold=[len(rows)])


def _error_cells(chip: str, family: str, comparison: Comparison) -> dict[str, str]:
    before, after = comparison.before, comparison.after
    return {
        "chip": chip,
        "family": family,
        "rows": f"{after.rows:,}",
        "shapes": f"{after.shapes:,}",
        "median error, before -> after": f"{before.median_error:.1%} -> {after.median_error:5.1%}",
        "90th percentile": f"{before.p90_error:.1%} -> {after.p90_error:5.1%}",
    }


def _card_shifts(calibrated: Calibrated) -> Iterator[Block]:
    for chip in dict.fromkeys(chip for chip, _ in calibrated.by_pair):
        stretch = calibrated.calibration.constants[chip].clock_stretch
        before, after = (each.card_widths[chip] for each in (calibrated.start, calibrated.calibration))
        yield Text(
            "plain",
            f"All {chip.title()} times are now {stretch:.2f}x the average card's. "
            f"Intervals allow {after:.1%} for that being wrong, where they allowed {before:.1%}.",
        )


def _moved_constants(calibrated: Calibrated) -> list[Block]:
    moves = []
    for chip, constants in calibrated.calibration.constants.items():
        for name, new in asdict(constants).items():
            old = getattr(calibrated.start.constants[chip], name)
            item = f"{chip} {name}", f"{old:g} -> {new:g} ({ABOUT[name].unit})"
            moves.append((abs(math.log(new / old)), item))
    notable = [item for size, item in sorted(moves, reverse=True) if size > math.log(NOTABLE_MOVE)]
    if not notable:
        return [Text("plain", f"No constant moved by over {NOTABLE_MOVE - 1:.0%}.")]
    return [Text("plain", "Constants that moved most:"), Items(notable[:MOST_MOVES_SHOWN])]
