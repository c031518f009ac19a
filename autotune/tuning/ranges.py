"""Plans for every row count up to a limit: a few searches for each weight, whose plans are reused where they suit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autotune.model.nodes import Model
from autotune.model.picks import Guards, Job, Pick, PickRole, Storage, storage_of
from autotune.model.tuned import Decision, RowRange
from autotune.search.choosing import LEAST_GAIN
from autotune.search.settings import SearchSettings
from autotune.tables.rows import case_cells
from autotune.tuning.row_counts import RowCounts
from autotune.tuning.searches import Searches
from cost_models.cycles.calibration import Calibration
from cost_models.families import case_of
from cost_models.legality.warnings import risks
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import TILE_SIDE, Memory, ShardShape, tiles_of

MAX_ROWS = 2**20
SEARCHED_COUNTS = 16
MORE_COUNTS = 8  # searched in addition, for a converted weight that some counts have no plan for
RANGE_SLACK = 1.025  # a range goes on while its plan is within this factor of the best one for each count


@dataclass(frozen=True, kw_only=True)
class _Call:
    """A call of the model, whatever its number of rows."""

    given: Workload  # with one row of tiles
    taken: Workload  # the same with the weight as it is stored
    storage: Storage
    chip: Board


def with_ranges(
    model: Model,
    decisions: Sequence[Decision],
    most_rows: int,
    searches: Searches,
    settings: SearchSettings,
    calibration: Calibration,
) -> list[Decision]:
    """The decisions, of which the first for each call has the ranges that cover its other row counts."""
    groups: dict[_Call, list[int]] = defaultdict(list)
    for at, decision in enumerate(decisions):
        for call in _calls(model, decision):
            groups[call].append(at)
    coverings = {
        call: _Covering(call, [decisions[at] for at in places], tiles_of(most_rows), settings, calibration)
        for call, places in groups.items()
    }
    searches.run([job for each in coverings.values() for job in each.first_jobs()])
    found = list(decisions)
    for call, covering in coverings.items():
        first, ranges = groups[call][0], tuple(covering.ranges(searches))
        found[first] = replace(found[first], ranges=found[first].ranges + ranges)
        if any(each.pick for each in ranges):
            for at in groups[call]:
                found[at] = _covered(found[at])
    return found


def _covered(decision: Decision) -> Decision:
    """The patch routes such calls even if they stay as they are, so the change list must say why."""
    if decision.kept and not decision.is_covered:
        decision = replace(decision, kept=f"{decision.kept}; at other numbers of rows, it has plans")
    return replace(decision, is_covered=True)


def range_notes(decisions: Sequence[Decision]) -> Iterator[str]:
    workloads = [each.calls.job.workload for each in decisions if not each.error]
    if fixed := sum(not (isinstance(each, Workload) and _takes_any_rows(each)) for each in workloads):
        yield (
            f"--rows-up-to does not cover {fixed:,} of the workloads: they multiply by no weight, or their shards fix "
            "their number of rows."
        )


def _takes_any_rows(workload: Workload) -> bool:
    is_sharded = workload.a_memory.is_sharded or workload.out_memory.is_sharded
    return not (workload.b_batched or workload.transpose_a or is_sharded)


def _calls(model: Model, decision: Decision) -> Iterator[_Call]:
    """The calls to cover: with the weight as given, and as converted.

    Where shards fix the rows, a converted one is covered in DRAM.
    """
    workload, pick = decision.calls.job.workload, decision.pick
    if decision.error or not isinstance(workload, Workload) or not model.nodes[decision.calls.nodes[0]].weight:
        return
    chip, given = replace(decision.calls.job.board, l1_reserved_bytes=0), replace(workload, m=TILE_SIDE, batch=1)
    if _takes_any_rows(workload):
        yield _Call(given=given, taken=given, storage=(), chip=chip)
    if pick and pick.storage and not workload.transpose_a:
        if not _takes_any_rows(workload):
            given = given.placed(dict.fromkeys(("a", "out"), Memory.DRAM_INTERLEAVED))
        yield _Call(given=given, taken=_with_stored_weight(given, pick), storage=pick.storage, chip=chip)


def _with_stored_weight(given: Workload, pick: Pick) -> Workload:
    """A narrower weight keeps the fidelity and the accumulation that were chosen with it."""
    case = pick.case
    layout = case.layouts.b
    cells: dict[str, Any] = {}
    if case.workload.b_dtype is not given.b_dtype:
        cells |= {name: getattr(case.workload, name) for name in ("b_dtype", "fidelity", "fp32_acc", "packer_l1_acc")}
    if layout.memory.is_sharded:
        shape = ShardShape(int(layout.height) * TILE_SIDE, int(layout.width) * TILE_SIDE)
        cells |= {"b_shard_cores": int(layout.cores), "b_shard_shape": shape}
    return replace(given.placed({"b": layout.memory}), **cells)


class _Covering:
    """The ranges of one call, within the L1 and the guards of the counts at which the model was seen."""

    def __init__(
        self, call: _Call, seen: Sequence[Decision], most_tiles: int, settings: SearchSettings, calibration: Calibration
    ) -> None:
        self._call, self._most_tiles = call, most_tiles
        jobs = [each.calls.job for each in seen]
        self._board = call.chip.with_overrides(l1_reserved_bytes=max(job.board.l1_reserved_bytes for job in jobs))
        own = [(decision, baseline) for decision in seen for baseline in decision.baselines if baseline]
        written = [(decision, baseline) for decision, baseline in own if PickRole.HAND_WRITTEN in baseline.roles]
        has_lost = bool(written) and all(decision.unedited for decision, _ in written)
        is_kept = any(each.calls.kept or each.fallback for each in seen) and not call.storage
        self._replaces_configs = bool(call.storage) or has_lost
        self._replaces_default = not written or len(written) < len(own)
        self._is_searched = not is_kept and (self._replaces_configs or self._replaces_default)
        allowed = [frozenset(risks(baseline.case)) for _, baseline in written]
        self._guards = Guards(
            risks=tuple(sorted(frozenset.intersection(*allowed))) if allowed else None,
            throttle_level=max((each.throttle_level for job in jobs for each in job.baselines if each), default=0),
        )
        self._counts = RowCounts(
            given=call.given,
            taken=call.taken,
            board=self._board,
            most_tiles=most_tiles,
            guards=self._guards,
            replaces_default=self._replaces_default,
            present_error=min((baseline.error for _, baseline in written), default=np.inf),
            settings=settings,
            calibration=calibration,
        )

    def first_jobs(self) -> list[Job]:
        """Counts that grow by a constant factor. Each large one fills the grid's rows, and its plan suits fewer too."""
        tiles, grid_rows = [1], self._board.grid.y
        for left in range(SEARCHED_COUNTS - 1, 0, -1):
            wanted = tiles[-1] * (self._most_tiles / tiles[-1]) ** (1 / left)
            unit = grid_rows if wanted > grid_rows else 1
            tiles.append(min(unit * max(round(wanted / unit), tiles[-1] // unit + 1), self._most_tiles))
        return [self._job(each) for each in dict.fromkeys(tiles) if self._is_searched]

    def _job(self, tiles: int) -> Job:
        workload = replace(self._call.taken, m=tiles * TILE_SIDE)
        return Job(workload=workload, board=self._board, converts_weights=False, guards=self._guards)

    def ranges(self, searches: Searches) -> Iterator[RowRange]:
        """The ranges of rows that have a plan, and then one that leaves every other count alone."""
        if self._is_searched:
            picks, times_ns = self._candidates(searches)
            if self._replaces_default and not self._call.storage:
                times_ns[times_ns * LEAST_GAIN > self._counts.default_ns] = np.inf
            for first, stop, at in _runs(times_ns):
                rows = range(first * TILE_SIDE + 1, stop * TILE_SIDE + 1)
                yield RowRange(rows, self._at_rows(picks[at], rows[-1]), self._replaces_configs)
        if not self._call.storage:
            yield RowRange(range(1, self._most_tiles * TILE_SIDE + 1), None, replaces_configs=True)

    def _candidates(self, searches: Searches) -> tuple[list[Pick], NDArray[np.float64]]:
        """The plans that were found, and a row of times for each: infinite at the counts that it does not suit."""
        found: dict[object, tuple[Pick, NDArray[np.float64]]] = {}
        jobs = self.first_jobs()
        for _ in range(MORE_COUNTS + 1):
            for pick in (pick for job in jobs for pick in searches.part(job).picks if PickRole.OPTION in pick.roles):
                plan = pick.plan
                if plan not in found and self._at_rows(pick, pick.cells["m"]).storage == self._call.storage:
                    found[plan] = pick, self._counts.ranked_ns(plan)
            times_ns = np.array([times for _, times in found.values()]).reshape(len(found), self._most_tiles)
            uncovered = np.flatnonzero(np.isinf(times_ns).all(axis=0))
            if not (self._call.storage and uncovered.size) or jobs == [self._job(int(uncovered[-1]) + 1)]:
                break
            jobs = [self._job(int(uncovered[-1]) + 1)]
            searches.run(jobs)
        return [pick for pick, _ in found.values()], times_ns

    def _at_rows(self, pick: Pick, rows: int) -> Pick:
        """The pick as it serves the model's own tensors. Its figures stay those of the count it was found for."""
        taken, given = (replace(each, m=rows) for each in (self._call.taken, self._call.given))
        case = case_of(taken, self._board, pick.plan, given)
        return replace(pick, cells=pick.cells | case_cells(case), storage=storage_of(case))


def _runs(times_ns: NDArray[np.float64]) -> Iterator[tuple[int, int, int]]:
    """The fewest runs of counts that each keep one plan near the best: first count, the one after the last, plan."""
    suits = np.isfinite(times_ns) & (times_ns <= RANGE_SLACK * times_ns.min(axis=0, initial=np.inf))
    first, counts = 0, times_ns.shape[1]
    while first < counts:
        lengths = np.logical_and.accumulate(suits[:, first:], axis=1).sum(axis=1)
        if length := int(lengths.max(initial=0)):
            sums_ns = np.where(lengths == length, times_ns[:, first : first + length].sum(axis=1), np.inf)
            yield first, first + length, int(sums_ns.argmin())
        first += length or 1
