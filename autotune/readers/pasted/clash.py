"""ttnn's message that a program's buffers "clash with L1 buffers", and the L1 that other tensors must have held."""

import re
from typing import NamedTuple

from cost_models.errors import InputError
from cost_models.families.common.case import Case

_ADDRESSES = re.compile(r"L1\s+buffer\s+allocated\s+at\s+(\d{1,9})\b(?:\s+and\s+static[a-z\s]+ends\s+at\s+(\d{1,9}))?")
_OPENING = re.compile(r"(Statically\s+allocated[\w\s]{0,60})?clash\s+with\s+L1\s+buffers(\s+on\s+core[^.]{0,80}\.)?")


class Clash(NamedTuple):
    """Tensors fill L1 from its top down, and a program's buffers from the bottom up."""

    tensors_start: int
    buffers_end: int | None

    def reserved_bytes(self, case: Case) -> int:
        """What lies above the lowest tensor, less this matmul's own tensors."""
        board = case.board
        if not board.chip.l1_system_bytes <= self.tensors_start <= board.l1_bytes:
            raise InputError(
                f"the message puts a tensor at address {self.tensors_start:,}, where {board.name} cannot have one; "
                "name the board that it came from with --board"
            )
        return max(board.l1_bytes - self.tensors_start - int(case.tensor_bytes), 0)


def without_clash(text: str) -> tuple[str, Clash | None]:
    """The rest of the text, and the message. Of several, the one that leaves the least room counts."""
    found = [Clash(int(start), int(end) if end else None) for start, end in _ADDRESSES.findall(text)]
    if not found and _OPENING.search(text):
        raise InputError(
            'the message about a clash is cut short; paste it up to "L1 buffer allocated at" and its number'
        )
    return _OPENING.sub("", _ADDRESSES.sub("", text)), min(found, key=lambda clash: clash.tensors_start, default=None)
