"""The words that the script's source has for a call, of which layers' names are made."""

import ast
from collections.abc import Iterable
from functools import cache
from types import FrameType
from typing import Any

from .expressions import Expression, parsed

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
ENTRY_METHODS = ("forward", "__call__", "__init__")


def naming(expression: Expression) -> dict[str, str]:
    """The function or class that holds the call, and a word for the call itself."""
    return {
        "scope": _scope(expression.parents),
        "subject": _subject(expression.with_wrapper().node, expression.innermost(ast.stmt)),
    }


def scope_at(frame: FrameType) -> str:
    """The function or class around a line that makes no call of its own, such as `x + y` or `x[0]`."""
    code, line = frame.f_code, frame.f_lineno or 0
    around = (each for each in _definitions(code.co_filename) if each.lineno <= line <= each.end_lineno)
    return _scope(around) or code.co_name.strip("<>")


@cache
def _definitions(file: str) -> list[Any]:
    """The file's functions and classes, outer ones first."""
    return [node for node in ast.walk(parsed(file)) if isinstance(node, DEFINITIONS)]


def _scope(around: Iterable[Any]) -> str:
    names = [node.name for node in around if isinstance(node, DEFINITIONS)]
    return ".".join(names[:-1] if len(names) > 1 and names[-1] in ENTRY_METHODS else names)


def _subject(call: Any, statement: ast.AST) -> str:
    """`q` for `q = linear(x, wq)`, `w2` for `x = linear(x, self.w2)`, and `fc1` for `x = self.fc1(x, mask)`."""
    if isinstance(call, ast.AugAssign):
        return _last_name(call.value) or _last_name(call.target)
    arguments = call.args if isinstance(call, ast.Call) else [call.left, call.right]
    target = _target(call, statement.targets[0], statement.value) if isinstance(statement, ast.Assign) else None
    assigned = _last_name(target)
    if assigned and (_is_own(target) or assigned not in map(_last_name, arguments)):
        return assigned
    called = getattr(call, "func", None)
    if _last_name(called) in ENTRY_METHODS and isinstance(called, ast.Attribute):
        called = called.value
    weight = next(iter(arguments[1:2]), None)
    if _is_own(called) and not _is_own(weight):
        return _last_name(called)
    if weight is None and isinstance(called, ast.Attribute):
        return called.attr
    return _last_name(weight) or assigned


def _is_own(node: Any) -> bool:
    """Whether it is a part of the object at work, as `self.fc1` and `self.layers[0]` are."""
    return isinstance(node, ast.Attribute | ast.Subscript) and (_last_name(node.value) == "self" or _is_own(node.value))


def _target(call: ast.AST, target: ast.AST, value: ast.AST) -> ast.AST | None:
    """The part of an assignment's target that takes the call's value, or those of its comprehension."""
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        return next(filter(None, (_target(call, *pair) for pair in zip(target.elts, value.elts, strict=False))), None)
    element = value.value if isinstance(value, ast.DictComp) else getattr(value, "elt", value)
    return target if element is call else None


def _last_name(node: Any) -> str:
    if isinstance(node, ast.Subscript):
        key = getattr(node.slice, "value", None) if isinstance(node.slice, ast.Constant) else None
        return key if isinstance(key, str) else _last_name(node.value)
    return str(getattr(node, "attr", getattr(node, "id", "")))
