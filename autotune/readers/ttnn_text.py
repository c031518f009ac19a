"""Table cells from a ttnn matmul config, a whole call, or some of its keywords, in any dialect."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Any

from autotune.readers.pasted.dialects import as_python
from autotune.readers.pasted.keywords import CALL_COLUMNS, CHECKED, LOOSE_COLUMNS, Reading, short
from autotune.readers.pasted.margins import without_margins
from autotune.readers.pasted.mlir_types import read_types, without_types
from autotune.readers.pasted.syntax import Statement, statements
from autotune.readers.pasted.values import Call, Scope, Symbol, bindings_of
from cost_models.errors import InputError
from cost_models.vocabulary import DataFormat, Family, Fidelity, Grid

MAX_TEXT_CHARACTERS = 50_000

_PROGRAM = re.compile(r"\b(Matmul\w{0,60}ProgramConfig|MinimalMatmulConfig)\b")
_COMPUTE = re.compile(
    r"\b((Wormhole|Blackhole|Grayskull|Device)?ComputeKernelConfig|init_device_compute_kernel_config)\b"
)
_OPERATION = re.compile(r"\b(ttnn\.(linear|matmul)|minimal_matmul)\b")
_ANY_CALL = re.compile("|".join(each.pattern for each in (_PROGRAM, _COMPUTE, _OPERATION)))
KEYWORD_OF_ATTRIBUTE = {
    "user_core_coord": "core_grid",
    "user_fused_activation": "activation",
    "output_dtype": "dtype",
    "output_mem_config": "memory_config",
    "config": "program_config",
}
_LOOSE_KEYWORDS = {*LOOSE_COLUMNS, *CHECKED, *KEYWORD_OF_ATTRIBUTE, "program_config", "compute_kernel_config"}


def read_ttnn_text(text: str, *, device: Grid | None = None, a_dtype: DataFormat | None = None) -> Reading:
    """An activation that ttnn runs as an op of its own comes under `separate_activation`.

    `device` stands for the device's own grid, where the text asks for that. A call with no `dtype` gives A's.
    """
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InputError(f"the text is longer than the limit of {MAX_TEXT_CHARACTERS:,} characters; paste one call")
    text, side = without_margins(text)
    text, types = without_types(text)
    try:
        reading = _read(statements(as_python(text), _ANY_CALL), device, a_dtype)
    except (RecursionError, MemoryError):
        raise InputError("the text's expressions nest too deeply to read; write the numbers themselves") from None
    if side:
        reading.assumed.append(side)
    if types:
        read_types(reading, types)
    return reading


def holds_call(text: str) -> bool:
    return bool(_ANY_CALL.search(text))


def read_recorded(text: str) -> Reading:
    """What ttnn printed of a call that it ran, which leaves nothing open."""
    reading = read_ttnn_text(text)
    if reading.refused:
        raise next(iter(reading.refused.values()))
    if reading.unknown:
        raise InputError(f"{next(iter(reading.unknown.values()))} cannot be read")
    return reading


def _read(lines: Sequence[Statement], device: Grid | None, a_dtype: DataFormat | None) -> Reading:
    trees = [line.tree for line in lines if line.tree]
    scope, reading = Scope(trees, device), Reading()
    nodes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]

    operation = _sole_call(nodes, scope, _OPERATION, "matmuls")
    keywords = _renamed(operation.keywords) if operation else {}
    program = _sole_call(nodes, scope, _PROGRAM, "program configs", keywords.get("program_config"))
    compute = _sole_call(nodes, scope, _COMPUTE, "compute kernel configs", keywords.get("compute_kernel_config"))
    holder = None
    if operation:
        _read_omissions(reading, operation, keywords, a_dtype, has_numerics=bool(compute))
    elif program and (holder := _holder(program, trees, scope)):
        keywords = _renamed(holder.keywords)
        if holder.name != "dict":
            reading.assumed.append(f"The keywords of {holder.name}(...) are read as ttnn.matmul's.")
    else:
        loose = [name for name, values in scope.bindings.items() if name in _LOOSE_KEYWORDS and any(values)]
        keywords = _renamed({name: scope.named(name) for name in loose if name not in scope.asked})
    for name, found, column in (("program_config", program, "family"), ("compute_kernel_config", compute, "fidelity")):
        if (value := keywords.pop(name, None)) is not None and not found:
            reading.cells.pop(column, None)
            reading.unknown[column] = f"{name}={short(value)}"
    _read_settings(reading, keywords, program, compute, is_call=bool(operation))
    if scope.took_device:
        reading.assumed.append(f"The device's own grid is taken to be {device}; --device-grid changes that.")
    used = [call.node for call in (operation, holder, program, compute) if call]
    operands = [each.node for each in operation.positional if isinstance(each, Call)] if operation else []
    reading.unread += [short(Symbol(ast.unparse(node))) for node in operands]
    reading.unread += _unread(lines, scope, used)
    return reading


def _sole_call(
    nodes: Sequence[ast.Call], scope: Scope, name: re.Pattern[str], plural: str, given: object = None
) -> Call | None:
    """The call of that name: the one that is `given` as a keyword, or else the only one in the text."""
    if isinstance(given, Call) and name.search(given.name):
        return given
    found: list[Call] = [scope.value(node) for node in nodes if name.fullmatch(_short_name(node, name))]
    if any(call != found[0] for call in found):
        raise InputError(f"the text holds several {plural}; paste one at a time")
    return found[0] if found else None


def _holder(program: Call, trees: Sequence[ast.AST], scope: Scope) -> Call | None:
    """The dict, or the call of some wrapper, that has this as its `program_config`."""
    for node in (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call | ast.Dict)):
        if "program_config" in _entries(node) and isinstance(call := scope.value(node), Call):
            return call if call.keywords["program_config"] == program else None
    return None


def _entries(node: ast.AST) -> dict[str, ast.expr]:
    if isinstance(node, ast.Dict):
        entries = zip(node.keys, node.values, strict=True)
        return {str(key.value): value for key, value in entries if isinstance(key, ast.Constant)}
    return {each.arg: each.value for each in node.keywords if each.arg} if isinstance(node, ast.Call) else {}


def _beside(node: ast.AST, used: Sequence[ast.expr]) -> Iterator[str]:
    """The keywords of the calls and dicts around the used ones, but for those that lead to them."""
    if node in used:
        return
    yield from (key for key, value in _entries(node).items() if set(used).isdisjoint(ast.walk(value)))
    for child in ast.iter_child_nodes(node):
        yield from _beside(child, used)


def _short_name(call: ast.Call, name: re.Pattern[str]) -> str:
    """The callee from where `name` matches it, so without a class's modules."""
    written = ast.unparse(call.func)
    return written[match.start() :] if (match := name.search(written)) else ""


