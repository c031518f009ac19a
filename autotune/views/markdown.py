"""Blocks as GitHub-flavoured Markdown, in which users' text stays text."""

import re
from collections.abc import Iterable

from autotune.support.text import printable
from autotune.views.blocks import Block, Code, Items, ListEntry, Table, Text

# An underscore inside a word marks nothing. The last three would start a link by themselves.
_ACTIVE = re.compile(r"[\\`*\[\]<|&~$#@]|^>|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)
_FRAMES = {"heading": "## {}", "note": "> {}", "warning": "> {}"}


def markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_block, blocks)) + "\n"


def _block(block: Block) -> str:
    match block:
        case Text(style, text, label):
            said = f"**{_inert(label)}** {_inert(text)}" if label else _inert(text)
            return _FRAMES.get(style, "{}").format(said)
        case Code(text, language):
            fence = "```" + max(re.findall("`+", text), key=len, default="")
            return "\n".join([fence + language, *map(printable, text.strip("\n").split("\n")), fence])
        case Items(items):
            return "\n".join(f"- **{_inert(subject)}**: {_inert(' '.join(lines))}" for subject, *lines in items)
        case ListEntry():
            parts = [f"### {_inert(block.title)}", _inert(block.summary[:1].upper() + block.summary[1:] + ".")]
            parts += [_block(Items(block.lines))] if block.lines else []
            return "\n\n".join(parts + ([_block(Code(block.code, "python"))] if block.code else []))
        case Table():
            columns = block.with_drawn_bars()
            rows = list(zip(*(map(_inert, (column.title, *column.cells)) for column in columns), strict=True))
            rows.insert(1, tuple("--:" if column.is_figure else ":--" for column in columns))
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _inert(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", printable(text).strip())
