"""What the trials of a workload show: its winner, and its rows in the tables."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import polars as pl

from autotune.tables import columns
from autotune.tables.frames import schema_of
from autotune.tuning.measuring.studies import DeviceStudy
from autotune.tuning.measuring.tasks import Task
from autotune.tuning.measuring.trials import DEFAULT_KEY, DeviceTrial, Status, TrialOutcome
from cost_models.columns import stored
from cost_models.plans.plan import Plan
from cost_models.versions import FORMAT_VERSION
from cost_models.vocabulary import Activation, DeviceKind, Family, Provenance, Timing

_SCHEMA: dict[str, Any] = (
    schema_of(columns.INPUT)
    | {"spread_ns": pl.Float64, "repeats": pl.Int64, "predicted_ns": pl.Float64, "cores": pl.Int64, "pcc": pl.Float64}
    | dict.fromkeys(("status", "detail", "device", "provenance", "group_id", "calibration"), pl.String)
    | dict.fromkeys(("trial", "seed", "format_version"), pl.Int64)
)
_BEST_SCHEMA = (
    {"workload_id": pl.Int64}
    | _SCHEMA
    | {"trials": pl.Int64, "default_duration_ns": pl.Float64, "measured_speedup": pl.Float64}
)


@dataclass(frozen=True, kw_only=True)
class WorkloadResult:
    """One workload's finished trials, in order."""

    task: Task
    study: DeviceStudy
    trials: tuple[DeviceTrial, ...]

    @cached_property
    def winner(self) -> DeviceTrial | None:
        """The fastest that passed, with its moves. The simulator gives no times, so there the predicted ones count."""
        passed = [trial for trial in self.trials if status_of(trial) is Status.PASSED and self._may_win(trial)]
        return min(passed, key=self._call_ns, default=None)

    @property
    def plan(self) -> Plan | None:
        """The winner's, unless no config can say it: ttnn's default runs an activation as a second op."""
        winner = self.winner
        has_activation = self.task.workload.activation is not Activation.NONE
        return None if winner is None or (winner.key == DEFAULT_KEY and has_activation) else Plan(**winner.cells)

    @property
    def default_ns(self) -> float | None:
        return next((trial.duration_ns for trial in self.trials if trial.key == DEFAULT_KEY), None)

    @property
    def failed(self) -> bool:
        return all(status_of(trial).is_failure for trial in self.trials)

    def speedup(self, trial: DeviceTrial) -> float | None:
        """Measured, over ttnn's default."""
        return self.default_ns / trial.duration_ns if self.default_ns and trial.duration_ns else None

    def _call_ns(self, trial: DeviceTrial) -> float:
        kernel_ns: float = trial.duration_ns or trial.notes["predicted_ns"]
        return kernel_ns + float(self.task.evaluation(Plan(**trial.cells)).move_ns)

    def _may_win(self, trial: DeviceTrial) -> bool:
        """An earlier run, under other limits or another bound, may have tried configs that cannot win now."""
        task, evaluation = self.task, self.task.evaluation(Plan(**trial.cells))
        if trial.key in task.own_plans:
            return task.keeps_bound(evaluation) and (trial.key == DEFAULT_KEY or task.may_run(evaluation))
        is_spelled_out = trial.key != DEFAULT_KEY or task.workload.activation is Activation.NONE
        return is_spelled_out and task.may_pick(evaluation)


def status_of(trial: DeviceTrial) -> Status:
    assert trial.outcome
    return trial.outcome.status


def timings_frame(studies: Iterable[DeviceStudy]) -> pl.DataFrame:
    """Every finished trial on a device. Only one that passed on a card has a `duration_ns`."""
    on_devices = (study for study in studies if "device" in study.cells)
    rows = [_row(study, trial, trial.outcome) for study in on_devices for trial in study.trials() if trial.outcome]
    return pl.DataFrame(rows, schema=_SCHEMA)


def best_frame(findings: Iterable[WorkloadResult]) -> pl.DataFrame:
    rows = [
        _row(each.study, winner, winner.outcome)
        | {"workload_id": each.task.workload_id, "name": each.task.name, "count": each.task.count}
        | {"trials": len(each.trials), "default_duration_ns": each.default_ns, "measured_speedup": each.speedup(winner)}
        for each in findings
        if (winner := each.winner) and winner.outcome
    ]
    return pl.DataFrame(rows, schema=_BEST_SCHEMA)


def _row(study: DeviceStudy, trial: DeviceTrial, outcome: TrialOutcome) -> dict[str, Any]:
    on_card = study.cells["device"] == DeviceKind.CARD
    cells: Mapping[str, Any] = {
        **study.cells,
        **({"family": Family.AUTO} if trial.key == DEFAULT_KEY else trial.cells),
        **trial.notes,
        **asdict(outcome),
        "timing": Timing.HOST_TRACE,
        "provenance": Provenance.MEASURED if on_card else Provenance.MODELED,
        "group_id": study.name,
        "trial": trial.number,
        "format_version": FORMAT_VERSION,
    }
    return {name: stored(cell) for name, cell in cells.items()}