def _renamed(keywords: dict[str, Any]) -> dict[str, Any]:
    return {KEYWORD_OF_ATTRIBUTE.get(name, name): value for name, value in keywords.items() if value is not None}


def _read_omissions(
    reading: Reading, operation: Call, keywords: dict[str, Any], a_dtype: DataFormat | None, *, has_numerics: bool
) -> None:
    """What a whole call says by leaving things out."""
    is_minimal = operation.name == "minimal_matmul"
    has_bias = is_minimal and any(each is not None for each in operation.positional[2:3])
    reading.cells |= {"family": Family.MINIMAL if is_minimal else Family.AUTO, "bias": has_bias}
    reading.unread += map(short, operation.positional[2 + is_minimal :])
    if a_dtype and "dtype" not in keywords:
        reading.cells["out_dtype"] = a_dtype
    if has_numerics or "compute_kernel_config" in keywords:
        return
    if is_minimal:
        reading.cells |= {"fidelity": Fidelity.HIFI2, "fp32_acc": True}
        return
    reading.leaves_numerics = True
    if keywords.keys() & {"program_config", "core_grid"}:
        reading.cells["fidelity"] = Fidelity.LOFI


def _read_settings(
    reading: Reading, keywords: dict[str, Any], program: Call | None, compute: Call | None, *, is_call: bool
) -> None:
    reading.read(keywords, CALL_COLUMNS | {"fused_activation": "activation"} if is_call else LOOSE_COLUMNS)
    if "activation" in keywords and "activation" in reading.cells and "core_grid" not in keywords:
        reading.cells["separate_activation"] = reading.cells.pop("activation")  # ttnn fuses it only with a core_grid
    if program:
        reading.read_program_config(program)
    if compute:
        reading.read_compute_config(compute)
    if "activation" in reading.cells and "separate_activation" in reading.cells:
        raise InputError("an activation both in the program config and in the call is not modelled")


def _unread(lines: Sequence[Statement], scope: Scope, used: Sequence[ast.expr]) -> Iterator[str]:
    """Assignments by their names, and other statements by their first words. Imports and blocks' heads say nothing."""
    for text, tree in lines:
        nodes = list(ast.walk(tree)) if tree else []
        names = [name for node in nodes for name, value in bindings_of(node) if value]
        is_frame = any(isinstance(node, ast.Import | ast.ImportFrom | ast.Pass) for node in nodes)
        if tree and any(node in used for node in nodes):
            yield from _beside(tree, used)
            continue
        if is_frame or not re.search(r"\w", text):
            continue
        yield from [name for name in names if name not in scope.asked] if names else [short(Symbol(text))]
