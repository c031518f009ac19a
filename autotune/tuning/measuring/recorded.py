"""Recorded timings in place of a device: each group's rows are its candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from optuna.storages import BaseStorage

from autotune.model.listing import Listing
from autotune.search.loop import Progress
from autotune.search.settings import SamplerName, SearchSettings
from autotune.tables.rows import Row, read_row, with_defaults
from autotune.tuning.measuring.spending import DeviceSearch, spend
from autotune.tuning.measuring.studies import DeviceStudy
from autotune.tuning.measuring.trials import Candidate, DeviceTrial, Status, TrialOutcome, config_key
from cost_models.cycles.calibration import Calibration
from cost_models.defaults.completion import complete_plan
from cost_models.errors import InputError
from cost_models.evaluation import evaluate
from cost_models.families import case_of
from cost_models.versions import digest
from cost_models.vocabulary import Provenance

MAX_GROUP_ROWS = 20_000
PATIENCE_S = 60
UNPRICED_SLOWDOWN = 2  # a row that the model cannot price counts as this much slower than the slowest that it can


@dataclass(frozen=True, kw_only=True)
class RecordedGroup:
    """One workload under several configs. The sampler gets the candidates; only a trial reads `durations_ns`."""

    name: str
    places: list[int]  # of its rows in the table
    candidates: list[Candidate]  # each keyed by its place in the group
    durations_ns: list[float | None]

    def time(self, candidate: Candidate, _number: int) -> TrialOutcome:
        duration_ns = self.durations_ns[int(candidate.key)]
        if duration_ns is None:
            return TrialOutcome(status=Status.REJECTED, detail="the row has no measured time")
        return TrialOutcome(status=Status.PASSED, duration_ns=duration_ns)


def read_groups(listing: Listing, calibration: Calibration, defaults: Mapping[str, object]) -> list[RecordedGroup]:
    """Rows without a `group_id` are grouped by their workload, board and timing method."""
    grouped: dict[object, dict[int, tuple[Row, float | None]]] = {}
    for place, cells in enumerate(listing.table.iter_rows(named=True)):
        try:
            row = read_row(with_defaults(cells, defaults))
            duration_ns = _measured_ns(row, cells)
        except InputError as error:
            raise InputError(f"{listing.places[place]} of the table: {error}") from None
        name = cells.get("group_id")
        key = (row.workload, row.board, row.timing, row.calls_per_sync) if name is None else str(name)
        grouped.setdefault(key, {})[place] = row, duration_ns
    groups = [_group(key, members, calibration) for key, members in grouped.items()]
    if not any(any(group.durations_ns) for group in groups):
        raise InputError("no row has a duration_ns from a card, so there is nothing to search; give a table of timings")
    return groups


def search_group(
    group: RecordedGroup, storage: BaseStorage, budget: int, settings: SearchSettings, notes: Mapping[str, Any]
) -> list[DeviceTrial]:
    recorded = [[config_key(each.cells) for each in group.candidates], group.durations_ns]
    cells = {"group_id": group.name, "recording": digest(recorded), **notes}
    if settings.sampler is not SamplerName.GUIDED:
        cells["sampler"] = settings.sampler_name
    study = DeviceStudy(storage, f"replay of {group.name[:100]}", cells)
    own = DeviceSearch(
        study=study, candidates=lambda: group.candidates, time=group.time, notes=notes, settings=settings
    )
    spend([own], budget, patience_s=PATIENCE_S)
    return study.trials()[:budget]


def search_recorded(
    table: pl.DataFrame,
    groups: Sequence[RecordedGroup],
    storage: BaseStorage,
    budget: int,
    settings: SearchSettings,
    notes: Mapping[str, Any],
    progress: Progress | None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The best row found in each group, and the rows tried, in order. Both keep the table's own columns."""
    tried: list[dict[str, Any]] = []
    best: list[dict[str, Any]] = []
    for done, group in enumerate(groups, 1):
        trials = search_group(group, storage, budget, settings, notes)
        rows = [_row(group, trial, number) for number, trial in enumerate(trials)]
        tried += rows
        timed = [(trial.duration_ns, number) for number, trial in enumerate(trials) if trial.duration_ns]
        best += [rows[min(timed)[1]] | {"trials": len(trials)}] if timed else []
        if progress:
            progress(done, len(groups))
    return _frame(table, best, {"trials": pl.Int64}, notes), _frame(table, tried, {}, notes)


def _measured_ns(row: Row, cells: Mapping[str, object]) -> float | None:
    if row.duration_ns is not None and row.duration_ns <= 0:
        raise InputError(f"duration_ns is {row.duration_ns:g}; give a positive time, or empty the cell")
    return None if str(cells.get("provenance")).lower() == Provenance.MODELED else row.duration_ns


def _group(key: object, members: Mapping[int, tuple[Row, float | None]], calibration: Calibration) -> RecordedGroup:
    rows, durations_ns = zip(*members.values(), strict=True)
    name = key if isinstance(key, str) else f"{rows[0].workload.shape} on {rows[0].board.name}"
    if len(rows) > MAX_GROUP_ROWS:
        raise InputError(f"group {name} has {len(rows):,} rows, past the limit of {MAX_GROUP_ROWS:,}; split it")
    priced = [_priced(str(place), row, calibration) for place, row in enumerate(rows)]
    last_ns = UNPRICED_SLOWDOWN * max((each.predicted_ns for each in priced if each), default=1)
    found = [
        each or Candidate(key=str(place), cells={}, predicted_ns=last_ns, cores=1, terms={})
        for place, each in enumerate(priced)
    ]
    return RecordedGroup(name=name, places=list(members), candidates=found, durations_ns=list(durations_ns))


def _priced(key: str, row: Row, calibration: Calibration) -> Candidate | None:
    try:
        plan = complete_plan(row.workload, row.board, row.plan_cells)
        timed: dict[str, Any] = {"timing": row.timing, "calls_per_sync": row.calls_per_sync}
        return Candidate.of(key, evaluate(case_of(row.workload, row.board, plan), calibration, **timed))
    except InputError:
        return None


def _row(group: RecordedGroup, trial: DeviceTrial, number: int) -> dict[str, Any]:
    candidate = group.candidates[int(trial.key)]
    predicted_ns = candidate.predicted_ns if candidate.cells else None
    return {"place": group.places[int(trial.key)], "trial": number, "predicted_ns": predicted_ns}


def _frame(
    table: pl.DataFrame, rows: list[dict[str, Any]], more: dict[str, Any], notes: Mapping[str, Any]
) -> pl.DataFrame:
    added = pl.DataFrame(rows, schema={"place": pl.Int64, "trial": pl.Int64, "predicted_ns": pl.Float64} | more)
    stamp = {name: pl.lit(value) for name, value in notes.items()}
    return table[added["place"]].with_columns(*added.drop("place"), **stamp)
