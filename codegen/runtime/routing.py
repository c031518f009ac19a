"""The routed ops. Each is a function of its arguments: it changes no tensor, and only its result outlives it."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import ttnn

from codegen.runtime.counting import TALLY, event_text
from codegen.runtime.dispatch import Attempt, Dispatch, dispatch_for
from codegen.runtime.matching import first_lines, needs_more_throttle
from codegen.runtime.ops import OPS, TTNN_OPS, UNROUTED, RoutedOp
from codegen.runtime.signatures import operand_of
from codegen.runtime.table import ENTRIES
from codegen.runtime.weights import MODE, copy_as, copy_as_written

_COPIED = event_text("copy")


def routed_function(name: str) -> Callable[..., Any]:
    """A function to put inside the op of that name, in place of ttnn's own."""
    op, own = OPS[name], UNROUTED[name]

    def routed(*args: Any, **keywords: Any) -> Any:
        def own_call() -> Any:
            copies = {id(arguments[each]): copy_as_written(arguments[each]) for each in dispatch.converted}
            if not copies:
                return own(*args, **keywords)
            lent = {keyword: copies.get(id(value), value) for keyword, value in keywords.items()}
            return own(*(copies.get(id(value), value) for value in args), **lent)

        arguments = dict(zip(op.positional, args), **keywords)  # noqa: B905
        if len(arguments) < len(args) + len(keywords):
            return own(*args, **keywords)  # ttnn has its own error for an argument too many, or one given twice
        if type(None) in map(type, arguments.values()):
            arguments = {keyword: value for keyword, value in arguments.items() if value is not None}
        dispatch = dispatch_for(op, arguments)
        return _run(op, dispatch, arguments, own_call)

    routed.__doc__ = own.__doc__
    vars(routed)["unrouted"] = own
    return routed


def _run(op: RoutedOp, dispatch: Dispatch, arguments: dict[str, Any], own_call: Callable[[], Any]) -> Any:
    refused: list[tuple[Attempt, str]] = []
    for attempt in dispatch.attempts:
        if attempt.entry.kernel and needs_more_throttle(attempt.entry):
            continue
        if dispatch.learns_output and dispatch.output is None:
            dispatch.output = operand_of(own_call())
        expected = _values(own_call()) if MODE == "compare" and _may_read(attempt, arguments[op.tensors["a"]]) else None
        try:
            out = _tuned_call(op, dispatch, attempt, arguments)
        except Exception as error:  # whatever went wrong, the model's own call can still run
            refused.append((attempt, first_lines(error)))
            continue
        if refused:
            _give_up(dispatch, refused)
        if expected is not None:
            _count_difference(attempt, expected, _values(out))
        TALLY.add(attempt.hit)
        return out
    out = own_call()  # if this fails too, the call itself is at fault, and no entry is given up
    _give_up(dispatch, refused)
    TALLY.add(dispatch.unserved)
    if dispatch.converted:
        TALLY.add(_COPIED)
    return out


def _tuned_call(op: RoutedOp, dispatch: Dispatch, attempt: Attempt, arguments: dict[str, Any]) -> Any:
    if attempt.copies:
        roles = attempt.copies.items()
        arguments = arguments | {op.tensors[role]: copy_as(arguments[op.tensors[role]], *to[1:]) for role, to in roles}
    (function, keywords), names = attempt.call, op.tensors
    if op.kind != "matmul":
        return function(**arguments | keywords)
    if attempt.handed_over:
        keywords = dict(keywords)
        for keyword, name in attempt.handed_over.items():
            keywords[keyword] = arguments[name]
    out = function(arguments[names["a"]], arguments[names["b"]], **keywords)
    if not (attempt.moves_output or dispatch.output):
        return out
    del arguments, keywords  # and with them the copies, before the output is moved
    wanted = dispatch.output or dispatch.asked
    assert wanted
    if dispatch.output and tuple(out.shape) != dispatch.output.shape:
        out = ttnn.reshape(out, dispatch.output.shape)
    return copy_as(out, wanted.dtype, wanted.memory_config)


def _give_up(dispatch: Dispatch, refused: list[tuple[Attempt, str]]) -> None:
    """An attempt that ttnn has refused is not made again."""
    for attempt, message in refused:
        dispatch.attempts = tuple(each for each in dispatch.attempts if each is not attempt)
        dispatch.unserved = dispatch.miss(message)
        TALLY.add(event_text("failure", entry=ENTRIES.index(attempt.entry), message=message))


_compared: set[int] = set()


def _may_read(attempt: Attempt, tensor: Any) -> bool:
    """No value can be read while a trace is captured. Where ttnn cannot say if one is, only a first call is safe."""
    if hasattr(ttnn, "is_trace_capture_active"):
        return not ttnn.is_trace_capture_active(tensor.device())
    is_first = id(attempt) not in _compared
    _compared.add(id(attempt))
    return is_first


def _values(tensor: Any) -> Any:
    """The values on every chip, and of every output."""
    if isinstance(tensor, list):
        return np.stack([_values(each) for each in tensor])
    parts = ttnn.get_device_tensors(ttnn.to_dtype(ttnn.from_device(tensor), ttnn.float32))
    return np.stack([part.to(ttnn.ROW_MAJOR_LAYOUT).to_numpy() for part in parts]).astype(np.float64)


def _count_difference(attempt: Attempt, expected: Any, found: Any) -> None:
    """The difference is the norm of the gaps over that of the expected values, as predicted errors are."""
    is_finite = np.isfinite(expected)
    gap, size = (float(np.linalg.norm(each[is_finite])) for each in (found - np.nan_to_num(expected), expected))
    if not size and not gap:
        return  # zeros prove nothing
    ratio = gap / size if size and math.isfinite(gap) else math.inf
    TALLY.add(event_text("difference", entry=ENTRIES.index(attempt.entry), value=float(f"{ratio:.3g}")))


def offered(name: str) -> Any:
    """A copy of ttnn's op with the routed function inside, so it takes all that the op takes, queue_id too."""
    if name not in TTNN_OPS or MODE == "off":
        return TTNN_OPS.get(name)
    return dataclasses.replace(TTNN_OPS[name], function=routed_function(name))


def matmul(*args: Any, **keywords: Any) -> Any:
    """ttnn.matmul, tuned. It also stands for `@`, and so leaves torch's and numpy's operands to that operator."""
    if len(args) == 2 and not keywords and not isinstance(args[0], ttnn.Tensor):
        return args[0] @ args[1]
    return _matmul(*args, **keywords)


_matmul = offered("ttnn.matmul")
linear = offered("ttnn.linear")
minimal_matmul = offered("ttnn.experimental.minimal_matmul")
minimal_matmul_split = offered("ttnn.experimental.minimal_matmul_split")
dit_minimal_matmul_addcmul_fused = offered("ttnn.experimental.dit_minimal_matmul_addcmul_fused")
sparse_matmul = offered("ttnn.sparse_matmul")
scaled_dot_product_attention = offered("ttnn.transformer.scaled_dot_product_attention")
chunked_scaled_dot_product_attention = offered("ttnn.transformer.chunked_scaled_dot_product_attention")
