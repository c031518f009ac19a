"""`measure`: tune with a device in the loop, or with recorded timings in its place."""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl
from optuna.samplers import BaseSampler
from polars import selectors

from autotune.devices.bench.runner import Device, DeviceLostError, Runner
from autotune.devices.bench.settings import MAX_DEFAULT_BUDGET, TRIALS_PER_WORKLOAD, DeviceSettings
from autotune.readers.inputs import Source, load_listing, naming_cells
from autotune.results.calibration_files import load_calibration
from autotune.results.ledger.store import check_ledger_place
from autotune.results.result_tables import origin_of
from autotune.results.run_folder import TIMINGS_FILE
from autotune.search.loop import Progress
from autotune.search.settings import MAX_BUDGET, SearchSettings
from autotune.search.storage import open_storage
from autotune.support.files import locked, refuse_overwriting
from autotune.tables.files import check_table_suffix, write_table
from autotune.tuning.measuring import outputs
from autotune.tuning.measuring.findings import WorkloadResult, best_frame, timings_frame
from autotune.tuning.measuring.recorded import read_groups, search_recorded
from autotune.tuning.measuring.request import MeasureRequest
from autotune.tuning.measuring.session import Session, runnable
from autotune.tuning.measuring.studies import DeviceStudy
from autotune.tuning.measuring.tasks import Task
from cost_models.columns import stored
from cost_models.cycles.calibration import Calibration
from cost_models.errors import InputError
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import whole_number


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """`best` has a row for each winner, and `trials` one for each trial. The later fields need a device."""

    best: pl.DataFrame
    trials: pl.DataFrame
    stamp: dict[str, Any]
    out: Path | None
    device: Device | None = None
    findings: tuple[WorkloadResult, ...] = ()
    untried: int = 0  # workloads that the budget did not reach
    left_out: int = 0  # workloads that this device cannot run
    emitted: Path | None = None  # the winners' ttnn config
    stopped: str | None = None  # why the budget could not be spent
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        """False if the device was lost, or if every trial of some workload failed."""
        return not self.stopped and not any(each.failed for each in self.findings)

    def to_json(self) -> dict[str, Any]:
        tables = {"best": self.best, "trials": self.trials}
        return self.stamp | {
            "device": self.device.kind if self.device else "replay",
            "passed": self.passed,
            "ttnn_version": stored(self.device and self.device.ttnn_version),
            "stopped": self.stopped,
            "notes": list(self.notes),
            "untried": self.untried,
            "left_out": self.left_out,
            "out": self.out and str(self.out),
            "emitted": self.emitted and str(self.emitted),
            **{name: json.loads(table.select(~selectors.binary()).write_json()) for name, table in tables.items()},
        }


def measure(
    source: Workload | Path | str | None = None,
    *,
    device: DeviceSettings | None = None,
    replay: Source | None = None,
    budget: int | None = None,
    board: Board | Path | str | None = None,
    name: str | None = None,
    search: SearchSettings | None = None,
    sampler: BaseSampler | str | None = None,
    calibration: Calibration | Path | str | None = None,
    storage: Path | str | None = None,
    out: Path | str | None = None,
    ledger: Path | str | None = None,
    progress: Progress | None = None,
) -> Measurement:
    """Tune `source`, a workload or the folder of a run or sweep, on `device`; or each group of the timings `replay`.

    `budget` counts trials, with those already in `storage`: in all on a device, and for each group of a table.
    `search` gives the limits, the bound on error, the seed and, unless `sampler` does, the sampler. `out` is a folder,
    or with `replay` a table's file. With neither `out` nor `storage`, nothing is written, and nothing can be resumed.
    """
    if budget is not None:
        whole_number(budget, "budget", 1, MAX_BUDGET)
    settings = (search or SearchSettings()).with_sampler(sampler)
    constants = load_calibration(calibration)
    stamp = origin_of(constants, settings.seed)
    out = None if out is None else Path(out)
    if replay is not None:
        unlimited = SearchSettings(seed=settings.seed, sampler=settings.sampler, budget=settings.budget)
        if (source, device) != (None, None) or settings != unlimited:
            raise InputError("--replay takes its workloads and configs from the table; drop those of a device run")
        return _on_recorded(
            replay, budget or TRIALS_PER_WORKLOAD, board, settings, constants, storage, out, stamp, progress
        )
    request = MeasureRequest.checked(source, board, name, settings, constants)
    places = _Places.checked(out, storage, None if ledger is None else Path(ledger))
    return _on_device(request, budget, device or DeviceSettings(), places, stamp, progress)


