"""Tuning one job: what its search must keep to, the search, and the picks that come of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from autotune.model.nodes import Baseline
from autotune.model.picks import Guards, Job, Pick, PickRole
from autotune.search.loop import Progress
from autotune.search.matmul_search import Searched, search_matmul
from autotune.search.objective import ErrorBound, Objective
from autotune.search.picking import Picker
from autotune.search.ranking import Contender, ranked
from autotune.search.ruled_out import on_newest, with_di_dt
from autotune.search.settings import SearchSettings
from autotune.tables.timed import TimedPlan
from cost_models.cycles.calibration import Calibration
from cost_models.defaults.completion import default_case
from cost_models.errors import InputError
from cost_models.evaluation import Evaluation, evaluate, evaluate_default
from cost_models.families import case_of
from cost_models.legality.verdict import usable
from cost_models.legality.warnings import added_risks, risk_name, risks
from cost_models.numerics.formula import predicted_error
from cost_models.problem.releases import NEWEST
from cost_models.space.choices import choices, regions
from cost_models.space.limits import Limits
from cost_models.space.why_empty import why_no_choices
from cost_models.vocabulary import Family, Memory, Target, whole_number

MAX_JOBS = 256
HOST_CALL_NS = 15_000  # what a warm call of a ttnn op takes on the host; experiments/host_time.py measures it
# What Wormhole's fp32 sums risk below HiFi4. They are turned on only where the user's own bound needs them.
FP32_SUMS = frozenset(("fp32_erratum", "fp32_erratum.k_block", "fp32_erratum.hifi3"))


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """The answer for one job."""

    job: Job
    settings: SearchSettings
    calibration: Calibration
    objective: Objective
    keeps_bound: bool
    picks: tuple[Pick, ...]  # the best ranked first
    baselines: tuple[Pick | None, ...]  # for each of the job's; None where ttnn has no default that it accepts
    evaluations: Mapping[Pick, Evaluation] = field(repr=False)  # all that the model says of each pick
    searched: Searched = field(repr=False)
    timed_plans: int  # timings that were of this workload, board and release

    def having(self, role: PickRole) -> list[Pick]:
        """The picks with that role, the best ranked first."""
        return [each for each in self.picks if role in each.roles]

    def first(self, role: PickRole) -> Pick | None:
        return next(iter(self.having(role)), None)

    @property
    def best(self) -> Pick:
        return self.having(PickRole.BEST)[0]

    @property
    def default(self) -> Pick | None:
        return self.first(PickRole.DEFAULT)

    @property
    def family_bests(self) -> list[Pick]:
        """The winner, and then the best of each other family."""
        return list(dict.fromkeys([self.best, *self.having(PickRole.FAMILY_BEST)]))

    @property
    def best_for_ttnn(self) -> Pick | None:
        """The winner or, where only our generator can run that, the best plan that ttnn can."""
        return next((each for each in self.family_bests if not each.is_generated), None)


def tune(
    job: Job,
    settings: SearchSettings,
    calibration: Calibration,
    *,
    timed: Iterable[TimedPlan] = (),
    storage: Path | str | None = None,
    jobs: int = 1,
    progress: Progress | None = None,
) -> Tuning:
    """Search for the best plan. ttnn's default, the job's baselines and `timed` plans compete too.

    The baselines set the bound on error, and the risks that a pick may have. A throttle guards against hangs, so the
    strongest among them binds the whole search.
    """
    whole_number(jobs, "jobs", 1, MAX_JOBS)
    workload, board = job.matmul, job.board
    throttle_level = max([settings.throttle_level, *(each.throttle_level for each in job.baselines if each)])
    settings = replace(settings, throttle_level=throttle_level)
    if job.guards:
        settings = _guarded(settings, job.guards)
    limits = replace(settings.limits(), b_is_weight=job.converts_weights or workload.b_batched)
    timings = sorted((each for each in timed if each.applies_to(each.workload, board)), key=lambda each: each.kernel_ns)
    default = _timed_default(job, calibration, timings)
    running = [evaluate(each.case(workload, board), calibration) if each else default for each in job.baselines]
    objective = objective_of(job, settings, calibration, [each for each in running if each])

    def contending(objective: Objective) -> tuple[Searched, list[TimedPlan], list[Contender]]:
        space = regions(workload, board, limits)
        found = search_matmul(space, objective, settings, jobs=jobs, storage=storage, progress=progress)
        workloads = {workload, *(trial.choice.workload for trial in found.trials)} if timings else set()
        measured = [each for each in timings if each.workload in workloads]
        known = _known(job, limits, objective, running, default, measured)
        return found, measured, ranked(found.trials, known, objective)

    searched, measured, contenders = contending(objective)
    if objective.bound.is_users and limits.frees_numerics and not any(each.score.within_bound for each in contenders):
        objective = replace(objective, own_risks=objective.own_risks | FP32_SUMS)
        searched, measured, contenders = contending(objective)
    if not contenders:
        raise InputError(f"no plan fits {workload.shape} on {board.name}: {'; '.join(_causes(job, limits, objective))}")
    keeps_bound = any(each.score.within_bound for each in contenders)
    if objective.bound.is_users and not keeps_bound:
        raise _past_bound(job, limits, contenders)

    own = _own_contenders([*running, default], contenders, objective)
    baselines = [own[each] if each else None for each in running]
    picker = Picker(job, contenders, baselines, own[default] if default else None, objective)
    picker.add(PickRole.DEFAULT, [own[default] if default else None])
    for baseline, contender in zip(job.baselines, baselines, strict=True):
        for role in _roles_of(baseline, contender, default, limits, objective.bound):
            picker.add(role, [contender])
    best = picker.choose()
    if job.guards:
        picker.add_family_bests()
    else:
        picker.add_alternatives(best)
        picker.add(PickRole.ON_NEWEST, [on_newest(job, best, limits, objective, settings)])
        picker.add(PickRole.WITH_DI_DT, [with_di_dt(job, best, limits, objective, settings)])
    picks = picker.picks()
    return Tuning(
        job=job,
        settings=settings,
        calibration=calibration,
        objective=objective,
        keeps_bound=keeps_bound,
        picks=tuple(picks.values()),
        baselines=tuple(picks[each] if each else None for each in baselines),
        evaluations={pick: contender.evaluation for contender, pick in picks.items()},
        searched=searched,
        timed_plans=len(measured),
    )


def _guarded(settings: SearchSettings, guards: Guards) -> SearchSettings:
    """The settings for an unseen number of rows.

    A plan then moves no tensor, and is one of ttnn's, which serve more than one count.
    """
    families = tuple(family for family in settings.families if family is not Family.CUSTOM)
    throttle_level = max(settings.throttle_level, guards.throttle_level)
    return replace(settings, explore=(), target=Target.TTNN, families=families, throttle_level=throttle_level)


def _timed_default(job: Job, calibration: Calibration, timings: Sequence[TimedPlan]) -> Evaluation | None:
    default = evaluate_default(job.matmul, job.board, calibration)
    times_ns = [each.kernel_ns for each in timings if (each.workload, each.plan) == (job.matmul, None)]
    return replace(default, measured_ns=times_ns[0]) if default and times_ns else default


def objective_of(
    job: Job, settings: SearchSettings, calibration: Calibration, running: Sequence[Evaluation]
) -> Objective:
    """A pick is held against every call that it replaces; with none, against ttnn's default for tensors in DRAM."""
    in_dram = job.matmul.placed(dict.fromkeys(("a", "b", "out"), Memory.DRAM_INTERLEAVED))
    in_dram = replace(in_dram, experts=None, active_experts=None, a_sparse=False)  # sparse_matmul has no default
    cases = [each.case for each in running] or [default_case(in_dram, job.board)]
    present_error = min(float(predicted_error(case)) for case in cases)
    own_risks = frozenset.intersection(*(frozenset(risks(case)) for case in cases))
    if job.guards and job.guards.risks is not None:
        own_risks = frozenset(job.guards.risks)
    return Objective(
        calibration=calibration,
        risk_weight=settings.risk,
        bound=ErrorBound(present_error=present_error, max_error=settings.max_error, min_pcc=settings.min_pcc),
        own_risks=own_risks,
        allowed_risks=settings.allow,
        converts_weights=job.converts_weights,
        host_call_ns=HOST_CALL_NS if job.is_untraced else 0,
    )


