"""`autotune sweep`, as a function."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import asdict
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import polars as pl

from autotune.readers.huggingface.model_config import Deployment
from autotune.readers.inputs import AS_IT_COMES, Source, load_listing, naming_cells
from autotune.readers.listing import Listing
from autotune.search.settings import SearchSettings
from autotune.search.tuning import MAX_JOBS, Progress
from autotune.store.calibration_files import load_calibration
from autotune.store.parts import save_part, saved_part
from autotune.store.sweep_folder import claimed
from autotune.store.sweeps import Sweep, read_sweep
from autotune.sweeps.assembly import assemble
from autotune.sweeps.jobs import Job, idle_defaults, jobs_of
from autotune.sweeps.parts import tuned_part
from autotune.sweeps.pool import DISTRIBUTION, finished_parts, worker_pool
from cost_models.cycles.calibration import Calibration
from cost_models.problem.hardware import Board
from cost_models.versions import FORMAT_VERSION
from cost_models.vocabulary import Provenance, whole_number


def sweep(
    source: Source,
    *,
    out: Path | str,
    board: Board | Path | str | None = None,
    defaults: Mapping[str, object] | None = None,
    deployment: Deployment = AS_IT_COMES,
    search: SearchSettings | None = None,
    calibration: Calibration | Path | str | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
    notify: Callable[[str], None] | None = None,
) -> Sweep:
    """Tune every distinct workload of a table, a profile, a model's `config.json` or a TOML grid.

    Results are saved in `out` as they finish, and the same call resumes. `board` and `defaults` (device and workload
    columns) fill the cells that are empty. `notify` hears, before the tuning starts, of rows that cannot be used.
    """
    whole_number(jobs, "jobs", 1, MAX_JOBS)
    folder, defaults, settings = Path(out), {**(defaults or {}), **naming_cells(board)}, search or SearchSettings()
    constants = load_calibration(calibration)
    listing = load_listing(source, cells=defaults, deployment=deployment)
    all_jobs, uses = jobs_of(listing, defaults)
    stamp = {"format_version": FORMAT_VERSION, "calibration": constants.identity, "seed": settings.seed}
    manifest = stamp | _description(source, listing, defaults)
    manifest["settings"] = asdict(settings) | {
        "calibration": constants.identity,
        "version": metadata.version(DISTRIBUTION),
    }
    manifest["workloads"] = [job.key for job in all_jobs]

    with claimed(folder, manifest):
        if notify and (bad := [use for use in uses if use.error]):
            notify(f"Going on without {len(bad):,} of {len(uses):,} rows; {bad[0].place}: {bad[0].error}")
        pending = [job for job in all_jobs if not _is_settled(folder, job)]
        saved, report = len(all_jobs) - len(pending), progress or (lambda done, total: None)
        report(saved, len(all_jobs))
        if pending:
            work = partial(tuned_part, settings=settings, calibration=constants)
            with (
                worker_pool(jobs=jobs, scheduler=scheduler) as pool,
                closing(finished_parts(pool, work, pending)) as parts,
            ):
                for done, (job, part) in enumerate(parts, saved + 1):
                    save_part(folder, job.key, part)
                    report(done, len(all_jobs))
        assemble(folder, listing, all_jobs, uses, {"provenance": str(Provenance.MODELED)} | stamp)
        return read_sweep(folder)


def _is_settled(folder: Path, job: Job) -> bool:
    part = saved_part(folder, job.key)
    return part is not None and not part.get("is_mishap")


def _description(source: Source, listing: Listing, defaults: Mapping[str, object]) -> dict[str, Any]:
    idle = [f"--{name.replace('_', '-')}" for name in idle_defaults(listing, defaults)]
    return {
        "source": "a table" if isinstance(source, pl.DataFrame) else Path(source).name,
        "notes": [*listing.notes, *(f"{flag} changed nothing: every row has a value of its own." for flag in idle)],
        "profiled": listing.profiled._asdict() if listing.profiled else None,
    }
