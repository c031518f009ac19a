"""What `measure` shows."""

from collections.abc import Iterator
from pathlib import Path

from autotune.api.measure import Measurement
from autotune.results.run_folder import TIMINGS_FILE
from autotune.support.units import duration
from autotune.tuning.measuring.findings import WorkloadResult, status_of
from autotune.tuning.measuring.trials import DEFAULT_KEY, DeviceTrial
from autotune.views.blocks import Block, Code, Table, Text, and_more, noted, table_of
from autotune.views.figures import ratio
from autotune.views.plans import blocking_cells, workload_heading
from codegen.ttnn_calls.config import ttnn_snippet
from cost_models.vocabulary import DeviceKind

RECORDED_ROWS_SHOWN = 20
_CAVEATS = {
    DeviceKind.CARD: "Median and interquartile range of the trace's runs; speed-up over the default.",
    DeviceKind.SIMULATOR: "The simulator gives no times. Of the configs that passed, the one predicted fastest wins.",
    DeviceKind.MOCK: "The mock device computes nothing: it only accepts or rejects a config, so there is no winner.",
}


def measure_screen(measurement: Measurement, ledger: Path) -> Iterator[Block]:
    if measurement.device is None:
        yield from _recorded_blocks(measurement)
        return
    findings = measurement.findings
    timed = measurement.device.kind is DeviceKind.CARD
    is_single = len(findings) == 1 and not measurement.untried
    if is_single:
        task = findings[0].task
        yield workload_heading(task.workload, task.board, task.name)
    release = f", with ttnn {measurement.device.ttnn_version}" if measurement.device.ttnn_version else ""
    yield Text("plain", f"Trials: {measurement.trials.height:,}, on a {measurement.device}{release}.")
    yield _trials_table(findings[0], timed=timed) if is_single else _workloads_table(findings)
    yield Text("aside", _CAVEATS[measurement.device.kind])
    yield from _notes(measurement)
    if is_single and (plan := findings[0].plan):
        yield Code(ttnn_snippet(task.evaluation(plan).case), "python")
    files = {
        "Config": measurement.emitted,
        "Timings" if timed else "Trials": measurement.out and measurement.out / TIMINGS_FILE,
        "Ledger": measurement.best.height and ledger,
    }
    yield from (Text("path", f"{label:8}{path}") for label, path in files.items() if path)


def _trials_table(finding: WorkloadResult, *, timed: bool) -> Table:
    rows = [
        {
            "trial": f"{trial.number} default" if trial.key == DEFAULT_KEY else str(trial.number),
            "result": "winner" if trial is finding.winner else status_of(trial),
            **blocking_cells(trial.cells),
            **_measured(finding, trial),
            "predicted": duration(trial.notes["predicted_ns"]) if timed else "",
        }
        for trial in finding.trials
    ]
    winners = [place for place, trial in enumerate(finding.trials) if trial is finding.winner]
    return table_of(rows, words=["result", "family"], bold=winners)


def _workloads_table(findings: tuple[WorkloadResult, ...]) -> Table:
    rows = [
        {
            "layer": each.task.name or each.task.workload.shape,
            "MxKxN": each.task.workload.shape if each.task.name else "",
            "winner": _winner_name(each.winner),
            "count": f"{each.task.count:,}",
            "trials": str(len(each.trials)),
            **(_measured(each, each.winner) if each.winner else {}),
        }
        for each in findings
    ]
    return table_of(rows, words=["winner"], spare=["MxKxN"])


def _winner_name(winner: DeviceTrial | None) -> str:
    if winner is None:
        return "none"
    return "default" if winner.key == DEFAULT_KEY else str(winner.cells["family"])


def _measured(finding: WorkloadResult, trial: DeviceTrial) -> dict[str, str]:
    if not (trial.outcome and trial.duration_ns):
        return dict.fromkeys(("measured", "spread", "speed-up"), "")
    return {
        "measured": duration(trial.duration_ns),
        "spread": f"{(trial.outcome.spread_ns or 0) / trial.duration_ns:.1%}",
        "speed-up": ratio(finding.speedup(trial)),
    }


def _notes(measurement: Measurement) -> Iterator[Block]:
    yield from noted(measurement.notes)
    for each in measurement.findings:
        of = f" of {each.task.name or each.task.workload.shape}" if len(measurement.findings) > 1 else ""
        for trial in each.trials:
            if (ended := trial.outcome) and status_of(trial).is_failure:
                yield Text("bad", f"{of} {ended.status}: {ended.detail}".strip(), f"Trial {trial.number}")
        if each.winner and each.winner.key == DEFAULT_KEY:
            yield from noted([f"No config{of} beat ttnn's default."])
    if measurement.untried:
        yield from noted([f"Workloads with less to gain, which got no trial: {measurement.untried:,}."])
    if measurement.left_out:
        yield from noted([f"Workloads that this device cannot run: {measurement.left_out:,}."])
    if measurement.stopped:
        yield Text("bad", f"{measurement.stopped}. Reset the card, then repeat the command to resume.", "Stopped")


def _recorded_blocks(measurement: Measurement) -> Iterator[Block]:
    """The screen of a search that a table of recorded timings answered."""
    best = measurement.best
    rows = [
        {
            "group": row.get("group_id") or f"{row['m']}x{row['k']}x{row['n']}",
            "family": row.get("family") or "auto",
            "trials": str(row["trials"]),
            "found at": str(row["trial"] + 1),
            "recorded time": duration(float(row["duration_ns"])),
        }
        for row in best.head(RECORDED_ROWS_SHOWN).iter_rows(named=True)
    ]
    where = f"The best row of each is in {measurement.out}" if measurement.out else "--out FILE saves their best rows."
    yield table_of(rows, words=["family"])
    yield from and_more(best.height - RECORDED_ROWS_SHOWN, "--json lists them")
    yield Text("path", f"{measurement.trials.height:,} trials replayed over {best.height:,} groups. {where}")
