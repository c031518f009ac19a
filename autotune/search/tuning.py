"""Tuning one workload: the search, and the plans worth showing beside its winner."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from autotune.search.objective import ErrorBound, Objective
from autotune.search.ranking import Contender, first_of_each, ranked
from autotune.search.scoring import Trial, l1_front, undominated
from autotune.search.settings import SearchSettings
from autotune.search.study import RUNNERS_UP, Search, scoring
from autotune.tables.timed import TimedPlan
from cost_models.cycles.calibration import Calibration
from cost_models.defaults.completion import default_case
from cost_models.errors import InputError
from cost_models.evaluation import Evaluation, evaluate
from cost_models.families import case_of
from cost_models.legality.verdict import depends_on_release
from cost_models.numerics.formula import predicted_error
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.releases import NEWEST
from cost_models.problem.workload import Workload
from cost_models.space.choices import regions
from cost_models.space.limits import Limits
from cost_models.space.why_empty import why_no_choices
from cost_models.vocabulary import Family, Memory, Timing, whole_number

MAX_JOBS = 256
FRONT_CHOICES = 2  # the front of time against L1 is drawn from the plans under this many leading choices
FRONT_STEP = 1.3
NOTABLE_GAIN = 1.03  # a plan that the user has ruled out is mentioned if it is this much faster
NEWEST_BUDGET, NEWEST_ROUNDS = 40, 2  # trials that look for such a plan on the newest release

Progress = Callable[[int, int], None]  # trials done, trials in all


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """The answer for one workload. `best.workload` differs from `workload` only where `explore` freed it."""

    workload: Workload
    board: Board
    settings: SearchSettings
    calibration: Calibration
    default: Evaluation | None  # None where ttnn has no config of its own that it would accept
    bound: ErrorBound
    trials: tuple[Trial, ...]
    choices: int
    timed_plans: int  # timings that were of this workload, board and release
    limits: Limits
    contenders: Sequence[Contender] = field(repr=False, compare=False)  # best first, whatever their error

    @cached_property
    def _allowed(self) -> list[Contender]:
        """Those within the bound on error. If none is, the bound is not the user's, and the most exact one stands."""
        within = [each for each in self.contenders if each.pick.within_bound]
        return within or [min(self.contenders, key=lambda each: each.pick.error)]

    @property
    def best(self) -> Evaluation:
        return self._allowed[0].evaluation

    @property
    def keeps_bound(self) -> bool:
        return self._allowed[0].pick.within_bound

    @cached_property
    def runners_up(self) -> tuple[Evaluation, ...]:
        """Each from another outer choice."""
        others = first_of_each(self._allowed, lambda each: id(each.origin or each))[1 : 1 + RUNNERS_UP]
        return tuple(each.evaluation for each in others)

    @cached_property
    def family_bests(self) -> tuple[Evaluation, ...]:
        """Best first."""
        return tuple(each.evaluation for each in first_of_each(self._allowed, lambda each: each.family))

    @cached_property
    def front(self) -> tuple[Evaluation, ...]:
        """Time against L1, fastest first."""
        leading = first_of_each((each for each in self._allowed if each.origin), lambda each: id(each.origin))
        choices = [each.origin.choice for each in leading[:FRONT_CHOICES] if each.origin]
        objective = Objective(calibration=self.calibration, risk_weight=0, bound=self.bound)
        cases = l1_front(choices, objective, step=FRONT_STEP)
        return tuple(evaluate(case, self.calibration) for case in cases)

    @cached_property
    def error_front(self) -> tuple[Evaluation, ...]:
        """Time against error, fastest first, beyond the bound too."""
        owners = {each.pick: each for each in reversed(self.contenders)}
        return tuple(owners[pick].evaluation for pick in undominated(owners))

    @property
    def worth_measuring(self) -> Evaluation | None:
        """A plan that is predicted notably faster than the winner, and lost for lack of evidence."""
        return self._if_faster(self._allowed, lambda each: each.pick.predicted_ns + each.pick.move_ns)

    @property
    def past_bound(self) -> Evaluation | None:
        """The winner under no bound on error, if it is notably faster."""
        return self._if_faster(self.contenders, lambda each: each.pick.ranked_ns)

    @property
    def unmoved(self) -> Evaluation | None:
        """The winner if moves were free, since its neighbours supplied and took any layout; if notably faster."""
        leader = min(self._allowed, key=lambda each: each.pick.charged_ns).evaluation
        return leader if leader.predicted_ns * NOTABLE_GAIN < self.best.whole_ns and leader.move_ns else None

    @cached_property
    def on_newest(self) -> Evaluation | None:
        """With no release named: a notably faster plan that only the newest runs safely.

        Only the regions in which that release allows more are searched again.
        """
        if self.board.ttnn_version or not self.keeps_bound:
            return None
        newest, bar_ns = self.board.with_overrides(ttnn_version=NEWEST), self._allowed[0].pick.ranked_ns / NOTABLE_GAIN
        space = regions(self.workload, newest, self.limits, only=depends_on_release)
        space = [region for region in space if region.floors_ns.min() < bar_ns]
        objective = Objective(calibration=self.calibration, risk_weight=self.settings.risk, bound=self.bound)
        with scoring(objective, jobs=1) as scorer:
            search = Search(space, replace(self.settings, exhaustive=False, budget=NEWEST_BUDGET), scorer, self.bound)
            trials = list(search.rounds(NEWEST_ROUNDS))
        leader = next((each for each in ranked(trials, (), objective) if each.pick.within_bound), None)
        if leader is None or leader.pick.ranked_ns >= bar_ns:
            return None
        anywhere = evaluate(replace(leader.evaluation.case, board=self.board), self.calibration)
        return None if anywhere.usable else leader.evaluation

    def _if_faster(self, among: Sequence[Contender], time_ns: Callable[[Contender], float]) -> Evaluation | None:
        leader = min(among, key=time_ns).evaluation
        return leader if leader.whole_ns * NOTABLE_GAIN < self.best.whole_ns else None

    @property
    def exhausted(self) -> bool:
        return len(self.trials) == self.choices

    @property
    def plans_scored(self) -> int:
        return sum(trial.plans_scored for trial in self.trials)

    @property
    def best_for_ttnn(self) -> Evaluation | None:
        """The winner or, where only our generator can run that, the best plan that ttnn can."""
        return next((each.evaluation for each in self._allowed if each.family is not Family.CUSTOM), None)


