"""The ops of a profiler file, with repeats merged into calls per model run."""

import re
from collections import Counter
from dataclasses import dataclass, field
from statistics import median

from autotune.tables.numbers import decimal_marks, plain_number
from autotune.tables.sheets import TOTALS_LABELS, Sheet, fold
from cost_models.errors import InputError
from cost_models.vocabulary import Grid

DURATION = "device_kernel_duration_ns"
MAX_OVERLAP_NS = 1_000_000
TELLTALE_COLUMNS = frozenset({"op_code", "op_type", "attributes", "global_call_count", DURATION})

_TENSOR_COLUMN = re.compile(r"(input_[0-3]|output_0)_([wzyx]|layout|datatype|memory)")
_NUMBER_COLUMNS = (
    DURATION,
    "op_to_op_latency_ns",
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
    cells: dict[str, str]  # of the first row that ran, under folded names
    a_grid: Grid | None = None  # where an op just before it left a sharded tensor like its first input
    durations_ns: list[float] = field(default_factory=list)
    calls: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # by device, trace and replay

    @property
    def is_matmul(self) -> bool:
        return _is_matmul(self.cells["op_code"])

    @property
    def duration_ns(self) -> float | None:
        return median(self.durations_ns) if self.durations_ns else None

    @property
    def total_ns(self) -> float:
        return self.count * (self.duration_ns or 0)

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
    grids: dict[tuple[str, ...], Grid | None] = {}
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
            if not op.calls:
                op.line, op.cells, op.a_grid = line, cells, grids.get(_looks(cells, "input_0"))
            op.calls[_run_of(cells)] += 1
            op.durations_ns += [] if _has_stale_start(cells, duration_ns) else [duration_ns]
        grids[_looks(cells, "output_0")] = _output_grid(cells["attributes"])
    return list(ops.values())


def number(cell: str) -> float:
    """A cell of one of the number columns; 0 if it holds none."""
    return float(cell) if re.fullmatch(r"[0-9]{1,19}(\.[0-9]+)?", cell) else 0


def _is_matmul(op_code: str) -> bool:
    return "matmul" in op_code.lower()


def _run_of(cells: dict[str, str]) -> tuple[str, str, str]:
    trace = cells.get("metal_trace_id", "")
    return (
        cells.get("device_id", ""),
        trace if trace[:1].isdigit() else "",
        cells.get("metal_trace_replay_session_id", ""),
    )


def _has_stale_start(cells: dict[str, str], duration_ns: float) -> bool:
    """Traced profiles can pair an op's end with the start of an earlier run, long before the previous op ended."""
    latency = cells["op_to_op_latency_ns"]
    return latency.startswith("-") and number(latency[1:]) > max(MAX_OVERLAP_NS, duration_ns / 2)


def _looks(cells: dict[str, str], tensor: str) -> tuple[str, ...]:
    return tuple(cells.get(f"{tensor}_{part}", "") for part in (*"wzyx", "memory"))


def _output_grid(attributes: str) -> Grid | None:
    """The cores of the op's sharded output, if they are recorded and are one rectangle from the corner."""
    spec = re.search(r"ShardSpec.grid=(.{0,200}?)shape=", attributes)
    corners = list(map(int, re.findall(r"[0-9]+", spec[1]))) if spec else []
    return Grid(corners[2] + 1, corners[3] + 1) if len(corners) == 4 and corners[:2] == [0, 0] else None
