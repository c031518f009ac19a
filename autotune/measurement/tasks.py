"""What there is to measure: one workload, or those of a finished run or sweep."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from autotune.search.settings import SearchSettings
from autotune.search.tuning import tune
from autotune.store.result_tables import BEST_FILE, CANDIDATES_FILE, scan_stored
from autotune.store.run_folder import RESULT_FILE, SWEEP_FILE
from autotune.support.files import read_text
from autotune.sweeps.stored import read_sweep
from autotune.tables.rows import read_row
from codegen.ttnn_calls.lookup_module import Entry
from cost_models.cycles.calibration import Calibration
from cost_models.errors import InputError
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family

MAX_RESULT_BYTES = 2**24
_LIMITS = ("families", "max_cores", "max_subblock_tiles")


@dataclass(frozen=True, kw_only=True)
class Task:
    """A workload, with the plan that it keeps if it gets no trial."""

    entry: Entry
    workload_id: int = 0
    count: int = 1

    @property
    def name(self) -> str | None:
        return next(iter(self.entry.names), None)


def single_task(
    workload: Workload, board: Board, name: str | None, settings: SearchSettings, calibration: Calibration
) -> Task:
    """Where the sharding of A is left open, the model's first pick settles it."""
    best = tune(workload, board, settings, calibration).best
    names = (name,) if name else ()
    return Task(
        entry=Entry(names=names, workload=best.workload, board=board, plan=best.plan, predicted_ns=best.predicted_ns)
    )


def stored_tasks(folder: Path, settings: SearchSettings) -> tuple[list[Task], SearchSettings]:
    """The workloads that take most of the model's time come first. The folder's limits hold unless others are given."""
    if (folder / SWEEP_FILE).is_file():
        sweep = read_sweep(folder)
        best, searched = sweep.best, sweep.settings
    elif (folder / RESULT_FILE).is_file():
        best, searched = scan_stored(folder / BEST_FILE).collect(), _run_settings(folder / RESULT_FILE)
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


def _run_settings(path: Path) -> dict[str, Any]:
    text = read_text(path, max_bytes=MAX_RESULT_BYTES)
    try:
        return dict(json.loads(text)["search"])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{path} is damaged, or autotune did not write it; run the tuning again") from None


def _task(label: Mapping[str, Any], pick: Mapping[str, Any]) -> Task:
    row = read_row(pick)
    entry = Entry(
        names=tuple(filter(None, label.get("names") or [label["name"]])),
        workload=row.workload,
        board=row.board,
        plan=Plan(**row.plan_cells),
        predicted_ns=pick["predicted_ns"],
        is_padded=str(label.get("padded_shape")) == "1",
    )
    return Task(entry=entry, workload_id=label["workload_id"], count=label["count"])
