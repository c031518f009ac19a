"""The ops of a profiler file, with repeats merged into calls per model run."""

import re
from collections import Counter
from dataclasses import dataclass, field
from statistics import median

from autotune.tables.numbers import decimal_marks, plain_number
from autotune.tables.sheets import TOTALS_LABELS, Sheet, fold
from cost_models.errors import InputError

DURATION = "device_kernel_duration_ns"
TELLTALE_COLUMNS = frozenset({"op_code", "op_type", "attributes", "global_call_count", DURATION})

_TENSOR_COLUMN = re.compile(r"(input_[0-3]|output_0)_([wzyx]|layout|datatype|memory)")
_NUMBER_COLUMNS = (
    DURATION,
    "global_call_count",
    "core_count",
    "available_worker_core_count",
    "device_fw_start_cycle",
    "device_fw_end_cycle",
    "device_fw_duration_ns",
)
_DEVICE_PREFIX = re.compile(r"^DEV_\d+_")


@dataclass(kw_only=True)
class Op:
    """All the rows that are the same op on the same tensors."""

    line: int
    cells: dict[str, str]  # of the first row with a time, under folded names
    durations_ns: list[float] = field(default_factory=list)
    calls: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # by device, trace and replay

    @property
    def is_matmul(self) -> bool:
        return _is_matmul(self.cells["op_code"])

    @property
    def duration_ns(self) -> float:
        return median(self.durations_ns)

    @property
    def count(self) -> int:
        """Calls on the busiest chip in one replay of each trace. Where there are traces, untraced calls are warm-up."""
        per_replay: dict[tuple[str, str], int] = {}
        for (device, trace, _), calls in self.calls.items():
            per_replay[device, trace] = max(calls, per_replay.get((device, trace), 0))
        is_traced = any(trace for _, trace in per_replay)
        per_device: Counter[str] = Counter()
        for (device, trace), calls in per_replay.items():
            per_device[device] += calls if trace or not is_traced else 0
        return max(per_device.values(), default=0)


def is_profile(header: tuple[str, ...] | list[str]) -> bool:
    return "op_code" in (names := set(map(fold, header))) and "m" not in names


def merged_ops(sheet: Sheet) -> list[Op]:
    """In order of first appearance. Signposts and host ops, which have no kernel time, get no calls."""
    names = [fold(name).removesuffix("_pad_logical") for name in sheet.header]
    if missing := [name for name in ("attributes", DURATION, "input_0_x") if name not in names]:
        raise InputError(
            f"{sheet.source} has no {missing[0].upper()} column; "
            "give the profiler's own ops_perf_results*.csv, not a summary of it"
        )
    tensors = [name for name in names if _TENSOR_COLUMN.fullmatch(name)]
    marks = decimal_marks((), separator=sheet.separator)
    ops: dict[tuple[str, ...], Op] = {}
    for line, row in sheet.rows:
        cells = dict(zip(names, row, strict=True))
        if cells.get("op_type") == "signpost" or fold(cells["op_code"]) in TOTALS_LABELS:
            continue
        for name in _NUMBER_COLUMNS:
            where = f"{sheet.source}, line {line}: {name.upper()}"
            cells[name] = plain_number(cells.get(name, ""), marks=marks, is_whole=True, where=where)
        settings = cells["attributes"] if _is_matmul(cells["op_code"]) else ""  # other ops' differ from chip to chip
        key = (cells["op_code"], settings, *(_DEVICE_PREFIX.sub("", cells[name]) for name in tensors))
        op = ops.setdefault(key, Op(line=line, cells=cells))
        if duration_ns := number(cells[DURATION]):
            if not op.durations_ns:
                op.line, op.cells = line, cells
            op.durations_ns.append(duration_ns)
            op.calls[_run_of(cells)] += 1
    return list(ops.values())


def number(cell: str) -> float:
    """A cell of one of the number columns; 0 if it holds none."""
    return float(cell) if re.fullmatch(r"[0-9]{1,19}(\.[0-9]+)?", cell) else 0


def _is_matmul(op_code: str) -> bool:
    return "matmul" in op_code.lower()


def _run_of(cells: dict[str, str]) -> tuple[str, str, str]:
    return cells.get("device_id", ""), cells.get("metal_trace_id", ""), cells.get("metal_trace_replay_session_id", "")
