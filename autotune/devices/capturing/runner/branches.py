"""Whether values that the script reads back from the device steer it."""

import ast
from functools import cache

from .expressions import FUNCTIONS, Expression

SHAPE_ATTRIBUTES = ("shape", "dtype", "ndim", "size", "dim", "numel")  # the mock gets these right


@cache
def branch_line(expression: Expression) -> int | None:
    """The first condition or loop of the same function that depends on the call's values, through assignments."""
    derived: set[str] = set()

    def depends(node: ast.AST) -> bool:
        if isinstance(node, ast.Attribute) and node.attr in SHAPE_ATTRIBUTES:
            return False
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot):
            return False
        is_derived = isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) in derived
        return node is expression.node or is_derived or any(map(depends, ast.iter_child_nodes(node)))

    for line, steers, value, names in _steps(expression.innermost(*FUNCTIONS, ast.Module)):
        if depends(value):
            if steers:
                return line
            derived |= names
        elif derived:
            derived -= names
    return None


@cache
def _steps(scope: ast.AST) -> list[tuple[int, bool, ast.AST, set[str]]]:
    """Each assignment and each condition in order: its line, whether it steers, its value, and what it sets."""
    steps = []
    for node in ast.walk(scope):
        if isinstance(node, ast.If | ast.While | ast.IfExp):
            steps.append((node.test.lineno, True, node.test, set[str]()))
        elif isinstance(node, ast.For | ast.comprehension):
            steps.append((node.iter.lineno, True, node.iter, set()))
        elif isinstance(node, ast.Assign):
            steps.append((node.lineno, False, node.value, set[str]().union(*map(_targets, node.targets))))
    return sorted(steps, key=lambda step: step[0])


def _targets(node: ast.AST) -> set[str]:
    """`self.scores = ...` sets that attribute alone, and `scores[0] = ...` sets `scores`."""
    if isinstance(node, ast.Tuple | ast.List):
        return set[str]().union(*map(_targets, node.elts))
    return _targets(node.value) if isinstance(node, ast.Subscript | ast.Starred) else {ast.unparse(node)}
