"""What a model's weights take of DRAM, and which of them there is room to convert."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from autotune.graph.calls import Call, Form
from autotune.graph.routes import Route
from autotune.graph.wiring import Op, Weight
from autotune.readers.links import Links
from cost_models.problem.hardware import Board


@dataclass(frozen=True)
class Store:
    """What is known of DRAM before any choice is made."""

    copies: Mapping[Weight, int]  # how many tensors each weight stands for
    used_bytes: int | None  # by a captured script, with its weights

    @classmethod
    def of(cls, ops: Sequence[Op], links: Links) -> Self:
        least: dict[Weight, int] = {}
        for op in ops:
            if op.weight and op.matmul:
                count = 1 if links.sites else links.weight_copies.get(op.matmul.b or "", op.matmul.count)
                least[op.weight] = min(count, least.get(op.weight, count))
        return cls(least, links.dram_used_bytes)

    @staticmethod
    def capacity_bytes(chip: Board) -> int:
        return int(chip.dram_gb * 2**30)


def _users(ops: Sequence[Op], rows: Mapping[int, object]) -> Iterator[tuple[Weight, int]]:
    return ((op.weight, op.matmul.row) for op in ops if op.weight and op.matmul and op.matmul.row in rows)


def shared_rows(ops: Sequence[Op], calls: Mapping[int, Call]) -> list[int]:
    """The rows whose weight some other call uses too."""
    users = defaultdict(set)
    for weight, row in _users(ops, calls):
        users[weight].add(calls[row].twins)
    return [row for weight, row in _users(ops, calls) if len(users[weight]) > 1]


def convertible(ops: Sequence[Op], calls: Mapping[int, Call], store: Store) -> dict[int, Call]:
    """A weight stays as it is if a call that is not tuned uses it, or if DRAM cannot hold it twice for a moment."""
    fixed = {op.weight for op in ops if op.matmul and op.matmul.row not in calls}
    for weight, row in _users(ops, calls):
        if store.used_bytes and store.used_bytes + calls[row].own.b_bytes > store.capacity_bytes(weight.chip):
            fixed.add(weight)
    twins = {calls[row].twins for weight, row in _users(ops, calls) if weight in fixed}
    return {row: call.keeping_b() if call.twins in twins else call for row, call in calls.items()}


def weight_bytes(
    ops: Sequence[Op], calls: Mapping[int, Call], routes: Mapping[int, Route], store: Store
) -> dict[Board, tuple[int, int]]:
    """For each chip, what its named weights take as the user has them and as they are chosen: a copy for each form."""
    forms: dict[Board, tuple[dict[tuple[Weight, Form], int], ...]] = defaultdict(lambda: ({}, {}))
    for weight, row in _users(ops, routes):
        for sizes, option in zip(forms[weight.chip], (calls[row].own, routes[row].option), strict=True):
            if isinstance(weight.name, str) and not option.form[0].memory.in_l1:
                sizes[weight, option.form] = store.copies[weight] * option.b_bytes
    return {chip: (sum(before.values()), sum(after.values())) for chip, (before, after) in forms.items()}


def overflows(ops: Sequence[Op], calls: Mapping[int, Call], routes: Mapping[int, Route], store: Store) -> bool:
    """Whether a model that fitted DRAM no longer does."""
    for chip, (before, after) in weight_bytes(ops, calls, routes, store).items():
        used_bytes = store.used_bytes or before
        if used_bytes <= store.capacity_bytes(chip) < used_bytes - before + after:
            return True
    return False


def stored_twice(ops: Sequence[Op], routes: Mapping[int, Route]) -> list[str]:
    forms = defaultdict(set)
    for weight, row in _users(ops, routes):
        forms[weight].add(routes[row].option.form)
    return [str(weight.name) for weight, each in forms.items() if len(each) > 1]
