"""The ops of a profiler file, with repeats merged into calls per model run."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import fmean, median

from autotune.readers.profiler.stale import ProfileRow, with_true_shapes
from autotune.readers.profiler.tensors import Shard, looks, output_shard, tensors_in
from autotune.readers.profiler.window import Span, Window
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
_BLOCK_COLUMNS = ("math_fidelity", "inner_dim_block_size", "output_subblock_h", "output_subblock_w")
_ONE_FUNCTION = re.compile(r"'op_chain': '(?:(?!UnaryOpType)[^'])*UnaryOpType::(\w+)((?:(?!UnaryOpType)[^'])*)'")
_SPANS_CHIPS = re.compile(r"AllGather|ReduceScatter|_RS")
_DECIDING_ATTRIBUTE = re.compile(
    r"(?:OpType|NormType|Topology)::\w+|shape=\W[0-9; ]+|'(?:dims?|use_multicore|ring_size|num_links|is_causal"
    r"|sliding_window_size|chunk_start_idx|program_config|compute_kernel_config)': '[^']*'"
)
_DEVICE_PREFIX = re.compile(r"^DEV_\d+_")


@dataclass(kw_only=True)
class ProfiledOp:
    """All the rows that are the same op on the same tensors."""

    line: int
    cells: dict[str, str]  # of the first row that ran, under folded names
    a_grid: Grid | None = None  # where an op just before it left a sharded tensor like its first input
    followed_by: str | None = None  # the function that the next op applied to its output
    has_rounded_cycles: bool = False
    shards: dict[str, Shard] = field(default_factory=dict)  # by tensor, where they are known
    durations_ns: dict[tuple[str, bool], list[float]] = field(default_factory=dict)  # by device, and whether traced
    calls: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # by device, trace and run of that trace

    @property
    def is_matmul(self) -> bool:
        return _is_matmul(self.cells["op_code"])

    @property
    def available_cores(self) -> int:
        return int(number(self.cells["available_worker_core_count"]))

    @property
    def duration_ns(self) -> float | None:
        """One call on the slowest chip, in a trace if it ran in one. Only the mean keeps the sum of unlike calls."""
        is_traced = any(traced for _, traced in self.durations_ns)
        chips = [each for (_, traced), each in self.durations_ns.items() if traced == is_traced]
        return max((median(each) if self.is_matmul else fmean(each) for each in chips), default=None)

    @property
    def repeats(self) -> int:
        """The rows that have a usable time."""
        return sum(map(len, self.durations_ns.values()))

    @property
    def total_ns(self) -> float:
        return self.count * (self.duration_ns or 0)

    @property
    def count(self) -> int:
        """Calls on the busiest chip in one run of each trace. Where there are traces, untraced calls are warm-up."""
        per_run: dict[tuple[str, str], int] = {}
        for (device, trace, _), calls in self.calls.items():
            per_run[device, trace] = max(calls, per_run.get((device, trace), 0))
        is_traced = any(trace for _, trace in per_run)
        per_device: Counter[str] = Counter()
        for (device, trace), calls in per_run.items():
            per_device[device] += calls if trace or not is_traced else 0
        return max(per_device.values(), default=0)


def is_profile(header: tuple[str, ...] | list[str]) -> bool:
    return "op_code" in (names := set(map(fold, header))) and "m" not in names


def merged_ops(sheet: Sheet, window: Window) -> tuple[list[ProfiledOp], tuple[str, ...]]:
    """The distinct ops in the window, in order of first appearance, and a note on the window.

    Host ops have no time, and get no calls.
    """
    names = [fold(name).removesuffix("_pad_logical") for name in sheet.header]
    if missing := [name for name in ("attributes", DURATION, "input_0_x") if name not in names]:
        raise InputError(
            f"{sheet.source} has no {missing[0].upper()} column; "
            "give the profiler's own ops_perf_results*.csv, or the table of ops that `tt-perf-report --csv` writes"
        )
    tensors = [name for name in names if _TENSOR_COLUMN.fullmatch(name)]
    span, marks = _surveyed(sheet, names, window)
    ops: dict[tuple[str, ...], ProfiledOp] = {}
    grids: dict[tuple[str, ...], Grid | None] = {}
    shards: dict[tuple[str, ...], Shard] = {}  # of the latest tensor that looked so
    last_matmuls: dict[str, ProfiledOp] = {}  # by device, until an op other than the sum with a bias has run
    for line, cells in with_true_shapes(_op_rows(sheet, names, span)):
        cycles = [cells.get(f"device_fw_{end}_cycle", "") for end in ("start", "end")]
        for name in _NUMBER_COLUMNS:
            where = f"{sheet.source}, line {line}: {name.upper()}"
            cells[name] = plain_number(cells.get(name, ""), marks=marks, is_whole=True, where=where)
        key = (cells["op_code"], *_settings(cells), *(_DEVICE_PREFIX.sub("", cells[name]) for name in tensors))
        op = ops.setdefault(key, ProfiledOp(line=line, cells=cells))
        op.has_rounded_cycles |= _are_rounded(cycles)
        _follow(last_matmuls, op, cells)
        if duration_ns := number(cells[DURATION]):
            if not op.calls:
                op.line = line
                op.cells = cells
                op.a_grid = grids.get(looks(cells, "input_0"))
                op.shards = _shards_of(cells, shards)
            op.calls[run := _run_of(cells)] += 1
            if not _has_stale_start(cells, duration_ns):
                op.durations_ns.setdefault((run[0], bool(run[1])), []).append(duration_ns)
        grids[looks(cells, "output_0")] = _output_grid(cells["attributes"])
        if "output_0" in op.shards:
            shards[looks(cells, "output_0")] = op.shards["output_0"]
    return sorted(ops.values(), key=lambda op: op.line), span.notes


def _op_rows(sheet: Sheet, names: list[str], span: Span) -> Iterator[ProfileRow]:
    for line, row in sheet.rows():
        cells = dict(zip(names, row, strict=True))
        is_total = not cells["op_code"] or fold(cells["op_code"]) in TOTALS_LABELS  # its label may be in any column
        if span.after < line < span.before and not (is_total or _is_signpost(cells)):
            yield line, cells


def _settings(cells: dict[str, str]) -> list[str]:
    """What tells calls on the same tensors apart. Other attributes differ from chip to chip, or from call to call."""
    if _is_matmul(cells["op_code"]) and not _SPANS_CHIPS.search(cells["op_code"]):
        return [cells.get(name, "") for name in ("attributes", "available_worker_core_count", *_BLOCK_COLUMNS)]
    return _deciding(cells["attributes"])


@lru_cache(maxsize=1024)
def _deciding(attributes: str) -> list[str]:
    return _DECIDING_ATTRIBUTE.findall(attributes)


def _shards_of(cells: dict[str, str], earlier: Mapping[tuple[str, ...], Shard]) -> dict[str, Shard]:
    """A profile records only an output's shards. An input has those of the op that made it, or else the output's."""
    known = dict(earlier)
    if own := output_shard(cells["attributes"]):
        known.setdefault(looks(cells, "output_0"), own)
    names = (*tensors_in(cells, "input"), *tensors_in(cells, "output"))
    found = {name: known[looks(cells, name)] for name in names if looks(cells, name) in known}
    return found | ({"output_0": own} if own else {})


def _surveyed(sheet: Sheet, names: list[str], window: Window) -> tuple[Span, str]:
    """The lines that count, and the marks that may be the file's decimal mark."""
    numbers = [name for name in names if name in _NUMBER_COLUMNS or re.fullmatch(r"(in|out)put_\d_[wzyx]", name)]
    signposts = {}
    matmul_lines = []
    spelled: set[str] = set()
    for line, row in sheet.rows():
        cells = dict(zip(names, row, strict=True))
        if _is_signpost(cells):
            signposts[line] = cells["op_code"]
        elif _is_matmul(cells["op_code"]):
            matmul_lines.append(line)
        if sheet.separator != "," and len(spelled) < 10_000:
            spelled.update(cells[name] for name in numbers if not cells[name].isdigit())
    if not matmul_lines:
        raise InputError(f"{sheet.source} is a profile without a matmul; profile a run that has some")
    has_dotted_thousands = any(re.fullmatch(r"[0-9]{1,3}\.(?!000)[0-9]{3}", cell) for cell in spelled)  # all are whole
    marks = "," if has_dotted_thousands else decimal_marks(spelled, separator=sheet.separator)
    return window.span(signposts, matmul_lines), marks


