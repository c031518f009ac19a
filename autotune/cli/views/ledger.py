"""What `ledger show` and `ledger check` show."""

from typing import Any

import polars as pl
from rich.text import Text

from autotune.cli.output import console, plain_table
from autotune.results.ledger.audit import LedgerCheck
from autotune.support.text import printable
from autotune.support.units import duration


def print_rows(rows: pl.DataFrame) -> None:
    table = plain_table(padding=(0, 0, 0, 1))
    for title in ("line\ndate", "chip\ndevice", "MxNxK\nformats", "knobs", "strategy\nprogram", "pcc", "time"):
        table.add_column(title, overflow="fold")
    intact = rows.filter("intact")
    for row in intact.iter_rows(named=True):
        table.add_row(*("\n".join(printable(line) for line in cell if line) for cell in _cells(row)))
    console().print(table)
    if intact.height < rows.height:
        console().print(f"Left out as damaged: {rows.height - intact.height}. `autotune ledger check` says how.")


def _cells(row: dict[str, Any]) -> list[list[object]]:
    stand_in = row["scaled_down_from"] and f"scaled down from {row['scaled_down_from']}"
    versus = row["versus_fastest"] and f"{row['versus_fastest']:.2f}x the fastest"
    cycles = row["device_cycles"] and f"{row['device_cycles']:,} cycles"
    return [
        [row["line"], str(row["date"])[:10]],
        [row["chip"], row["device"]],
        [row["shape"], stand_in, row["dtype"], row["options"]],
        [row["fidelity"], "fp32_acc" if row["fp32_acc"] else "", "l1_acc" if row["packer_l1_acc"] else ""],
        [row["strategy"], (row["program_hash"] or "")[:12]],
        [f"{row['pcc']:.6g}"],
        [duration(row["duration_ns"]), row["timing"], versus] if row["duration_ns"] else [cycles or "none"],
    ]


def print_check(checked: LedgerCheck) -> None:
    for kind, style, findings in (("note", "yellow", checked.notes), ("wrong", "red", checked.problems)):
        for line, sentence in findings.items():
            console().print(Text.assemble((f"{kind} ", style), f"line {line}: {printable(sentence)}"), soft_wrap=True)
    console().print(f"Rows checked: {checked.rows}. Wrong: {len(checked.problems)}.")
