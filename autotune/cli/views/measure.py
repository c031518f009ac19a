"""What `autotune measure` prints."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from autotune.cli.views.plans import heading, print_verbatim
from autotune.measurement.findings import Finding, status_of
from autotune.measurement.measuring import Measurement
from autotune.measurement.outputs import TIMINGS_FILE
from autotune.measurement.settings import DeviceKind
from autotune.measurement.trials import DEFAULT_KEY, Trial
from autotune.text import printable
from autotune.units import duration
from codegen.ttnn_config import ttnn_snippet

REPLAYED_ROWS_SHOWN = 20
_CAVEATS = {
    DeviceKind.CARD: "Times are measured: the median of the trace replays, per call, with their interquartile range.",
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
    console.print(f"{measurement.trials.height:,} trials on a {measurement.device}.", end="\n\n")
    console.print(_trials_table(findings[0], timed=timed) if is_single else _workloads_table(findings, timed=timed))
    console.print(_CAVEATS[measurement.device.kind], style="dim")
    for label, style, text in _notes(measurement):
        console.print(Text.assemble((f"{label} ", style), printable(text)))
    if is_single and (plan := findings[0].plan):
        console.print()
        print_verbatim(console, ttnn_snippet(task.entry.workload, task.entry.board, plan))
    console.print()
    files = {
        "Config": measurement.emitted,
        "Timings" if timed else "Trials": measurement.out and measurement.out / TIMINGS_FILE,
        "Ledger": measurement.best.height and ledger,
    }
    for label, path in files.items():
        if path:
            console.print(Text.assemble((f"{label:8}", "bold"), printable(path)), soft_wrap=True)


def _table(left: tuple[str, ...], right: tuple[str, ...]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for title in (*left, *right):
        table.add_column(title, justify="left" if title in left else "right", overflow="fold")
    return table


def _trials_table(finding: Finding, *, timed: bool) -> Table:
    times = ("predicted", "measured", "speed-up") if timed else ()
    table = _table(("trial", "family", "grid"), ("per core", "out block", "K block", "subblock", *times, "result"))
    for trial in finding.trials:
        cells, won = trial.cells, trial is finding.winner
        table.add_row(
            f"{trial.number}{' default' * (trial.key == DEFAULT_KEY)}",
            cells["family"],
            f"{cells['grid_x']}x{cells['grid_y']}{' T' * cells['transpose_mcast']}",
            *("x".join(str(cells[name]) for name in names) for names in _SIZES),
            *([duration(trial.notes["predicted_ns"]), *_measured(finding, trial)] if timed else []),
            "winner" if won else status_of(trial),
            style="bold" if won else None,
        )
    return table


def _workloads_table(findings: tuple[Finding, ...], *, timed: bool) -> Table:
    times = ("default", "measured", "speed-up") if timed else ()
    table = _table(("layer", "MxKxN", "winner"), ("count", "trials", *times))
    for each in findings:
        winner = each.winner
        default = duration(each.default_ns) if each.default_ns else ""
        table.add_row(
            printable(each.task.name or ""),
            each.task.entry.workload.shape,
            "none" if winner is None else "default" if winner.key == DEFAULT_KEY else winner.cells["family"],
            f"{each.task.count:,}",
            str(len(each.trials)),
            *([default, *_measured(each, winner)] if timed and winner else []),
        )
    return table


def _measured(finding: Finding, trial: Trial) -> tuple[str, str]:
    if not (trial.outcome and trial.duration_ns):
        return "", ""
    spread, speedup = (trial.outcome.spread_ns or 0) / trial.duration_ns, finding.speedup(trial)
    return f"{duration(trial.duration_ns)} ({spread:.1%})", f"{speedup:.2f}x" if speedup else ""


def _notes(measurement: Measurement) -> list[tuple[str, str, str]]:
    notes = []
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
        notes.append(("Note", "yellow", f"{measurement.untried:,} workloads with less to gain got no trial."))
    if measurement.left_out:
        notes.append(("Note", "yellow", f"{measurement.left_out:,} workloads cannot run on this device."))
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
