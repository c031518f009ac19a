"""The call syntax shared by ttnn's Python source, its printed configs and the profiler's ATTRIBUTES. Nothing is run."""

import re
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass

from cost_models.errors import InputError
from cost_models.vocabulary import Grid

_OPENER_OF = {")": "(", "]": "[", "}": "{"}
_KEYWORD = re.compile(r"(\w+)\s*=(?!=)\s*(.*)", re.DOTALL)
_COMMENT_OR_STRING = re.compile(r"""#[^\n]*|("{3}|'{3})[\s\S]*?\1|("[^"\n]*"|'[^'\n]*')""")
_TEXT_CONSTANT = re.compile(r"""^[A-Z_]+ = ["'].*["']$""", re.MULTILINE)
_GRID_SPELLINGS = tuple(
    re.compile(r"(?:(?:\w+\.)*Core(?:Coord|Grid))?" + spelling)
    for spelling in (
        r"[(\[]?(?:x=)?(?P<x>\d+)[-,;](?:y=)?(?P<y>\d+),?[)\]]?",
        r"\(y=(?P<y>\d+)[,;]x=(?P<x>\d+),?\)",
    )
)


@dataclass(frozen=True, kw_only=True)
class ParsedCall:
    """`name(positional, keyword=value)`, with each argument as the text that was written."""

    name: str
    positional: tuple[str, ...]
    keywords: dict[str, str]


def without_remarks(source: str) -> str:
    """Without comments, docstrings and lines such as `NAME = "..."`, whose text could pass for a call."""
    return _COMMENT_OR_STRING.sub(lambda match: match[2] or "", _TEXT_CONSTANT.sub("", source))


def calls(text: str, name_pattern: str) -> Iterator[ParsedCall]:
    """The calls in `text` whose undotted name matches. Absent values (`None`, `std::nullopt`) are left out."""
    for match in re.finditer(rf"\b({name_pattern})\s*\(", text):
        arguments = [(argument, _KEYWORD.fullmatch(argument)) for argument in _arguments(text, match)]
        yield ParsedCall(
            name=match[1],
            positional=tuple(argument for argument, keyword in arguments if not keyword),
            keywords={keyword[1]: keyword[2] for _, keyword in arguments if keyword and is_present(keyword[2])},
        )


def attributes(text: str) -> dict[str, str]:
    """The profiler's `{'name': 'value'; ...}`, without absent values."""
    return {name: value for name, value in re.findall(r"'(\w+)': '([^']*)'", text) if is_present(value)}


def is_present(value: str) -> bool:
    return value not in ("", "None", "std::nullopt", "nullopt")


def last_word(value: str) -> str:
    """`HiFi2` of `ttnn.MathFidelity.HiFi2`, `MathFidelity::HiFi2` or `"HiFi2"`."""
    return re.split(r"\.|::", value.strip("'\""))[-1]


def integer(value: str, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,12}", value):
        raise InputError(f"{what} is {reprlib.repr(value)}; pasted text is never run, so write the number itself")
    return int(value)


def boolean(value: str, what: str) -> bool:
    if value.lower() not in ("0", "1", "false", "true"):
        raise InputError(f"{what} is {reprlib.repr(value)}; pasted text is never run, so write True or False")
    return value.lower() in ("1", "true")


def grid(value: str, what: str) -> Grid:
    """From `(8, 7)`, `ttnn.CoreCoord(8, 7)`, `ttnn.CoreGrid(y=7, x=8)`, `(x=8;y=7)` or `8-7`."""
    for spelling in _GRID_SPELLINGS:
        if match := spelling.fullmatch("".join(value.split())):
            return Grid.parse(f"{match['x']}x{match['y']}", what)
    raise InputError(f"{what} is {reprlib.repr(value)}; pasted text is never run, so write the grid itself: (8, 7)")


def _arguments(text: str, call: re.Match[str]) -> list[str]:
    """Split at the call's own commas or semicolons. ttnn prints a shard grid with a brace left open, so allow that."""
    opened, start, found = ["("], call.end(), []
    for mark in re.compile(r"[()\[\]{},;]").finditer(text, start):
        if mark[0] in "([{":
            opened.append(mark[0])
        elif mark[0] in _OPENER_OF:
            while opened and opened.pop() != _OPENER_OF[mark[0]]:
                pass
        if not opened or (len(opened) == 1 and mark[0] in ",;"):
            found.append(text[start : mark.start()].strip())
            start = mark.end()
        if not opened:
            return list(filter(None, found))
    raise InputError(f"the text ends inside {call[1]}(...); paste it up to its closing bracket")
