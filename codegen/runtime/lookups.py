"""Look-ups, for a model that makes the tuned calls itself. They copy and convert nothing."""

import dataclasses
import functools
import sys
from typing import Any

from codegen.runtime.matching import closeness, difference, needs_more_throttle, serves_activation, why_unusable
from codegen.runtime.ops import (
    TTNN_OPS,
    UNROUTED,
    UntunableError,
    activation_name,
    compute_settings,
    entry_call,
    require_plain_tiles,
)
from codegen.runtime.signatures import CallSignature, ReadyCall, TunedEntry, board_of, operand_of
from codegen.runtime.table import ENTRIES


def entries(name: str | None, device: Any) -> list[TunedEntry]:
    """The entries that can run on that device and this release: those of one layer, or all if `name` is None."""
    return _usable(_tuned_for(name, device))


def for_layer(name: str, device: Any, bias: Any = None, *, activation: Any = None) -> ReadyCall | None:
    """The call for that layer, or None. Its tensors are not checked; the first of `entries()` describes them.

    State the `activation` that the call applies ("none" too) for a layer that a profile shows followed by one.
    """
    found = entries(name, device)
    return _one_call([entry for entry in found if _for_hand(entry) == _for_hand(found[0])], bias, activation)


def for_tensors(a: Any, b: Any, bias: Any = None, *, name: str | None = None, **options: Any) -> ReadyCall | None:
    """The call for these tensors, with any bias among its keywords. None for anything but what was tuned.

    The options are activation, transpose_a, transpose_b, compute_kernel_config or only its math_fidelity, and the
    output's dtype and memory_config. One left out is as it was tuned, except that without a name there is no
    activation and no transpose.
    """
    if name is None:
        options = {"activation": "none", "transpose_a": False, "transpose_b": False, **options}
    held = {role: tensor for role, tensor in (("a", a), ("b", b), ("bias", bias)) if tensor is not None}
    try:
        for tensor in held.values():
            require_plain_tiles(tensor)
    except UntunableError:
        return None
    activation = (options.pop("activation") or "none") if "activation" in options else None
    tensors = {role: operand_of(tensor) for role, tensor in held.items()}
    asked = {
        each: _with_options(each.tuned._replace(tensors=tensors), **options) for each in _tuned_for(name, a.device())
    }
    found = _usable([entry for entry, call in asked.items() if not difference(entry, call, entry.tuned)])
    found.sort(key=lambda entry: closeness(entry, asked[entry]))
    return _one_call(found, bias, activation, checked_tensors=True)


def _tuned_for(name: str | None, device: Any) -> list[TunedEntry]:
    board = board_of(device)
    found = [entry for entry in ENTRIES if (name is None or name in entry.names) and entry.board == board]
    return sorted((entry for entry in found if entry.tuned.kind == "matmul"), key=_for_hand)


def _for_hand(entry: TunedEntry) -> tuple[bool, bool]:
    """Sorts a layer's own row count first, and for that the pick with the weight converted."""
    return entry.rows is not None, not entry.weight_names


def _usable(found: list[TunedEntry]) -> list[TunedEntry]:
    for entry in found:
        if reason := why_unusable(entry):
            _say_once(f"{entry} is a miss: {reason}")
    return [
        entry
        for entry in found
        if (entry.op or entry.kernel) and not (why_unusable(entry) or needs_more_throttle(entry))
    ]


@functools.cache
def _say_once(line: str) -> None:
    print(f"tuned_matmuls: {line}", file=sys.stderr)


def _with_options(
    call: CallSignature, *, compute_kernel_config: Any = None, math_fidelity: Any = None, **options: Any
) -> CallSignature:
    if unknown := options.keys() - {"dtype", "memory_config", "transpose_a", "transpose_b"}:
        raise TypeError(f"for_tensors() has no option {min(unknown)!r}")
    compute = call.compute if compute_kernel_config is None else compute_settings(compute_kernel_config)
    if math_fidelity is not None:
        compute = compute._replace(fidelity=math_fidelity.name)
    stated = dict(call.options) | {name: value for name, value in options.items() if value is not None}
    output = {name: stated.pop(name) for name in ("dtype", "memory_config") if name in stated}
    return call._replace(compute=compute, options=frozenset((name, True) for name in stated if stated[name]), **output)


def _one_call(found: list[TunedEntry], bias: Any, activation: Any, checked_tensors: bool = False) -> ReadyCall | None:
    """The call of the first entry that suits. Entries that would give different results are an error."""
    if activation is not None:
        found = [entry for entry in found if serves_activation(entry, activation_name(activation))]
    elif unsure := [entry for entry in found if entry.activation_follows]:
        _say_once(f"{unsure[0]} is a miss: an activation followed it in the profile; pass activation=, if only 'none'")
        return None
    if found and found[0].kernel:
        found = [entry for entry in found if entry.kernel]
    results = [entry.tuned._replace(compute=entry.tuned.compute._replace(throttle_level=0)) for entry in found]
    if checked_tensors:
        results = [result._replace(tensors={}) for result in results]
    if any(result != results[0] for result in results):
        layers = [entry.names for entry in found]
        raise LookupError(f"several tuned matmuls match, of the layers {layers}; give the tensors, a name or options")
    if not found or (bias is not None and not found[0].bias):
        return None
    (op, keywords), names = _call_by_hand(found[0], activation_name(activation or found[0].activation))
    return ReadyCall(op, dict(keywords) if bias is None else {names["bias"]: bias, **keywords})


@functools.cache
def _call_by_hand(entry: TunedEntry, activation: str) -> tuple[ReadyCall, dict[str, str]]:
    """The entry's call, through ttnn's own wrapper, so that it takes queue_id too."""
    call, names = entry_call(entry, activation)
    op = call.op if entry.kernel else dataclasses.replace(TTNN_OPS[entry.op], function=UNROUTED[entry.op])
    return ReadyCall(op, call.keywords), names
