"""Two pieces of ELF surgery: a compiler that crashes as packaged, and a kernel that does nothing."""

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


def placeholder_elf() -> bytes:
    """The smallest RISC-V program that ttnn's loader takes: one `ret`, and the sections that it looks for."""
    header_bytes, segment_bytes, section_bytes, symbol_bytes, address = 52, 32, 40, 16, 0x1000
    code = struct.pack("<I", 0x00008067)
    names = b"\0.text\0.rela.text\0.symtab\0.strtab\0\0\0"
    code_at = header_bytes + segment_bytes
    symbols_at = code_at + len(code)
    names_at = symbols_at + symbol_bytes
    sections = [  # name, type, flags, address, offset, size, link, info, alignment, entry size
        (0,) * 10,
        (names.index(b".text"), 1, 6, address, code_at, len(code), 0, 0, 4, 0),
        (names.index(b".rela.text"), 4, 0, 0, symbols_at, 0, 3, 1, 4, 12),
        (names.index(b".symtab"), 2, 0, 0, symbols_at, symbol_bytes, 4, 1, 4, symbol_bytes),
        (names.index(b".strtab"), 3, 0, 0, names_at, len(names), 0, 0, 1, 0),
    ]
    executable, risc_v, readable_code = 2, 243, 5
    return b"".join(
        (
            b"\x7fELF\1\1\1".ljust(16, b"\0"),
            struct.pack("<HH5I", executable, risc_v, 1, address, header_bytes, names_at + len(names), 0),
            struct.pack("<6H", header_bytes, segment_bytes, 1, section_bytes, len(sections), len(sections) - 1),
            struct.pack("<8I", PT_LOAD, code_at, address, address, len(code), len(code), readable_code, 4),
            code,
            bytes(symbol_bytes),
            names,
            *(struct.pack("<10I", *section) for section in sections),
        )
    )
