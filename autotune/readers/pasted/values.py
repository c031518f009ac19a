"""What an expression comes to, as far as constants and the text's own assignments say. No code of the text runs."""

import ast
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from autotune.readers.pasted.syntax import is_unreadable
from cost_models.plans.arrays import ceil_div
from cost_models.vocabulary import TILE_SIDE, Grid

MAX_NUMBER = 2**63


@dataclass(frozen=True)
class Symbol:
    """An expression whose value the text does not hold: a variable, or one of ttnn's constants."""

    text: str
    may_be_none: bool = False  # it is `x if condition else None`

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Call:
    """A call that is not arithmetic, or a dict. Keywords whose `**name` is unknown stand under that text."""

    name: str  # without its module
    positional: tuple[Any, ...]
    keywords: dict[str, Any]
    node: ast.expr = field(compare=False)

    def __repr__(self) -> str:
        return ast.unparse(self.node)


_CONSTANTS: dict[str, Any] = {"true": True, "false": False, "nullopt": None, "std.nullopt": None} | {
    f"{module}.TILE_{side}": TILE_SIDE
    for module in ("ttnn", "constants", "tt.constants")
    for side in ("SIZE", "HEIGHT", "WIDTH")
}
_ARITHMETIC: dict[type | str, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.RShift: operator.rshift,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.And: lambda *numbers: next((number for number in numbers if not number), numbers[-1]),
    ast.Or: lambda *numbers: next((number for number in numbers if number), numbers[-1]),
    ast.Pow: lambda base, power: base ** min(power, 64),  # any more is past MAX_NUMBER too
    ast.LShift: lambda number, bits: number << min(bits, 64),
    **{function.__name__: function for function in (min, max, int, bool, abs, math.ceil, math.floor, math.gcd)},
    **dict.fromkeys(("div_up", "divup", "ceil_div", "cdiv"), ceil_div),
    "round": lambda number: round(number),
    "static_cast": int,
}


class Scope:
    """The names that the text assigns. One with two different values, or a loop's or a function's own, has none."""

    def __init__(self, trees: Iterable[ast.AST], device: Grid | None) -> None:
        self.device = device
        self.asked: set[str] = set()  # names whose values were wanted
        self.took_device = False
        self._known: dict[str, Any] = {}
        self.bindings: dict[str, list[ast.expr | None]] = defaultdict(list)
        for node in (node for tree in trees for node in ast.walk(tree)):
            for name, value in bindings_of(node):
                self.bindings[name].append(value)

    def named(self, name: str) -> Any:
        self.asked.add(name)
        if name not in self._known:
            unknown = self._known[name] = Symbol(name)  # what it is within its own definition
            first, *others = (self.value(node) if node else unknown for node in self.bindings[name])
            self._known[name] = first if all(other == first for other in others) else unknown
        return self._known[name]

    def value(self, node: ast.expr) -> Any:
        """A number, a switch, text, None, a tuple of values, a Call or a Symbol."""
        text = ast.unparse(node)
        if text in self.bindings:
            return self.named(text)
        if text in _CONSTANTS:
            return _CONSTANTS[text]
        if self.device and text.endswith((".compute_with_storage_grid_size()", "device.core_grid")):
            self.took_device = True
            return tuple(self.device)
        try:
            return self._worked_out(node)
        except (ArithmeticError, LookupError, TypeError, ValueError):
            return Symbol(text)

    def _worked_out(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float() | str() | None):
                return node.value
            case ast.Tuple() | ast.List() | ast.Set():
                return tuple(map(self.value, node.elts))
            case ast.Dict():
                keys = [str(self.value(key)) if key else None for key in node.keys]
                return Call("dict", (), self._keywords(zip(keys, node.values, strict=True)), node)
            case ast.Call(args=[ast.Constant(value=str(text))]) if is_unreadable(node):
                return Symbol(text)
            case ast.Call():
                if callee(node) in _ARITHMETIC and not node.keywords:
                    return self._computed(callee(node), node.args)
                keywords = self._keywords((each.arg, each.value) for each in node.keywords)
                return Call(callee(node), tuple(map(self.value, node.args)), keywords, node)
            case ast.BinOp():
                return self._computed(type(node.op), [node.left, node.right])
            case ast.UnaryOp():
                return self._computed(type(node.op), [node.operand])
            case ast.BoolOp():
                return self._computed(type(node.op), node.values)
            case ast.Compare(ops=[comparison]):
                return self._computed(type(comparison), [node.left, *node.comparators])
            case ast.IfExp():
                test, one, other = map(self.value, (node.test, node.body, node.orelse))
                if isinstance(test, Symbol | Call) and one != other:
                    return Symbol(ast.unparse(node), may_be_none=None in (one, other))
                return one if test else other
            case ast.Attribute(attr="x" | "y"):
                return pair(self.value(node.value))["xy".index(node.attr)]
            case ast.Subscript():
                whole, index = self.value(node.value), self.value(node.slice)
                return whole.keywords[index] if isinstance(whole, Call) and whole.name == "dict" else pair(whole)[index]
        raise ValueError

    def _computed(self, operation: type | str, operands: Iterable[ast.expr]) -> Any:
        numbers = list(map(self.value, operands))
        if not all(isinstance(number, int | float) and abs(number) < MAX_NUMBER for number in numbers):
            raise TypeError
        return _ARITHMETIC[operation](*numbers)

    def _keywords(self, entries: Iterable[tuple[str | None, ast.expr]]) -> dict[str, Any]:
        keywords: dict[str, Any] = {}
        for name, node in entries:
            value = self.value(node)
            if name is None and isinstance(value, Call) and value.name == "dict":
                keywords |= value.keywords
            else:
                keywords[name or f"**{ast.unparse(node)}"] = value
        return keywords


def callee(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def pair(value: Any) -> tuple[Any, ...]:
    """A tuple as it is, or the x and y of a core grid. Anything else is a TypeError."""
    if isinstance(value, Call) and value.name in ("CoreCoord", "CoreGrid", "_"):
        if value.keywords.keys() == {"x", "y"}:
            return value.keywords["x"], value.keywords["y"]
        return value.positional
    if not isinstance(value, tuple):
        raise TypeError
    return value


def bindings_of(node: ast.AST) -> Iterator[tuple[str, ast.expr | None]]:
    """The names that a node assigns, each with its expression where there is one."""
    match node:
        case ast.Assign():
            for target in node.targets:
                yield from _bound(target, node.value)
        case ast.AnnAssign(value=ast.expr()):
            yield from _bound(node.target, node.value)
        case ast.AugAssign() | ast.For() | ast.comprehension() | ast.NamedExpr():
            yield from _bound(node.target, None)
        case ast.arg():
            yield node.arg, None


def _bound(target: ast.expr, value: ast.expr | None) -> Iterator[tuple[str, ast.expr | None]]:
    if isinstance(target, ast.Tuple | ast.List):
        for at, each in enumerate(target.elts):
            is_plain = not any(isinstance(part, ast.Starred) for part in target.elts)
            yield from _bound(each, ast.Subscript(value, ast.Constant(at), ast.Load()) if value and is_plain else None)
    else:
        yield ast.unparse(target), value
