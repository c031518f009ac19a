"""The search for one call of attention, and the picks that come of it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from autotune.model.picks import Cost, Job, Pick, PickRole
from autotune.search.choosing import replacement
from autotune.search.history import History
from autotune.search.loop import Proposal, TrialResult, search
from autotune.search.objective import NEAR_TIE
from autotune.search.picking import FRONT_STEP
from autotune.search.settings import RUNNERS_UP, SearchSettings
from autotune.search.space import ListedSpace
from autotune.search.storage import open_storage
from autotune.search.studies import new_study
from autotune.tables.attention import attention_case_cells, attention_pick_cells
from autotune.tables.results import finding_cells
from cost_models.attention.call import AttentionPlan
from cost_models.attention.case import AttentionCase
from cost_models.attention.evaluation import AttentionEvaluation, floor_ns, penalty, predicted_ns
from cost_models.attention.fitted import FITTED
from cost_models.attention.rules import risks, usable
from cost_models.attention.space import cases_under, grids
from cost_models.columns import cells_of
from cost_models.cycles.calibration import Calibration
from cost_models.errors import InputError
from cost_models.legality.warnings import added_risks
from cost_models.problem.releases import NEWEST
from cost_models.versions import FORMAT_VERSION, digest
from cost_models.vocabulary import Grid


class ScoredConfig(NamedTuple):
    """A usable config. The best ranked sorts first, and of equals the one with the larger grid."""

    ranked_ns: float
    spare_cores: int
    buffer_bytes: int
    risk_count: int
    grid: Grid
    chunks: tuple[int, int]

    @property
    def plan(self) -> AttentionPlan:
        return AttentionPlan(grid_x=self.grid.x, grid_y=self.grid.y, q_chunk=self.chunks[0], k_chunk=self.chunks[1])


class AttentionTuning(NamedTuple):
    """The answer for one job."""

    picks: tuple[Pick, ...]  # the best ranked first
    baseline: Pick
    trials: dict[str, list[Any]]  # the columns of its rows in the table of trials
    proven: bool  # no untried grid can win


class ChunkScorer:
    """The evaluator of a search whose choices are grids. One vectorised call scores a whole round."""

    def __init__(self, own: AttentionCase, settings: SearchSettings) -> None:
        self._own, self._settings = own, settings
        self.grids = grids(own, settings.max_cores)
        self._scored: dict[int, list[ScoredConfig]] = {}

    def __call__(self, proposals: Sequence[Proposal]) -> Iterable[TrialResult | None]:
        found = self.scored([each.choice for each in proposals])
        return [TrialResult(time_ns=each[0].ranked_ns) if each else None for each in found]

    def scored(self, choices: Sequence[int]) -> list[list[ScoredConfig]]:
        """For each choice, its usable configs that add no risk, the best first."""
        if new := [choice for choice in choices if choice not in self._scored]:
            self._score(new)
        return [self._scored[choice] for choice in choices]

    def _score(self, choices: Sequence[int]) -> None:
        case = cases_under(self._own, [self.grids[choice] for choice in choices])
        is_allowed = usable(case)
        for mask in added_risks(risks(case), risks(self._own), self._settings.allow).values():
            is_allowed = is_allowed & np.logical_not(mask)
        ranked_ns = predicted_ns(case) * penalty(case, self._own.plan, self._settings.risk)
        figures = (
            is_allowed,
            ranked_ns,
            case.buffer_bytes,
            sum(risks(case).values()),
            case.plans.q_chunk,
            case.plans.k_chunk,
        )
        for choice, allowed, *columns in zip(choices, *np.broadcast_arrays(*figures), strict=True):
            grid = self.grids[choice]
            spare_cores = case.board.grid.cores - grid.cores
            self._scored[choice] = sorted(
                ScoredConfig(time_ns, spare_cores, size, risk_count, grid, (q_chunk, k_chunk))
                for time_ns, size, risk_count, q_chunk, k_chunk in zip(
                    *(column[allowed].tolist() for column in columns), strict=True
                )
            )


def tune_attention(
    job: Job, settings: SearchSettings, calibration: Calibration, *, storage: Path | str | None = None
) -> AttentionTuning:
    """A job of attention has one baseline, since that sets the least K chunk and the starts that a pick must suit."""
    (baseline,) = job.baselines
    own = AttentionEvaluation(case=job.own_attention, calibration=calibration)
    scorer = ChunkScorer(own.case, settings)
    history = _searched(own.case, scorer, settings, storage)
    tried = scorer.scored(list(dict.fromkeys(history.trials)))
    configs = sorted(config for each in tried for config in each)
    is_written = baseline is not None and not baseline.is_default
    may_stay = _may_stay(own, settings, has_run=baseline is not None and baseline.has_run)
    if not (configs or may_stay):
        raise InputError(f"no config fits {own.workload.shape} on {job.board.name}: {_causes(own)}")

    default = replace(own, case=AttentionCase.of(own.workload, job.board))
    roles: dict[AttentionCase, set[PickRole]] = {own.case: set(), default.case: set()}
    roles[default.case].add(PickRole.DEFAULT)
    if baseline:
        roles[own.case].add(PickRole.GUESSED if baseline.is_guess else PickRole.RAN)
    if is_written and own.plan != default.plan:
        roles[own.case].add(PickRole.HAND_WRITTEN)
    if may_stay:
        roles[own.case].add(PickRole.MAY_STAY)
    for role, members in _shortlist(configs).items():
        for config in members:
            case = AttentionCase.of(own.workload, job.board, config.plan)
            roles.setdefault(case, set()).update((role, PickRole.OPTION))

    picks = {case: _pick(replace(own, case=case), each, own, default, settings) for case, each in roles.items()}
    best = replacement(list(picks.values()), [picks[own.case]]) or picks[own.case]
    best_roles = best.roles - {PickRole.RUNNER_UP} | {PickRole.BEST}
    picks = {case: replace(each, roles=best_roles) if each is best else each for case, each in picks.items()}
    ordered = tuple(sorted(picks.values(), key=lambda each: each.ranked_ns))
    return AttentionTuning(ordered, picks[own.case], _trial_columns(own.case, tried), history.is_proven)


def _searched(own: AttentionCase, scorer: ChunkScorer, settings: SearchSettings, storage: Path | str | None) -> History:
    """The trials of the grids. A grid's floor is the time that its cores need for the math alone."""
    floors_ns = np.array([floor_ns(own.workload, own.board, grid.cores) for grid in scorer.grids])
    rows = [{"grid_x": grid.x, "grid_y": grid.y} for grid in scorer.grids]
    own_first = [place for place, grid in enumerate(scorer.grids) if grid == (own.plan.grid_x, own.plan.grid_y)]
    opening = list(dict.fromkeys([*own_first, 0]))
    space = ListedSpace(rows, prior_ns=floors_ns, floor_ns=floors_ns, opening=opening, tie_ratio=NEAR_TIE)
    about = [
        FORMAT_VERSION,
        attention_case_cells(own),
        settings.max_cores,
        settings.allow,
        settings.risk,
        FITTED.identity,
    ]
    name = (
        f"{own.workload.shape} on {own.board.name}, {settings.sampler_name} seed {settings.seed} {digest(about)[:10]}"
    )
    with open_storage(storage) as opened:
        study = new_study(space, settings.sampler, seed=settings.seed, storage=opened, name=name)
        return search(space, scorer, study, None if settings.exhaustive else settings.budget)