@dataclass(frozen=True)
class _Places:
    out: Path | None
    storage: Path | str | None
    ledger: Path | None

    @classmethod
    def checked(cls, out: Path | None, storage: Path | str | None, ledger: Path | None) -> Self:
        if out:
            outputs.check_out(out)
        if ledger:
            check_ledger_place(ledger)
        return cls(out, storage or (out and out / outputs.JOURNAL_FILE), ledger)

    def lock(self) -> AbstractContextManager[None]:
        return locked(self.out / outputs.LOCK_FILE) if self.out else nullcontext()


def _on_device(
    request: MeasureRequest,
    budget: int | None,
    device: DeviceSettings,
    places: _Places,
    stamp: dict[str, Any],
    progress: Progress | None,
) -> Measurement:
    with ExitStack() as stack:
        runner = stack.enter_context(Runner(device, request.board))
        opened = runner.open()
        tasks = request.tasks_on(opened)
        chosen = runnable(tasks, opened, device)
        with places.lock():  # two tuners must not both create a database's tables
            storage = stack.enter_context(open_storage(places.storage))
        DeviceStudy.all_in(storage)  # refuses a newer format before any trial is spent
        session = Session(
            runner=runner,
            device=opened,
            device_settings=device,
            search_settings=request.settings,
            calibration=request.calibration,
            storage=storage,
        )
        stopped = None
        try:
            session.spend(chosen, budget or min(TRIALS_PER_WORKLOAD * len(chosen), MAX_DEFAULT_BUDGET), progress)
        except DeviceLostError as error:
            stopped = str(error)
        finally:
            if places.out:
                with places.lock():
                    write_table(timings_frame(DeviceStudy.all_in(storage)), places.out / TIMINGS_FILE)
        with places.lock():
            findings = session.findings(chosen)
            emitted = outputs.write_winners(places.out, request, findings, stamp) if places.out else None
            if places.ledger:
                outputs.record_winners(places.ledger, findings, device)
        return Measurement(
            best=best_frame(findings),
            trials=timings_frame(each.study for each in findings),
            stamp=stamp,
            out=places.out,
            device=opened,
            findings=tuple(findings),
            untried=len(chosen) - len(findings),
            left_out=len(tasks) - len(chosen),
            emitted=emitted,
            stopped=stopped,
            notes=(*request.notes_on(opened), *_unmended(tasks, findings)),
        )


def _unmended(tasks: Sequence[Task], findings: Sequence[WorkloadResult]) -> Iterator[str]:
    """Limits that are tighter than a folder's own can bind only what is measured."""
    settled = {each.task for each in findings if each.winner or each.failed}
    picked = (task for task in tasks if task.decision.pick and task not in settled)
    if count := sum(not task.may_pick(task.evaluation(task.present_case.plan)) for task in picked):
        yield (
            f"Plans that break the limits or the bound on error, and that no measured config replaces: {count:,}. "
            "Tune again with those flags, or raise --budget."
        )


def _on_recorded(
    table: Source,
    budget: int,
    board: Board | Path | str | None,
    settings: SearchSettings,
    calibration: Calibration,
    storage: Path | str | None,
    out: Path | None,
    stamp: dict[str, Any],
    progress: Progress | None,
) -> Measurement:
    if out:
        check_table_suffix(out)
        refuse_overwriting(out, table)
    listing = load_listing(table, cells=naming_cells(board))
    groups = read_groups(listing, calibration, naming_cells(board))
    with open_storage(storage) as opened:
        DeviceStudy.all_in(opened)  # refuses a newer format
        best, trials = search_recorded(listing.table, groups, opened, budget, settings, stamp, progress)
    if out:
        write_table(best, out)
    return Measurement(best=best, trials=trials, stamp=stamp, out=out, notes=listing.notes)
