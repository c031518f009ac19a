"""Keeping users' text inert in a terminal."""

import re


def folded(name: str, width: int) -> str:
    """A layer's name on lines of that width, broken after its slashes and dots rather than within a word."""
    lines = [""]
    for part in re.split(r"(?<=[/.])(?=\D)", name):
        if lines[-1] and len(lines[-1] + part) > width:
            lines.append("")
        lines[-1] += part
    return "\n".join(lines)


def printable(text: object) -> str:
    """`text` on one line, with control characters spelled out, so that it cannot move the cursor or recolour."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))
