"""`autotune sweep`, as a function."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from optuna.samplers import BaseSampler

from autotune.api.run import timed_plans, with_sampler
from autotune.devices.capturing.checking import script_facts
from autotune.devices.capturing.scripts import captured_source
from autotune.model.tuned import Tuned
from autotune.readers.huggingface.deployment import Deployment
from autotune.readers.inputs import AS_IT_COMES, Source, load_model, naming_cells
from autotune.readers.profiler.window import AFTER_LAST_SIGNPOST, Window
from autotune.results.calibration_files import load_calibration
from autotune.results.jobs import job_key
from autotune.results.result_tables import origin_of, stamp_of
from autotune.results.sweep_folder import CHANGE_LIST_FILE, claimed, save_patch, write_manifest
from autotune.results.sweeps import Sweep, read_sweep
from autotune.search.loop import Progress
from autotune.search.settings import SearchSettings
from autotune.search.storage import open_storage
from autotune.search.tuning import MAX_JOBS
from autotune.support.files import write_text
from autotune.tables.timed import TimedPlan
from autotune.tuning.assembly import assemble
from autotune.tuning.calls import calls_of
from autotune.tuning.deciding import Decider
from autotune.tuning.ops import Pricing, context_notes
from autotune.tuning.parts import tuned_part
from autotune.tuning.patch.patcher import NO_PATCH, Patcher, without_patch
from autotune.tuning.pool import DISTRIBUTION
from autotune.tuning.ranges import MAX_ROWS, range_notes, with_ranges
from autotune.tuning.repeats import repeated
from autotune.tuning.replaying import NOT_ASKED_FOR, replayed
from autotune.tuning.searches import Searches
from autotune.tuning.weights import fixed_weight_notes
from autotune.views.changes import changes_markdown
from cost_models.cycles.calibration import Calibration
from cost_models.problem.hardware import Board
from cost_models.versions import digest
from cost_models.vocabulary import MAX_DIMENSION, whole_number


def sweep(
    source: Source,
    *,
    out: Path | str,
    board: Board | Path | str | None = None,
    defaults: Mapping[str, object] | None = None,
    deployment: Deployment = AS_IT_COMES,
    window: Window = AFTER_LAST_SIGNPOST,
    search: SearchSettings | None = None,
    sampler: BaseSampler | str | None = None,
    storage: Path | str | None = None,
    keep: Sequence[str] | str = (),
    only: Sequence[str] | str = (),
    repeat: Mapping[str, int] | None = None,
    context_len: int | None = None,
    rows_up_to: int | None = None,
    calibration: Calibration | Path | str | None = None,
    measured: Sequence[pl.DataFrame | Path | str] = (),
    replay: bool = True,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
    notify: Callable[[str], None] | None = None,
) -> Sweep:
    """Tune every distinct call of a table, a profile, a capture, a model's `config.json` or a TOML grid.

    Results are saved in `out` as they finish, and the same call resumes. `board` and `defaults` (device and workload
    columns) fill the cells that are empty. `keep` and `only` are globs on the layers' names. Plans that `measured` has
    timed compete at their measured times. With `replay`, a capture's script is run again on the mock device, through
    the tuned calls. `notify` hears of rows that cannot be used, and of steps that take a while. `repeat` counts
    the calls that match a glob so many times, and `context_len` is that of decode attention (2,048).
    """
    whole_number(jobs, "jobs", 1, MAX_JOBS)
    if context_len is not None:
        whole_number(context_len, "--context-len", 1, MAX_DIMENSION)
    if rows_up_to is not None:
        whole_number(rows_up_to, "--rows-up-to", 1, MAX_ROWS)
    folder, defaults, settings = Path(out), {**(defaults or {}), **naming_cells(board)}, with_sampler(search, sampler)
    constants, say = load_calibration(calibration), notify or (lambda text: None)
    model = repeated(load_model(source, cells=defaults, deployment=deployment, window=window), repeat or {})
    capture = Path(source) if model.is_captured and isinstance(source, Path | str) else None
    patcher = Patcher(own, model) if capture and (own := captured_source(capture)) else None
    model = patcher.model if patcher else without_patch(model)
    all_calls = calls_of(model, keep=_patterns(keep), only=_patterns(only))
    timed = timed_plans(measured, constants, notify)
    stamp = stamp_of(constants, settings.seed)
    origin = {"calibration": constants.identity, "version": metadata.version(DISTRIBUTION), "measured": _named(timed)}
    notes = [*model.listing.notes, *model.notes, *context_notes(model, context_len)]
    manifest: dict[str, Any] = origin_of(constants, settings.seed) | {
        "source": "a table" if isinstance(source, pl.DataFrame) else Path(source).name,
        "notes": notes,
        "profiled": model.listing.profiled._asdict() if model.listing.profiled else None,
        "settings": settings.to_json() | origin,
        "workloads": [job_key(each.job) for each in all_calls],
    }
    work = partial(tuned_part, settings=settings, calibration=constants, timed=timed, storage=_shared_storage(storage))
    searches = Searches(folder, work, jobs=jobs, scheduler=scheduler, notify=say)

    with claimed(folder, manifest, budget_may_grow=storage is not None):
        if bad := [node for node in model.nodes if node.error and node.row is not None]:
            rows = model.listing.table.height
            say(f"Going on without {len(bad):,} of {rows:,} rows; {bad[0].place}: {bad[0].error}")
        searches.run([each.job for each in all_calls], progress)
        decider = Decider(model, all_calls, searches.part, seed=settings.seed)
        if capture and replay:
            decisions, outcome = replayed(decider, capture, patcher, folder, stamp, say)
        else:
            decisions, outcome = decider.decide(), NOT_ASKED_FOR
        manifest["replay"] = outcome._asdict() if model.is_captured else None
        if model.is_captured:
            manifest["script"] = msgspec.to_builtins(script_facts(Path(str(source))), order="sorted")
        notes += decider.notes(decisions)
        if rows_up_to:
            say(f"Covering every number of rows up to {rows_up_to:,}.")
            decisions = with_ranges(model, decisions, rows_up_to, searches, settings, constants)
            notes += range_notes(decisions)
        if measured and not any(searches.part(each.job).timed_plans for each in all_calls):
            notes.append(f"None of the {len(timed):,} timings of --measured is of these workloads, board and release.")
        if capture:
            notes += patcher.notes(decisions) if patcher else [NO_PATCH]
        if capture and settings.explore:
            notes += fixed_weight_notes(model)
        tuned = Tuned(model=model, decisions=tuple(decisions))
        notes += assemble(tuned, folder, stamp, say, Pricing(constants, context_len))
        save_patch(folder, patcher.patch(decisions) if patcher else b"")
        write_manifest(folder, manifest)
        write_text(folder / CHANGE_LIST_FILE, changes_markdown(folder))
        return read_sweep(folder)


def _patterns(given: Sequence[str] | str) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


def _shared_storage(storage: Path | str | None) -> Path | str | None:
    """The storage as workers in other folders can open it. Opening it once here makes its tables, or refuses it."""
    if storage is None:
        return None
    with open_storage(storage):
        return storage if "://" in str(storage) else Path(storage).absolute()


def _named(timed: Sequence[TimedPlan]) -> str | None:
    """What the timings say, whichever files they came from."""
    facts = sorted(repr((each.workload, each.board, each.plan, each.kernel_ns)) for each in timed)
    return f"{len(facts):,} timings ({digest(facts)[:8]})" if facts else None
