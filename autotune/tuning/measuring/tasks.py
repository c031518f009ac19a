"""What there is to measure: one workload, or those of a finished run or sweep."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from autotune.model.picks import Job
from autotune.results.migration import scan_stored
from autotune.results.result_tables import BEST_FILE, CANDIDATES_FILE
from autotune.results.run_folder import RESULT_FILE, SWEEP_FILE
from autotune.results.sweeps import read_sweep
from autotune.search.settings import SearchSettings
from autotune.search.tuning import tune
from autotune.support.files import read_stored
from autotune.tables.boards import load_board
from autotune.tables.rows import read_row
from autotune.tuning.measuring.runner import Device
from autotune.tuning.measuring.trials import DEFAULT_KEY
from codegen.ttnn_calls.lookup_module import Entry
from cost_models.cycles.calibration import Calibration
from cost_models.defaults.completion import default_case
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import DEFAULT_BOARD, Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family, Target

_LIMITS = ("families", "max_cores", "max_subblock_tiles", "throttle_level")


@dataclass(frozen=True, kw_only=True)
class Task:
    """A workload, with the plan that it keeps if it gets no trial."""

    entry: Entry
    workload_id: int = 0
    count: int = 1

    @property
    def name(self) -> str | None:
        return next(iter(self.entry.names), None)

    def case(self, key: str, cells: Mapping[str, Any]) -> Case:
        """That of a candidate or a trial."""
        workload, board = self.entry.workload, self.entry.board
        return default_case(workload, board) if key == DEFAULT_KEY else case_of(workload, board, Plan(**cells))

    def guarded(self, settings: SearchSettings) -> SearchSettings:
        """A throttle that its row asked for guards against hangs, so it binds every candidate."""
        return replace(settings, throttle_level=max(settings.throttle_level, self.entry.plan.throttle_level))


@dataclass(frozen=True, kw_only=True)
class Work:
    """What the user asked to measure. Its tasks wait for the device, which says what release they are for."""

    source: Workload | tuple[Task, ...]
    board: Board  # of the first workload
    name: str | None = None
    settings: SearchSettings
    calibration: Calibration

    @classmethod
    def checked(
        cls,
        source: Workload | Path | str | None,
        board: Board | Path | str | None,
        name: str | None,
        settings: SearchSettings,
        calibration: Calibration,
    ) -> Self:
        if source is None:
            raise InputError("give --m, --k and --n, the folder of a run or a sweep, or --replay TABLE")
        if settings.target is not Target.TTNN or settings.explore:
            raise InputError("measure runs ttnn's own families on the tensors as placed; drop target and explore")
        if isinstance(source, Workload):
            loaded = load_board(board or DEFAULT_BOARD)
            return cls(source=source, board=loaded, name=name, settings=settings, calibration=calibration)
        if board or name:
            raise InputError(f"{source} already says what to measure, and on which board; drop --board and --name")
        tasks, settings = _stored_tasks(Path(source), settings)
        return cls(source=tuple(tasks), board=tasks[0].entry.board, settings=settings, calibration=calibration)

    def tasks_on(self, device: Device) -> list[Task]:
        """Where the sharding of a lone workload's A is left open, the model's first pick settles it."""
        if not isinstance(self.source, Workload):
            entries = (replace(task.entry, case=_on(device, task.entry.case)) for task in self.source)
            return [replace(task, entry=entry) for task, entry in zip(self.source, entries, strict=True)]
        board, names = device.running(self.board), (self.name,) if self.name else ()
        best = tune(Job(workload=self.source, board=board), self.settings, self.calibration).best
        entry = Entry(names=names, case=case_of(best.case.workload, board, best.plan), predicted_ns=best.predicted_ns)
        return [Task(entry=entry)]

    def notes_on(self, device: Device) -> tuple[str, ...]:
        named, found = self.board.ttnn_version, device.ttnn_version
        if found is None:
            meant = f"ttnn {named}" if named else "every supported release; --ttnn-version names one"
            return (f"This ttnn does not say which release it is, so the configs are chosen for {meant}.",)
        if named not in (None, found):
            return (f"ttnn {named} was named, but the Python has {found}, so the configs are chosen for that.",)
        return ()


def _on(device: Device, case: Case) -> Case:
    return replace(case, board=device.running(case.board))


def _stored_tasks(folder: Path, settings: SearchSettings) -> tuple[list[Task], SearchSettings]:
    """The workloads that take most of the model's time come first. The folder's limits hold unless others are given."""
    if (folder / SWEEP_FILE).is_file():
        sweep = read_sweep(folder)
        best, searched = sweep.best, sweep.settings
    elif (folder / RESULT_FILE).is_file():
        searched = read_stored(folder / RESULT_FILE, remedy="run the tuning again").get("search", {})
        best = scan_stored(folder / BEST_FILE).collect()
    else:
        raise InputError(f"{folder} is not the --out folder of a run or a sweep; make one, or use --replay for timings")
    picks = {} if best.is_empty() else _picks_for_ttnn(folder)
    rows = [row for row in best.iter_rows(named=True) if row["workload_id"] in picks]
    if not rows:
        raise InputError(f"{folder} holds no plan that ttnn can run, so there is nothing to measure")
    searched = searched | {"families": [name for name in searched.get("families", ()) if name != Family.CUSTOM]}
    inherited = {name: searched[name] for name in _LIMITS if searched.get(name) and not getattr(settings, name)}
    tasks = [_task(row, picks[row["workload_id"]]) for row in rows]
    return sorted(tasks, key=lambda task: -task.count * task.entry.predicted_ns), replace(settings, **inherited)


def _picks_for_ttnn(folder: Path) -> dict[int, dict[str, Any]]:
    is_leader = pl.col("role").is_in(["best", "family_best"]) & (pl.col("family") != Family.CUSTOM)
    leaders = scan_stored(folder / CANDIDATES_FILE).filter(is_leader).sort("predicted_ns", maintain_order=True)
    picks = leaders.unique("workload_id", keep="first").collect()
    return {row["workload_id"]: row for row in picks.iter_rows(named=True)}


def _task(label: Mapping[str, Any], pick: Mapping[str, Any]) -> Task:
    """Format 1 throttled only a workload's winner."""
    row = read_row({**pick, "throttle_level": max(pick["throttle_level"], label["throttle_level"] or 0)})
    entry = Entry(
        names=tuple(filter(None, label.get("names") or [label["name"]])),
        case=case_of(row.workload, row.board, Plan(**row.plan_cells)),
        predicted_ns=pick["predicted_ns"],
        is_padded=str(label.get("padded_shape")) == "1",
    )
    return Task(entry=entry, workload_id=label["workload_id"], count=label["count"])
