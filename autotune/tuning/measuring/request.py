"""What the user asked to measure: one workload, or the decisions of a finished run or sweep."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from autotune.devices.bench.runner import Device
from autotune.model.picks import Job, Pick
from autotune.model.tuned import Calls, Decision
from autotune.results.decisions import read_decisions
from autotune.results.run_folder import RESULT_FILE, SWEEP_FILE
from autotune.results.sweeps import read_sweep
from autotune.search.settings import SamplerName, SearchSettings
from autotune.search.tuning import tune
from autotune.support.files import read_stored
from autotune.support.listed import listed
from autotune.tables.boards import load_board
from autotune.tuning.measuring.tasks import Task
from cost_models.cycles.calibration import Calibration
from cost_models.errors import InputError
from cost_models.problem.hardware import DEFAULT_BOARD, Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family, Target

_LIMITS = ("families", "max_cores", "max_subblock_tiles", "throttle_level", "allow")
_BOUND = ("max_error", "min_pcc")


@dataclass(frozen=True, kw_only=True)
class MeasureRequest:
    """What `measure` was asked to tune. Its tasks wait for the device, which says what release of ttnn they are for."""

    workload: Workload | None = None
    decisions: tuple[Decision, ...] = ()  # of a folder
    is_sweep: bool = False
    board: Board  # of the workload that takes the most time
    name: str | None = None
    settings: SearchSettings
    calibration: Calibration

    @classmethod
    def checked(
        cls,
        source: Workload | Path | str | None,
        board: Board | Path | str | None,
        name: str | None,
        settings: SearchSettings,
        calibration: Calibration,
    ) -> Self:
        if source is None:
            raise InputError("give --m, --k and --n, the folder of a run or a sweep, or --replay TABLE")
        if settings.target is not Target.TTNN or settings.explore:
            raise InputError("measure runs ttnn's own families on the tensors as placed; drop target and explore")
        if isinstance(source, Workload):
            if source.variant:
                raise InputError(f"measure times only plain matmuls, and this is a {source.variant}; use `run` for it")
            loaded = load_board(board or DEFAULT_BOARD)
            return cls(workload=source, board=loaded, name=name, settings=settings, calibration=calibration)
        if board or name:
            raise InputError(f"{source} already says what to measure, and on which board; drop --board and --name")
        folder = Path(source)
        settings = _inherited(settings, _stored_settings(folder))
        decisions = tuple(read_decisions(folder))
        if not (open_plans := _open_plans(decisions)):
            raise InputError(f"{folder} holds no matmul plan that ttnn can run and that may change: nothing to measure")
        return cls(
            decisions=decisions,
            is_sweep=(folder / SWEEP_FILE).is_file(),
            board=decisions[next(iter(open_plans))].calls.job.board,
            settings=settings,
            calibration=calibration,
        )

    def tasks_on(self, device: Device) -> list[Task]:
        """The tasks for that device. Those that take most of the model's time come first."""
        decisions = (self._tuned(self.workload, device),) if self.workload else self.decisions
        return [
            Task(
                decision=decisions[at],
                present=present,
                board=device.running(decisions[at].calls.job.board),
                asked=self.settings,
                calibration=self.calibration,
                workload_id=at,
            )
            for at, present in _open_plans(decisions).items()
        ]

    def _tuned(self, workload: Workload, device: Device) -> Decision:
        """Where the sharding of a lone workload's A is left open, the model's first pick settles it."""
        job = Job(workload=workload, board=device.running(self.board))
        best = tune(job, self.settings.with_sampler(SamplerName.GUIDED), self.calibration).best
        return Decision(calls=Calls(job=job, nodes=(), names=(self.name,) if self.name else ()), pick=best)

    def notes_on(self, device: Device) -> tuple[str, ...]:
        others = [each.calls.job.workload.shape for each in self.decisions if not _is_plain_matmul(each)]
        untimed = (f"Only plain matmuls are timed, so these stay as predicted: {listed(others)}.",) if others else ()
        return (*self._notes_on_release(device), *untimed)

    def _notes_on_release(self, device: Device) -> tuple[str, ...]:
        named, found = self.board.ttnn_version, device.ttnn_version
        if found is None:
            meant = f"ttnn {named}" if named else "every supported release; --ttnn-version names one"
            return (f"This ttnn does not say which release it is, so the configs are chosen for {meant}.",)
        if named not in (None, found):
            return (f"ttnn {named} was named, but the Python has {found}, so the configs are chosen for that.",)
        return ()


def _stored_settings(folder: Path) -> Mapping[str, Any]:
    if (folder / SWEEP_FILE).is_file():
        return read_sweep(folder).settings
    if (folder / RESULT_FILE).is_file():
        return dict(read_stored(folder / RESULT_FILE, remedy="run the tuning again").get("search", {}))
    raise InputError(f"{folder} is not the --out folder of a run or a sweep; make one, or use --replay for timings")


def _inherited(settings: SearchSettings, stored: Mapping[str, Any]) -> SearchSettings:
    """A folder's limits hold unless others are given. Either form of the bound on error replaces both."""
    stored = {**stored, "families": [name for name in stored.get("families", ()) if name != Family.CUSTOM]}
    names = _LIMITS if settings.max_error or settings.min_pcc else (*_LIMITS, *_BOUND)
    return replace(
        settings, **{name: stored[name] for name in names if stored.get(name) and not getattr(settings, name)}
    )


def _open_plans(decisions: tuple[Decision, ...]) -> dict[int, Pick]:
    """Each plan that a measured one may replace, by its decision's place; the most time in a model's run first."""
    plans = {at: plan for at, each in enumerate(decisions) if (plan := _open_plan(each))}
    return dict(sorted(plans.items(), key=lambda each: -decisions[each[0]].calls.count * each[1].predicted_ns))


def _is_plain_matmul(decision: Decision) -> bool:
    workload = decision.calls.job.workload
    return isinstance(workload, Workload) and not workload.variant


def _open_plan(decision: Decision) -> Pick | None:
    """Calls that were left alone are open too, unless the user, a failed replay or an unknown config keeps them so."""
    if decision.error or decision.calls.kept or not _is_plain_matmul(decision):
        return None
    if decision.pick:
        return decision.stand_in if decision.pick.is_generated else decision.pick
    return decision.shown if all(decision.baselines) and not decision.fallback else None
