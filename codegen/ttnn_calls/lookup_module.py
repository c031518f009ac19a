"""The Python module through which a model finds a sweep's winners."""

import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import resources

from codegen.ttnn_calls.config import ttnn_call
from codegen.ttnn_calls.python_source import call
from cost_models.families import case_of
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import ChipName

_ARCHITECTURES = {ChipName.WORMHOLE: "ttnn.device.Arch.WORMHOLE_B0", ChipName.BLACKHOLE: "ttnn.device.Arch.BLACKHOLE"}


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A plan that ttnn can run, and the layers that it serves."""

    names: tuple[str, ...]
    workload: Workload
    board: Board
    plan: Plan
    predicted_ns: float
    is_padded: bool = False  # the workload's sizes are padded ones, so any that pad to them match


def lookup_module(entries: Iterable[Entry], *, stamp: Mapping[str, object]) -> str:
    """The module's text. `stamp` says where its figures are from. Names enter it only as string literals."""
    look_ups = resources.files("codegen").joinpath("templates/python/lookup.py.txt").read_text(encoding="utf-8")
    listed = "".join(textwrap.indent(_entry_source(entry), "    ") + ",\n" for entry in entries)
    return f"{look_ups}\n\nORIGIN = {dict(stamp)!a}\n\nENTRIES = [\n{listed}]\n"


def _entry_source(entry: Entry) -> str:
    tuned, board = ttnn_call(case_of(entry.workload, entry.board, entry.plan)), entry.board
    fields = {
        "names": ascii(entry.names),
        "board": f"({_ARCHITECTURES[board.chip.name]}, {board.grid.x}, {board.grid.y}, {board.dram_banks})",
        "a": _input_source(tuned.a_shape, tuned.a_dtype, tuned.a_memory_config),
        "b": _input_source(tuned.b_shape, tuned.b_dtype, tuned.b_memory_config),
        "bias": _input_source(tuned.bias_shape, tuned.bias_dtype, tuned.bias_memory_config),
        "is_padded": entry.is_padded,
        "activation": f'"{entry.workload.activation}"',
        "predicted_ns": round(entry.predicted_ns),
        "op": tuned.op,
        "bias_keyword": repr(tuned.bias_keyword),
        "keywords": call("dict", [], tuned.keywords),
    }
    return call("Entry", [], fields)


def _input_source(shape: tuple[int, ...] | None, dtype: str | None, memory_config: str | None) -> str:
    return call("Input", [str(shape), str(dtype), str(memory_config)], {}) if shape else "None"
