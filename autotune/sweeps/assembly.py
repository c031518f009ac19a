"""Joining the saved parts into a sweep's tables and its lookup module, a few workloads in memory at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from autotune.readers.listing import Listing
from autotune.store.layer_table import LAYERS_FILE
from autotune.store.parts import Part, candidates_of, saved_part, trials_of, winners_of
from autotune.store.result_tables import BEST_FILE, CANDIDATES_FILE, TRIALS_FILE
from autotune.store.run_folder import keep_earlier
from autotune.store.sweep_folder import LOOKUP_FILE
from autotune.support.files import replacing, scratch_folder
from autotune.sweeps.jobs import Job, Use
from autotune.sweeps.savings import JobFigures, best_table, layers_table
from autotune.tables.files import write_table
from autotune.tables.rows import read_row
from codegen.ttnn_calls.lookup_module import Entry, lookup_module
from cost_models.errors import InputError
from cost_models.plans.plan import Plan

WORKLOADS_AT_ONCE = 50


def assemble(
    folder: Path, listing: Listing, jobs: Sequence[Job], uses: Sequence[Use], stamp: Mapping[str, Any]
) -> None:
    """Write every file beside the old one first, so that a full disk leaves the earlier tables whole."""
    with ExitStack() as stack:
        names = (BEST_FILE, CANDIDATES_FILE, TRIALS_FILE, LAYERS_FILE, LOOKUP_FILE)
        paths = {name: stack.enter_context(replacing(folder / name)) for name in names}
        chunks = stack.enter_context(scratch_folder(folder))
        outcomes, winners, entries = [], [], []
        layer_names, padded = _names(uses, len(jobs)), _padded_workloads(listing, uses)
        for number, parts in enumerate(_chunks_of_parts(folder, jobs)):
            outcomes += [_outcome(part) for part in parts.values()]
            tuned = {workload_id: part for workload_id, part in parts.items() if "error" not in part}
            entries += [
                _entry(row, layer_names[workload_id], is_padded=workload_id in padded)
                for workload_id, part in tuned.items()
                if (row := part["best_for_ttnn"])
            ]
            if tuned:
                winners.append(winners_of(tuned))
                write_table(candidates_of(tuned), chunks / f"{number:06}.{CANDIDATES_FILE}")
                write_table(trials_of(tuned), chunks / f"{number:06}.{TRIALS_FILE}")
        layers = layers_table(listing, [asdict(use) for use in uses], outcomes, stamp)
        write_table(layers, paths[LAYERS_FILE])
        write_table(best_table(pl.concat(winners) if winners else None, layers), paths[BEST_FILE])
        for name in (CANDIDATES_FILE, TRIALS_FILE):
            _concatenate(
                sorted(chunks.glob(f"*.{name}")), paths[name], empty=layers.select("workload_id", *stamp).clear()
            )
        paths[LOOKUP_FILE].write_text(lookup_module(entries, stamp=stamp), encoding="utf-8")
        if (old := folder / LOOKUP_FILE).is_file() and old.read_bytes() != paths[LOOKUP_FILE].read_bytes():
            keep_earlier(folder, [LOOKUP_FILE])


def _chunks_of_parts(folder: Path, jobs: Sequence[Job]) -> Iterator[dict[int, Part]]:
    for start in range(0, len(jobs), WORKLOADS_AT_ONCE):
        yield {at: _part(folder, job) for at, job in enumerate(jobs[start : start + WORKLOADS_AT_ONCE], start)}


def _part(folder: Path, job: Job) -> Part:
    part = saved_part(folder, job.key)
    if part is None:
        raise InputError(f"a result was removed from {folder} while the sweep ran; repeat the command")
    return part


def _outcome(part: Part) -> JobFigures:
    if "error" in part:
        return JobFigures(error=part["error"])
    ran = [row for row in part["candidates"] if row["role"] == "ran"]
    return JobFigures(
        predicted_ns=part["best"]["predicted_ns"],
        default_ns=part["best"]["default_ns"],
        ran=tuple((row["predicted_ns"], row["reason"] or row["hazard"]) for row in ran),
    )


def _names(uses: Sequence[Use], jobs: int) -> list[dict[str, None]]:
    names: list[dict[str, None]] = [{} for _ in range(jobs)]
    for use in uses:
        if use.name and use.workload_id is not None:
            names[use.workload_id][use.name] = None
    return names


def _padded_workloads(listing: Listing, uses: Sequence[Use]) -> set[int | None]:
    """Those from a profile so old that it shows only padded shapes."""
    flags = listing.table.get_column("padded_shape", default=pl.Series())
    return {use.workload_id for use, flag in zip(uses, flags, strict=False) if str(flag) == "1"}


def _entry(cells: Mapping[str, Any], names: Mapping[str, None], *, is_padded: bool) -> Entry:
    row = read_row(cells)
    return Entry(
        names=tuple(names),
        workload=row.workload,
        board=row.board,
        plan=Plan(**row.plan_cells),
        predicted_ns=cells["predicted_ns"],
        is_padded=is_padded,
    )


def _concatenate(chunks: Sequence[Path], path: Path, *, empty: pl.DataFrame) -> None:
    table = pl.scan_parquet(list(chunks), glob=False) if chunks else empty.lazy()
    try:
        table.sink_parquet(path, row_group_size=20_000)
    except pl.exceptions.PolarsError as error:
        raise OSError(f"cannot write {path.name}: {error}") from None
