"""From the plans that a search has scored to the picks that it gives out, each with its roles."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from autotune.model.picks import Cost, Job, Pick, PickRole, storage_of
from autotune.search.choosing import replacement, winner
from autotune.search.objective import Objective
from autotune.search.ranking import Contender, first_of_each, freedoms_of, shortlist
from autotune.search.scoring import l1_front, undominated
from autotune.search.settings import RUNNERS_UP
from autotune.tables.results import detail_cells, finding_cells, layout_cells, result_row
from codegen.bundle import why_no_bundle
from cost_models.evaluation import Evaluation, Speedup
from cost_models.families.common.case import Case
from cost_models.legality.verdict import usable
from cost_models.vocabulary import Family

SPARE_PLANS = 2  # of the runners-up, for a call whose pick fails in the replay
FRONT_CHOICES = 2  # the front of time against L1 is drawn from the plans under this many leading choices
FRONT_STEP = 1.3
NOTABLE_GAIN = 1.03  # a plan that the user has ruled out is mentioned if it is this much faster
RELEASE = "release"  # the freedom of a plan that only some releases of ttnn run safely


class Picker:
    """Gathers the roles of a job's contenders, which come best first, and makes a pick of each that has one."""

    def __init__(
        self,
        job: Job,
        contenders: Sequence[Contender],
        baselines: Sequence[Contender | None],
        default: Contender | None,
        objective: Objective,
    ) -> None:
        self._job, self._contenders, self._objective = job, contenders, objective
        self._baselines, self._default = baselines, default
        self._freedoms = freedoms_of(job.matmul, job.board)
        self._roles: dict[Contender, set[PickRole]] = defaultdict(set)
        self._picks: dict[Contender, Pick] = {}
        # If no plan keeps the bound, it is not the user's, and the most exact plan stands.
        within = [each for each in contenders if each.score.within_bound]
        self._allowed = within or [min(contenders, key=lambda each: each.score.error)]
        self._for_ttnn = next((each for each in self._allowed if each.family is not Family.CUSTOM), None)

    def add(self, role: PickRole, contenders: Iterable[Contender | None]) -> None:
        for each in filter(None, contenders):
            self._roles[each].add(role)

    def choose(self) -> Contender:
        """Give the options their role, and the best of them its own."""
        distinct = first_of_each(self._allowed, lambda each: id(each.origin or each))
        self.add(PickRole.OPTION, [*shortlist(self._allowed, self._freedoms), *distinct[: 1 + SPARE_PLANS]])
        self.add(PickRole.OPTION, (each for each in self._allowed if not each.origin))
        options = {self._pick(each): each for each in self._allowed if PickRole.OPTION in self._roles.get(each, ())}
        chosen = replacement(list(options), [self._pick(each) if each else None for each in self._baselines])
        best = options[chosen] if chosen else self._as_it_runs(options.values()) or options[winner(list(options))]
        self.add(PickRole.BEST, [best])
        return best

    def _as_it_runs(self, options: Iterable[Contender]) -> Contender | None:
        """The option that spells out the fastest baseline."""
        fastest = min(filter(None, self._baselines), key=lambda each: each.score.total_ns, default=None)
        plan = fastest.evaluation.plan if fastest else None
        return next((each for each in options if not each.origin and each.evaluation.plan == plan), None)

    def add_family_bests(self) -> None:
        """Make each family's best an option, since the best at one number of rows need not suit the next."""
        self.add(PickRole.OPTION, first_of_each(self._allowed, lambda each: each.family))

    def add_alternatives(self, best: Contender) -> None:
        """The plans that are shown beside the best."""
        ordered = [best, *self._allowed]
        others = first_of_each(ordered, lambda each: id(each.origin or each))[1 : 1 + RUNNERS_UP]
        self.add(PickRole.RUNNER_UP, others)
        self.add(PickRole.FAMILY_BEST, first_of_each(ordered, lambda each: each.family))
        owners = {each.score: each for each in reversed(self._contenders)}
        self.add(PickRole.ERROR_FRONT, (owners[score] for score in undominated(owners)))
        front = self._l1_front(ordered)
        self.add(PickRole.FRONT, front)
        self.add(PickRole.OPTION, (each for each in front if each.score.total_ns > best.score.total_ns))

        def if_faster(among: Sequence[Contender], time_ns: Callable[[Contender], float]) -> list[Contender]:
            leader = min(among, key=time_ns, default=best)
            return [leader] if time_ns(leader) * NOTABLE_GAIN < best.score.total_ns else []

        self.add(PickRole.WORTH_MEASURING, if_faster(self._allowed, lambda each: each.score.total_ns))
        past = [each for each in self._contenders if not each.score.within_bound and each is not best]
        self.add(PickRole.PAST_BOUND, if_faster(past[:1], lambda each: each.score.total_ns))
        unmoved = min(self._allowed, key=lambda each: each.score.charged_ns)
        if unmoved.score.move_ns:
            self.add(PickRole.UNMOVED, if_faster([unmoved], lambda each: each.score.predicted_ns))

    def _l1_front(self, ordered: Sequence[Contender]) -> list[Contender]:
        """Time against L1, fastest first."""
        leading = first_of_each((each for each in ordered if each.origin), lambda each: id(each.origin))
        choices = [each.origin.choice for each in leading[:FRONT_CHOICES] if each.origin]
        objective = self._objective
        known = {each.evaluation.case: each for each in self._roles}
        front = []
        for case in l1_front(choices, objective, step=FRONT_STEP):
            found = Evaluation(
                case=case,
                calibration=objective.calibration,
                risk_weight=objective.risk_weight,
                host_call_ns=objective.host_call_ns,
            )
            penalty = found.charged_ns / found.predicted_ns
            front.append(known.get(case) or Contender.of_known(found, objective, penalty=penalty))
        return front

    def picks(self) -> dict[Contender, Pick]:
        """Each contender that has a role, with its pick; the best ranked first."""
        ordered = sorted(self._roles, key=lambda each: (each.score.ranked_ns, each.tie_break))
        return {each: self._pick(each) for each in ordered}

    def _pick(self, contender: Contender) -> Pick:
        if contender not in self._picks:
            self._picks[contender] = self._new_pick(contender)
        roles = frozenset(self._roles.get(contender, ()))
        if roles != self._picks[contender].roles:
            self._picks[contender] = replace(self._picks[contender], roles=roles)
        return self._picks[contender]

    def _new_pick(self, contender: Contender) -> Pick:
        evaluation, score = contender.evaluation, contender.score
        baselines = [each.evaluation if each else None for each in self._baselines]
        findings = evaluation.verdict.warnings
        own = {finding.name for each in baselines if each for finding in each.verdict.warnings}
        cells = result_row(evaluation, self._default.evaluation if self._default else None)
        cells["findings"] = finding_cells(findings, own)
        freedoms = self._freedoms(contender.workload, contender.family)
        if contender.origin and self._needs_its_release(evaluation.case):
            freedoms |= {RELEASE}
        storage = storage_of(evaluation.case, [each.case for each in baselines if each])
        return Pick(
            cells=cells | detail_cells(evaluation) | layout_cells(evaluation),
            cost=Cost(score.predicted_ns, evaluation.move_ns, score.charged_ns / score.predicted_ns),
            error=evaluation.predicted_error,
            l1_bytes=evaluation.l1_bytes,
            findings=findings,
            risk_count=score.risk_count,
            freedoms=freedoms,
            storage=() if contender in self._baselines else storage,
            speedups=tuple(_speedup(evaluation, each) if each else None for each in baselines),
            is_routed=contender.family is not Family.CUSTOM or self._is_worth_generating(evaluation),
        )

    def _needs_its_release(self, case: Case) -> bool:
        if not case.board.ttnn_version:
            return False
        anywhere = replace(case, board=replace(case.board, ttnn_version=None))
        return not (usable(anywhere) and self._objective.admits(anywhere))

    def _is_worth_generating(self, evaluation: Evaluation) -> bool:
        """A generated kernel must beat ttnn's best by more than the model's uncertainty."""
        rival = self._for_ttnn
        is_sure = rival is None or not evaluation.speedup_over(rival.evaluation).may_be_nothing
        return is_sure and not why_no_bundle(evaluation.case)


def _speedup(plan: Evaluation, baseline: Evaluation) -> Speedup:
    """Where only the plan was timed, it competes at that time, and only the baseline's is uncertain."""
    if not plan.measured_ns or baseline.measured_ns or plan.plan == baseline.plan:
        return plan.speedup_over(baseline)
    estimate = baseline.estimate
    return Speedup(*(ns / plan.whole_ns for ns in (estimate.predicted_ns, estimate.low_ns, estimate.high_ns)))
