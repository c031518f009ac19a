"""What to do with a call. It is worked out once for all calls with the same specs and options."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import ttnn

from codegen.runtime.counting import event_text
from codegen.runtime.matching import closeness, difference, serves_config, serves_shape, why_unusable
from codegen.runtime.ops import OPS, RoutedOp, UntunableError, entry_call, own_config, properties, read_call
from codegen.runtime.reporting import miss_cells, miss_details
from codegen.runtime.signatures import (
    BoardFacts,
    CallSignature,
    Operand,
    ReadyCall,
    TunedEntry,
    board_of,
    operand_of,
    stored_alike,
    tiles,
)
from codegen.runtime.table import ENTRIES
from codegen.runtime.weights import FORMER, as_written, memory_id


class Attempt(NamedTuple):
    """An entry's call, made ready."""

    entry: TunedEntry
    call: ReadyCall
    handed_over: dict[str, str]  # its keywords beyond A and B that come from the model's call, and their names there
    copies: dict[str, Operand]  # the arguments that must first be copied, by role, and how
    moves_output: bool
    hit: str  # the event to count


@dataclass(eq=False)
class Dispatch:
    """The attempts for a kind of call, in order. After them comes the model's own call."""

    details: dict[str, Any]  # what the report says of a miss
    attempts: tuple[Attempt, ...] = ()
    unserved: str = ""  # the event to count when the model's own call runs
    asked: CallSignature | None = None
    converted: list[str] = field(default_factory=list)  # the arguments that are converted weights
    learns_output: bool = False  # only ttnn can tell the shape or the shards that the model's own call returns
    output: Operand | None = None  # what it then told

    def miss(self, reason: str) -> str:
        return event_text("miss", **self.details, reason=reason)


_PLAIN_TYPES = {bool, int, float, str, ttnn.DataType, ttnn.MemoryConfig}  # whose values compare, and never change
_dispatches: dict[tuple[Any, ...], list[tuple[list[Any], Dispatch]]] = {}


def dispatch_for(op: RoutedOp, arguments: dict[str, Any]) -> Dispatch:
    """Every call comes here, so it is kept quick. ttnn's specs have no hash, so they are compared in a short list."""
    key: list[Any] = [id(op), *arguments]
    facts: list[Any] = []
    values = (
        [value for name, value in arguments.items() if name not in op.passed_on] if op.passed_on else arguments.values()
    )
    for value in values:
        kind: type = type(value)
        if isinstance(value, ttnn.Tensor):
            tile, device = value.tile, value.device()
            key += value.logical_volume(), tile.transpose_within_face, tile.transpose_of_faces, device and device.id()
            facts += value.spec, FORMER.get(memory_id(value)) if FORMER and device else None
        else:
            key.append(kind)
            facts.append(value if kind in _PLAIN_TYPES else _reader(kind)(value))
    known = _dispatches.setdefault(tuple(key), [])
    for other, dispatch in known:
        if other == facts:
            return dispatch
    dispatch = _new_dispatch(op, arguments)
    known.append((facts, dispatch))
    return dispatch


@functools.cache
def _reader(kind: type) -> Callable[[Any], Any]:
    """Gives what tells one value of this type from another. The objects may be new at each call, or edited."""
    if issubclass(kind, list | tuple):
        return lambda values: [None if isinstance(each, ttnn.Tensor) else repr(each) for each in values]
    if kind is ttnn.Tile or kind.__repr__ is object.__repr__:
        return operator.attrgetter("__class__", *properties(kind))
    return repr


def _new_dispatch(op: RoutedOp, arguments: dict[str, Any]) -> Dispatch:
    try:
        asked = read_call(op, arguments, as_written)
        lying = {role: operand_of(arguments[op.tensors[role]]) for role in asked.tensors}
        board, config = board_of(arguments[op.tensors["a"]].device()), own_config(op, arguments)
    except UntunableError as reason:
        dispatch = Dispatch(miss_details())
        dispatch.unserved = dispatch.miss(str(reason))
    except (AttributeError, KeyError, TypeError):  # ttnn has the last word on these
        dispatch = Dispatch(miss_details())
        dispatch.unserved = dispatch.miss("its arguments are not ttnn's")
    else:
        dispatch = Dispatch(miss_details() | miss_cells(asked, board, config), asked=asked)
        entries, why_none = _serving(asked, lying["b"], board, config)
        dispatch.unserved = dispatch.miss(why_none)
        _add_attempts(dispatch, op, entries, asked, lying)
    on_device = (name for name, value in arguments.items() if isinstance(value, ttnn.Tensor) and value.device())
    dispatch.converted = [name for name in on_device if memory_id(arguments[name]) in FORMER]
    return dispatch


