"""Tuning one workload: the search, and the plans worth showing beside its winner."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from autotune.search.scoring import Trial, pareto_front
from autotune.search.settings import SearchSettings
from autotune.search.study import search, trial_count
from cost_models.cycles.calibration import Calibration
from cost_models.defaults.completion import default_plan
from cost_models.errors import InputError
from cost_models.evaluation import Evaluation, evaluate
from cost_models.families import case_of
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.space.choices import choices
from cost_models.space.why_empty import why_no_choices
from cost_models.vocabulary import Family, Timing, whole_number

MAX_JOBS = 256
RUNNERS_UP = 7
FRONT_CHOICES = 4  # the front of time against L1 is drawn from the plans under this many leading choices
FRONT_STEP = 1.3

Progress = Callable[[int, int], None]  # trials done, trials in all


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """The answer for one workload. `best.workload` differs from `workload` only where `explore` freed it."""

    workload: Workload
    board: Board
    settings: SearchSettings
    calibration: Calibration
    best: Evaluation
    default: Evaluation | None  # None where ttnn has no config of its own that it would accept
    runners_up: tuple[Evaluation, ...]
    family_bests: tuple[Evaluation, ...]  # fastest first
    front: tuple[Evaluation, ...]  # time against L1, fastest first
    trials: tuple[Trial, ...]
    choices: int

    @property
    def exhausted(self) -> bool:
        return len(self.trials) == self.choices

    @property
    def plans_scored(self) -> int:
        return sum(trial.plans_scored for trial in self.trials)

    @property
    def best_for_ttnn(self) -> Evaluation | None:
        """The winner or, where only our generator can run that, the fastest plan that ttnn can."""
        return next((each for each in (self.best, *self.family_bests) if each.plan.family is not Family.CUSTOM), None)


def tune(
    workload: Workload,
    board: Board,
    settings: SearchSettings,
    calibration: Calibration,
    *,
    replaces: Iterable[Plan] = (),
    jobs: int = 1,
    progress: Progress | None = None,
) -> Tuning:
    """Search for the fastest plan. ttnn's default and the configs that it `replaces` compete too, within limits.

    A throttle guards against hangs, so the strongest among those configs binds the whole search.
    """
    whole_number(jobs, "jobs", 1, MAX_JOBS)
    replaces = tuple(replaces)
    throttle_level = max([settings.throttle_level, *(plan.throttle_level for plan in replaces)])
    settings = replace(settings, throttle_level=throttle_level)
    limits = settings.limits()
    space = choices(workload, board, limits)
    trials: list[Trial] = []
    for trial in search(space, board, calibration, settings, jobs=jobs) if space else ():
        trials.append(trial)
        if progress:
            progress(len(trials), trial_count(space, settings))

    ranked = sorted(trials, key=_rank)
    first_of_family = {trial.choice.family: trial for trial in reversed(ranked)}
    shown = [t for place, t in enumerate(ranked) if place <= RUNNERS_UP or first_of_family[t.choice.family] is t]
    leaders = [evaluate(trial.choice.case(trial.plan), calibration) for trial in shown]
    default = evaluate_default(workload, board, calibration)
    for rival in (default, *(evaluate(case_of(workload, board, plan), calibration) for plan in replaces)):
        is_new = rival and all((each.workload, each.plan) != (workload, rival.plan) for each in leaders)
        if rival and is_new and rival.usable and limits.allows(rival.plan, rival.cores):
            leaders.append(rival)
    leaders.sort(key=lambda each: each.predicted_ns)
    if not leaders:
        raise InputError(
            f"no plan fits {workload.shape} on {board.name}: {why_no_choices(workload, board, limits)}. "
            "Place the tensors otherwise (--explore placement chooses for you), reserve less L1, or loosen the limits"
        )

    front = pareto_front([trial.choice for trial in ranked[:FRONT_CHOICES]], board, calibration, step=FRONT_STEP)
    best_of_family = {each.plan.family: each for each in reversed(leaders)}
    return Tuning(
        workload=workload,
        board=board,
        settings=settings,
        calibration=calibration,
        best=leaders[0],
        default=default,
        runners_up=tuple(leaders[1 : 1 + RUNNERS_UP]),
        family_bests=tuple(each for each in leaders if best_of_family[each.plan.family] is each),
        front=tuple(evaluate(choice.case(plan), calibration) for choice, plan in front),
        trials=tuple(trials),
        choices=len(space),
    )


def evaluate_default(
    workload: Workload,
    board: Board,
    calibration: Calibration,
    *,
    timing: Timing = Timing.DEVICE_KERNEL,
    calls_per_sync: int | None = None,
) -> Evaluation | None:
    """What ttnn runs when given no config, or None where it would refuse the call."""
    try:
        plan = default_plan(workload, board)
        default = evaluate(case_of(workload, board, plan), calibration, timing=timing, calls_per_sync=calls_per_sync)
    except InputError:
        return None
    return default if default.legal else None


def _rank(trial: Trial) -> tuple[float, bool, int, str]:
    """Ties go to what ttnn can run, then to fewer cores, and never depend on the order of the trials."""
    choice = trial.choice
    return trial.predicted_ns, choice.family is Family.CUSTOM, choice.split.cores, str(choice.parameters)
