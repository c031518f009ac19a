"""A capture of format 2, as format 3 has it. Its script's command and messages are dropped, so it is never run."""

import ast
import re
from collections.abc import Iterable
from typing import Any

import msgspec

from autotune.readers.capture.recording import Whole

BIAS_KEYWORDS = {"ttnn.experimental.minimal_matmul": "bias_tensor"}


class Format2Matmul(msgspec.Struct):
    """What format 2 knew of a matmul. It kept configs as ttnn prints them."""

    a: Whole
    b: Whole
    numerics: str
    device_grid: str
    l1_free_bytes: Whole
    l1_used_bytes: Whole
    bias: Whole | None = None
    settings: dict[str, str] = {}


class Format2Op(msgspec.Struct):
    """A call in format 2, which had no device ops, and no stack for most calls."""

    name: str
    reads: list[Whole] = []
    makes: list[Whole] = []
    stack: list[Whole] = []
    is_traced: bool = False
    runs: Whole = 1
    multiplies: bool = False
    matmul: Format2Matmul | None = None
    to_host: bool = False
    branch: str = ""
    error: str = ""


class Format2Capture(msgspec.Struct):
    """The parts of format 2 that format 3 has otherwise."""

    tensors: list[dict[str, Any]]
    ops: list[Format2Op]
    problem: str = ""


def migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """Raises msgspec's ValidationError if an older capture is damaged."""
    if stored["format_version"] >= 3:
        return stored
    old = msgspec.convert(stored, Format2Capture)
    specs, spec_numbers = _distinct(map(_spec, old.tensors))
    forms, form_numbers = _distinct(map(_form, old.ops))
    ops, trace, before = [], -1, None
    for op, form in zip(old.ops, form_numbers, strict=True):
        if op.is_traced and not (before and before.is_traced and before.runs == op.runs):
            trace += 1
        ops.append(_call(op) | {"form": form, "trace": trace if op.is_traced else None})
        before = op
    return stored | {
        "problem": old.problem.partition(":")[0],
        "specs": specs,
        "tensors": [tensor | {"spec": spec} for tensor, spec in zip(old.tensors, spec_numbers, strict=True)],
        "device_ops": [],
        "forms": forms,
        "ops": ops,
    }


def _distinct(values: Iterable[dict[str, Any]]) -> tuple[list[dict[str, Any]], list[int]]:
    """Each distinct value once, and the place of every value among those."""
    found: dict[str, tuple[int, dict[str, Any]]] = {}
    places = [found.setdefault(repr(value), (len(found), value))[0] for value in values]
    return [value for _, value in found.values()], places


def _spec(tensor: dict[str, Any]) -> dict[str, Any]:
    spec = {name: value for name, value in tensor.items() if name != "freed_before_op"}
    layout = spec.get("layout")
    return spec | {"layout": "tile", "oddities": [layout]} if str(layout).startswith("tiles of") else spec


def _call(op: Format2Op) -> dict[str, Any]:
    call = msgspec.structs.asdict(op) | {"error": op.error.partition(":")[0]}
    if matmul := op.matmul:
        l1 = {"l1_free_bytes": matmul.l1_free_bytes, "l1_used_bytes": matmul.l1_used_bytes}
        call["chip"] = {"grid": matmul.device_grid, **l1}
    return call


def _form(op: Format2Op) -> dict[str, Any]:
    if (matmul := op.matmul) is None:
        return {}

    def tensor(number: int) -> dict[str, Any]:
        return {"type": "Tensor", "read": op.reads.index(number) if number in op.reads else None}

    keywords = {name: _printed(text) for name, text in matmul.settings.items()}
    if matmul.bias is not None:
        keywords[BIAS_KEYWORDS.get(op.name, "bias")] = tensor(matmul.bias)
    compute = _printed(matmul.numerics)
    fields = {name: value for name, value in compute.items() if name != "type"} if isinstance(compute, dict) else {}
    return {"arguments": [tensor(matmul.a), tensor(matmul.b)], "keywords": keywords, "compute": fields}


def _printed(text: str) -> Any:
    """The value that ttnn printed as `text`, or else that text."""
    python = re.sub(r"=(\d+)-(\d+)", r"=CoreCoord(x=\1, y=\2)", text)
    python = re.sub(r"\{\[(\d+)-(\d+) - (\d+)-(\d+)\]\}", r"CoreRangeSet(cores=[[\1, \2, \3, \4]])", python)
    python = re.sub(r"\w+(::|\.)(?=[A-Za-z])", "", python.replace("std::nullopt", "None").replace("{}", "None"))
    try:
        return _value(ast.parse(python, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, MemoryError):
        return text


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Call):
        fields = {str(each.arg): _value(each.value) for each in node.keywords}
        return {"type": ast.unparse(node.func), **{name: value for name, value in fields.items() if value is not None}}
    if isinstance(node, ast.List | ast.Tuple):
        return [_value(each) for each in node.elts]
    if isinstance(node, ast.Name):
        return {"true": True, "false": False}.get(node.id, node.id)
    return ast.literal_eval(node)
