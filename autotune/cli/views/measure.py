"""What `autotune measure` prints."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from autotune.api.measure import Measurement
from autotune.cli.output import plain_table
from autotune.cli.views.plans import heading, print_verbatim
from autotune.measurement.findings import Standing, status_of
from autotune.measurement.outputs import TIMINGS_FILE
from autotune.measurement.settings import DeviceKind
from autotune.measurement.trials import DEFAULT_KEY, DeviceTrial
from autotune.support.text import printable
from autotune.support.units import duration
from codegen.ttnn_calls.config import ttnn_snippet
from cost_models.families import case_of

REPLAYED_ROWS_SHOWN = 20
_WIDE_ENOUGH_FOR_ALL_COLUMNS = 124
_CAVEATS = {
    DeviceKind.CARD: "Median and interquartile range of the trace replays; speed-up over the default.",
    DeviceKind.SIMULATOR: "The simulator gives no times. Of the configs that passed, the one predicted fastest wins.",
    DeviceKind.MOCK: "The mock device computes nothing: it only accepts or rejects a config, so there is no winner.",
}
_SIZES = (("per_core_m", "per_core_n"), ("out_block_h", "out_block_w"), ("in0_block_w",), ("subblock_h", "subblock_w"))


def show(console: Console, measurement: Measurement, ledger: Path) -> None:
    if measurement.device is None:
        _show_replay(console, measurement)
        return
    findings, timed = measurement.findings, measurement.device.kind is DeviceKind.CARD
    is_single = len(findings) == 1 and not measurement.untried
    if is_single:
        task = findings[0].task
        console.print(heading(task.entry.workload, task.entry.board, task.name))
    release = f", with ttnn {measurement.device.ttnn_version}" if measurement.device.ttnn_version else ""
    console.print(f"Trials: {measurement.trials.height:,}, on a {measurement.device}{release}.", end="\n\n")
    if is_single:
        console.print(_trials_table(findings[0], timed=timed, width=console.width))
    else:
        console.print(_workloads_table(findings, timed=timed))
    console.print(_CAVEATS[measurement.device.kind], style="dim")
    for label, style, text in _notes(measurement):
        console.print(Text.assemble((f"{label} ", style), printable(text)))
    if is_single and (plan := findings[0].plan):
        console.print()
        print_verbatim(console, ttnn_snippet(case_of(task.entry.workload, task.entry.board, plan)))
    console.print()
    files = {
        "Config": measurement.emitted,
        "Timings" if timed else "Trials": measurement.out and measurement.out / TIMINGS_FILE,
        "Ledger": measurement.best.height and ledger,
    }
    for label, path in files.items():
        if path:
            console.print(Text.assemble((f"{label:8}", "bold"), printable(path)), soft_wrap=True)


def _table(left: Sequence[str], right: Sequence[str]) -> Table:
    table = plain_table(padding=(0, 0, 0, 1))
    for title in (*left, *right):
        table.add_column(title, justify="left" if title in left else "right", overflow="fold")
    return table


def _trials_table(finding: Standing, *, timed: bool, width: int) -> Table:
    """A narrow terminal gets two lines a trial."""

    def fitted(cells: Sequence[str]) -> Sequence[str]:
        pairs = ["\n".join(cells[start : start + 2]) for start in range(0, len(cells), 2)]
        return cells if width >= _WIDE_ENOUGH_FOR_ALL_COLUMNS else pairs

    times = ("measured", "spread", "speed-up", "predicted") if timed else ()
    left, right = ("trial", "result", "family", "grid"), ("per core", "out block", "K block", "subblock", *times)
    table = _table(fitted(left), fitted(right))
    for trial in finding.trials:
        cells, won = trial.cells, trial is finding.winner
        row = [
            f"{trial.number}{' default' * (trial.key == DEFAULT_KEY)}",
            "winner" if won else status_of(trial),
            cells["family"],
            f"{cells['grid_x']}x{cells['grid_y']}{' T' * cells['transpose_mcast']}",
            *("x".join(str(cells[name]) for name in names) for names in _SIZES),
            *([*_measured(finding, trial), duration(trial.notes["predicted_ns"])] if timed else []),
        ]
        table.add_row(*fitted(row), style="bold" if won else None)
    return table


def _workloads_table(findings: tuple[Standing, ...], *, timed: bool) -> Table:
    times = ("measured", "spread", "speed-up") if timed else ()
    table = _table(("layer\nMxKxN", "winner"), ("count", "trials", *times))
    for each in findings:
        winner = each.winner
        table.add_row(
            "\n".join(map(printable, filter(None, (each.task.name, each.task.entry.workload.shape)))),
            "none" if winner is None else "default" if winner.key == DEFAULT_KEY else winner.cells["family"],
            f"{each.task.count:,}",
            str(len(each.trials)),
            *(_measured(each, winner) if timed and winner else []),
        )
    return table


def _measured(finding: Standing, trial: DeviceTrial) -> tuple[str, str, str]:
    if not (trial.outcome and trial.duration_ns):
        return "", "", ""
    spread, speedup = (trial.outcome.spread_ns or 0) / trial.duration_ns, finding.speedup(trial)
    return duration(trial.duration_ns), f"{spread:.1%}", f"{speedup:.2f}x" if speedup else ""


def _notes(measurement: Measurement) -> list[tuple[str, str, str]]:
    notes = [("Note", "yellow", note) for note in measurement.notes]
    for each in measurement.findings:
        of = f" of {each.task.name or each.task.entry.workload.shape}" * (len(measurement.findings) > 1)
        failures = [(trial, trial.outcome) for trial in each.trials if trial.outcome and status_of(trial).is_failure]
        notes += [
            (f"Trial {trial.number}", "red", f"{of} {ended.status}: {ended.detail}".strip())
            for trial, ended in failures
        ]
        if each.winner and each.winner.key == DEFAULT_KEY:
            notes.append(("Note", "yellow", f"No config{of} beat ttnn's default."))
    if measurement.untried:
        notes.append(("Note", "yellow", f"Workloads with less to gain, which got no trial: {measurement.untried:,}."))
    if measurement.left_out:
        notes.append(("Note", "yellow", f"Workloads that this device cannot run: {measurement.left_out:,}."))
    if measurement.stopped:
        notes.append(("Stopped", "red", f"{measurement.stopped}. Reset the card, then repeat the command to resume."))
    return notes


def _show_replay(console: Console, measurement: Measurement) -> None:
    best = measurement.best
    table = _table(("group", "family"), ("trials", "found at", "recorded time"))
    for row in best.head(REPLAYED_ROWS_SHOWN).iter_rows(named=True):
        found = (str(row["trials"]), str(row["trial"] + 1), duration(float(row["duration_ns"])))
        group = row.get("group_id") or f"{row['m']}x{row['k']}x{row['n']}"
        table.add_row(printable(group), printable(row.get("family") or "auto"), *found)
    console.print(table)
    shown = f" (the first {REPLAYED_ROWS_SHOWN} are shown)" * (best.height > REPLAYED_ROWS_SHOWN)
    where = (
        f" The best row of each is in {measurement.out}" if measurement.out else " --out FILE saves their best rows."
    )
    summary = f"{measurement.trials.height:,} trials replayed over {best.height:,} groups{shown}.{where}"
    console.print(printable(summary), soft_wrap=True)
