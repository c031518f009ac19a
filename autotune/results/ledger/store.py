"""The ledger file: one JSON object a line, only ever added to."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autotune.support.files import locked, read_text
from cost_models.errors import InputError
from cost_models.versions import FORMAT_VERSION, check_format_version, digest

MAX_LEDGER_BYTES = 256 * 2**20
_ROW_START = '{"format_version"'

LedgerRow = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Contents:
    rows: dict[int, LedgerRow]  # by line number
    unreadable: tuple[int, ...]  # lines that are not rows
    torn_tail: str  # the start of a row whose writer was killed: it never counted


def row_hash(row: LedgerRow) -> str:
    """SHA-256 over all the other fields."""
    return digest({name: value for name, value in row.items() if name != "row_hash"})


def is_ledger(path: Path) -> bool:
    """Whether a file is a ledger, by its name or else by its first bytes."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix == ".jsonl" or file.read(len(_ROW_START)) == _ROW_START.encode()


def read_contents(ledger: Path) -> Contents:
    if not ledger.exists():
        raise InputError(f"there is no ledger at {ledger}; `autotune verify` starts one, and --ledger names another")
    lines = read_text(ledger, max_bytes=MAX_LEDGER_BYTES).split("\n")
    parsed = {number: _row(line) for number, line in enumerate(lines, 1) if line.strip()}
    torn = parsed.get(len(lines), {}) is None and _ROW_START.startswith(lines[-1][: len(_ROW_START)])
    if torn:
        del parsed[len(lines)]
    rows = {number: row for number, row in parsed.items() if row is not None}
    if parsed and not rows and not lines[min(parsed) - 1].startswith(_ROW_START + ":"):
        raise InputError(f"{ledger} is not a ledger; name one, or a new file, with --ledger")
    for number, row in rows.items():
        check_format_version(row["format_version"], f"line {number} of {ledger}")
    unreadable = tuple(number for number in parsed if number not in rows)
    return Contents(rows=rows, unreadable=unreadable, torn_tail=lines[-1] if torn else "")


def _row(line: str) -> LedgerRow | None:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) and "format_version" in row else None


def check_ledger_place(ledger: Path) -> None:
    """Refuse, before any long work, a file that rows cannot be added to."""
    if ledger.exists():
        read_contents(ledger)
    nearest = next(path for path in (ledger, *ledger.absolute().parents) if path.exists())
    if not os.access(nearest, os.W_OK) or not (nearest == ledger or nearest.is_dir()):
        raise InputError(f"cannot write {ledger}; name another file with --ledger")


def append_row(ledger: Path, fields: LedgerRow) -> LedgerRow:
    """Add one row, whole or not at all, and return it as it will be read."""
    row: LedgerRow = json.loads(json.dumps({"format_version": FORMAT_VERSION, **fields}))
    row["row_hash"] = row_hash(row)
    check_ledger_place(ledger)
    ledger = ledger.resolve()
    with locked(ledger.with_name(f".{ledger.name}.lock")), ledger.open("a+b") as file:
        size = file.truncate(file.seek(0, os.SEEK_END) - len(read_contents(ledger).torn_tail.encode()))
        file.seek(max(size - 1, 0))
        separator = b"" if file.read(1) in (b"", b"\n") else b"\n"
        file.write(separator + json.dumps(row).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())
    return row
