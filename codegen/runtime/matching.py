"""Which entries can serve a call."""

import functools
import importlib.metadata
import os
import re
from typing import Any

from codegen.runtime.ops import ACTIVATIONS, entry_call
from codegen.runtime.signatures import CallSignature, TunedEntry, matrices, placement, tiles
from codegen.runtime.table import RELEASES

_MOST_CHARACTERS = 1000  # of an error, which may hold a compiler's whole log
_ROLE_NAMES = {"a": "A", "b": "B"}
_QKV_NAMES = {"a": "Q", "b": "K", "v": "V"}


def difference(entry: TunedEntry, asked: CallSignature, *forms: CallSignature) -> str:
    """The first thing in which the call differs from all these forms of the entry. Empty if the entry can serve it."""
    tuned = entry.tuned
    unequal_options = {name for name, _ in asked.options ^ tuned.options}
    if unequal := unequal_options | (asked.tensors.keys() ^ tuned.tensors.keys()):
        return min(unequal)
    if in_tensors := _tensor_difference(entry, asked, forms):
        return in_tensors
    if all(asked.dtype != form.dtype for form in forms):
        return "output format"
    if all(placement(asked.memory_config)[:2] != placement(form.memory_config)[:2] for form in forms):
        return "output placement"
    if asked.compute.throttle_level > tuned.compute.throttle_level and not entry.kept:
        return "throttle level"
    if all(asked.compute._replace(throttle_level=0) != form.compute._replace(throttle_level=0) for form in forms):
        return "compute kernel config"
    return "" if serves_activation(entry, asked.activation) else "activation"


def _tensor_difference(entry: TunedEntry, asked: CallSignature, forms: tuple[CallSignature, ...]) -> str:
    names = _QKV_NAMES if "v" in entry.tuned.tensors else _ROLE_NAMES
    for role, tensor in asked.tensors.items():
        name = names.get(role, role)
        accepted = [form.tensors[role] for form in forms]
        if not serves_shape(entry, role, tensor.shape):
            return f"shape of {name}"
        if all(tensor.dtype != each.dtype for each in accepted):
            return f"format of {name}"
        if all(placement(tensor.memory_config) != placement(each.memory_config) for each in accepted):
            return f"placement of {name}"
    a_batches, b_batches = (asked.tensors[role].shape[:-2] for role in "ab")
    both_are_batched = max(a_batches, default=1) > 1 and max(b_batches, default=1) > 1
    if entry.tuned.kind == "matmul" and both_are_batched and a_batches != b_batches:
        return "split of the batches"
    return ""


def serves_shape(entry: TunedEntry, role: str, shape: tuple[int, ...]) -> bool:
    batches, rows, columns = matrices(shape)
    own_batches, own_rows, own_columns = matrices(entry.tuned.tensors[role].shape)
    if role == "a" and ("transpose_a", True) in entry.tuned.options:
        rows, columns, own_rows, own_columns = columns, rows, own_columns, own_rows
    size = tiles if entry.is_padded else int
    if entry.tuned.kind == "chunked attention" and role != "a":  # a cache may have any number of pages
        return shape[1:] == entry.tuned.tensors[role].shape[1:]
    if role != "a" or entry.tuned.kind in ("attention", "chunked attention", "sparse_matmul"):
        return (batches, size(rows), size(columns)) == (own_batches, size(own_rows), size(own_columns))
    served = entry.rows or range(own_rows, own_rows + 1)
    if entry.takes_any_batch:
        batches = own_batches
    row_tiles, spare = divmod(batches * tiles(rows), own_batches)
    if spare or size(columns) != size(own_columns) or (batches != own_batches and not entry.folds_batch):
        return False
    return tiles(served[0]) <= row_tiles <= tiles(served[-1])


def serves_activation(entry: TunedEntry, name: str) -> bool:
    """An entry takes any activation where a profile left that open, unless its kernel has one built in."""
    is_open = entry.activation_follows and entry.activation == "none" and not entry.kernel
    return name == entry.activation or (is_open and name in ACTIVATIONS)


def serves_config(entry: TunedEntry, config: dict[str, Any]) -> bool:
    """Whether the entry replaces this config of the model's. The pick's own config, pasted in, is one too."""
    accepted = (*entry.own_configs, entry.config) if entry.config else entry.own_configs
    return not entry.own_configs or any(
        all(config.get(name, value) == value for name, value in each.items() if name != "fused_activation")
        for each in accepted
    )


def closeness(entry: TunedEntry, asked: CallSignature) -> tuple[bool, bool]:
    """Sorts the entry for the call's very shape first, then those that pad or fold alike, and then ranges of rows."""
    return entry.rows is not None, matrices(entry.a.shape) != matrices(asked.tensors["a"].shape)


@functools.cache
def why_unusable(entry: TunedEntry) -> str:
    """Why the entry must not run on this release of ttnn. Empty if it may."""
    running = release_numbers(installed_version() or entry.ttnn_version)
    known = [release_numbers(each) for each in RELEASES]
    nearest = max((each for each in known if each[:2] <= running[:2]), default=known[0])
    for first, last, reason in entry.unsafe:
        if not running or release_numbers(first) <= nearest <= release_numbers(last):
            return f"unsafe on ttnn {installed_version() or 'of an unknown release'}: {reason}"
    try:
        if entry.op or entry.kernel:
            entry_call(entry, entry.activation)
    except (AttributeError, KeyError, TypeError) as error:
        return f"this ttnn cannot build its call: {first_lines(error)}"
    return ""


def needs_more_throttle(entry: TunedEntry) -> bool:
    """Whether TT_MM_THROTTLE_PERF asks for more than a generated kernel was picked for. ttnn's best then runs."""
    level = re.match(r"\s*\+?(\d+)", os.environ.get("TT_MM_THROTTLE_PERF", "")) if entry.kernel else None
    return level is not None and int(level[1]) > entry.tuned.compute.throttle_level


@functools.cache
def installed_version() -> str | None:
    """The release of ttnn, or None for a source tree on PYTHONPATH."""
    return next((each.version for each in importlib.metadata.distributions(name="ttnn")), None)


def release_numbers(version: str | None) -> tuple[int, ...]:
    found = re.match(r"(\d+)\.(\d+)\.(\d+)", version or "")
    return tuple(map(int, found.groups())) if found else ()


def first_lines(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".partition("backtrace:")[0].split())[:_MOST_CHARACTERS]
