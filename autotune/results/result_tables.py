"""The tables that `run` and `sweep` both store, as projections of picks and trials."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import polars as pl

from autotune.model.picks import Pick, PickRole
from autotune.search.knobs import MEMORIES, NUMERICS
from autotune.search.scoring import Score, Trial
from autotune.search.tuning import Tuning
from autotune.tables import columns
from autotune.tables.frames import frame_of, frame_of_columns
from cost_models.columns import stored
from cost_models.cycles.calibration import Calibration
from cost_models.plans.plan import SETTING_COLUMNS, SIZE_COLUMNS
from cost_models.problem.workload import Workload
from cost_models.versions import FORMAT_VERSION
from cost_models.vocabulary import Provenance

BEST_FILE = "best.parquet"  # the plan that each workload runs
CANDIDATES_FILE = "candidates.parquet"  # the plans to compare it with, each under a `role`
TRIALS_FILE = "trials.parquet"  # the search, trial by trial
SIDE_ROLES = (PickRole.WORTH_MEASURING, PickRole.PAST_BOUND, PickRole.UNMOVED, PickRole.ON_NEWEST, PickRole.WITH_DI_DT)
_UNLISTED_ROLES = (PickRole.BEST, PickRole.HAND_WRITTEN, PickRole.MAY_STAY, PickRole.OPTION)
_SHARDS_OF_A = ("a_shard_cores", "a_shard_grid", "a_shard_orientation")
_IN_A_RESULT = {*columns.COLUMNS, *columns.ATTENTION_ONLY, "findings"}

Stamp = Mapping[str, Any]


def origin_of(calibration: Calibration, seed: int) -> dict[str, Any]:
    """What everything stored says of its origin."""
    return {"format_version": FORMAT_VERSION, "calibration": calibration.identity, "seed": seed}


def stamp_of(calibration: Calibration, seed: int) -> dict[str, Any]:
    """The origin of something that was predicted."""
    return {"provenance": str(Provenance.MODELED)} | origin_of(calibration, seed)


def pick_row(pick: Pick) -> dict[str, Any]:
    """A pick's device, workload, plan and result columns, without the itemised figures that only a report draws."""
    return {name: cell for name, cell in pick.cells.items() if name in _IN_A_RESULT}


def winners_frame(
    winners: Mapping[int, Pick], proven: Mapping[int, bool | None], stamp: Stamp, *, name: str | None = None
) -> pl.DataFrame:
    """`winners` are by workload_id, and so is whether no untried choice of that search can win."""
    label = {"name": name, "count": 1}
    rows = [
        {"workload_id": at, **label, **pick_row(pick), "proven": proven[at], **stamp} for at, pick in winners.items()
    ]
    return frame_of(rows).cast({"proven": pl.Int64} if rows else {})


def candidate_rows(workload_id: int, best: Pick, picks: Sequence[Pick], stamp: Stamp) -> Iterable[dict[str, Any]]:
    """A plan stands once for each role that it has. If another is run than the search's best, that is a runner-up."""
    roles = {role: [each for each in picks if role in each.roles] for role in PickRole}
    overruled = [each for each in roles[PickRole.BEST] if each.cells != best.cells]
    runners_up = [each for each in (*overruled, *roles[PickRole.RUNNER_UP]) if each.cells != best.cells]
    listed = {PickRole.BEST: [best]} | {role: each for role, each in roles.items() if role not in _UNLISTED_ROLES}
    for role, members in (listed | {PickRole.RUNNER_UP: runners_up}).items():
        yield from ({"workload_id": workload_id, "role": str(role), **each.cells, **stamp} for each in members)


def trial_columns(tuning: Tuning) -> dict[str, list[Any]]:
    """Each trial's outer choice, and its best plan within the bound on error or, with none, its fastest."""
    trials, workload_cells = tuning.searched.trials, cache(_workload_cells)
    rows = [_plan_cells(each, each.pick) | workload_cells(each.choice.workload) for each in trials if each.pick]
    return {"trial": list(range(len(rows)))} | {name: [row[name] for row in rows] for name in next(iter(rows), ())}


def _plan_cells(trial: Trial, score: Score) -> dict[str, Any]:
    split = trial.choice.split
    return {
        "family": str(trial.choice.family),
        **dict(zip(SIZE_COLUMNS, score.sizes, strict=True)),
        **{name: stored(getattr(split, name)) for name in SETTING_COLUMNS},
        "cores": split.cores,
        "predicted_ns": score.predicted_ns,
        "move_ns": score.move_ns,
        "ranked_ns": score.ranked_ns,
        "predicted_error": score.error,
        "within_bound": int(score.within_bound),
        "plans_scored": trial.plans_scored,
    }


def _workload_cells(workload: Workload) -> dict[str, Any]:
    return {name: stored(getattr(workload, name)) for name in (*MEMORIES, *_SHARDS_OF_A, *NUMERICS)}


def trials_frame(trials: Mapping[int, Mapping[str, list[Any]]], stamp: Stamp) -> pl.DataFrame:
    """`trials` has the columns of each workload_id."""
    names = dict.fromkeys(("trial", "family", "predicted_ns", *(name for each in trials.values() for name in each)))
    cells: dict[str, list[Any]] = {name: [] for name in ("workload_id", *stamp, *names)}
    for at, own in trials.items():
        count = len(own.get("trial", ()))
        constants = {**stamp, "workload_id": at}
        for name, column in cells.items():
            column += own.get(name) or [constants.get(name)] * count
    return frame_of_columns(cells)
