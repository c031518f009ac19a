"""Plans for one workload on one board, with all that follows from them worked out once."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cost_models.families.common.derived_layouts import b_layout, bias_layout, out_layout
from cost_models.plans.arrays import Bools, Figure, Ints, negated, uniform
from cost_models.plans.batch import Plans
from cost_models.plans.dataflow import Buffer, Dataflow
from cost_models.plans.layouts import Layout, Move
from cost_models.plans.plan import Plan
from cost_models.plans.sharding import declared_layout
from cost_models.plans.workloads import Workloads
from cost_models.problem.hardware import Board
from cost_models.problem.releases import Release
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, Grid


@dataclass(frozen=True, kw_only=True)
class Kernels:
    """What one family's kernels do with a plan."""

    dataflow: Callable[["Case"], Dataflow]
    buffers: Callable[["Case"], tuple[Buffer, ...]]
    reads_bias_as_b: bool = False  # a kernel that reads B bank by bank takes the bias to lie in the same way
    takes_b_as_it_lies: bool = False  # it reads a sharded B tile by tile, so any shards will do
    shard_row_cores: int | None = None  # A's shards lie in rows of this length, if the workload leaves that open


class Layouts(NamedTuple):
    a: Layout
    b: Layout
    bias: Layout
    out: Layout


class OtherL1(NamedTuple):
    """The L1 that is neither a circular buffer nor one of the matmul's own tensors, for a refusal to quote."""

    scratch_bytes: Ints
    copy_bytes: Ints

    def __str__(self) -> str:
        names = ("scratch space", "the originals of moved inputs")
        return "".join(f", {name} of {size:,}" for name, size in zip(names, self, strict=True) if size)