def _is_signpost(cells: dict[str, str]) -> bool:
    return cells.get("op_type", "").lower() == "signpost"


def _are_rounded(cycles: list[str]) -> bool:
    """A spreadsheet keeps six digits of a long integer: `1.23457E+12`, or 1234570000000 once it is saved again."""
    shortened = (re.fullmatch(r"[0-9](?:[.,]([0-9]*))?[eE]\+?([0-9]{1,2})", cell) for cell in cycles)
    return any(each and len(each[1] or "") < int(each[2]) for each in shortened) or all(
        re.fullmatch(r"[0-9]{6}0{5,}", re.sub(r"\D", "", cell)) for cell in cycles
    )


def _follow(last_matmuls: dict[str, ProfiledOp], op: ProfiledOp, cells: dict[str, str]) -> None:
    """ttnn may run a call's activation as the next op, and record nothing of it in the matmul's row."""
    device = cells.get("device_id", "")
    matmul = last_matmuls.pop(device, None)
    if op.is_matmul:
        last_matmuls[device] = op
    elif matmul and looks(cells, "input_0")[:4] == looks(matmul.cells, "output_0")[:4]:
        if function := _ONE_FUNCTION.search(cells["attributes"]):
            is_approximate = function[1] == "GELU" and re.search(r"[{\[]1", function[2])
            matmul.followed_by = matmul.followed_by or ("gelu_approx" if is_approximate else function[1].lower())
        elif "BinaryOpType::ADD" in cells["attributes"] and re.match(r"1$|.*\[1\]", cells.get("input_1_y", "")):
            last_matmuls[device] = matmul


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


def _output_grid(attributes: str) -> Grid | None:
    """The cores of the op's sharded output, if they are recorded and are one rectangle from the corner."""
    spec = re.search(r"ShardSpec.grid=(.{0,200}?)shape=", attributes)
    corners = list(map(int, re.findall(r"[0-9]+", spec[1]))) if spec else []
    return Grid(corners[2] + 1, corners[3] + 1) if len(corners) == 4 and corners[:2] == [0, 0] else None
