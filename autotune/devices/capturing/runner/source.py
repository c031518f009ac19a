"""What the script's source says of one call: what to name it, and whether its result steers the script."""

import ast
import linecache
from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
ENTRY_METHODS = ("forward", "__call__")
SHAPE_ATTRIBUTES = ("shape", "dtype", "ndim", "size", "dim", "numel")  # the mock gets these right


class Place(NamedTuple):
    file: str
    line: int
    end: object  # the line and column at which the call ends, or whatever else tells it from others on its line


class Found(NamedTuple):
    call: ast.expr
    statement: ast.AST
    scopes: tuple[Any, ...]  # the module, and then each definition around it


def naming(place: Place) -> dict[str, str]:
    """The function or class that holds the call, and a word for the call itself."""
    if not (found := _find(place)):
        return {}
    names = [scope.name for scope in found.scopes[1:]]
    return {
        "scope": ".".join(names[:-1] if len(names) > 1 and names[-1] in ENTRY_METHODS else names),
        "subject": _subject(found.call, found.statement),
    }


def _find(place: Place) -> Found | None:
    return max(
        _calls_by_line(place.file).get(place.line, ()),
        key=lambda each: (
            (each.call.end_lineno, each.call.end_col_offset) == place.end,
            each.call.lineno == place.line,
        ),
        default=None,
    )


@cache
def _calls_by_line(file: str) -> dict[int, list[Found]]:
    try:
        module = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return {}
    found = defaultdict(list)
    pending: list[tuple[ast.AST, ast.AST, tuple[ast.AST, ...]]] = [(module, module, (module,))]
    for node, statement, scopes in pending:  # outer calls come first
        if isinstance(node, ast.Call) or (isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult)):
            for line in range(node.lineno, (node.end_lineno or node.lineno) + 1):
                found[line].append(Found(node, statement, scopes))
        inner = (*scopes, node) if isinstance(node, DEFINITIONS) else scopes
        pending += [
            (each, each if isinstance(each, ast.stmt) else statement, inner) for each in ast.iter_child_nodes(node)
        ]
    return found


def _subject(call: Any, statement: ast.AST) -> str:
    """`q` for `q = linear(x, wq)`, `w2` for `x = linear(x, self.w2)`, and `fc1` for `x = self.fc1(x)`."""
    arguments = call.args if isinstance(call, ast.Call) else [call.left, call.right]
    assigned = _assigned(call, statement.targets[0], statement.value) if isinstance(statement, ast.Assign) else ""
    if assigned and assigned not in map(_last_name, arguments):
        return assigned
    called = getattr(call, "func", None)
    if len(arguments) < 2 and isinstance(called, ast.Attribute):
        return called.attr
    return next(filter(None, map(_last_name, arguments[1:2])), assigned)


def _assigned(call: ast.AST, target: ast.AST, value: ast.AST) -> str:
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        return "".join(_assigned(call, *pair) for pair in zip(target.elts, value.elts, strict=False))
    return _last_name(target) if value is call else ""


def _last_name(node: ast.AST) -> str:
    if isinstance(node, ast.Subscript):
        is_key = isinstance(node.slice, ast.Constant) and isinstance(node.slice.value, str)
        return str(node.slice.value) if is_key else _last_name(node.value)  # type: ignore[attr-defined]
    return str(getattr(node, "attr", getattr(node, "id", "")))


@cache
def branch_line(place: Place) -> int | None:
    """The first condition or loop of the same function that depends on the call's values, through assignments."""
    if not (found := _find(place)):
        return None
    call, _, scopes = found
    derived: set[str] = set()

    def depends(node: ast.AST) -> bool:
        if isinstance(node, ast.Attribute) and node.attr in SHAPE_ATTRIBUTES:
            return False
        return node is call or getattr(node, "id", None) in derived or any(map(depends, ast.iter_child_nodes(node)))

    for line, steers, value, names in _steps(scopes[-1]):
        if depends(value):
            if steers:
                return line
            derived |= names
        elif derived:
            derived -= names
    return None


@cache
def _steps(scope: ast.AST) -> list[tuple[int, bool, ast.AST, set[str]]]:
    """Each assignment and each condition in order: its line, whether it steers, its value, the names it sets."""
    steps = []
    for node in ast.walk(scope):
        if isinstance(node, ast.If | ast.While | ast.IfExp):
            steps.append((node.test.lineno, True, node.test, set[str]()))
        elif isinstance(node, ast.For | ast.comprehension):
            steps.append((node.iter.lineno, True, node.iter, set()))
        elif isinstance(node, ast.Assign):
            names = {each.id for target in node.targets for each in ast.walk(target) if isinstance(each, ast.Name)}
            steps.append((node.lineno, False, node.value, names))
    return sorted(steps, key=lambda step: step[0])
