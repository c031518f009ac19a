"""What the script's source shows of a call's arguments, and of where its value goes."""

import ast
import builtins
from functools import cache
from types import FrameType
from typing import Any

from .expressions import FUNCTIONS, Expression

QUEUE_KEYWORDS = {"queue_id", "cq_id"}  # an op object keeps these from its function


def names_op(expression: Expression, frame: FrameType, name: str) -> bool:
    """Whether the callee is that op of ttnn. Local variables are left alone: reading them would keep tensors alive."""
    if not isinstance(expression.node, ast.Call):
        return name == "ttnn.matmul"
    written, code = ast.unparse(expression.node.func), frame.f_code
    root, *attributes = written.split(".")
    callee = None if root in (*code.co_varnames, *code.co_cellvars, *code.co_freevars) else frame.f_globals.get(root)
    for attribute in attributes:
        callee = getattr(callee, "__dict__", {}).get(attribute)
    return name in (written, getattr(callee, "__dict__", {}).get("python_fully_qualified_name"))


def gives_just(expression: Expression, positional: int, keywords: set[str]) -> bool:
    """Whether the call is written with so many arguments and those keywords, so that no `partial` has added any."""
    call = expression.node
    if not isinstance(call, ast.Call) or any(isinstance(each, ast.Starred) for each in call.args):
        return False
    is_same = len(call.args) == positional and {each.arg for each in call.keywords} - QUEUE_KEYWORDS == keywords
    return is_same and takes_callees_value(expression) and not ast.unparse(call.func).endswith("reduce")


def takes_callees_value(expression: Expression) -> bool:
    """Whether its value is what the next frame returns. That of `list(map(load, names))` is not."""
    call = expression.node
    if not isinstance(call, ast.Call) or hasattr(builtins, getattr(call.func, "id", "")):
        return False
    given = (each for argument in call.args for each in ast.walk(argument))
    return not any(isinstance(each, ast.Name) and each.id == "map" for each in given)


@cache
def is_returned(expression: Expression) -> bool:
    """Whether the function around it returns its value, and keeps or passes on no other reference to it."""
    value: ast.AST = expression.node
    parents = list(expression.parents)
    while isinstance(parents[-1], ast.IfExp) and parents[-1].test is not value:
        value = parents.pop()
    holder, function = parents[-1], expression.innermost(*FUNCTIONS)
    if function is None or not _is_plain(function):
        return False
    if isinstance(holder, ast.Return | ast.Lambda):
        return True
    targets = holder.targets if isinstance(holder, ast.Assign) else []
    return len(targets) == 1 and isinstance(targets[0], ast.Name) and _is_only_returned(targets[0].id, holder, function)


def _is_plain(function: Any) -> bool:
    """A generator's caller gets no tensor, and a decorator may keep the one that it gets."""
    decorators = [getattr(each, "id", "") for each in getattr(function, "decorator_list", [])]
    is_lazy = any(isinstance(each, ast.Yield | ast.YieldFrom | ast.AsyncFunctionDef) for each in ast.walk(function))
    return not is_lazy and set(decorators) <= {"staticmethod", "classmethod"}


def _is_only_returned(name: str, assignment: Any, function: Any) -> bool:
    """After the assignment, the function returns that variable and nothing else, and only looks at its attributes."""
    nodes = list(ast.walk(function))
    if any(isinstance(each, ast.Global | ast.Nonlocal) for each in nodes):
        return False
    later = [each for each in nodes if getattr(each, "lineno", 0) > assignment.end_lineno]
    uses = [each for each in later if isinstance(each, ast.Name) and each.id == name]
    returned = [each.value for each in later if isinstance(each, ast.Return)]
    looked_at = [each.value for each in later if isinstance(each, ast.Attribute)]
    return bool(returned) and set(returned) <= set(uses) <= {*returned, *looked_at}
