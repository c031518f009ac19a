"""The CSV that tt-perf-report makes of a profile, put back into the profiler's columns as far as it tells."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal

from autotune.readers.profiler.ops import DURATION, number
from autotune.tables.numbers import decimal_marks, plain_number
from autotune.tables.sheets import Sheet, fold
from cost_models.vocabulary import TILE_SIDE

SUMMARY_COLUMNS = frozenset({"op_code", "device_time", "input_0_datatype"})
SUMMARY_NOTE = (
    "This is tt-perf-report's summary, which lacks much that the profiler's own ops_perf_results*.csv has. Assumed: B "
    "is one weight, in DRAM; the output is in DRAM, or sharded as A is; there is no bias or activation; "
    "A is not transposed, and B only where the DRAM rate shows that, since the file has sizes as they are stored; "
    "fp32_acc is off and packer_l1_acc on. Each config is a guess: ttnn's default, with the file's K block and "
    "subblock where they fit it."
)
BLOCKS = {"inner_dim_block_size": "in0_block_w", "output_subblock_h": "subblock_h", "output_subblock_w": "subblock_w"}

DOUBT = "doubt"  # a cell that says why a row's shape cannot be trusted

_ROUNDING = 0.03  # of a rate, and of a number of tiles
_HIDDEN_N = (
    "its DRAM rate does not fit its shape, so B may be transposed, and the summary then hides N; "
    "give the profiler's own ops_perf_results*.csv"
)
_MATMUL = re.compile(r"(\w+) +(?:b=\{(\d+)\} x )?(\d+) x (\d+) x (\d+)")
_SIGNPOST = " (signpost)"
_COPIED = {
    "global_call_count": "global_call_count",
    "device_id": "device",
    "core_count": "cores",
    "available_worker_core_count": "available_cores",
    "input_0_datatype": "input_0_datatype",
    "input_1_datatype": "input_1_datatype",
    "output_0_datatype": "output_datatype",
    **{name: name for name in BLOCKS},
}
_TENSORS = ("input_0", "input_1", "output_0")
_HEADER = (
    *("op_code", "op_type", "attributes", "math_fidelity", DURATION, DOUBT, *_COPIED),
    *(f"{tensor}_{part}" for tensor in _TENSORS for part in (*"wzyx", "memory")),
)


def is_summary(sheet: Sheet) -> bool:
    return set(map(fold, sheet.header)) >= SUMMARY_COLUMNS


def as_profile(summary: Sheet) -> Sheet:
    names = [fold(title.replace("%", " share")) for title in summary.header]
    times = (row[names.index("device_time")] for _, row in summary.rows())
    marks = decimal_marks(map(_without_unit, times), separator=summary.separator)

    def rows() -> Iterator[tuple[int, list[str]]]:
        for line, row in summary.rows():
            given = dict(zip(names, row, strict=True))
            where = f"{summary.source}, line {line}: Device Time"
            time_us = plain_number(_without_unit(given["device_time"]), marks=marks, is_whole=False, where=where)
            time_ns = str(round(Decimal(time_us) * 1000)) if re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", time_us) else ""
            rate = given.get("dram", "").removesuffix("GB/s").strip()
            given["dram"] = plain_number(
                rate, marks=marks, is_whole=False, where=f"{summary.source}, line {line}: DRAM"
            )
            cells = _op_cells(given, int(time_ns or 0)) | {DURATION: time_ns}
            yield line, [cells.get(name, "") for name in _HEADER]

    return replace(summary, header=_HEADER, rows=rows)


def _without_unit(cell: str) -> str:
    return re.sub(" *[u\u00b5\u03bc]s$", "", cell)


def _op_cells(given: Mapping[str, str], time_ns: int) -> dict[str, str]:
    code = " ".join(given["op_code"].split())
    if code.endswith(_SIGNPOST):
        return {"op_code": code.removesuffix(_SIGNPOST), "op_type": "signpost"}
    cells = {name: given.get(theirs, "") for name, theirs in _COPIED.items()} | {"op_code": code}
    if not (matmul := _MATMUL.fullmatch(code)):
        return cells
    code, batch, m, k, n = matmul.groups("1")
    a_memory = given.get("input_0_memory") or "DRAM_INTERLEAVED"
    is_dram_sharded = given.get("dram_sharded", "").lower() in ("true", "1")
    doubt, is_transposed = "", False
    if k == n and (columns := _columns_by_traffic(given, int(batch), int(m), int(k), time_ns)) != [int(n)]:
        n, is_transposed, doubt = (str(columns[0]), True, "") if len(columns) == 1 else (n, False, _HIDDEN_N)
    fidelity = "".join(given.get("math_fidelity", "").split()[:1])
    tensors = (
        (batch, m, k, a_memory),
        ("1", *((n, k) if is_transposed else (k, n)), "DRAM_WIDTH_SHARDED" if is_dram_sharded else "DRAM_INTERLEAVED"),
        (batch, m, n, a_memory if "SHARDED" in a_memory else "DRAM_INTERLEAVED"),
    )
    for name, parts in zip(_TENSORS, tensors, strict=True):
        cells |= {f"{name}_{part}": cell for part, cell in zip((*"wzyx", "memory"), ("1", *parts), strict=True)}
    if is_dram_sharded:
        cells["core_count"] = ""  # the summary gives the number of banks in its place
    attributes = "{'family': '\"dram_sharded\"'}" if is_dram_sharded else "{'bcast_batch': '1'}"
    if is_transposed:
        attributes = "{'bcast_batch': '1'; 'transpose_b': 'true'}"
    return cells | {"op_code": code, "math_fidelity": fidelity, "attributes": attributes, DOUBT: doubt}


def _columns_by_traffic(given: Mapping[str, str], batch: int, m: int, k: int, time_ns: int) -> list[int]:
    """The values of N that explain the row's DRAM rate. The summary shows K in place of N where B is transposed.

    It does not say whether B and the output are in DRAM, nor whether B has batches, so each case is tried.
    """
    a, b, out = (_value_bytes(given.get(f"{name}_datatype", "")) for name in ("input_0", "input_1", "output"))
    moved_bytes = number(given.get("dram", "")) * time_ns
    if not (moved_bytes and a and b and out):
        return [k]
    a_bytes = batch * m * k * a if "L1" not in given.get("input_0_memory", "") else 0
    column_bytes = {of_b + of_out for of_b in (0, k * b, batch * k * b) for of_out in (0, batch * m * out)}
    if any(math.isclose(a_bytes + k * each, moved_bytes, rel_tol=_ROUNDING) for each in column_bytes):
        return [k]
    tiles = {(moved_bytes - a_bytes) / each / TILE_SIDE for each in column_bytes if each}
    whole = {round(each) * TILE_SIDE for each in tiles if each > 0.5 and abs(each - round(each)) < _ROUNDING}
    usual = round((moved_bytes - a_bytes) / (k * b + batch * m * out) / TILE_SIDE) * TILE_SIDE  # as all else assumes
    return [usual] if usual in whole else sorted(whole)


def _value_bytes(dtype: str) -> float:
    """The bytes of one value as tt-perf-report counts them: by the bits in the format's name."""
    bits = re.search(r"[0-9]{1,2}", dtype)
    return int(bits[0]) / 8 if bits else 0
