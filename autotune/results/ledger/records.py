"""Adding runs to the ledger, and reading them back as a table."""

import json
import os
import reprlib
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from autotune.results.bundles import bundle_hash, find_bundle
from autotune.results.ledger import DEFAULT_LEDGER
from autotune.results.ledger.logs import MAX_LOG_BYTES, Run, program_line, read_run
from autotune.results.ledger.store import LedgerRow, append_row, read_contents, row_hash
from cost_models.errors import InputError

# Two times are compared only when all of these are equal.
LIKE_FOR_LIKE = ("chip", "shape", "dtype", "options", "fidelity", "fp32_acc", "packer_l1_acc", "timing")

_TEXT = pl.String()
_SCHEMA = pl.Schema(
    {"line": pl.Int64(), "intact": pl.Boolean()}
    | dict.fromkeys(("date", "chip", "device", "shape", "dtype", "options", "stack", "strategy", "cfg"), _TEXT)
    | {"fidelity": _TEXT, "fp32_acc": pl.Boolean(), "packer_l1_acc": pl.Boolean()}
    | dict.fromkeys(("pcc", "floor", "duration_ns"), pl.Float64())
    | dict.fromkeys(("calls_per_sync", "device_cycles", "seed"), pl.Int64())
    | dict.fromkeys(("timing", "provenance", "program_hash", "scaled_down_from", "bundle", "command"), _TEXT)
    | {"excerpt": pl.List(_TEXT)}
)


def record_run(
    log: str,
    *,
    ledger: Path | str = DEFAULT_LEDGER,
    asked: Mapping[str, object] | None = None,
    bundle: Path | str | None = None,
    command: str | None = None,
) -> LedgerRow:
    """Add the run whose log is the text `log`, and return its row. A run that did not pass raises InputError.

    `asked` holds cells (workload columns, `chip`, `device`) that the log must agree with, or leaves open. `bundle` is
    the folder whose program ran, and `command` repeats the run. A run through ttnn prints `strategy=vendor`.
    """
    if len(log) > MAX_LOG_BYTES:
        raise InputError(f"the log is longer than the limit of {MAX_LOG_BYTES:,} characters; keep the lines of one run")
    ledger = Path(ledger)
    folder = None if bundle is None else find_bundle(Path(bundle))
    run = read_run(log, asked or {})
    if folder and run.program_hash is None:
        run = read_run(f"{program_line(bundle_hash(folder))}\n{log}", asked or {})
    if folder and run.program_hash != bundle_hash(folder):
        raise InputError(f"the log is of another program than the one now in {folder}; run that one again")
    return append_run(run, ledger=ledger, bundle=folder, command=command)


def append_run(run: Run, *, ledger: Path, bundle: Path | None, command: str | None) -> LedgerRow:
    """The row names `bundle` from the ledger's folder, so that the two can move together."""
    place = os.path.relpath(bundle.resolve(), ledger.resolve().parent) if bundle else None
    date = datetime.now(UTC).isoformat(timespec="seconds")
    return append_row(ledger, {"date": date, **asdict(run), "bundle": place, "command": command})


def read_ledger(ledger: Path | str = DEFAULT_LEDGER) -> pl.DataFrame:
    """A row for each line; one that was edited or damaged has `intact` false and nothing else.

    `versus_fastest` is a row's time over the least among the rows that are like for like.
    """
    contents = read_contents(Path(ledger))
    lines = {line: {"intact": False} for line in contents.unreadable} | {
        line: {"intact": False} if row_problem(row) else row | {"intact": True} for line, row in contents.rows.items()
    }
    rows = [{**lines[line], "line": line} for line in sorted(lines)]
    frame = pl.DataFrame({name: [row.get(name) for row in rows] for name in _SCHEMA}, schema=_SCHEMA)
    time = pl.col("duration_ns")
    compared = pl.when(time.count().over(LIKE_FOR_LIKE) > 1).then(time / time.min().over(LIKE_FOR_LIKE))
    return frame.with_columns(versus_fastest=compared)


def row_problem(row: LedgerRow) -> str | None:
    """How a stored row differs from what its excerpt gives, or from its own hash."""
    excerpt, stated = row.get("excerpt"), row.get("stated")
    if not isinstance(excerpt, list) or not isinstance(stated, dict):
        return "it has no excerpt"
    try:
        again = json.loads(json.dumps(asdict(read_run("\n".join(map(str, excerpt)), stated))))
    except InputError as error:
        return f"its excerpt is refused: {error}"
    for name, value in again.items():
        if name not in row or row[name] != value or type(row[name]) is not type(value):
            return f"its {name} is {reprlib.repr(row.get(name))}, but its excerpt gives {reprlib.repr(value)}"
    if not all(isinstance(row.get(name), str | None) for name in ("date", "bundle", "command")):
        return "its date, bundle or command is not text"
    return None if row.get("row_hash") == row_hash(row) else "it does not match its row_hash, so it was edited"
