"""The tables that `run` and `sweep` both store, as projections of picks and trials."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from autotune.model.picks import Pick, PickRole
from autotune.search.scoring import Trial
from autotune.search.tuning import Tuning
from autotune.tables import columns
from autotune.tables.frames import frame_of, frame_of_columns
from cost_models.columns import cells_of
from cost_models.cycles.calibration import Calibration
from cost_models.versions import FORMAT_VERSION
from cost_models.vocabulary import Provenance

BEST_FILE = "best.parquet"  # the plan that each workload runs
CANDIDATES_FILE = "candidates.parquet"  # the plans to compare it with, each under a `role`
TRIALS_FILE = "trials.parquet"  # the search, trial by trial
SIDE_ROLES = (PickRole.WORTH_MEASURING, PickRole.PAST_BOUND, PickRole.UNMOVED, PickRole.ON_NEWEST)
_UNLISTED_ROLES = (PickRole.BEST, PickRole.HAND_WRITTEN, PickRole.MAY_STAY, PickRole.OPTION)
_MEMORIES = ("a_memory", "b_memory", "out_memory")
_IN_A_RESULT = {*columns.COLUMNS, "findings"}

Stamp = Mapping[str, Any]


def origin_of(calibration: Calibration, seed: int) -> dict[str, Any]:
    """What everything stored says of its origin."""
    return {"format_version": FORMAT_VERSION, "calibration": calibration.identity, "seed": seed}


def stamp_of(calibration: Calibration, seed: int) -> dict[str, Any]:
    """The same, for what was predicted."""
    return {"provenance": str(Provenance.MODELED)} | origin_of(calibration, seed)


def pick_row(pick: Pick) -> dict[str, Any]:
    """A pick's device, workload, plan and result columns, without the itemised figures that only a report draws."""
    return {name: cell for name, cell in pick.cells.items() if name in _IN_A_RESULT}


def winners_frame(winners: Mapping[int, Pick], stamp: Stamp, *, name: str | None = None) -> pl.DataFrame:
    """`winners` are by workload_id."""
    label = {"name": name, "count": 1}
    return frame_of([{"workload_id": at, **label, **pick_row(pick), **stamp} for at, pick in winners.items()])


def candidate_rows(workload_id: int, best: Pick, picks: Sequence[Pick], stamp: Stamp) -> Iterable[dict[str, Any]]:
    """A plan stands once for each role that it has. If another is run than the search's best, that is a runner-up."""
    roles = {role: [each for each in picks if role in each.roles] for role in PickRole}
    overruled = [each for each in roles[PickRole.BEST] if each.cells != best.cells]
    runners_up = [each for each in (*overruled, *roles[PickRole.RUNNER_UP]) if each.cells != best.cells]
    listed = {PickRole.BEST: [best]} | {role: each for role, each in roles.items() if role not in _UNLISTED_ROLES}
    for role, members in (listed | {PickRole.RUNNER_UP: runners_up}).items():
        yield from ({"workload_id": workload_id, "role": str(role), **each.cells, **stamp} for each in members)


def trial_columns(tuning: Tuning) -> dict[str, list[Any]]:
    """Each trial's outer choice and its best plan."""
    rows = [{"trial": number} | _trial_cells(trial) for number, trial in enumerate(tuning.searched.trials)]
    return {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}


def _trial_cells(trial: Trial) -> dict[str, Any]:
    placement = {name: str(getattr(trial.choice.workload, name)) for name in _MEMORIES}
    scored = {"predicted_ns": trial.pick and trial.predicted_ns, "plans_scored": trial.plans_scored}
    return cells_of(trial.plan) | placement | scored


def trials_frame(trials: Mapping[int, Mapping[str, list[Any]]], stamp: Stamp) -> pl.DataFrame:
    """`trials` has the columns of each workload_id."""
    names = dict.fromkeys(("trial", "family", "predicted_ns", *(name for each in trials.values() for name in each)))
    cells: dict[str, list[Any]] = {name: [] for name in ("workload_id", *stamp, *names)}
    for at, own in trials.items():
        count = len(own.get("trial", ()))
        for name, column in cells.items():
            column += [at] * count if name == "workload_id" else own.get(name) or [stamp.get(name)] * count
    return frame_of_columns(cells)
