"""One Python file of the user's, edited by inserting text, so that its formatting and comments stay."""

import ast
import codecs
import difflib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from autotune.model.nodes import SourceSpan

MODULE = "tuned_matmuls"
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_HOLDERS = _FUNCTIONS | ast.ClassDef | ast.Assign
_MATMULS = {"ttnn.matmul": "matmul", "ttnn.linear": "linear", "ttnn.experimental.minimal_matmul": "minimal_matmul"}
_IMPORTS = ast.Import | ast.ImportFrom
_NO_NEWLINE = b"\n\\ No newline at end of file\n"
_BLANKS = rb"(?:#[^\r\n]*|[\s\\])*+"  # with comments and line breaks
# From the end of the left operand of `@` or `@=`: its closing brackets, and then the operator
_OPERATOR = re.compile(rb"(?P<brackets>(?:%b\))*)(?P<gap>%b)(?P<sign>@=?)(?P<space>[ \t]*)" % (_BLANKS, _BLANKS))


class NotEditableError(Exception):
    """Why an edit cannot be made."""


class Edit(NamedTuple):
    """`text` takes the place of the bytes from `start` to `end`."""

    start: int
    order: int  # among edits at one place: inner expressions close first, and outer ones open first
    end: int
    text: bytes


class SourceFile:
    """A parsed file. Its methods return edits, and `edited` applies them."""

    def __init__(self, content: bytes) -> None:
        try:
            self._module = ast.parse(content.decode("utf-8-sig"))
        except (SyntaxError, ValueError):
            raise NotEditableError("its file is not UTF-8 Python that autotune can parse") from None
        self.content = content
        self._newline = b"\r\n" if b"\r\n" in content else b"\n"
        self._starts = [0, *accumulate(map(len, content.splitlines(keepends=True)))]
        if content.startswith(codecs.BOM_UTF8):
            self._starts[0] = len(codecs.BOM_UTF8)
        self._nodes = list(ast.walk(self._module))
        self._expressions = {
            (node.lineno, node.col_offset, node.end_lineno, node.end_col_offset): node
            for node in self._nodes
            if isinstance(node, ast.Call | ast.BinOp | ast.AugAssign)
        }
        self._wrapped: dict[ast.AST, ast.expr] = {  # the name that an earlier patch has given each weight
            node.args[0]: node.args[1]
            for node in self._nodes
            if isinstance(node, ast.Call) and len(node.args) == 2 and getattr(node.func, "attr", "") == "weight"
            if ast.unparse(node.func) == f"{MODULE}.weight"
        }

    def routing(self, span: SourceSpan, function: str) -> list[Edit]:
        """The edits that send the call at `span` to the module's `function`."""
        node = self._expression(span)
        start, end = self._extent(node)
        if isinstance(node, ast.Call):
            if self._is_parameter(node.func) or isinstance(node.func, ast.IfExp | ast.BoolOp):
                raise NotEditableError("the function that it calls is a parameter or a choice, and may be another")
            name_start, name_end = self._extent(node.func)
            return [Edit(name_start, len(self.content), name_end, f"{MODULE}.{function}".encode())]
        left = node.left if isinstance(node, ast.BinOp) else node.target
        operator = _OPERATOR.match(self.content, self._extent(left)[1])
        assert operator
        opening, comma = f"{MODULE}.matmul(", operator.end("brackets")
        if isinstance(node, ast.AugAssign):
            if any(isinstance(each, ast.Call | ast.NamedExpr) for each in ast.walk(left)):
                raise NotEditableError("the target of its `@=` cannot be evaluated twice")
            opening = f"{self.content[start:comma].decode()} = {opening}"
        if operator["gap"].strip(b" \t"):  # the operator starts a line, and the comma belongs on the one before
            commas = [Edit(comma, 0, comma, b","), Edit(operator.start("sign"), 0, operator.end("space"), b"")]
        else:
            commas = [Edit(comma, 0, operator.end("sign"), b",")]
        return [*self._around(start, end, opening, ")"), *commas]

    def wrapping(self, span: SourceSpan, name: str) -> list[Edit]:
        """The edits that pass the value of the expression at `span` through the module's `weight`."""
        literal = json.dumps(name) if name.isascii() else ascii(name)
        node = self._expression(span)
        if (old_name := self._wrapped.get(node)) is None:
            return self._around(*self._extent(node), f"{MODULE}.weight(", f", {literal})")
        start, end = self._extent(old_name)
        return [] if getattr(old_name, "value", None) == name else [Edit(start, 0, end, literal.encode())]

    def readers(self, span: SourceSpan) -> Iterator[tuple[SourceSpan, str]]:
        """The matmuls that name the variable which takes the value at `span`, each with its function.

        A branch that the capture did not take may hold one, and its own config must not meet a converted weight.
        """
        made = self._expression(span)
        holders = [node for node in self._nodes if isinstance(node, _HOLDERS) and self._holds(node, made)]
        if not holders or not isinstance(assignment := holders[-1], ast.Assign):
            return
        if assignment.value is not made and made not in self._wrapped:
            return
        kinds = ast.ClassDef if isinstance(assignment.targets[0], ast.Attribute) else _FUNCTIONS
        scope = next((each for each in reversed(holders) if isinstance(each, kinds)), self._module)
        variable = ast.unparse(assignment.targets[0])
        for place, node in self._expressions.items():
            function, operands = _product(node)
            if variable in map(ast.unparse, operands) and (isinstance(scope, ast.Module) or self._holds(scope, node)):
                yield SourceSpan(span.file, *(each or 0 for each in place)), function

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """The content with the edits made, and the module imported before the first of them."""
        changes = sorted(each for each in set(edits) if self.content[each.start : each.end] != each.text)
        pieces, done = [], 0
        for edit in sorted([*changes, *self._imports(changes)]) if changes else ():
            pieces += [self.content[done : edit.start], edit.text]
            done = edit.end
        return b"".join([*pieces, self.content[done:]])

    def _expression(self, span: SourceSpan) -> ast.Call | ast.BinOp | ast.AugAssign:
        if node := self._expressions.get(span[1:]):
            return node
        raise NotEditableError("its place on the line is not a plain call or `@`")

    def _extent(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        start = self._starts[node.lineno - 1] + node.col_offset
        return start, self._starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)

    def _holds(self, outer: ast.stmt | ast.expr, inner: ast.stmt | ast.expr) -> bool:
        return self._extent(outer)[0] <= self._extent(inner)[0] < self._extent(outer)[1]

    def _around(self, start: int, end: int, opening: str, closing: str) -> list[Edit]:
        length = end - start
        closer = Edit(end, length - len(self.content) - 1, end, closing.encode())
        return [Edit(start, len(self.content) - length, start, opening.encode()), closer]

    def _is_parameter(self, callee: ast.expr) -> bool:
        """A function that is passed in may be another one in a run that was not captured."""
        functions = (node for node in self._nodes if isinstance(node, _FUNCTIONS))
        return isinstance(callee, ast.Name) and any(
            isinstance(each, ast.arg) and each.arg == callee.id
            for function in functions
            if function.lineno <= callee.lineno <= (function.end_lineno or 0)
            for each in ast.walk(function.args)
        )

    def _imports(self, edits: Sequence[Edit]) -> list[Edit]:
        """The module imports ttnn, so it goes where the script does that: it may be optional, or wait for a set-up."""
        statements = self._module.body
        if any(_imports(each, MODULE) for each in statements):
            return []
        found = [self._import_of_ttnn(self._module, each.start) for each in edits]
        if all(found):
            return [self._import_after(each) for each in set(filter(None, found)) if not self._is_followed(each)]
        earlier = [each for each in statements if self._extent(each)[1] <= edits[0].start]
        plain = [each for each in earlier if not isinstance(each, _FUNCTIONS | ast.ClassDef)]
        heading = [each for each in plain if any(isinstance(node, _IMPORTS) for node in ast.walk(each))]
        if heading := heading or earlier[: bool(ast.get_docstring(self._module))]:
            return [self._import_after(heading[-1])]
        line = min(each.lineno for each in (statements[0], *getattr(statements[0], "decorator_list", ())))
        return [self._import_at(self._starts[line - 1], f"import {MODULE}".encode() + self._newline)]

    def _import_of_ttnn(self, outer: ast.AST, place: int) -> ast.stmt | None:
        """The first that has run when the code at `place` does, and whose names are known there."""
        for block in (getattr(outer, name, []) for name in ("body", "orelse", "finalbody")):
            if not block or not self._extent(block[0])[0] <= place <= self._extent(block[-1])[1]:
                continue
            for statement in block:
                if place <= self._extent(statement)[1]:
                    return self._import_of_ttnn(statement, place)
                tried = statement.body if isinstance(statement, ast.Try) else [statement]
                if not isinstance(outer, ast.ClassDef) and (
                    found := [each for each in tried if _imports(each, "ttnn")]
                ):
                    return found[0]
        return None

    def _is_followed(self, statement: ast.stmt) -> bool:
        """Whether an earlier patch has put the module's import after it."""
        blocks = (getattr(node, name, []) for node in self._nodes for name in ("body", "orelse", "finalbody"))
        block = next(each for each in blocks if isinstance(each, list) and statement in each)
        return any(_imports(each, MODULE) for each in block)

    def _import_after(self, statement: ast.stmt) -> Edit:
        start, end = self._extent(statement)
        indent = self.content[self._starts[statement.lineno - 1] : start]
        line_end = self._starts[statement.end_lineno or 0]
        if indent.strip() or self.content[end:line_end].lstrip().startswith(b";"):  # it shares its line
            return self._import_at(end, f"; import {MODULE}".encode())
        return self._import_at(line_end, indent + f"import {MODULE}".encode() + self._newline)

    def _import_at(self, place: int, text: bytes) -> Edit:
        return Edit(place, -len(self.content) - 2, place, text)


