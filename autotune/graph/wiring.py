"""Matmuls and links, joined by their tensors' names into ops in the order in which they run."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Self

from autotune.readers.links import Link, Links, Site
from cost_models.plans.sharding import declared_layout
from cost_models.problem.hardware import Board
from cost_models.problem.tensors import TensorSpec
from cost_models.problem.workload import Workload


@dataclass(frozen=True, kw_only=True)
class Matmul:
    """One row of a listing."""

    row: int
    workload: Workload
    board: Board
    count: int = 1
    scenario: str | None = None
    a: str | None = None  # the names of its tensors
    b: str | None = None
    out: str | None = None
    site: Site = ()

    @cached_property
    def chip(self) -> Board:
        """Its board, whatever is live in L1."""
        return self.board.with_overrides(l1_reserved_bytes=0)


@dataclass(eq=False, kw_only=True)
class Tensor:
    """One value of a name. Times are places in the list of ops."""

    spec: TensorSpec | None = None  # as the first matmul to touch it declares it
    is_made: bool = False
    first: int
    reads: list[int] = field(default_factory=list)
    freed: int = 0  # after this op

    def read_at(self, time: int) -> Self:
        self.reads.append(time)
        self.freed = time
        return self


@dataclass(frozen=True, kw_only=True)
class Weight:
    """A B that only matmuls read, and that can therefore be converted once."""

    name: Hashable
    chip: Board
    rows: int
    columns: int


@dataclass(eq=False, kw_only=True)
class Op:
    """A matmul reads A, then B unless that is a weight. One that makes nothing takes tensors out of the script."""

    reads: tuple[Tensor, ...]
    makes: tuple[Tensor, ...]
    matmul: Matmul | None = None
    weight: Weight | None = None
    passes_layout: bool = False


def wire(matmuls: Sequence[Matmul], links: Links) -> list[Op]:
    """One model run after another: a run is the rows of one scenario on one board."""
    runs: dict[tuple[str | None, Board], list[Matmul]] = defaultdict(list)
    for matmul in matmuls:
        runs[matmul.scenario, matmul.chip].append(matmul)
    links_of: dict[str | None, list[Link]] = defaultdict(list)
    for link in links.ops:
        links_of[link.scenario].append(link)
    ops: list[Op] = []
    for (scenario, chip), rows in runs.items():
        _wire_run(ops, rows, links_of[scenario], links, chip)
    return ops


def _wire_run(ops: list[Op], rows: Sequence[Matmul], between: Sequence[Link], links: Links, chip: Board) -> None:
    activations = {name for row in rows for name in (row.a, row.out)} - {None}
    activations |= {name for link in between for name in (*link.reads, *link.makes)}
    latest: dict[str | None, Tensor] = {}

    def read(name: str | None, spec: TensorSpec | None = None) -> Tensor:
        if name is None or name not in latest:
            latest[name] = Tensor(first=len(ops))
        latest[name].spec = latest[name].spec or spec
        return latest[name].read_at(len(ops))

    def make(name: str | None, spec: TensorSpec | None = None) -> Tensor:
        latest[name] = Tensor(spec=spec, is_made=True, first=len(ops), freed=len(ops))
        return latest[name]

    time_of_row = {}
    for each, unread in _in_order(rows, between):
        if isinstance(each, Link):
            reads = tuple(map(read, each.reads))
            passes_layout = each.passes_layout and bool(reads) and len(each.makes) == 1
            ops.append(Op(reads=reads, makes=tuple(map(make, each.makes)), passes_layout=passes_layout))
        else:
            specs, time_of_row[each.row] = each.workload.tensors, len(ops)
            weight = Weight(name=each.b or each.row, chip=chip, rows=specs["b"].rows, columns=specs["b"].columns)
            is_weight = each.b not in activations if each.b else not each.workload.b_batched
            reads = (read(each.a, specs["a"]), *([] if is_weight else [read(each.b, specs["b"])]))
            makes = (make(each.out, specs["out"]),)
            ops.append(Op(reads=reads, makes=makes, matmul=each, weight=weight if is_weight else None))
        if leaving := tuple(latest[name].read_at(len(ops)) for name in unread):
            ops.append(Op(reads=leaving, makes=(), passes_layout=True))
    for name, row in links.freed_before_row.items():
        if name in latest:
            latest[name].freed = max(latest[name].freed, time_of_row.get(row, len(ops)) - 1)


def _in_order(rows: Sequence[Matmul], between: Sequence[Link]) -> list[tuple[Link | Matmul, list[str | None]]]:
    """Each with the results of it that nothing reads. Those leave the script, and must be as they were."""
    unordered: list[Link | Matmul] = [*between, *rows]
    found: list[tuple[Link | Matmul, list[str | None]]] = []
    wanted: set[str | None] = set()
    for each in sorted(unordered, key=lambda each: each.before_row if isinstance(each, Link) else each.row)[::-1]:
        reads, makes = (each.reads, each.makes) if isinstance(each, Link) else ((each.a, each.b), (each.out,))
        found.append((each, [name for name in makes if name is None or name not in wanted]))
        wanted.difference_update(makes)
        wanted.update(reads)
    return found[::-1]


def live_l1_bytes(ops: Sequence[Op]) -> dict[int, int]:
    """For each row, what the other rows' tensors take of each core's L1 while it runs, as they are declared."""
    changes = [0] * (len(ops) + 1)
    sizes: dict[Tensor, int] = {}
    weights: dict[Board, dict[Weight, int]] = defaultdict(dict)
    for op in ops:
        if op.matmul:
            sizes |= {tensor: _l1_bytes(tensor.spec, op.matmul.board) for tensor in (*op.reads, *op.makes)}
            if op.weight and op.matmul.b:
                weights[op.weight.chip][op.weight] = _l1_bytes(op.matmul.workload.tensors["b"], op.matmul.board)
    for tensor, size in sizes.items():
        changes[tensor.first] += size
        changes[tensor.freed + 1] -= size
    resident = {chip: sum(each.values()) for chip, each in weights.items()}
    return {
        op.matmul.row: live
        - sum(sizes[tensor] for tensor in {*op.reads, *op.makes})
        + resident.get(op.matmul.chip, 0)
        - (weights[op.weight.chip].get(op.weight, 0) if op.weight else 0)
        for op, live in zip(ops, accumulate(changes), strict=False)
        if op.matmul
    }


def _l1_bytes(spec: TensorSpec | None, board: Board) -> int:
    return int(declared_layout(spec, board).l1_bytes(spec, board)) if spec and spec.memory.in_l1 else 0


def is_same(made: TensorSpec | None, taken: TensorSpec) -> bool:
    """If a row takes a tensor in another shape, format or memory than it was made in, some op lies between."""
    return made is not None and all(
        getattr(made, name) == getattr(taken, name) for name in ("rows", "columns", "dtype", "memory")
    )


def mismatches(ops: Iterable[Op]) -> list[Matmul]:
    """The rows that declare their A otherwise than the row that makes it."""
    return [
        op.matmul
        for op in ops
        if op.matmul and op.reads[0].is_made and not is_same(op.reads[0].spec, op.matmul.workload.tensors["a"])
    ]
