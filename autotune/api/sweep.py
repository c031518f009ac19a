"""`autotune sweep`, as a function."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import metadata
from pathlib import Path

import msgspec
import polars as pl
from optuna.samplers import BaseSampler

from autotune.api.run import timed_plans
from autotune.devices.capturing.checking import script_facts
from autotune.devices.capturing.scripts import captured_source
from autotune.model.nodes import Model
from autotune.model.picks import Job
from autotune.model.tuned import Tuned
from autotune.readers.huggingface.deployment import Deployment
from autotune.readers.inputs import AS_IT_COMES, Source, load_model, naming_cells
from autotune.readers.profiler.window import AFTER_LAST_SIGNPOST, Window
from autotune.results.calibration_files import load_calibration
from autotune.results.jobs import job_key
from autotune.results.result_tables import stamp_of
from autotune.results.sweep_folder import CHANGE_LIST_FILE, Manifest, claimed, save_patch, write_manifest
from autotune.results.sweeps import Sweep, read_sweep
from autotune.search.loop import Progress
from autotune.search.settings import SearchSettings
from autotune.search.storage import open_storage
from autotune.search.tuning import MAX_JOBS
from autotune.support.files import write_text
from autotune.tables.timed import TimedPlan
from autotune.tuning.assembly import assemble
from autotune.tuning.attention import idle_flag_notes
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
    _check_numbers(jobs=jobs, context_len=context_len, rows_up_to=rows_up_to)
    folder = Path(out)
    cells = {**(defaults or {}), **naming_cells(board)}
    settings = (search or SearchSettings()).with_sampler(sampler)
    constants = load_calibration(calibration)
    say = notify or (lambda text: None)

    model = repeated(load_model(source, cells=cells, deployment=deployment, window=window), repeat or {})
    capture = Path(source) if model.is_captured and isinstance(source, Path | str) else None
    patcher = _patcher(capture, model)
    model = patcher.model if patcher else without_patch(model)
    all_calls = calls_of(model, keep=_patterns(keep), only=_patterns(only))
    all_jobs = [each.job for each in all_calls]
    timed = timed_plans(measured, constants, notify)
    stamp = stamp_of(constants, settings.seed)
    manifest = _manifest(source, model, all_jobs, settings, constants, timed)
    manifest.keep, manifest.only, manifest.rows_up_to = list(_patterns(keep)), list(_patterns(only)), rows_up_to
    manifest.notes += context_notes(model, context_len)
    manifest.notes += idle_flag_notes(model, settings, defaults or {})
    work = partial(tuned_part, settings=settings, calibration=constants, timed=timed, storage=_shared_storage(storage))
    searches = Searches(folder, work, jobs=jobs, scheduler=scheduler, notify=say)

    with claimed(folder, manifest, budget_may_grow=storage is not None):
        _tell_of_bad_rows(model, say)
        searches.run(all_jobs, progress)
        decider = Decider(model, all_calls, searches.part, seed=settings.seed)
        if capture and replay:
            decisions, outcome = replayed(decider, capture, patcher, folder, stamp, say)
        else:
            decisions, outcome = decider.decide(), NOT_ASKED_FOR
        manifest.notes += decider.notes(decisions)
        if rows_up_to:
            say(f"Covering every number of rows up to {rows_up_to:,}.")
            decisions = with_ranges(model, decisions, rows_up_to, searches, settings, constants)
            manifest.notes += range_notes(decisions)
        if measured and not any(searches.part(job).timed_plans for job in all_jobs):
            unused = f"None of the {len(timed):,} timings of --measured is of these workloads, board and release."
            manifest.notes.append(unused)
        if capture:
            manifest.replay = outcome._asdict()
            manifest.script = msgspec.to_builtins(script_facts(capture), order="sorted")
            manifest.notes += patcher.notes(decisions) if patcher else [NO_PATCH]
        if capture and settings.explore:
            manifest.notes += fixed_weight_notes(model)

        tuned = Tuned(model=model, decisions=tuple(decisions))
        manifest.notes += assemble(tuned, folder, stamp, say, Pricing(constants, context_len))
        save_patch(folder, patcher.patch(decisions) if patcher else b"")
        write_manifest(folder, manifest)
        write_text(folder / CHANGE_LIST_FILE, changes_markdown(folder))
        return read_sweep(folder)


def _check_numbers(*, jobs: int, context_len: int | None, rows_up_to: int | None) -> None:
    whole_number(jobs, "jobs", 1, MAX_JOBS)
    if context_len is not None:
        whole_number(context_len, "--context-len", 1, MAX_DIMENSION)
    if rows_up_to is not None:
        whole_number(rows_up_to, "--rows-up-to", 1, MAX_ROWS)


def _patcher(capture: Path | None, model: Model) -> Patcher | None:
    """None unless the model was captured, and its capture knows its source."""
    source = captured_source(capture) if capture else None
    return Patcher(source, model) if source else None


def _manifest(
    source: Source,
    model: Model,
    jobs: Sequence[Job],
    settings: SearchSettings,
    calibration: Calibration,
    timed: Sequence[TimedPlan],
) -> Manifest:
    """What is known of a sweep before its searches."""
    origin = {"calibration": calibration.identity, "version": metadata.version(DISTRIBUTION), "measured": _named(timed)}
    return Manifest(
        calibration=calibration.identity,
        seed=settings.seed,
        source="a table" if isinstance(source, pl.DataFrame) else Path(source).name,
        notes=[*model.listing.notes, *model.notes],
        profiled=model.listing.profiled._asdict() if model.listing.profiled else None,
        settings=settings.to_json() | origin,
        workloads=[job_key(job) for job in jobs],
    )


def _tell_of_bad_rows(model: Model, say: Callable[[str], None]) -> None:
    if bad := [node for node in model.nodes if node.error and node.row is not None]:
        say(f"Going on without {len(bad):,} of {model.listing.table.height:,} rows; {bad[0].place}: {bad[0].error}")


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
