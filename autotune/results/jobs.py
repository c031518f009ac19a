"""A job as stored cells, and the name of its saved result."""

from collections.abc import Mapping
from typing import Any

from autotune.model.nodes import Baseline
from autotune.model.picks import Job
from autotune.tables.attention import attention_cells, read_attention
from autotune.tables.rows import board_cells, read_board, read_workload
from cost_models.attention.call import Attention, AttentionPlan
from cost_models.columns import cells_of, stored
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.versions import field_defaults, identity
from cost_models.vocabulary import Grid

_DEFAULTS = field_defaults(Board, Workload, Job)
_SWITCHES = ("converts_weights", "is_untraced")


def job_key(job: Job) -> str:
    return identity(job_cells(job), _DEFAULTS)[:20]


def job_cells(job: Job) -> dict[str, Any]:
    baselines = [
        each and vars(each) | {"plan": cells_of(each.plan), "core_grid": stored(each.core_grid)}
        for each in job.baselines
    ]
    switches = {name: getattr(job, name) for name in _SWITCHES}
    workload = attention_cells(job.workload) if isinstance(job.workload, Attention) else cells_of(job.workload)
    return board_cells(job.board) | workload | switches | {"baselines": baselines, "guards": job.guards}


def read_job(cells: Mapping[str, Any]) -> Job:
    """The inverse of `job_cells`, for a job of the model's own calls."""
    is_attention = cells.get("op") == Attention.OP
    plan_type = AttentionPlan if is_attention else Plan
    return Job(
        workload=read_attention(cells) if is_attention else read_workload(cells),
        board=read_board(cells),
        baselines=tuple(_baseline(each, plan_type) if each else None for each in cells["baselines"]),
        **{name: cells[name] for name in _SWITCHES},
    )


def _baseline(cells: Mapping[str, Any], plan_type: type[Plan | AttentionPlan]) -> Baseline:
    core_grid = cells["core_grid"] and Grid.parse(cells["core_grid"], "core_grid")
    return Baseline(**{**cells, "plan": plan_type(**cells["plan"]), "core_grid": core_grid})
