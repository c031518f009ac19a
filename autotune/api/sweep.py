"""`autotune sweep`, as a function."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import polars as pl

from autotune.api.run import timed_plans
from autotune.devices.capturing.replay import replay as replay_script
from autotune.readers.capture.recording import load_recording
from autotune.readers.huggingface.deployment import Deployment
from autotune.readers.inputs import AS_IT_COMES, Source, load_listing, naming_cells
from autotune.readers.profiler.window import AFTER_LAST_SIGNPOST, Window
from autotune.results.calibration_files import load_calibration
from autotune.results.parts import save_part, saved_part
from autotune.results.result_tables import origin_of
from autotune.results.sweep_folder import claimed, write_manifest
from autotune.results.sweeps import Sweep, read_sweep
from autotune.search.settings import SearchSettings
from autotune.search.tuning import MAX_JOBS, Progress
from autotune.tables.timed import TimedPlan
from autotune.tuning.assembly import assemble
from autotune.tuning.jobs import Job, work_of
from autotune.tuning.joint import Joint
from autotune.tuning.parts import tuned_part
from autotune.tuning.picks import Decision, Results
from autotune.tuning.pool import DISTRIBUTION, finished_parts, worker_pool
from autotune.tuning.replaying import NOT_ASKED_FOR, replayed
from cost_models.cycles.calibration import Calibration
from cost_models.problem.hardware import Board
from cost_models.versions import digest
from cost_models.vocabulary import Provenance, whole_number


def sweep(
    source: Source,
    *,
    out: Path | str,
    board: Board | Path | str | None = None,
    defaults: Mapping[str, object] | None = None,
    deployment: Deployment = AS_IT_COMES,
    window: Window = AFTER_LAST_SIGNPOST,
    search: SearchSettings | None = None,
    calibration: Calibration | Path | str | None = None,
    measured: Sequence[pl.DataFrame | Path | str] = (),
    replay: bool = True,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
    notify: Callable[[str], None] | None = None,
) -> Sweep:
    """Tune every distinct workload of a table, a profile, a capture, a model's `config.json` or a TOML grid.

    Results are saved in `out` as they finish, and the same call resumes. `board` and `defaults` (device and workload
    columns) fill the cells that are empty. Rows that name their tensors are tuned together. Plans that `measured` has
    timed compete at their measured times. With `replay`, a capture's script is run again on the mock device, through
    the tuned calls. `notify` hears of rows that cannot be used, and of steps that take a while.
    """
    whole_number(jobs, "jobs", 1, MAX_JOBS)
    folder, defaults, settings = Path(out), {**(defaults or {}), **naming_cells(board)}, search or SearchSettings()
    constants, say = load_calibration(calibration), notify or (lambda text: None)
    listing = load_listing(source, cells=defaults, deployment=deployment, window=window)
    work, timed = work_of(listing, defaults), timed_plans(measured, constants, notify)
    stamp = origin_of(constants, settings.seed)
    origin = {"calibration": constants.identity, "version": metadata.version(DISTRIBUTION), "measured": _named(timed)}
    notes = [*listing.notes, *work.notes]
    manifest: dict[str, Any] = stamp | {
        "source": "a table" if isinstance(source, pl.DataFrame) else Path(source).name,
        "notes": notes,
        "profiled": listing.profiled._asdict() if listing.profiled else None,
        "settings": asdict(settings) | origin,
        "workloads": [job.key for job in work.jobs],
    }

    with claimed(folder, manifest):
        if bad := [use for use in work.uses if use.error]:
            say(f"Going on without {len(bad):,} of {len(work.uses):,} rows; {bad[0].place}: {bad[0].error}")
        tuned = partial(tuned_part, settings=settings, calibration=constants, timed=timed)
        _save_parts(folder, work.jobs, tuned, jobs=jobs, scheduler=scheduler, progress=progress)
        results, stamp = Results(folder, work, constants), {"provenance": str(Provenance.MODELED)} | stamp
        decisions: dict[int, Decision] = {}
        if work.ops:
            joint = Joint(work, results, seed=settings.seed)
            if work.is_captured and replay:
                assert isinstance(source, Path | str)
                again = partial(replay_script, load_recording(Path(source)), notify=say)
                decisions, outcome = replayed(joint, results, again, stamp)
            else:
                decisions, outcome = joint.decide(), NOT_ASKED_FOR
            manifest["replay"] = outcome._asdict() if work.is_captured else None
            notes += joint.notes()
        if measured and not any(results.part(at).get("timed_plans") for at in range(len(work.jobs))):
            notes.append(f"None of the {len(timed):,} timings of --measured is of these workloads, board and release.")
        notes += assemble(listing, results, decisions, stamp, say)
        write_manifest(folder, manifest)
        return read_sweep(folder)


def _save_parts(
    folder: Path,
    all_jobs: Sequence[Job],
    tuned: Callable[[Job], bytes],
    *,
    jobs: int,
    scheduler: str | None,
    progress: Progress | None,
) -> None:
    pending = [job for job in all_jobs if not _is_settled(folder, job)]
    saved, report = len(all_jobs) - len(pending), progress or (lambda done, total: None)
    report(saved, len(all_jobs))
    if not pending:
        return
    with worker_pool(jobs=jobs, scheduler=scheduler) as pool, closing(finished_parts(pool, tuned, pending)) as parts:
        for done, (job, part) in enumerate(parts, saved + 1):
            save_part(folder, job.key, part)
            report(done, len(all_jobs))


def _is_settled(folder: Path, job: Job) -> bool:
    part = saved_part(folder, job.key)
    return part is not None and not part.get("is_mishap")


def _named(timed: Sequence[TimedPlan]) -> str | None:
    """What the timings say, whichever files they came from."""
    facts = sorted(repr((each.workload, each.board, each.plan, each.kernel_ns)) for each in timed)
    return f"{len(facts):,} timings ({digest(facts)[:8]})" if facts else None
