"""Ops as steps that name no tensor, so that a repeated layer is the same steps again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from autotune.graph.calls import Call, Options
from autotune.graph.wiring import Op, Tensor, is_same
from cost_models.plans.layouts import Layout
from cost_models.plans.sharding import declared_layout
from cost_models.problem.hardware import Board
from cost_models.problem.tensors import TensorSpec

MAX_OPS_HELD = 200  # an output that is read later than this is not worth its L1, and would slow the walk


@dataclass(frozen=True, eq=False)
class Held:
    """A kind of tensor that may be handed on."""

    spec: TensorSpec
    board: Board
    count: int
    home: Layout | None  # where the user has it; None if it is sharded in whatever way its matmul leaves it


@dataclass(frozen=True, kw_only=True)
class Step:
    """One op. A slot is a tensor that may be handed on now; or, as None, those that only wait to be freed together."""

    slots: tuple[Held | None, ...]
    restores: tuple[int, ...]  # the slots that it needs as they were
    takes: tuple[int, ...]  # and those that it can take as they are: a matmul's A, or element-wise operands
    out: Held | None
    fates: tuple[int | None, ...]  # for each slot and then the output: its slot after the op, or None if it is freed
    after: tuple[Held | None, ...]
    free_bytes: int  # for what is handed on, and for a matmul's own needs
    options: Options | None = None  # of a matmul
    count: int = 1


@dataclass(frozen=True, kw_only=True)
class Placed:
    """A step at its place in the model."""

    step: Step
    kind: int  # equal steps have the same
    row: int | None
    makers: tuple[int | None, ...]  # the row that each slot comes from


def steps_of(ops: Sequence[Op], calls: Mapping[int, Call], *, is_replayed: bool) -> list[Placed]:
    """Another op's buffers are unknown, so nothing is kept in L1 across it, unless a replay will check that."""
    held, makers = _handed_on(ops, calls)
    kinds: dict[Step, int] = {}
    slots: list[Tensor | int] = []
    placed, free_bytes = [], 0
    for time, op in enumerate(ops):
        call = calls.get(op.matmul.row) if op.matmul else None
        if not call and not slots:
            continue
        out = next((tensor for tensor in op.makes if tensor in held), None)
        takes = _takes(op, call, held) if call or out else ()
        fates = [_fate(slot, time) for slot in (*slots, out)]
        after = list(dict.fromkeys(fate for fate in fates if fate is not None))
        free_bytes = call.free_bytes if call else free_bytes
        step = Step(
            slots=tuple(held.get(slot) for slot in slots),
            restores=tuple(at for at, slot in enumerate(slots) if slot in op.reads[len(takes) :]),
            takes=tuple(slots.index(tensor) for tensor in takes),
            out=held.get(out),
            fates=tuple(None if fate is None else after.index(fate) for fate in fates),
            after=tuple(held.get(slot) for slot in after),
            free_bytes=free_bytes if call or op.passes_layout or is_replayed else 0,
        )
        if call:
            step = replace(step, options=call.options, count=call.count)
        row = op.matmul.row if call and op.matmul else None
        kind = kinds.setdefault(step, len(kinds))
        placed.append(Placed(step=step, kind=kind, row=row, makers=tuple(map(makers.get, slots))))
        slots = after
    return placed


def _takes(op: Op, call: Call | None, held: Mapping[object, Held]) -> tuple[Tensor, ...]:
    """The leading operands that the op can take in any layout."""
    if call and op.matmul:
        a = op.reads[0]
        is_free = a in held and is_same(held[a].spec, op.matmul.workload.tensors["a"]) and a not in op.reads[1:]
        return (a,) if is_free else ()
    return op.reads if op.passes_layout and op.makes and all(tensor in held for tensor in op.reads) else ()


def _fate(slot: Tensor | int | None, time: int) -> Tensor | int | None:
    """A tensor that no op will read any more is known only by the time at which it is freed."""
    if isinstance(slot, Tensor):
        slot = slot if slot.reads and slot.reads[-1] > time else slot.freed
    return None if isinstance(slot, int) and slot <= time else slot


def _handed_on(ops: Sequence[Op], calls: Mapping[int, Call]) -> tuple[dict[object, Held], dict[object, int]]:
    """The tensors that it could pay to hand on, with the row that each comes from."""
    matmuls = {op: calls[op.matmul.row] for op in ops if op.matmul and op.matmul.row in calls}
    possible, _ = _spread(ops, set(matmuls))
    useful, too_long = set(), set()
    for op, call in matmuls.items():
        [out] = op.makes
        if out.reads[-1] - out.first > MAX_OPS_HELD:
            too_long.add(call.twins)
        elif _takes(reader := ops[out.reads[0]], matmuls.get(reader), possible):
            useful.add(call.twins)
    useful -= too_long
    return _spread(ops, {op for op, call in matmuls.items() if call.may_hand_on and call.twins in useful})


def _spread(ops: Sequence[Op], sources: set[Op]) -> tuple[dict[object, Held], dict[object, int]]:
    """The outputs of those matmuls, and what element-wise ops make of them."""
    held: dict[object, Held] = {}
    makers: dict[object, int] = {}
    for op in ops:
        if op.matmul and op in sources:
            held[op.makes[0]] = _held(op.matmul.workload.tensors["out"], op.matmul.chip, max(op.matmul.count, 1))
            makers[op.makes[0]] = op.matmul.row
        elif not op.matmul and _takes(op, None, held):
            held[op.makes[0]], makers[op.makes[0]] = held[op.reads[0]], max(map(makers.__getitem__, op.reads))
    return held, makers


@cache
def _held(spec: TensorSpec, board: Board, count: int) -> Held:
    is_open = spec.memory.is_sharded and not spec.is_pinned
    return Held(spec, board, count, None if is_open else declared_layout(spec, board))