@dataclass(frozen=True)
class Case:
    """Make one with `case_of`. Every figure is a number for a single plan, and a column for several.

    Several are either a search's batch of plans for one workload, or rows of a table, each with sizes and a plan of its
    own. Where the code branches on something in which such rows differ, it raises `Divergence`.
    """

    workload: Workload  # the tensors as the matmul takes them
    board: Board
    plans: Plans
    given: Workload  # the tensors as the user has them; `moves` lead from one to the other
    kernels: Kernels = field(compare=False, repr=False)
    is_default: bool = False  # the call has no program config, and the plan is ttnn's own choice
    core_grid: Grid | None = None  # what such a call gives instead

    def on(self, release: Release) -> "Case":
        """The same plans as another release would build them."""
        return replace(self, board=replace(self.board, ttnn_version=release))

    @property
    def is_table(self) -> bool:
        return isinstance(self.workload, Workloads)

    def all_have(self, mask: Bools) -> bool:
        """Whether the mask holds throughout, for a branch. A search batches only plans that take the same one."""
        return bool(uniform(mask) if self.is_table else np.all(mask))

    @cached_property
    def plan(self) -> Plan:
        """The only plan of a single case."""
        return self.plans.plan(0)

    @cached_property
    def flow(self) -> Dataflow:
        """Sizes that do not divide are rounded up, so illegal plans have one too."""
        return self.kernels.dataflow(self)

    @cached_property
    def buffers(self) -> tuple[Buffer, ...]:
        """The circular buffers that are not backed by a tensor."""
        return self.kernels.buffers(self)

    @cached_property
    def buffer_bytes(self) -> Ints:
        # From the last, since the small columns (output, bias) then meet before the full-size ones (inputs)
        return sum(buffer.tiles * buffer.tile_bytes for buffer in reversed(self.buffers))

    @cached_property
    def a_layout(self) -> Layout:
        """The dataflow follows it. What the workload leaves open suits each row's plan, or a search's first."""
        a, plans = self.workload.tensors["a"], self.plans
        if not a.memory.is_sharded:
            return declared_layout(a, self.board)
        columns: tuple[Figure, ...] = (plans.grid_x, plans.grid_y, plans.per_core_m, plans.in0_block_w)
        if not self.is_table:
            columns = tuple(int(np.asarray(column).flat[0]) for column in columns)
        grid_x, grid_y, per_core_m, in0_block_w = columns
        row = self.kernels.shard_row_cores
        if row and a.shard_cores and a.shard_cores % row == 0:
            grid_x = row
        return declared_layout(a, self.board, Grid(grid_x, grid_y), per_core_m, in0_block_w)

    @cached_property
    def layouts(self) -> Layouts:
        """Where the matmul takes its inputs, and leaves its output."""
        setting = self.workload, self.board, self.plans, self.flow, self.a_layout
        as_it_lies = self.kernels.takes_b_as_it_lies
        b = declared_layout(self.workload.tensors["b"], self.board) if as_it_lies else b_layout(*setting)
        bias = bias_layout(self.flow, b, reads_bias_as_b=self.kernels.reads_bias_as_b)
        return Layouts(self.a_layout, b, bias, out_layout(*setting))

    @cached_property
    def tensor_bytes(self) -> Ints:
        """What the matmul's own tensors take of each core's L1."""
        tensors = self.workload.stored_tensors.items()
        return sum(getattr(self.layouts, name).l1_bytes(tensor, self.board) for name, tensor in tensors)

    @cached_property
    def moves(self) -> tuple[Move, ...]:
        """The inputs from where the user has them, and the output to where the user wants it."""
        moves = (self._move(name) for name in self.given.tensors if self._may_move(name))
        return tuple(move for move in moves if not self.all_have(negated(move.is_needed)))

    def _may_move(self, name: str) -> bool:
        """The bias follows a sharded B, and shards of B or the output that are declared may not suit the plan."""
        given, used = self.given.tensors[name], self.workload.tensors[name]
        follows_plan = self.workload.b_memory.is_sharded if name == "bias" else name != "a" and used.is_pinned
        return follows_plan or given.dtype is not used.dtype or given.placement != used.placement

    def _move(self, name: str) -> Move:
        given = self.given.tensors[name]
        used = self.workload.tensors[name]
        layout = getattr(self.layouts, name)
        is_open = not given.is_pinned and (given.memory, given.is_column_major) == (layout.memory, used.is_column_major)
        is_followed = name == "a" and given.placement == used.placement
        declared = layout if is_open or is_followed else declared_layout(given, self.board)
        if name == "out":
            return Move(tensor=used, source=layout, target=declared, dtype=given.dtype)
        is_weight = name == "bias" or (name == "b" and not self.given.b_batched)
        return Move(tensor=given, source=declared, target=layout, dtype=used.dtype, once=is_weight)

    @cached_property
    def copy_bytes(self) -> Ints:
        """What the inputs take of each core's L1 where the user has them, since a move leaves the original alive."""
        return sum(move.extra_l1_bytes(self.board) for move in self.moves if move.tensor.name != "out")

    @property
    def second_ops(self) -> tuple[str, ...]:
        """Which of "bias" and "activation" ttnn leaves to ops of their own."""
        workload, flow = self.workload, self.flow
        adds = workload.bias and not flow.fuses_bias
        activates = workload.activation is not Activation.NONE and not flow.fuses_activation
        return tuple(name for name, is_left in (("bias", adds), ("activation", activates)) if is_left)

    @property
    def second_ops_in_words(self) -> str:
        return " and the ".join(self.second_ops)

    @property
    def given_a_layout(self) -> Layout:
        """Where the user has A, or is taken to have it."""
        return next((move.source for move in self.moves if move.tensor.name == "a"), self.a_layout)

    @property
    def other_l1(self) -> OtherL1:
        return OtherL1(self.flow.scratch_bytes, self.copy_bytes)

    @property
    def subblock_tiles(self) -> Ints:
        return self.plans.subblock_h * self.plans.subblock_w

    @property
    def grid_cores(self) -> Ints:
        return self.plans.grid_x * self.plans.grid_y
