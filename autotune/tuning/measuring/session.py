"""Spending a budget on a device, over one workload or a sweep's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from optuna.storages import BaseStorage

from autotune.devices.bench.runner import Device, Runner
from autotune.devices.bench.settings import DeviceSettings
from autotune.devices.scaling import SIMULATED_TILE_PRODUCTS_PER_S, block_float_columns
from autotune.search.loop import Progress
from autotune.search.settings import SearchSettings
from autotune.tables.rows import board_cells
from autotune.tuning.measuring.calls import calls_per_trace, outcome_of, request_for
from autotune.tuning.measuring.candidates import candidates
from autotune.tuning.measuring.findings import WorkloadResult
from autotune.tuning.measuring.spending import DeviceSearch, spend
from autotune.tuning.measuring.studies import DeviceStudy
from autotune.tuning.measuring.tasks import Task
from autotune.tuning.measuring.trials import DEFAULT_KEY, Candidate, TrialOutcome
from cost_models.columns import cells_of, stored
from cost_models.cycles.calibration import Calibration
from cost_models.errors import InputError
from cost_models.plans.plan import Plan
from cost_models.vocabulary import DeviceKind

CLOCK_SKEW_S = 120  # between machines that share a study


@dataclass(frozen=True, kw_only=True)
class Session:
    runner: Runner
    device: Device
    device_settings: DeviceSettings
    search_settings: SearchSettings
    calibration: Calibration
    storage: BaseStorage

    def spend(self, tasks: Sequence[Task], budget: int, progress: Progress | None) -> None:
        searches = [self._search(task) for task in tasks[:budget]]  # no lighter one could get a trial
        patience_s = 2 * self.device_settings.timeout_s + CLOCK_SKEW_S
        spend(searches, budget, patience_s=patience_s, prepare=self.runner.revive, progress=progress)
        self.runner.reset()  # if the last trial hung

    def findings(self, tasks: Sequence[Task]) -> list[WorkloadResult]:
        """The results of the workloads that have a finished trial."""
        studies = [self._study(task) for task in tasks]
        return [
            WorkloadResult(task=task, study=study, trials=finished)
            for task, study in zip(tasks, studies, strict=True)
            if (finished := tuple(trial for trial in study.trials() if trial.outcome))
        ]

    @cached_property
    def _stored_names(self) -> dict[str, str]:
        return {study.identity: study.name for study in DeviceStudy.all_in(self.storage)}

    def _study(self, task: Task) -> DeviceStudy:
        """One study holds a workload's trials on every release of ttnn."""
        workload, board = task.workload, task.board
        cells = board_cells(board) | cells_of(workload) | {"device": str(self.device.kind), "ttnn_version": None}
        title = f"{workload.shape} on {board.name} {self.device.kind}"
        study = DeviceStudy(self.storage, title, cells, stored(board.ttnn_version))
        study.name = self._stored_names.get(study.identity, study.name)
        return study

    def _search(self, task: Task) -> DeviceSearch:
        study = self._study(task)
        notes = {
            "name": task.name,
            "calls_per_sync": calls_per_trace(task.workload),
            "calibration": self.calibration.identity,
            "seed": self.search_settings.seed,
            "ttnn_version": study.release,
        }
        return DeviceSearch(
            study=study,
            candidates=partial(self._candidates, task, study),
            time=partial(self._time, task),
            notes=notes,
            settings=self.search_settings,
            count=task.count,
            predicted_ns=task.present.predicted_ns,
        )

    def _candidates(self, task: Task, study: DeviceStudy) -> list[Candidate]:
        tried = [Plan(**trial.cells) for trial in study.trials() if trial.key != DEFAULT_KEY]
        return candidates(task, also=tried)

    def _time(self, task: Task, candidate: Candidate, number: int) -> TrialOutcome:
        request = request_for(
            task.case(candidate.key, candidate.cells),
            seed=self.search_settings.seed,
            trial=number,
            repeats=self.device_settings.repeats,
        )
        self.runner.load(request["inputs"], timeout_s=self.device_settings.timeout_s)
        return outcome_of(self.runner.ask(request, timeout_s=self.device_settings.timeout_s))


def runnable(tasks: Sequence[Task], device: Device, settings: DeviceSettings) -> list[Task]:
    """The tasks that this device can run. If there is none, the first one's reason is the refusal."""
    reasons = [_why_not(task, device, settings) for task in tasks]
    if all(reasons):
        raise InputError(str(reasons[0]))
    return [task for task, reason in zip(tasks, reasons, strict=True) if reason is None]


def _why_not(task: Task, device: Device, settings: DeviceSettings) -> str | None:
    workload, board = task.workload, task.board
    if not device.serves(board):
        return (
            f"ttnn opened a {device}, but {workload.shape} is tuned for {board.name}: {board.chip.name}, {board.grid} "
            f"and {board.dram_banks} banks. Tune with the right --board, and --device-grid {device.grid} if it differs"
        )
    if settings.kind is not DeviceKind.SIMULATOR or settings.named_simulator:  # only the installed one has limits
        return None
    if block_float_columns(workload):
        return "the simulator cannot execute block-float formats; use bf16, or --device mock"
    if workload.tile_products > settings.timeout_s * SIMULATED_TILE_PRODUCTS_PER_S:
        return f"{workload.shape} is too large to simulate in --timeout {settings.timeout_s:g} s; use --device mock"
    return None
