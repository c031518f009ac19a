"""Finding, in the script's source, the call or the `@` that a frame is evaluating."""

import ast
import dis
import linecache
import sys
from collections import defaultdict
from functools import cache
from types import CodeType, FrameType
from typing import Any, NamedTuple

from .kinds import MODULE

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
CODE_NAMES = {  # of the expressions that Python 3.10 compiles as functions
    ast.Lambda: "<lambda>",
    ast.ListComp: "<listcomp>",
    ast.SetComp: "<setcomp>",
    ast.DictComp: "<dictcomp>",
    ast.GeneratorExp: "<genexpr>",
}
_INSTRUCTIONS: dict[int, tuple[CodeType, list[dis.Instruction]]] = {}  # by id, since a long script is slow to hash


class Expression(NamedTuple):
    """A call, an `@` or an `@=` in the source."""

    node: ast.expr | ast.AugAssign
    parents: tuple[Any, ...]  # from the module inwards

    @property
    def span(self) -> dict[str, Any]:
        node = self.node
        ends = {"end_line": node.end_lineno, "end_column": node.end_col_offset}
        return {"line": node.lineno, "column": node.col_offset, **ends}

    def with_wrapper(self) -> "Expression":
        """The call of `tuned_matmuls.weight` that a patch has put around it, or else itself."""
        parent = self.parents[-1]
        is_wrapped = isinstance(parent, ast.Call) and ast.unparse(parent.func) == f"{MODULE}.weight"
        return Expression(parent, self.parents[:-1]) if is_wrapped else self

    def innermost(self, *kinds: type) -> Any:
        return next((parent for parent in reversed(self.parents) if isinstance(parent, kinds)), None)


def expression_at(frame: FrameType) -> Expression | None:
    """The expression that the frame is running.

    None if the frame is in no such expression, as when it reads a property, or if that is not certain.
    """
    on_line = _expressions_by_line(frame.f_code.co_filename).get(frame.f_lineno, [])
    if sys.version_info < (3, 11):  # noqa: UP036 (the script's Python may be 3.10)
        return _by_order(frame, on_line)
    instruction = [each for each in _instructions(frame.f_code) if each.offset <= frame.f_lasti][-1]
    kind = ast.Call if "CALL" in instruction.opname else {"@": ast.BinOp, "@=": ast.AugAssign}.get(instruction.argrepr)
    if kind is None:  # in `a + f(x)`, both end at one place
        return None
    end = instruction.positions and (instruction.positions.end_lineno, instruction.positions.end_col_offset)
    ending_there = (each for each in on_line if (each.node.end_lineno, each.node.end_col_offset) == end)
    return next((each for each in ending_there if isinstance(each.node, kind)), None)


def _instructions(code: CodeType) -> list[dis.Instruction]:
    if id(code) not in _INSTRUCTIONS:
        _INSTRUCTIONS[id(code)] = code, list(dis.get_instructions(code))
    return _INSTRUCTIONS[id(code)][1]


def _by_order(frame: FrameType, on_line: list[Expression]) -> Expression | None:
    """Python 3.10 keeps no columns. But the calls of a line are made in the order in which they end."""
    code = frame.f_code
    stretches = [range(start, end) for start, end, line in code.co_lines() if line == frame.f_lineno]
    calls = [
        each.offset
        for each in _instructions(code)
        if each.opname.startswith(("CALL_", "BINARY_MATRIX", "INPLACE_MATRIX"))
        and any(each.offset in part for part in stretches)
    ]
    own = [each for each in on_line if _code_name(each) == code.co_name and _line_of(each.node) == frame.f_lineno]
    own.sort(key=lambda each: (each.node.end_lineno, each.node.end_col_offset, -each.node.col_offset))
    is_reordered = len(own) > 1 and any(_reorders(parent) for each in own for parent in each.parents)
    if len(own) != len(calls) or frame.f_lasti not in calls or is_reordered:
        return None
    return own[calls.index(frame.f_lasti)]


def _reorders(node: ast.AST) -> bool:
    """Whether calls inside it are made in another order than they are written, as in `a[f()] = g()`."""
    is_target = isinstance(getattr(node, "ctx", None), ast.Store)
    return is_target or isinstance(node, ast.IfExp | ast.comprehension | ast.Starred)


def _code_name(expression: Expression) -> str:
    """The name of the code that evaluates it. What a comprehension first loops over is evaluated outside it."""
    for parent in reversed(expression.parents):
        if isinstance(parent, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return parent.name
        first_loop = [loop.iter for loop in getattr(parent, "generators", [])[:1]]
        if type(parent) in CODE_NAMES and {expression.node, *expression.parents}.isdisjoint(first_loop):
            return CODE_NAMES[type(parent)]
    return "<module>"


def _line_of(node: Any) -> int:
    """The line that Python 3.10 gives a call: that of the method's name, if it is a plain call of one."""
    is_method = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and not node.keywords
    return int(node.func.end_lineno if is_method else node.lineno)


@cache
def parsed(file: str) -> ast.Module:
    """The file's syntax tree, which is empty if the file cannot be read."""
    try:
        return ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return ast.parse("")


@cache
def _expressions_by_line(file: str) -> dict[int, list[Expression]]:
    """Each under every line that it touches."""
    found = defaultdict(list)
    pending: list[tuple[ast.AST, tuple[ast.AST, ...]]] = [(parsed(file), ())]
    for node, parents in pending:  # outer ones come first
        if isinstance(node, ast.Call) or (
            isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.MatMult)
        ):
            for line in range(node.lineno, (node.end_lineno or node.lineno) + 1):
                found[line].append(Expression(node, parents))
        inner = (*parents, node)
        pending += [(child, inner) for child in ast.iter_child_nodes(node)]
    return found
