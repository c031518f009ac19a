"""The margins that come with text copied from a diff, a quoted reply or a numbered listing."""

import re

_SHARED_MARGINS = (re.compile(r">(?!>>) ?"), re.compile(r" *\d+(?:[:|]|\s|$)"))
_DIFF_HEADER = re.compile(r"diff --git |index \w+\.\.|(?:---|\+\+\+) \S+(?:\t.*)?$|@@ |\\ No newline")
_CHANGED_CODE = re.compile(r"[+-]\s*(?:[\w.\"']+\s*[=({:]|[)}\]])")


def without_margins(text: str) -> tuple[str, str | None]:
    """The text alone, and a note if a side of a diff had to be chosen."""
    lines = text.splitlines()
    for margin in _SHARED_MARGINS:
        if len(lines) > 1 and all(margin.match(line) for line in lines if line.strip()):
            lines = [margin.sub("", line, count=1) for line in lines]
    has_hunks = any(line.startswith("@@ ") for line in lines)
    if not (has_hunks or any(_CHANGED_CODE.match(line) for line in lines)):
        return "\n".join(lines), None
    lines = [line for line in lines if not _DIFF_HEADER.match(line)]
    is_old_side = not (has_hunks or any(line.startswith("+") for line in lines))
    kept = [line for line in lines if is_old_side or not line.startswith("-")]
    note = "The text is a diff, and is read as it stands after the change." if len(kept) < len(lines) else None
    return "\n".join(re.sub("^[+-]", " ", line) for line in kept), note
