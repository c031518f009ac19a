"""Plans from less than a whole plan: ttnn's default, and a config with gaps."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cost_models.defaults.ttnn_default import ttnn_choice
from cost_models.errors import InputError
from cost_models.families import DEFINITIONS, case_of, definition_of
from cost_models.families.common.case import Case
from cost_models.plans.arrays import Figure, uniform
from cost_models.plans.batch import Plans
from cost_models.plans.plan import MAX_PLAN_TILES, SIZE_COLUMNS, Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family, Grid, Sharing, whole_number


def default_case(workload: Workload, board: Board, core_grid: Grid | None = None) -> Case:
    """What ttnn runs when it is given no program config, whether or not it then accepts its own choice.

    Such a call often leaves the bias and the activation to second ops.
    """
    plans = _completed(workload, board, ttnn_choice(workload, board, core_grid))
    return replace(case_of(workload, board, plans), is_default=True, core_grid=core_grid)


def completed_case(
    workload: Workload, board: Board, cells: Mapping[str, object], given: Workload | None = None
) -> Case:
    """The case of `complete_plan`. With no family, or `auto`, it is a call with no config."""
    case = case_of(workload, board, _completed(workload, board, cells), given)
    if Family.parse(cells.get("family", Family.AUTO), "family") is not Family.AUTO:
        return case
    return replace(case, is_default=True, core_grid=_core_grid(_sizes(cells)))


def complete_plan(workload: Workload, board: Board, given: Mapping[str, object]) -> Plan:
    """The plan that has the `given` columns, with the rest filled as ttnn would.

    Columns that the family's config does not have are derived, whatever is given. With no family, or `auto`, the plan
    is ttnn's default, and grid_x and grid_y are the caller's core_grid.
    """
    return _completed(workload, board, given).plan(0)


def _completed(workload: Workload, board: Board, given: Mapping[str, object]) -> Plans:
    family = Family.parse(given.get("family", Family.AUTO), "family")
    sizes = _sizes(given)
    sharings = {name: Sharing.parse(given[name], name) for name in ("a_sharing", "b_sharing") if name in given}
    if family is Family.AUTO:
        blocking = [name for name in sizes if name not in ("grid_x", "grid_y", "workers_per_bank")]
        if blocking and "family" not in given:
            raise InputError(f"{blocking[0]} is given without a family; add one of {', '.join(DEFINITIONS)}")
        chosen = ttnn_choice(workload, board, _core_grid(sizes))
        return _completed(workload, board, {**chosen, "throttle_level": given.get("throttle_level", 0)})
    columns = definition_of(family, workload.variant).complete(workload, board, {**given, **sizes, **sharings})
    filled = _sizes({name: columns[name] for name in SIZE_COLUMNS})
    settings: dict[str, Any] = {**columns, "family": family, "throttle_level": given.get("throttle_level", 0)}
    settings |= dict.fromkeys(SIZE_COLUMNS, 1)
    plan = Plan(**settings)  # checks the settings, which all rows share
    if family is not Family.CUSTOM:
        _check_feeds(plan, {**given, **sharings})
    return Plans(**vars(plan) | filled)


def _sizes(given: Mapping[str, object]) -> dict[str, Figure]:
    return {name: _size(given[name], name) for name in (*SIZE_COLUMNS, "workers_per_bank") if name in given}


def _size(cell: object, name: str) -> Figure:
    if isinstance(cell, np.ndarray) and uniform((cell >= 1) & (cell <= MAX_PLAN_TILES)):
        return cell
    return whole_number(uniform(cell), name, 1, MAX_PLAN_TILES)


def _core_grid(sizes: Mapping[str, int]) -> Grid | None:
    if ("grid_x" in sizes) != ("grid_y" in sizes):
        raise InputError("only one of grid_x and grid_y is given; give both as ttnn's core_grid, or neither")
    return Grid(sizes["grid_x"], sizes["grid_y"]) if "grid_x" in sizes else None


def _check_feeds(plan: Plan, given: Mapping[str, object]) -> None:
    """One of ttnn's families feeds its cores in its own way. With one consumer, all sharings are the same."""
    for name in ("a_sharing", "b_sharing", "buffer_depth"):
        actual = getattr(plan, name)
        if given.get(name, actual) != actual and actual is not Sharing.PARTITIONED:
            raise InputError(
                f"{name} is {given[name]}, but this {plan.family} plan has {actual}; "
                "leave it empty, or choose it under family custom"
            )
