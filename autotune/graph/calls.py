"""What is to be decided for each matmul, and what its alternatives cost."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Protocol, Self

from cost_models.plans.layouts import Layout, Move
from cost_models.problem.hardware import Board
from cost_models.problem.tensors import TensorSpec
from cost_models.vocabulary import DataFormat

Form = tuple[Layout, DataFormat]  # how a B is stored


@dataclass(frozen=True, kw_only=True)
class Option:
    """The best plan for one combination of layouts."""

    cost_ns: float  # the matmul as the search ranks it, without moves
    l1_bytes: int  # its buffers and its own tensors, on each core
    a: Layout
    out: Layout
    form: Form
    b_bytes: int  # in that form, with padding
    a_move_ns: float = 0  # from where the user has A
    b_move_ns: float = 0  # of a B that is no weight
    out_move_ns: float = 0  # to where the user wants the output
    a_cast: DataFormat | None = None  # the format that it converts A to
    casts_out: bool = False  # its output has to be converted back, and so cannot be handed on

    def takes_as_it_is(self, a: Layout) -> bool:
        return a == self.a and not self.a_cast

    @property
    def alone_ns(self) -> float:
        return self.a_move_ns + self.b_move_ns + self.cost_ns + self.out_move_ns


@dataclass(frozen=True, eq=False)
class Options:
    """Those of one search. Calls that share the object share the work of choosing, too."""

    each: tuple[Option, ...]

    @property
    def own(self) -> int:
        """The last is the model's own call."""
        return len(self.each) - 1


class Choice(NamedTuple):
    option: int
    hands_on: bool  # the output stays as the matmul leaves it, until some op needs it as it was


Menu = frozenset[Choice]  # the choices that are open to a call


@dataclass(frozen=True, kw_only=True)
class Call:
    options: Options
    allowed: frozenset[int]  # of those
    free_bytes: int  # of each core's L1, before any output is handed on
    twins: Hashable  # calls that are equal in this cannot be told apart as they run, so get one choice
    count: int = 1
    may_hand_on: bool = True

    @property
    def own(self) -> Option:
        return self.options.each[self.options.own]

    def keeping_b(self) -> Self:
        """With only the options that take B as the user has it, if there are any."""
        return replace(self, allowed=_narrowed(self.options, self.allowed, may_shrink=False))

    def not_growing_b(self) -> Self:
        return replace(self, allowed=_narrowed(self.options, self.allowed, may_shrink=True))


@cache
def _narrowed(options: Options, allowed: frozenset[int], *, may_shrink: bool) -> frozenset[int]:
    each, own = options.each, options.each[options.own]
    kept = (at for at in allowed if each[at].form == own.form or (may_shrink and each[at].b_bytes <= own.b_bytes))
    return frozenset(kept) or allowed


class Prices(Protocol):
    def move_ns(self, move: Move, board: Board) -> float: ...

    def elementwise_ns(self, tensor: TensorSpec, layout: Layout, operands: int, board: Board) -> float: ...