def _product(node: ast.Call | ast.BinOp | ast.AugAssign) -> tuple[str, list[ast.expr]]:
    """The module's function for it, and the operands that may be weights: none unless it is plainly a matmul."""
    if not isinstance(node, ast.Call):
        right = node.right if isinstance(node, ast.BinOp) else node.value
        return "matmul", [right] if isinstance(node.op, ast.MatMult) else []
    if not (function := _MATMULS.get(ast.unparse(node.func), "")):
        return function, []
    return function, [*node.args[1:], *(each.value for each in node.keywords)]


def _imports(statement: ast.stmt, package: str) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return package == "ttnn" and not statement.level and (statement.module or "").partition(".")[0] == package
    return isinstance(statement, ast.Import) and any(each.name.partition(".")[0] == package for each in statement.names)


def unified_diff(path: str, old: bytes, new: bytes) -> bytes:
    """A file's diff, without git's own header, which would make `git apply` read the path from the repository's top."""
    old_lines, new_lines = (re.findall(rb"[^\n]*\n|[^\n]+", content) for content in (old, new))
    name = path.encode() + (b"\t" if " " in path else b"")
    lines = difflib.diff_bytes(difflib.unified_diff, old_lines, new_lines, b"a/" + name, b"b/" + name)
    return b"".join(line if line.endswith(b"\n") else line + _NO_NEWLINE for line in lines)
