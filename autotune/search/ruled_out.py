"""Brief searches among the plans that safety rules out, so that a note can say what they would gain."""

from collections.abc import Sequence
from dataclasses import replace

from autotune.model.picks import Job
from autotune.search.matmul_search import search_matmul
from autotune.search.objective import Objective
from autotune.search.picking import NOTABLE_GAIN
from autotune.search.ranking import Contender, ranked
from autotune.search.settings import SamplerName, SearchSettings
from cost_models.legality.verdict import depends_on_release, usable
from cost_models.legality.warnings import FAULTS, added_risks
from cost_models.problem.releases import NEWEST
from cost_models.space.choices import Region, regions
from cost_models.space.limits import Limits
from cost_models.vocabulary import ChipName

BRIEF_BUDGET = 40
_DI_DT = {fault.key: True for fault in FAULTS if fault.name == "di_dt"}


def on_newest(
    job: Job, best: Contender, limits: Limits, objective: Objective, settings: SearchSettings
) -> Contender | None:
    """A notably faster plan that the newest release runs safely, and the job's own releases do not.

    Only the regions in which the newest release allows more are searched again.
    """
    if job.board.ttnn_version and job.board.release == NEWEST:
        return None
    newest = job.board.with_overrides(ttnn_version=NEWEST)
    leader = _faster(regions(job.matmul, newest, limits, only=depends_on_release), best, objective, settings)
    if leader is None:
        return None
    as_given = replace(leader.evaluation.case, board=job.board)
    return None if usable(as_given) and objective.admits(as_given) else leader


def with_di_dt(
    job: Job, best: Contender, limits: Limits, objective: Objective, settings: SearchSettings
) -> Contender | None:
    """A notably faster plan that keeps more of a Wormhole's cores busy than the job's own calls risk."""
    if job.board.chip.name is not ChipName.WORMHOLE:
        return None
    if not added_risks(_DI_DT, objective.own_risks, objective.allowed_risks):
        return None
    allowing = replace(objective, allowed_risks=(*objective.allowed_risks, "di_dt"))
    leader = _faster(regions(job.matmul, job.board, limits), best, allowing, settings)
    return None if leader is None or objective.admits(leader.evaluation.case) else leader


def _faster(
    space: Sequence[Region], best: Contender, objective: Objective, settings: SearchSettings
) -> Contender | None:
    """The leader of a brief search, if it is notably faster than `best`."""
    if not best.score.within_bound:
        return None
    bar_ns = best.score.ranked_ns / NOTABLE_GAIN
    brief = replace(settings, exhaustive=False, sampler=SamplerName.GUIDED, budget=BRIEF_BUDGET)
    trials = search_matmul(space, objective, brief, faster_than_ns=bar_ns).trials
    leader = next((each for each in ranked(trials, (), objective) if each.score.within_bound), None)
    if leader is None or leader.score.ranked_ns >= bar_ns or leader.score.total_ns >= best.score.total_ns:
        return None
    return leader
