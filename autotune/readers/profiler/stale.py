"""Mending the shapes that a profile repeats in error.

The profiler describes a cached program once. Element-wise ops on interleaved tensors share one program whatever their
shapes, so all their rows show those of the first call. The ops before and after such a row show the true shape.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from autotune.readers.profiler.tensors import looks, tensors_in

ProfileRow = tuple[int, dict[str, str]]  # a line's number and its cells
Sides = tuple[str, ...]

_SHARES_PROGRAMS = re.compile(r"(Binary|Unary|Ternary|Softmax)")


@dataclass
class _Chip:
    """What is known of one chip's rows so far."""

    made: Sides = ()  # the last op's output
    seen: set[tuple[Sides, ...]] = field(default_factory=set)
    suspects: list[ProfileRow] = field(default_factory=list)  # repeats in a run, none of which takes that output


def with_true_shapes(rows: Iterable[ProfileRow]) -> Iterator[ProfileRow]:
    """Each chip's rows stay in order. Suspects are mended if the next op takes the shape from before them."""
    chips: dict[str, _Chip] = {}
    for line, cells in rows:
        chip = chips.setdefault(cells.get("device_id", ""), _Chip())
        if _is_suspect(cells, chip):
            chip.suspects.append((line, cells))
            continue
        if chip.suspects:
            taken = _input_sides(cells)
            is_stale = chip.made in taken and _sides(chip.suspects[-1][1], "output_0") not in taken
            yield from ((at, _reshaped(each, chip.made) if is_stale else each) for at, each in chip.suspects)
            chip.suspects = []
        yield line, cells
        if cells.get("output_0_x"):
            chip.made = _sides(cells, "output_0")
    for chip in chips.values():
        yield from chip.suspects


def _is_suspect(cells: dict[str, str], chip: _Chip) -> bool:
    if not _SHARES_PROGRAMS.match(cells["op_code"]) or "INTERLEAVED" not in cells.get("output_0_memory", ""):
        return False
    taken = _input_sides(cells)
    is_repeat = (key := ((cells["op_code"], cells["attributes"]), *taken)) in chip.seen
    chip.seen.add(key)
    return is_repeat and chip.made not in taken


def _reshaped(cells: dict[str, str], sides: Sides) -> dict[str, str]:
    """A broadcast input keeps its shape."""
    names = [*tensors_in(cells, "input"), "output_0"]
    whole = [name for name in names if _sides(cells, name) == _sides(cells, "output_0")]
    return cells | {f"{name}_{axis}": side for name in whole for axis, side in zip("wzyx", sides, strict=True)}


def _input_sides(cells: dict[str, str]) -> list[Sides]:
    return [_sides(cells, name) for name in tensors_in(cells, "input")]


def _sides(cells: dict[str, str], tensor: str) -> Sides:
    return looks(cells, tensor)[:4]
