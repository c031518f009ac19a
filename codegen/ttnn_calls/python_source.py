"""Calls in Python source, laid out to take few lines of a terminal."""

import textwrap
from collections.abc import Mapping, Sequence

LINE_WIDTH = 88  # before the call is nested in others
INDENT = "    "


def call(function: str, arguments: Sequence[object], keywords: Mapping[str, object]) -> str:
    """`function(...)` on one line if it fits, else with as many arguments on each line as fit. Values are source."""
    parts = [*map(str, arguments), *(f"{name}={value}" for name, value in keywords.items())]
    one_line = f"{function}({', '.join(parts)})"
    if len(one_line) <= LINE_WIDTH and "\n" not in one_line:
        return one_line
    lines: list[str] = []
    for part in parts:
        joined = f"{lines[-1]} {part}," if lines else "\n"
        if len(joined) <= LINE_WIDTH and "\n" not in joined:
            lines[-1] = joined
        else:
            lines.append(f"{part},")
    body = textwrap.indent("\n".join(lines), INDENT)
    return f"{function}(\n{body}\n)"