def _known(
    job: Job,
    limits: Limits,
    objective: Objective,
    running: Sequence[Evaluation | None],
    default: Evaluation | None,
    timings: Sequence[TimedPlan],
) -> list[Contender]:
    """The plans that compete without a search, spelled out as configs: those that were timed, and those that run."""
    workload, board = job.matmul, job.board
    found = [
        (case_of(each.workload, board, plan, workload), each.kernel_ns)
        for each in timings
        if (plan := each.plan or (default and each.workload == workload and default.plan))
    ]
    plans = [replace(each.plan, throttle_level=limits.throttle_level) for each in (*running, default) if each]
    evaluations = (
        Evaluation(case=case, calibration=objective.calibration, measured_ns=ns, host_call_ns=objective.host_call_ns)
        for case, ns in (*found, *((case_of(workload, board, plan), None) for plan in plans))
    )
    return [
        Contender.of_known(each, objective)
        for each in evaluations
        if each.usable and limits.allows(each.plan, each.cores) and objective.admits(each.case)
    ]


def _own_contenders(
    evaluations: Sequence[Evaluation | None], contenders: Sequence[Contender], objective: Objective
) -> dict[Evaluation, Contender]:
    """The contender of each config that runs now, whether or not it was allowed to compete."""
    competing = {each.evaluation.case: each for each in contenders if not each.origin}
    return {each: competing.get(each.case) or Contender.of_known(each, objective) for each in evaluations if each}


