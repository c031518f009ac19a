"""Keeping users' text inert in a terminal."""


def printable(text: object) -> str:
    """`text` on one line, with control characters spelled out, so that it cannot move the cursor or recolour."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))
