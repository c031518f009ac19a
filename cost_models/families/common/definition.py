"""All that the model knows of one family."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from cost_models.families.common.case import Kernels
from cost_models.families.common.rules import Rule
from cost_models.plans.blocking import Split
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload

Columns: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Definition(Kernels):
    """A family's kernels, the rules that bind its plans, and the ways to make such plans."""

    rules: tuple[Rule, ...]
    hazards: tuple[Rule, ...] = ()  # ttnn accepts a plan that breaks one, and it hangs or miscomputes
    complete: Callable[[Workload, Board, Columns], Columns]  # some of a plan's columns -> all but the family
    splits: Callable[[Workload, Board], Iterator[Split]]  # the outer choices; A's shards, if any, are pinned