def _roles_of(
    baseline: Baseline | None, own: Contender | None, default: Evaluation | None, limits: Limits, bound: ErrorBound
) -> Iterator[PickRole]:
    """The roles of a call's own config."""
    if baseline:
        yield PickRole.GUESSED if baseline.is_guess else PickRole.RAN
    if baseline and _is_hand_written(baseline, default):
        yield PickRole.HAND_WRITTEN
    if own and _may_stay(own, baseline, limits, bound):
        yield PickRole.MAY_STAY


def _is_hand_written(baseline: Baseline, default: Evaluation | None) -> bool:
    """A profile records the config that ttnn chose just as it does one that the model gave."""
    return not (baseline.is_guess or baseline.is_default or (default and default.plan == baseline.plan))


def _may_stay(own: Contender, baseline: Baseline | None, limits: Limits, bound: ErrorBound) -> bool:
    """A call's own config need only be safe on one release, since it runs on the user's."""
    evaluation = own.evaluation
    is_safe = evaluation.usable or (not evaluation.board.ttnn_version and usable(evaluation.case.on(NEWEST)))
    is_misjudged = baseline is not None and baseline.has_run and not evaluation.legal
    keeps_bound = own.score.within_bound or not bound.is_users
    return bool((is_safe or is_misjudged) and keeps_bound and limits.allows(evaluation.plan, evaluation.cores))


def _causes(job: Job, limits: Limits, objective: Objective) -> list[str]:
    """Why a search found no plan, and what may help."""
    if possible := choices(job.matmul, job.board, limits):
        added = [
            added_risks(risks(each.case(each.smallest())), objective.own_risks, objective.allowed_risks)
            for each in possible
        ]
        fewest = min(added, key=len)
        if names := ",".join(dict.fromkeys(map(risk_name, fewest))):
            release = "" if job.board.ttnn_version else ", or name your release with --ttnn-version"
            return [f"every plan has a risk that the call lacks now; accept it with --allow {names}{release}"]
        return ["every plan needs B stored otherwise, and this B is no weight that can be converted"]
    ways = {
        "--explore placement can choose the placement for you": not limits.explore_placement,
        "less reserved L1 may help": job.board.l1_reserved_bytes,
        "looser limits may help": limits.families or limits.max_cores or limits.max_subblock_tiles,
    }
    return [why_no_choices(job.matmul, job.board, limits), *(way for way, applies in ways.items() if applies)]


def _past_bound(job: Job, limits: Limits, contenders: Sequence[Contender]) -> InputError:
    exact = min((each.score for each in contenders), key=lambda score: score.error)
    remedy = "" if limits.frees_numerics else ", or let --explore numerics raise the fidelity and the accumulation"
    return InputError(
        f"no plan for {job.matmul.shape} keeps the bound: the most exact has a predicted error of "
        f"{exact.error:.3g} and a PCC of {exact.pcc:.6f}. Loosen --max-error or --min-pcc, use wider formats{remedy}"
    )