def _serving(
    asked: CallSignature, b: Operand, board: BoardFacts, config: dict[str, Any]
) -> tuple[list[TunedEntry], str]:
    """The entries that can serve the call, best first, and what to say if there is none. `b` is as B really lies."""

    def mismatch(entry: TunedEntry) -> str:
        if entry.board != board:
            words = "{0.name}, {1}x{2} cores, {3} banks".format
            return f"another board: {words(*entry.board)}, and this is {words(*board)}"
        if differs := difference(entry, asked, entry.given or entry.tuned, entry.tuned):
            return f"another {differs}"
        if entry.b_is_weight and not entry.kept and not stored_alike(b, entry.b):
            wrap = f"; wrap it in weight(..., {entry.weight_names[0]!a})" if entry.weight_names else ""
            return f"a B that is stored otherwise{wrap}"
        return "" if serves_config(entry, config) else "a call with another program config"

    def rank(entry: TunedEntry) -> tuple[bool, ...]:
        needs_b_back = not stored_alike(b, asked.tensors["b"]) and not stored_alike(b, entry.b)
        return needs_b_back, bool(difference(entry, asked, entry.given or entry.tuned)), *closeness(entry, asked)

    def distance(entry: TunedEntry) -> tuple[bool, ...]:
        has_other_roles = entry.tuned.tensors.keys() != asked.tensors.keys()
        return entry.board != board, not serves_shape(entry, "a", asked.tensors["a"].shape), has_other_roles

    b_tiles = [*map(tiles, b.shape[-2:])]
    alike = [each for each in ENTRIES if each.tuned.kind == asked.kind and [*map(tiles, each.b.shape[-2:])] == b_tiles]
    mismatches = {entry: mismatch(entry) for entry in alike}
    if not alike:
        return [], "it was not tuned"
    nearest = min(alike, key=distance)
    serving = sorted((entry for entry in alike if not mismatches[entry]), key=rank)
    return serving, f"{nearest} was tuned for {mismatches[nearest]}"


def _add_attempts(
    dispatch: Dispatch, op: RoutedOp, entries: list[TunedEntry], asked: CallSignature, lying: dict[str, Operand]
) -> None:
    """Only a generated kernel has a stand-in. Any other entry has the last word on the calls that it serves."""
    for entry in entries:
        place = ENTRIES.index(entry)
        if entry.kept:
            dispatch.unserved = event_text("kept", entry=place)
        elif reason := why_unusable(entry):
            dispatch.unserved = dispatch.miss(reason)
        else:
            copies = {
                role: wanted for role, wanted in entry.tuned.tensors.items() if not stored_alike(lying[role], wanted)
            }
            call, names = entry_call(entry, asked.activation)
            handed_over = {names[role]: op.tensors[role] for role in asked.tensors if role not in ("a", "b")}
            moves_output = (asked.dtype, asked.memory_config) != (entry.tuned.dtype, entry.tuned.memory_config)
            hit = event_text("hit", entry=place)
            dispatch.attempts += (Attempt(entry, call, handed_over, copies, moves_output, hit),)
            dispatch.unserved = dispatch.miss("TT_MM_THROTTLE_PERF asks for more throttle than its kernel has")
        if not entry.kernel:
            break
    dispatch.learns_output = asked.kind == "matmul" and _output_is_unknown(op, dispatch.attempts, asked)


def _output_is_unknown(op: RoutedOp, attempts: tuple[Attempt, ...], asked: CallSignature) -> bool:
    """The model's config decides an output's shards. Ops also differ in what a B or a bias of higher rank makes."""
    higher = {role for role, tensor in asked.tensors.items() if len(tensor.shape) > len(asked.tensors["a"].shape)}
    is_same_op = all(each.entry.op and OPS[each.entry.op].config == op.config for each in attempts)
    return asked.memory_config.is_sharded() or "bias" in higher or ("b" in higher and not is_same_op)
