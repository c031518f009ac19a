"""Where the winners go: the `--out` folder, and the ledger."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from autotune.results.ledger.logs import read_run
from autotune.results.ledger.records import LIKE_FOR_LIKE, append_run, read_ledger
from autotune.results.result_tables import BEST_FILE
from autotune.results.run_folder import RESULT_FILE, TTNN_FILE, check_folder, publish
from autotune.results.sweep_folder import LOOKUP_FILE
from autotune.support.files import write_text
from autotune.tables.frames import parquet_bytes
from autotune.tables.rows import as_flags, board_cells
from autotune.tuning.measuring.calls import tolerance
from autotune.tuning.measuring.findings import WorkloadResult, best_frame
from autotune.tuning.measuring.settings import DeviceSettings
from autotune.tuning.measuring.tasks import Task
from autotune.tuning.measuring.trials import DeviceTrial
from codegen.log_lines import cfg_line, pass_line, plan_line, workload_line
from codegen.ttnn_calls.config import ttnn_module
from codegen.ttnn_calls.lookup_module import lookup_module
from cost_models.columns import cells_of
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import BOARDS, DEFAULT_BOARD
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Timing

JOURNAL_FILE = "study.journal"
TIMINGS_FILE = "timings.csv"
LOCK_FILE = ".measure.lock"  # several cards may share the folder
_FOUND_BY_ITSELF = ("chip", "board_definition", "ttnn_version")
_SAME_RUN = (*LIKE_FOR_LIKE, "device", "cfg", "duration_ns", "pcc", "seed")


def check_out(out: Path) -> None:
    check_folder(out)
    if (out / RESULT_FILE).exists():
        raise InputError(f"{out} holds a run; give --out another folder")


def write_winners(
    out: Path, tasks: Sequence[Task], findings: Sequence[WorkloadResult], stamp: Mapping[str, object]
) -> Path | None:
    """Returns the emitted config: one workload's, or the sweep's lookup module with the winners put in."""
    files, emitted = {BEST_FILE: parquet_bytes(best_frame(findings))}, None
    if len(tasks) > 1 and any(each.winner for each in findings):
        emitted = out / LOOKUP_FILE
        write_text(emitted, _lookup_module(tasks, findings, stamp))
    elif len(tasks) == 1 and findings and (plan := findings[0].plan):
        entry, emitted = tasks[0].entry, out / TTNN_FILE
        name = tasks[0].name or entry.workload.shape
        files[TTNN_FILE] = ttnn_module(case_of(entry.workload, entry.board, plan), name=name).encode()
    publish(out, files)
    return emitted


def _lookup_module(tasks: Sequence[Task], findings: Sequence[WorkloadResult], stamp: Mapping[str, object]) -> str:
    """A workload that was tried and has no config to show for it is left to ttnn."""
    tried = {each.task.workload_id for each in findings}
    winners = [
        replace(
            each.task.entry,
            case=case_of(each.task.entry.workload, each.task.entry.board, each.plan),
            predicted_ns=each.winner.notes["predicted_ns"],
        )
        for each in findings
        if each.winner and each.plan
    ]
    return lookup_module([*winners, *(task.entry for task in tasks if task.workload_id not in tried)], stamp=stamp)


def record_winners(ledger: Path, findings: Sequence[WorkloadResult], settings: DeviceSettings) -> None:
    """Each winner is added once, however often its study is resumed."""
    recorded = set(read_ledger(ledger).select(_SAME_RUN).rows()) if ledger.exists() else set()
    for each in findings:
        run = each.winner and read_run(_log(each, each.winner), {})
        if run and tuple(getattr(run, name) for name in _SAME_RUN) not in recorded:
            append_run(run, ledger=ledger, bundle=None, command=_command(each, settings))


def _log(finding: WorkloadResult, trial: DeviceTrial) -> str:
    """The runner's answer, in the lines that a bundle's launcher prints."""
    workload, board, plan = finding.task.entry.workload, finding.task.entry.board, Plan(**trial.cells)
    assert trial.outcome
    time = f"duration_ns={trial.duration_ns or 0:.0f} timing={Timing.HOST_TRACE}"
    device = f"device={finding.study.cells['device']} chip={board.chip.name}"
    named = f" board={board.name}" * (board.name in BOARDS)
    release = f" ttnn_version={version}" if (version := trial.notes.get("ttnn_version")) else ""
    floor = tolerance(finding.task.case(trial.key, trial.cells)).pcc_floor
    lines = [
        f"AUTOTUNE_RUN launcher=measure {device} seed={trial.notes['seed']}{named}{release}",
        workload_line(workload),
        cfg_line(case_of(workload, board, plan), strategy="vendor"),
        plan_line(plan),
        f"AUTOTUNE_TIME {time} calls_per_sync={trial.notes['calls_per_sync']}" if trial.duration_ns else "",
        f"{pass_line(workload)} pcc={trial.outcome.pcc:.6g} floor={floor}",
    ]
    return "\n".join(lines)


def _command(finding: WorkloadResult, settings: DeviceSettings) -> str:
    """Tunes this one workload again."""
    entry = finding.task.entry
    usual = board_cells(DEFAULT_BOARD) | cells_of(Workload(m=1, k=1, n=1)) | dict.fromkeys(("m", "k", "n"))
    cells = board_cells(entry.board) | cells_of(entry.workload) | dict.fromkeys(_FOUND_BY_ITSELF)
    limits = finding.limits
    flags = {name: cell for name, cell in cells.items() if cell != usual[name]} | {
        "families": ",".join(limits.families) or None,
        "max_cores": limits.max_cores,
        "max_subblock_tiles": limits.max_subblock_tiles,
        "throttle_level": limits.throttle_level or None,
        "python": settings.python,
        "device": settings.kind,
        "budget": len(finding.trials),
    }
    return shlex.join(["autotune", "measure", *as_flags(flags)])