def _may_stay(own: AttentionEvaluation, settings: SearchSettings, *, has_run: bool) -> bool:
    """A call's own config need only be safe on one release, since it runs on the user's."""
    is_safe = own.usable or (not own.board.ttnn_version and usable(own.case.on(NEWEST)))
    return bool((is_safe or (has_run and not own.legal)) and own.cores <= (settings.max_cores or own.cores))


def _causes(own: AttentionEvaluation) -> str:
    faults = (*own.verdict.broken, *own.verdict.hazards)
    limits = "every config that has no smaller K chunk lies outside the limits that you set"
    return "; ".join(finding.message for finding in faults) or limits


def _shortlist(configs: Sequence[ScoredConfig]) -> dict[PickRole, list[ScoredConfig]]:
    """The best of each pair of chunks, the best with the fewest risks, and the front of time against L1."""
    leaders = list({each.chunks: each for each in reversed(configs)}.values())
    front: list[ScoredConfig] = []
    for each in configs:
        if each.buffer_bytes * FRONT_STEP <= (front[-1].buffer_bytes if front else math.inf):
            front.append(each)
    return {
        PickRole.RUNNER_UP: sorted(leaders)[: 1 + RUNNERS_UP],
        PickRole.OPTION: sorted(configs, key=lambda each: each.risk_count)[:1],
        PickRole.FRONT: front,
    }


def _pick(
    evaluation: AttentionEvaluation,
    roles: Iterable[PickRole],
    own: AttentionEvaluation,
    default: AttentionEvaluation,
    settings: SearchSettings,
) -> Pick:
    findings = evaluation.verdict.warnings
    own_names = {each.name for each in own.verdict.warnings}
    cells = attention_pick_cells(evaluation, default if default.legal else None)
    cells["findings"] = finding_cells(findings, own_names)
    return Pick(
        cells=cells,
        cost=Cost(evaluation.predicted_ns, penalty=float(penalty(evaluation.case, own.plan, settings.risk))),
        l1_bytes=evaluation.l1_bytes,
        roles=frozenset(roles),
        findings=findings,
        risk_count=len(risks(evaluation.case)),
        speedups=(evaluation.speedup_over(own),),
    )


def _trial_columns(own: AttentionCase, tried: Sequence[Sequence[ScoredConfig]]) -> dict[str, list[Any]]:
    """Each trial's grid and its best chunks."""
    rows = [
        {
            "trial": number,
            **cells_of(each[0].plan),
            "predicted_ns": float(predicted_ns(AttentionCase.of(own.workload, own.board, each[0].plan))),
            "plans_scored": len(each),
        }
        for number, each in enumerate(filter(None, tried))
    ]
    return {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
