"""Samples of A and B, from .npy and safetensors files. They are mapped, and only the rows that are used are read."""

import math
import reprlib
from pathlib import Path
from tokenize import TokenError
from typing import Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from cost_models.errors import InputError
from cost_models.numerics.rounding import LINE, Values
from cost_models.numerics.samples import Samples, padded, patch_count, strips
from cost_models.problem.workload import Workload

SampleSource: TypeAlias = Path | str | NDArray[Any]

MAX_HEADER_BYTES = 2**24  # of a safetensors file: the names and places of its tensors
MAX_MAGNITUDE = 1e15  # so that a sum of products stays within fp32
NAMES_SHOWN = 4

_BFLOAT16 = np.dtype([("bf16", "<u2")])  # numpy has none: these are the upper halves of fp32 numbers
_SAFETENSORS_TYPES: dict[str, np.dtype[Any]] = {
    "F64": np.dtype("<f8"),
    "F32": np.dtype("<f4"),
    "F16": np.dtype("<f2"),
    "BF16": _BFLOAT16,
}


def read_samples(workload: Workload, a: SampleSource | None = None, b: SampleSource | None = None) -> Samples | None:
    """The user's samples of A and B.

    Each is an array, `FILE.npy`, `FILE.safetensors` or `FILE.safetensors:TENSOR`, with all of K and any number of rows
    of A or columns of B. One that is left out is standard normal.
    """
    if a is None and b is None:
        return None
    random, patches = np.random.default_rng(0), patch_count(workload)
    operands, notes = [], []
    for name, source, k_is_last in (("A", a, not workload.transpose_a), ("B", b, workload.transpose_b)):
        if source is None:
            operands.append(padded(random.standard_normal((patches, LINE, workload.k))))
            notes.append(f"{name} has no sample, and is taken to be standard normal")
            continue
        what = f"the sample of {name}"
        vectors, reading = _k_last(_array(source, workload.k), workload.k, what, k_is_last=k_is_last)
        count = math.prod(vectors.shape[:-1])
        chosen = strips(count, patches, random)
        operands.append(_checked(vectors[np.unravel_index(chosen, vectors.shape[:-1])], what))
        used = len(np.unique(chosen))
        kind = "rows" if name == "A" else "columns"
        notes += [f"{what} {reading}"] if reading else []
        notes += [f"{used:,} of {name}'s {count:,} sampled {kind} are used, spread evenly"] if used < count else []
    samples = Samples(operands[0], operands[1].swapaxes(1, 2), tuple(notes))
    if not (samples.a @ samples.b).any():
        raise InputError("the samples' product is all zeros, so it has no relative error; give real tensors")
    return samples


def _k_last(array: NDArray[Any], k: int, what: str, *, k_is_last: bool) -> tuple[NDArray[Any], str | None]:
    """The array with K as its last axis, and how it was read if that was not plain."""
    array = array.reshape(1, -1) if array.ndim == 1 else array
    shape = " x ".join(map(str, array.shape))
    if k not in array.shape[-2:] or not array.size:
        raise InputError(f"{what} is {shape or 'one number'}, but K is {k}; give one that has all of K along a side")
    side = "last" if k_is_last else "first"
    if array.shape[-2:] == (k, k):
        reading = f"is square, and is read with K as its {side} side; transpose it if it is stored the other way"
    elif array.shape[-1 if k_is_last else -2] == k:
        reading = None
    else:
        reading, k_is_last = f"is {shape}, and is read transposed", not k_is_last
    return array if k_is_last else array.swapaxes(-1, -2), reading


def _checked(vectors: NDArray[Any], what: str) -> Values:
    if vectors.dtype == _BFLOAT16:
        vectors = (vectors["bf16"].astype(np.uint32) << 16).view(np.float32)
    if vectors.dtype.kind not in "fiu":
        raise InputError(f"{what} holds {vectors.dtype}; save it as float32")
    values = padded(vectors)
    if not (np.abs(values) <= MAX_MAGNITUDE).all():
        raise InputError(f"{what} holds NaN, infinity or numbers beyond {MAX_MAGNITUDE:g}; give real tensors")
    return values


def _array(source: SampleSource, k: int) -> NDArray[Any]:
    if not isinstance(source, Path | str):
        return np.asarray(source)
    stem, suffix, name = str(source).partition(".safetensors:")
    path = Path(stem + suffix[:-1])
    if not path.is_file():
        raise InputError(f"there is no file {path}; give a .npy or a .safetensors file as a sample")
    if path.suffix.lower() == ".safetensors":
        return _safetensor(path, name, k)
    try:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, EOFError, OverflowError, SyntaxError, TypeError, TokenError):
        raise InputError(
            f"{path} is not a whole .npy file of numbers; write one with numpy.save(FILE, tensor.float().numpy())"
        ) from None


class _StoredTensor(msgspec.Struct):
    """An entry of a safetensors file's header."""

    dtype: str
    shape: list[int]
    data_offsets: tuple[int, int]


def _safetensor(path: Path, name: str, k: int) -> NDArray[Any]:
    """The format is the length of a JSON header, that header, and then the tensors' bytes."""
    damaged = InputError(f"{path} is not a whole safetensors file; download it again (Git LFS may have left a pointer)")
    with path.open("rb") as file:
        header_bytes = int.from_bytes(file.read(8), "little")
        if header_bytes > MAX_HEADER_BYTES:
            raise damaged
        try:
            listed = msgspec.json.decode(file.read(header_bytes), type=dict[str, object])
            listed.pop("__metadata__", None)
            header = msgspec.convert(listed, dict[str, _StoredTensor])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise damaged from None
    entry = header[_chosen({key: each.shape for key, each in header.items()}, name, k, path)]
    if entry.dtype not in _SAFETENSORS_TYPES:
        kind = reprlib.repr(entry.dtype)
        raise InputError(f"the tensor in {path} is {kind}; use one of {', '.join(_SAFETENSORS_TYPES)}")
    start = 8 + header_bytes + entry.data_offsets[0]
    try:
        return np.memmap(path, _SAFETENSORS_TYPES[entry.dtype], "r", start, tuple(entry.shape))
    except (ValueError, OverflowError):
        raise damaged from None


def _chosen(shapes: dict[str, list[int]], name: str, k: int, path: Path) -> str:
    fitting = [key for key, shape in shapes.items() if len(shape) > 1 and k in shape[-2:]]
    if name in shapes:
        return name
    if not name and (len(shapes) == 1 or len(fitting) == 1):
        return (fitting or [*shapes])[0]
    problem = f"has no tensor {reprlib.repr(name)}" if name else f"holds {len(shapes)} tensors"
    shown = ", ".join(ascii(key[:100]) for key in ([key for key in fitting if name in key] or fitting)[:NAMES_SHOWN])
    advice = f"write {path.name}:NAME, with a name such as {shown}" if fitting else f"none has K = {k} along a side"
    raise InputError(f"{path} {problem}; {advice}")
