"""What a sweep has decided: the plan that each call of a model runs."""

from dataclasses import dataclass
from typing import NamedTuple

from autotune.model.nodes import Model
from autotune.model.picks import Job, Pick


@dataclass(frozen=True, kw_only=True)
class Calls:
    """The nodes of a model that the tuned module cannot tell apart, and that therefore get one pick."""

    job: Job
    nodes: tuple[int, ...]  # places in the model's nodes
    names: tuple[str, ...] = ()
    count: int = 1
    weight_names: tuple[str, ...] = ()  # under which `tuned_matmuls.weight` converts their weights
    has_recorded_config: bool = False  # their own config is one of the arguments that tell them from other calls
    is_padded: bool = False
    activation_follows: bool = False
    kept: str | None = None  # why the user wants them left alone


class RowRange(NamedTuple):
    """A plan for row counts that the model was not seen with."""

    rows: range
    pick: Pick | None  # None leaves such calls alone
    replaces_configs: bool  # it also serves calls that bring a program config


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What some calls run. Where a pick is None, they stay as the model has them."""

    calls: Calls
    baselines: tuple[Pick | None, ...] = ()  # for each of the job's; None where ttnn has no default that it accepts
    pick: Pick | None = None  # with the weights stored as the sweep chose
    unedited: Pick | None = None  # with the weights as they are given
    stand_in: Pick | None = None  # ttnn's best, for the calls that a generated kernel cannot serve
    worth_measuring: Pick | None = None  # predicted to gain, but not surely enough
    kept: str | None = None  # why there is no pick
    fallback: str | None = None  # what went wrong with a better plan
    error: str | None = None  # why the search failed
    ranges: tuple[RowRange, ...] = ()
    is_covered: bool = False  # its ranges, or those of a call that differs only in its rows, have a plan

    @property
    def shown(self) -> Pick | None:
        """The plan that the calls run after the sweep: the pick, or else their own."""
        return self.pick or next(filter(None, self.baselines), None)


@dataclass(frozen=True, kw_only=True)
class Tuned:
    """A model with its decisions. A decision's place is the `workload_id` of its rows in every table."""

    model: Model
    decisions: tuple[Decision, ...]
