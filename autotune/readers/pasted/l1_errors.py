"""ttnn's messages that a program's buffers "clash with L1 buffers" or grow "beyond max L1 size", and what they show."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cost_models.errors import InputError
from cost_models.families.common.case import Case
from cost_models.problem.hardware import BOARD_OF_CHIP, Board
from cost_models.vocabulary import ChipName

SAME_PROGRAM_SHARE = 0.05  # releases differ by less than this in the buffers of one config

_ADDRESSES = re.compile(r"L1\s+buffer\s+allocated\s+at\s+(\d{1,9})\b(?:\s+and\s+static[a-z\s]+ends\s+at\s+(\d{1,9}))?")
_OPENING = re.compile(r"(Statically\s+allocated[\w\s]{0,60})?clash\s+with\s+L1\s+buffers(\s+on\s+core[^.]{0,80}\.)?")
_OVERFLOW = re.compile(
    r"(?:Statically\s+allocated[\w\s]{0,60}\S[^\]}]{0,80}[\]}]+\s+)?"
    r"grow\s+to\s+(\d{1,12})\s*B\s+which\s+is\s+beyond\s+max\s+L1\s+size(?:\s+of\s+(\d{1,9})\s*B)?"
)


class L1Error(NamedTuple):
    """What ttnn's error about L1 says.

    Tensors fill L1 from its top down, and a program's buffers from the bottom up.
    """

    buffers_end: int | None
    tensors_start: int | None = None  # only a clash gives it
    l1_bytes: int | None = None  # only an overflow gives it

    @property
    def chip(self) -> ChipName | None:
        """The chip that has that much L1."""
        return next((chip for chip, board in BOARD_OF_CHIP.items() if board.l1_bytes == self.l1_bytes), None)

    def check(self, board: Board) -> None:
        """Refuse a message that cannot have come from that board."""
        if self.l1_bytes not in (None, board.l1_bytes):
            problem = f"gives {self.l1_bytes:,} bytes of L1, but {board.name} has {board.l1_bytes:,}"
        elif (
            self.tensors_start is not None and not board.chip.least_system_bytes <= self.tensors_start <= board.l1_bytes
        ):
            problem = f"puts a tensor at address {self.tensors_start:,}, where {board.name} cannot have one"
        else:
            return
        raise InputError(f"the message {problem}; name the board that it came from with --board")

    def without_shapes(self, board: Board) -> InputError:
        """All that can be said when the matmul is not known."""
        if self.tensors_start is None:
            return InputError(
                f"by this message, the buffers end {(self.buffers_end or 0) - board.l1_bytes:,} bytes past L1, "
                "whatever else L1 holds; paste the config too, and give --m, --k and --n, for the nearest one that fits"
            )
        return InputError(
            f"by this message, tensors hold {board.l1_bytes - self.tensors_start:,} bytes of each core's L1; give --m, "
            "--k, --n and the placement, so that the matmul's own can be told from l1_reserved_bytes"
        )

    def reserved_bytes(self, case: Case) -> int | None:
        """What lies above the lowest tensor, less this matmul's own tensors."""
        if self.tensors_start is None:
            return None
        return max(case.board.l1_bytes - self.tensors_start - int(case.tensor_bytes), 0)

    def notes(self, case: Case) -> Iterator[str]:
        board, reserved_bytes = case.board, self.reserved_bytes(case)
        shown_bytes = (self.buffers_end or 0) - board.system_bytes
        if reserved_bytes is None:
            yield (
                f"By the message, the program's buffers take {shown_bytes:,} bytes, and even an empty L1 has only "
                f"{board.l1_bytes - board.system_bytes:,}. Freeing tensors cannot help; smaller blocks can."
            )
        else:
            is_used = board.l1_reserved_bytes == reserved_bytes
            use = (
                "That is counted here" if is_used else f"The {board.l1_reserved_bytes:,} that you gave are used instead"
            )
            yield (
                f"By the message, other tensors hold {reserved_bytes:,} bytes of each core's L1, beside this matmul's "
                f"own {case.tensor_bytes:,}. {use}. To tune for it, give --l1-reserved-bytes {reserved_bytes}."
            )
        if self.buffers_end and abs(shown_bytes - int(case.buffer_bytes)) > shown_bytes * SAME_PROGRAM_SHARE:
            yield (
                f"The program that failed had about {shown_bytes:,} bytes of buffers, and this config has "
                f"{case.buffer_bytes:,}, so the message is about another config, or another op."
            )


def without_l1_error(text: str) -> tuple[str, L1Error | None]:
    """The rest of the text, and the message. Of several, the clash that leaves the least room counts."""
    clashes = sorted((int(start), int(end or 0)) for start, end in _ADDRESSES.findall(text))
    if not clashes and _OPENING.search(text):
        raise InputError(
            'the message about a clash is cut short; paste it up to "L1 buffer allocated at" and its number'
        )
    found = [
        *(L1Error(end or None, tensors_start=start) for start, end in clashes),
        *(L1Error(int(end), l1_bytes=int(size) if size else None) for end, size in _OVERFLOW.findall(text)),
    ]
    return _OVERFLOW.sub("", _OPENING.sub("", _ADDRESSES.sub("", text))), next(iter(found), None)
