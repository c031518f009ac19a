"""What `ledger show` and `ledger check` show."""

from collections.abc import Iterator

import polars as pl

from autotune.results.ledger.audit import LedgerCheck
from autotune.views.blocks import Block, Text, table_of
from autotune.views.figures import Record, maybe_duration, ratio


def rows_screen(rows: pl.DataFrame) -> Iterator[Block]:
    intact = rows.filter("intact")
    if rows.is_empty():
        yield Text("plain", "The ledger has no rows.")
    yield table_of(
        [_cells(row) for row in intact.iter_rows(named=True)],
        words=["ran on", "scaled down from", "formats", "knobs", "strategy", "program", "timing"],
    )
    if damaged := rows.height - intact.height:
        yield Text("plain", f"Left out as damaged: {damaged}. `autotune ledger check` says how.")


def _cells(row: Record) -> dict[str, str]:
    knobs = [row["fidelity"], row["fp32_acc"] and "fp32_acc", row["packer_l1_acc"] and "l1_acc", row["options"]]
    cycles = f"{row['device_cycles']:,} cycles" if row["device_cycles"] else "none"
    return {
        "line": str(row["line"]),
        "date": str(row["date"])[:10],
        "ran on": f"{row['chip']} {row['device']}",
        "MxNxK": row["shape"],
        "scaled down from": row["scaled_down_from"] or "",
        "formats": row["dtype"] or "",
        "knobs": " ".join(filter(None, knobs)),
        "strategy": row["strategy"] or "",
        "program": (row["program_hash"] or "")[:12],
        "pcc": f"{row['pcc']:.6g}",
        "time": maybe_duration(row["duration_ns"]) or cycles,
        "timing": row["timing"] or "",
        "against": f"{ratio(row['versus_fastest'])} the fastest" if row["versus_fastest"] else "",
    }


def audit_screen(checked: LedgerCheck) -> Iterator[Block]:
    yield from (Text("note", f"line {line}: {sentence}", "note") for line, sentence in checked.notes.items())
    yield from (Text("bad", f"line {line}: {sentence}", "wrong") for line, sentence in checked.problems.items())
    yield Text("plain", f"Rows checked: {checked.rows}. Wrong: {len(checked.problems)}.")
