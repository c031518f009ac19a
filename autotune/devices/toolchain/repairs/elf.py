"""Repairs the programs of conda's kernel compiler, which crash as packaged."""

import shutil
import struct
from pathlib import Path
from typing import NamedTuple

PAGE_BYTES = 4096
PT_LOAD, PT_DYNAMIC = 1, 2
PF_W = 2
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")


class Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_bytes: int
    memory_bytes: int
    alignment: int

    def shares_a_page_with(self, other: "Segment") -> bool:
        first_page = self.address - self.address % PAGE_BYTES
        return first_page < other.address + other.memory_bytes and other.address < self.address + self.memory_bytes


def copy_repairing(source: str, target: str) -> None:
    """Copy one file of conda's SFPI 6.12, as a link unless it needs the repair.

    Packaging moved some programs' `.dynamic` onto a page that a read-only segment maps too, so the loader crashes
    when it writes there. The copy marks that segment writable.
    """
    segments = _segments(Path(source))
    dynamic = [segment for segment in segments.values() if segment.kind == PT_DYNAMIC]
    faulty = {
        place: segment
        for place, segment in segments.items()
        if segment.kind == PT_LOAD and not segment.flags & PF_W and any(map(segment.shares_a_page_with, dynamic))
    }
    if not faulty:
        Path(target).symlink_to(source)
        return
    shutil.copy2(source, target)
    with Path(target).open("r+b") as file:
        for place, segment in faulty.items():
            file.seek(place)
            file.write(PROGRAM_HEADER.pack(*segment._replace(flags=segment.flags | PF_W)))


def _segments(path: Path) -> dict[int, Segment]:
    """The program headers of a 64-bit ELF file, by their place in it. Other files have none."""
    with path.open("rb") as file:
        header = file.read(64)
        if not header.startswith(b"\x7fELF\x02"):
            return {}
        (first,), (count,) = struct.unpack_from("<Q", header, 32), struct.unpack_from("<H", header, 56)
        file.seek(first)
        return {file.tell(): Segment(*PROGRAM_HEADER.unpack(file.read(PROGRAM_HEADER.size))) for _ in range(count)}
