"""Syntax trees from text that was cut out of a program at any two places.

Each statement is parsed alone, so indentation and neighbours do not matter. Within one that is no Python, only the
arguments that `ast` refuses are lost: each becomes a call of `UNREADABLE` on its text.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from cost_models.errors import InputError

UNREADABLE = "unreadable"
MAX_DEPTH = 40

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_TOKEN = re.compile(r"""("[^"\n]*"|'[^'\n]*'|[()\[\]{},;\n])""")
_KEYWORD = re.compile(r"\s*(\w+)\s*=(?!=)(.*)", re.DOTALL)
_COMPLETIONS = ("{}", "{} pass", "if 0: pass\n{} pass", "{{{}}}")  # a statement, a block's head, a dict's entry


class Statement(NamedTuple):
    text: str
    tree: ast.Module | None  # None if it is no code


@dataclass
class _Group:
    """What stands between two brackets."""

    opener: str
    callee: str  # the name just before it
    items: list[list["str | _Group"]] = field(default_factory=lambda: [[]])

    def __str__(self) -> str:
        return self.opener + ",".join(map(_written, self.items)) + _CLOSERS[self.opener]


Parts = list[str | _Group]


def statements(text: str, wanted: re.Pattern[str]) -> list[Statement]:
    """Calls of a `wanted` name must be whole, and are picked out even of prose."""
    found = []
    for parts in _split(text, wanted):
        if not (written := _written(parts).strip(", \t")):
            continue
        tree = _parsed(written, *_COMPLETIONS) or _parsed(_mended(parts), *_COMPLETIONS)
        if not tree or wanted.search(" ".join(_lost(tree))):
            calls = "\n".join(_calls_within(parts, wanted))
            tree = _parsed(calls or _mended_keyword(written), "{}") if calls or _KEYWORD.match(written) else None
            found += [Statement(name, None) for name in _keywords_beside(parts, wanted)] if calls else []
        found.append(Statement(written, tree))
    return found


def _split(text: str, wanted: re.Pattern[str]) -> list[Parts]:
    """ttnn prints a shard grid with a brace left open, so a bracket also closes those within it."""
    opened = [_Group("(", "")]
    tokens = list(filter(None, _TOKEN.split(text)))
    for token, following in pairwise([*tokens, ""]):
        group = opened[-1]
        is_top = len(opened) == 1
        if token in _CLOSERS:
            inner = _Group(token, _callee(group.items[-1], wanted))
            group.items[-1].append(inner)
            opened.append(inner)
            if len(opened) > MAX_DEPTH:
                raise InputError(f"the text nests brackets past the limit of {MAX_DEPTH}; paste only the call")
        elif token in _CLOSERS.values():
            depths = [depth for depth, each in enumerate(opened) if depth and _CLOSERS[each.opener] == token]
            del opened[max(depths, default=len(opened)) :]
        elif token in (";", "\n" if is_top else ",") or (token == "," and _starts_keyword(group.items[-1], following)):
            group.items.append([])
        else:
            group.items[-1].append(" " if token == "\n" else token)
    if cut := [group.callee for group in opened if wanted.search(group.callee)]:
        raise InputError(f"the text ends inside {cut[-1]}(...); paste it up to its closing bracket")
    return opened[0].items


def _starts_keyword(before: Parts, after: str) -> bool:
    """A comma outside all brackets parts keywords, but not the two of `x, y = 8, 7`."""
    return bool(re.match(r"\s*(\w+\s*=(?!=)|\*\*)", after)) and not (
        all(isinstance(part, str) and "=" not in part for part in before) and re.match(r"\s*\w+ =", after)
    )


def _callee(before: Parts, wanted: re.Pattern[str]) -> str:
    last = before[-1] if before else ""
    if isinstance(last, _Group):
        return "_"
    name = re.split(r"[^\w.]", last.rstrip())[-1]
    return name if last.endswith(name) or wanted.search(name) else ""


def _written(parts: Parts) -> str:
    return "".join(map(str, parts))


def _mended(parts: Parts) -> str:
    return "".join(part if isinstance(part, str) else _mended_group(part) for part in parts).strip(", \t")


def _mended_group(group: _Group) -> str:
    """Brackets that are no Python, as in `Name{x=1}` or `(x=8, y=7)`, become those of a call."""
    items = [item for item in map(_mended, group.items) if item]
    whole = group.opener + ", ".join(items) + _CLOSERS[group.opener]
    if _parsed(whole, "_{}" if group.callee else "{}"):
        return whole
    keywords = [item if _parsed(item, "_({})") else _mended_keyword(item) for item in items if _KEYWORD.match(item)]
    positional = [_mended_value(item) for item in items if not _KEYWORD.match(item)]
    return f"{'' if group.callee else '_'}({', '.join(positional + keywords)})"


def _mended_keyword(item: str) -> str:
    name, _, value = item.partition("=")
    return f"{name}={_mended_value(value.strip())}"


def _mended_value(value: str) -> str:
    return value if _parsed(value, "({},)") else f"{UNREADABLE}({value!r})"


def _lost(tree: ast.AST) -> Iterator[str]:
    return (ast.unparse(node) for node in ast.walk(tree) if is_unreadable(node))


def is_unreadable(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == UNREADABLE


def _keywords_beside(parts: Parts, wanted: re.Pattern[str]) -> Iterator[str]:
    """The keywords in a line of prose, outside the calls that are picked out of it."""
    for part in parts:
        if isinstance(part, str):
            yield from (name for name, value in re.findall(r"(\w+) *= *([\w.]*)", part) if not wanted.search(value))
        elif not wanted.search(part.callee):
            yield from (name for item in part.items for name in _keywords_beside(item, wanted))


def _calls_within(parts: Parts, wanted: re.Pattern[str]) -> Iterator[str]:
    for group in (part for part in parts if isinstance(part, _Group)):
        if wanted.search(group.callee):
            yield group.callee.lstrip(".0123456789") + _mended_group(group)
        else:
            yield from (call for item in group.items for call in _calls_within(item, wanted))


def _parsed(text: str, *frames: str) -> ast.Module | None:
    for frame in frames:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(frame.format(text))
        except (SyntaxError, ValueError):
            continue
    return None
