"""Where the winners go: the `--out` folder, and the ledger."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from autotune.devices.bench.settings import DeviceSettings
from autotune.results.decisions import DECISIONS_FILE, packed_decisions
from autotune.results.ledger.logs import Run, workload_fields
from autotune.results.ledger.records import LIKE_FOR_LIKE, append_run, read_ledger
from autotune.results.result_tables import BEST_FILE
from autotune.results.run_folder import RESULT_FILE, TTNN_FILE, check_folder, keep_earlier, publish
from autotune.results.sweep_folder import LOOKUP_FILE
from autotune.support.files import write_bytes
from autotune.tables.frames import parquet_bytes
from autotune.tables.rows import as_flags, board_cells
from autotune.tuning.entries import module_text
from autotune.tuning.measuring.calls import tolerance
from autotune.tuning.measuring.findings import WorkloadResult, best_frame
from autotune.tuning.measuring.request import MeasureRequest
from autotune.tuning.measuring.revising import revised
from autotune.tuning.measuring.trials import DeviceTrial
from codegen.log_lines import cfg_line, pass_line, plan_line, workload_line
from codegen.ttnn_calls.config import ttnn_module
from cost_models.columns import cells_of
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import BOARDS, DEFAULT_BOARD
from cost_models.problem.workload import Workload
from cost_models.vocabulary import DeviceKind, Provenance, Timing

JOURNAL_FILE = "study.journal"
LOCK_FILE = ".measure.lock"  # several cards may share the folder
_FOUND_BY_ITSELF = ("chip", "board_definition", "ttnn_version")
_SAME_RUN = (*LIKE_FOR_LIKE, "device", "cfg", "duration_ns", "pcc", "seed")


def check_out(out: Path) -> None:
    check_folder(out)
    if (out / RESULT_FILE).exists():
        raise InputError(f"{out} holds a run; give --out another folder")


def write_winners(
    out: Path, request: MeasureRequest, findings: Sequence[WorkloadResult], stamp: Mapping[str, object]
) -> Path | None:
    """Returns the emitted config: a sweep's module with the winners put in, or one workload's call."""
    files, emitted = {BEST_FILE: parquet_bytes(best_frame(findings))}, None
    if len(request.decisions) <= 1 and findings and (plan := findings[0].plan):
        task, emitted = findings[0].task, out / TTNN_FILE
        files[TTNN_FILE] = ttnn_module(task.evaluation(plan).case, name=task.name or task.workload.shape).encode()
    publish(out, files)
    if request.is_sweep and any(each.winner or each.failed for each in findings):
        decisions = revised(request.decisions, findings)
        emitted = out / LOOKUP_FILE
        module = module_text(decisions, stamp).encode()
        if emitted.is_file() and emitted.read_bytes() != module:
            keep_earlier(out, [LOOKUP_FILE])
        write_bytes(out / DECISIONS_FILE, packed_decisions(decisions))
        write_bytes(emitted, module)
    return emitted


def record_winners(ledger: Path, findings: Sequence[WorkloadResult], settings: DeviceSettings) -> None:
    """Each winner is added once, however often its study is resumed."""
    recorded = set(read_ledger(ledger).select(_SAME_RUN).rows()) if ledger.exists() else set()
    for each in findings:
        run = each.winner and _ledger_run(each, each.winner)
        if run and tuple(getattr(run, name) for name in _SAME_RUN) not in recorded:
            append_run(run, ledger=ledger, bundle=None, command=_command(each, settings))


def _ledger_run(finding: WorkloadResult, trial: DeviceTrial) -> Run:
    """A winner as a row of the ledger. Its excerpt says the same in the lines that a bundle's launcher prints."""
    assert trial.outcome and trial.outcome.pcc is not None
    case = finding.task.case(trial.key, trial.cells)
    device = DeviceKind(finding.study.cells["device"])
    workload = case.workload
    board = case.board
    plan = Plan(**trial.cells)
    cfg = cfg_line(case_of(workload, board, plan), strategy="vendor")
    pcc = float(f"{trial.outcome.pcc:.6g}")
    floor = tolerance(case).pcc_floor
    duration_ns = float(round(trial.duration_ns)) if trial.duration_ns and device is DeviceKind.CARD else None
    calls_per_sync = trial.notes["calls_per_sync"] if duration_ns else None
    origin = {
        "launcher": "measure",
        "device": device,
        "chip": board.chip.name,
        "seed": trial.notes["seed"],
        "board": board.name if board.name in BOARDS else None,
        "ttnn_version": trial.notes.get("ttnn_version"),
    }
    lines = [
        " ".join(["AUTOTUNE_RUN", *(f"{name}={value}" for name, value in origin.items() if value is not None)]),
        workload_line(workload),
        cfg,
        plan_line(plan),
    ]
    if duration_ns:
        time = f"duration_ns={duration_ns:.0f} timing={Timing.HOST_TRACE}"
        lines.append(f"AUTOTUNE_TIME {time} calls_per_sync={calls_per_sync}")
    return Run(
        chip=board.chip.name,
        device=device,
        **workload_fields(workload),
        stack="ttnn",
        strategy="vendor",
        cfg=cfg,
        pcc=pcc,
        floor=floor,
        program_hash=None,
        scaled_down_from=None,
        duration_ns=duration_ns,
        timing=Timing.HOST_TRACE if duration_ns else None,
        calls_per_sync=calls_per_sync,
        device_cycles=None,
        provenance=Provenance.MEASURED if device is DeviceKind.CARD else Provenance.MODELED,
        seed=trial.notes["seed"],
        excerpt=(*lines, f"{pass_line(workload)} pcc={pcc} floor={floor}"),
        stated={},
    )


def _command(finding: WorkloadResult, settings: DeviceSettings) -> str:
    """Tunes this one workload again."""
    task = finding.task
    usual = board_cells(DEFAULT_BOARD) | cells_of(Workload(m=1, k=1, n=1)) | dict.fromkeys(("m", "k", "n"))
    cells = board_cells(task.board) | cells_of(task.workload) | dict.fromkeys(_FOUND_BY_ITSELF)
    limits = task.settings
    flags = {name: cell for name, cell in cells.items() if cell != usual[name]} | {
        "families": ",".join(limits.families) or None,
        "max_cores": limits.max_cores,
        "max_subblock_tiles": limits.max_subblock_tiles,
        "throttle_level": limits.throttle_level or None,
        "max_error": limits.max_error,
        "min_pcc": limits.min_pcc,
        "allow": ",".join(limits.allow) or None,
        "python": settings.python,
        "device": settings.kind,
        "simulator": settings.simulator,
        "budget": len(finding.trials),
    }
    return shlex.join(["autotune", "measure", *as_flags(flags)])
