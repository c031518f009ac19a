"""A user's model: its calls in the order in which they run, and the weights that they share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import NamedTuple, TypeAlias

from autotune.model.listing import Listing
from cost_models.attention.call import Attention, AttentionPlan
from cost_models.attention.decode import DecodeAttention
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.ops.device_op import DeviceOp
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Grid

UNTRACED = "untraced"  # the scenario of the calls that a script makes outside its traces

Tunable: TypeAlias = Workload | Attention  # the ops that a search finds plans for


class SourceSpan(NamedTuple):
    """An expression in the user's source, placed as `ast` does: lines from 1, and columns in UTF-8 bytes from 0."""

    file: str  # the full path
    line: int
    column: int = 0
    end_line: int = 0  # 0 where only the first line is known
    end_column: int = 0

    def __str__(self) -> str:
        return f"{PurePath(self.file).name}:{self.line}"


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """The config that a call runs with now."""

    plan: Plan | AttentionPlan
    is_guess: bool = False  # the input does not record it, or records only part of it
    is_default: bool = False  # the call has no program config, so ttnn chooses the plan
    core_grid: Grid | None = None  # what such a call gives instead
    has_run: bool = False  # on a card or on the mock, so ttnn accepts it whatever our rules say

    @property
    def throttle_level(self) -> int:
        return self.plan.throttle_level if isinstance(self.plan, Plan) else 0

    def case(self, workload: Workload, board: Board) -> Case:
        """The case of a matmul that runs with this baseline."""
        assert isinstance(self.plan, Plan)
        return replace(case_of(workload, board, self.plan), is_default=self.is_default, core_grid=self.core_grid)


@dataclass(frozen=True, kw_only=True)
class Node:
    """One call of a model, or several equal ones."""

    op: Tunable | DecodeAttention | DeviceOp | None  # None if its row cannot be read, or if it only joins tensors
    board: Board  # with the L1 that other tensors hold during the call
    name: str | None = None
    count: int = 1
    passes: int = 1  # how often a captured script ran its scenario, such as the executions of a trace
    scenario: str | None = None  # nodes of one scenario and board add up to one run of the model
    place: str = ""  # in the input, such as "line 7"
    row: int | None = None  # in the model's listing. Ops that are only priced have none.
    error: str | None = None  # why its row cannot be used
    reads: tuple[str, ...] = ()  # names of tensors, which hold within a scenario. A matmul has A and B; "" is unnamed.
    makes: tuple[str, ...] = ()
    weight: str | None = None  # B's key in the model's weights; None if B changes from call to call
    bias: str | None = None  # the same for the bias, where a capture has seen where it is made
    site: tuple[SourceSpan, ...] = ()  # the call, and then the calls that led to it
    scopes: tuple[str, ...] = ()  # the functions or classes that those calls stand in
    function: str = ""  # the name of the ttnn function that a captured call makes, such as "linear"
    why_not_editable: str | None = None  # why a patch cannot change the call where it is written
    baseline: Baseline | None = None  # None for a call that leaves everything to ttnn
    measured_ns: float | None = None  # one call's kernel time on a card
    cores_used: int | None = None  # as a profile counted them
    is_traced: bool = False  # it was captured inside a trace, so the host does not dispatch it at each run
    is_padded: bool = False  # a profile shows only its padded shape
    activation_follows: bool = False  # a profile cannot tell whether the next op was this call's activation

    @property
    def workload(self) -> Tunable | None:
        """The node's op, if a search can tune that."""
        return self.op if isinstance(self.op, Tunable) and not self.error else None

    @property
    def chip(self) -> Board:
        """The node's board, without the L1 that other tensors hold."""
        return replace(self.board, l1_reserved_bytes=0) if self.board.l1_reserved_bytes else self.board


@dataclass(frozen=True, kw_only=True)
class Weight:
    """A tensor that is loaded once, and that matmuls read as their B or bias."""

    name: str | None = None  # as the user gave it
    copies: int = 1  # the tensors that it stands for, such as one in each layer
    made_at: SourceSpan | None = None  # in a capture: the expression that a patch can wrap
    why_fixed: str = ""  # why it must stay stored as it is, if it must


@dataclass(frozen=True, kw_only=True)
class Model:
    """What every reader returns."""

    listing: Listing  # a row for each node that may be tuned, with the user's own columns and the reader's notes
    nodes: tuple[Node, ...]
    weights: Mapping[str, Weight] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # on the flags and the tensors' names; the listing has those on the file
    is_captured: bool = False  # so its calls' own configs and live L1 are recorded, and not inferred
    dram_used_bytes: int | None = None  # the most that a captured script held on one chip, with its weights
