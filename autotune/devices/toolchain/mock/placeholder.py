"""The mock device builds kernels although it runs none. This stands in for the compiler, and for all that it makes."""

import shutil
import struct
from pathlib import Path


def install_placeholder_compiler(folder: Path) -> None:
    folder.mkdir(parents=True)
    shutil.copyfile(Path(__file__).with_name("placeholder_compiler.sh"), folder / "riscv-tt-elf-g++")
    (folder / "riscv-tt-elf-g++").chmod(0o755)
    (folder / "placeholder.elf").write_bytes(_placeholder_elf())


def _placeholder_elf() -> bytes:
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
    executable, risc_v, loadable, readable_code = 2, 243, 1, 5
    return b"".join(
        (
            b"\x7fELF\1\1\1".ljust(16, b"\0"),
            struct.pack("<HH5I", executable, risc_v, 1, address, header_bytes, names_at + len(names), 0),
            struct.pack("<6H", header_bytes, segment_bytes, 1, section_bytes, len(sections), len(sections) - 1),
            struct.pack("<8I", loadable, code_at, address, address, len(code), len(code), readable_code, 4),
            code,
            bytes(symbol_bytes),
            names,
            *(struct.pack("<10I", *section) for section in sections),
        )
    )
