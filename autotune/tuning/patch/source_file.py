"""One Python file of the user's, edited by inserting text, so that its formatting and comments stay."""

import ast
import codecs
import difflib
import json
import re
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from autotune.model.nodes import SourceSpan

MODULE = "tuned_matmuls"
_NO_NEWLINE = b"\n\\ No newline at end of file\n"
# Between the operands of `@`: closing brackets and comments, and then the operator with the blanks before it
_OPERATOR = re.compile(rb"(?:#[^\r\n]*|[^@#])*?((?<![\s])[ \t]*@|@)")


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
        self._starts = [0, *accumulate(map(len, content.splitlines(keepends=True)))]
        if content.startswith(codecs.BOM_UTF8):
            self._starts[0] = len(codecs.BOM_UTF8)
        self._nodes = list(ast.walk(self._module))
        self._expressions = {
            (node.lineno, node.col_offset, node.end_lineno, node.end_col_offset): node
            for node in self._nodes
            if isinstance(node, ast.Call | ast.BinOp)
        }

    def routing(self, span: SourceSpan, function: str) -> list[Edit]:
        """The edits that send the call at `span` to the module's `function`."""
        node = self._expression(span)
        start, end = self._extent(node)
        if isinstance(node, ast.Call):
            if self._is_parameter(node.func):
                raise NotEditableError("the function that it calls is a parameter, and may be another next time")
            name_start, name_end = self._extent(node.func)
            return [Edit(name_start, len(self.content), name_end, f"{MODULE}.{function}".encode())]
        operator = _OPERATOR.match(self.content, self._extent(node.left)[1])
        assert operator
        return [*self._around(start, end, f"{MODULE}.matmul(", ")"), Edit(operator.start(1), 0, operator.end(1), b",")]

    def wrapping(self, span: SourceSpan, name: str) -> list[Edit]:
        """The edits that pass the value of the expression at `span` through the module's `weight`."""
        literal = json.dumps(name) if name.isascii() else ascii(name)
        return self._around(*self._extent(self._expression(span)), f"{MODULE}.weight(", f", {literal})")

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """The content with the edits made, and the module imported before the first of them."""
        changes = sorted(each for each in set(edits) if self.content[each.start : each.end] != each.text)
        pieces, done = [], 0
        for edit in sorted([*changes, *self._import_before(changes[0].start)]) if changes else ():
            pieces += [self.content[done : edit.start], edit.text]
            done = edit.end
        return b"".join([*pieces, self.content[done:]])

    def _expression(self, span: SourceSpan) -> ast.Call | ast.BinOp:
        if node := self._expressions.get(span[1:]):
            return node
        raise NotEditableError("its place on the line is not a plain call or `@`")

    def _extent(self, node: ast.expr) -> tuple[int, int]:
        start = self._starts[node.lineno - 1] + node.col_offset
        return start, self._starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)

    def _around(self, start: int, end: int, opening: str, closing: str) -> list[Edit]:
        length = end - start
        closer = Edit(end, length - len(self.content) - 1, end, closing.encode())
        return [Edit(start, len(self.content) - length, start, opening.encode()), closer]

    def _is_parameter(self, callee: ast.expr) -> bool:
        """A function that is passed in may be another one in a run that was not captured."""
        functions = (node for node in self._nodes if isinstance(node, ast.FunctionDef | ast.Lambda))
        return isinstance(callee, ast.Name) and any(
            isinstance(each, ast.arg) and each.arg == callee.id
            for function in functions
            if function.lineno <= callee.lineno <= (function.end_lineno or 0)
            for each in ast.walk(function.args)
        )

    def _import_before(self, first_edit: int) -> list[Edit]:
        """After the import of ttnn, since a script may set its environment up before that; else after the imports."""
        statements = self._module.body
        if any(MODULE in _imported(each) for each in statements if isinstance(each, ast.Import)):
            return []
        earlier = [each for each in statements if self._starts[each.end_lineno or 0] <= first_edit]
        imports = [each for each in earlier if isinstance(each, ast.Import | ast.ImportFrom | ast.Try | ast.If)]
        of_ttnn = [each for each in imports if "ttnn" in _imported(each)]
        heading = [each for each in imports if _imported(each)] or earlier[: bool(ast.get_docstring(self._module))]
        if of_ttnn or heading:
            line = (of_ttnn[0] if of_ttnn else heading[-1]).end_lineno or 0
        else:
            line = min(each.lineno for each in (statements[0], *getattr(statements[0], "decorator_list", ()))) - 1
        newline = b"\r\n" if b"\r\n" in self.content else b"\n"
        start = self._starts[line]
        return [Edit(start, -len(self.content) - 2, start, f"import {MODULE}".encode() + newline)]


def _imported(statement: ast.stmt) -> set[str]:
    """The top-level packages that a statement imports."""
    names = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names.add(node.module or ".")
    return {name.partition(".")[0] for name in names}


def unified_diff(path: str, old: bytes, new: bytes) -> bytes:
    """Without git's own header, which would make `git apply` read the path from the repository's top."""
    old_lines, new_lines = (re.findall(rb"[^\n]*\n|[^\n]+", content) for content in (old, new))
    name = path.encode() + (b"\t" if " " in path else b"")
    lines = difflib.diff_bytes(difflib.unified_diff, old_lines, new_lines, b"a/" + name, b"b/" + name)
    return b"".join(line if line.endswith(b"\n") else line + _NO_NEWLINE for line in lines)