def tune(
    workload: Workload,
    board: Board,
    settings: SearchSettings,
    calibration: Calibration,
    *,
    replaces: Iterable[Plan] = (),
    timed: Iterable[TimedPlan] = (),
    b_is_weight: bool = True,
    jobs: int = 1,
    progress: Progress | None = None,
) -> Tuning:
    """Search for the best plan. ttnn's default, the configs that it `replaces` and `timed` plans compete too.

    The configs that it replaces, or else the default, set the bound on error. A throttle guards against hangs, so the
    strongest among them binds the whole search.
    """
    whole_number(jobs, "jobs", 1, MAX_JOBS)
    running = [evaluate(case_of(workload, board, plan), calibration) for plan in replaces]
    throttle_level = max([settings.throttle_level, *(each.plan.throttle_level for each in running)])
    settings = replace(settings, throttle_level=throttle_level)
    limits, default = (
        replace(settings.limits(), b_is_weight=b_is_weight),
        evaluate_default(workload, board, calibration),
    )
    present_error = _present_error(workload, board, running or ([default] if default else []))
    bound = ErrorBound(present_error=present_error, max_error=settings.max_error, min_pcc=settings.min_pcc)
    objective = Objective(calibration=calibration, risk_weight=settings.risk, bound=bound)

    trials: list[Trial] = []
    with scoring(objective, jobs=jobs) as scorer:
        search = Search(regions(workload, board, limits), settings, scorer, bound)
        for trial in search:
            trials.append(trial)
            if progress:
                progress(len(trials), search.budget)

    searched = {workload, *(trial.choice.workload for trial in trials)} if timed else set()
    timings = sorted(
        (each for each in timed if each.workload in searched and each.applies_to(each.workload, board)),
        key=lambda each: each.kernel_ns,
    )
    if default:
        running.append(
            evaluate(case_of(workload, board, replace(default.plan, throttle_level=throttle_level)), calibration)
        )
        measured_ns = next((each.kernel_ns for each in timings if (each.workload, each.plan) == (workload, None)), None)
        default = replace(default, measured_ns=measured_ns) if measured_ns else default
    measured = [
        Evaluation(
            case=case_of(each.workload, board, plan, workload), calibration=calibration, measured_ns=each.kernel_ns
        )
        for each in timings
        if (plan := each.plan or (default and each.workload == workload and default.plan))
    ]
    known = [each for each in (*measured, *running) if each.usable and limits.allows(each.plan, each.cores)]
    contenders = ranked(trials, known, objective)
    if not contenders:
        ways = {
            "--explore placement can choose the placement for you": not limits.explore_placement,
            "less reserved L1 may help": board.l1_reserved_bytes,
            "looser limits may help": limits.families or limits.max_cores or limits.max_subblock_tiles,
        }
        causes = [why_no_choices(workload, board, limits), *(way for way, applies in ways.items() if applies)]
        raise InputError(f"no plan fits {workload.shape} on {board.name}: {'; '.join(causes)}")
    tuning = Tuning(
        workload=workload,
        board=board,
        settings=settings,
        calibration=calibration,
        default=default,
        bound=bound,
        trials=tuple(trials),
        choices=search.choices,
        timed_plans=len(timings),
        limits=limits,
        contenders=contenders,
    )
    if bound.is_users and not tuning.keeps_bound:
        remedy = "" if limits.frees_numerics else ", or let --explore numerics raise the fidelity and the accumulation"
        raise InputError(
            f"no plan for {workload.shape} keeps the bound: the most exact has a predicted error of "
            f"{tuning.best.predicted_error:.3g} and a PCC of {tuning.best.predicted_pcc:.6f}. "
            f"Loosen --max-error or --min-pcc, use wider formats{remedy}"
        )
    return tuning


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
        default = evaluate(default_case(workload, board), calibration, timing=timing, calls_per_sync=calls_per_sync)
    except InputError:
        return None
    return default if default.legal else None


def _present_error(workload: Workload, board: Board, running: Sequence[Evaluation]) -> float:
    """With nothing to replace, that of ttnn's default for the same tensors in DRAM."""
    if running:
        return min(each.predicted_error for each in running)
    in_dram = workload.placed(dict.fromkeys(("a", "b", "out"), Memory.DRAM_INTERLEAVED))
    return float(predicted_error(default_case(in_dram, board)))
