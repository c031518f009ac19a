"""Reading the log of one run, ours or LOGOS's, and refusing one that does not show a pass."""

import re
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autotune.tables import columns
from autotune.tables.cells import parse_cells
from autotune.tables.rows import read_workload
from codegen.log_lines import parse_cfg, read_cfg_line
from cost_models.columns import Column, cells_of, stored
from cost_models.errors import InputError
from cost_models.problem.workload import Workload
from cost_models.vocabulary import ChipName, DataFormat, DeviceKind, Provenance, Timing

MAX_LOG_BYTES = 64 * 2**20
MAX_LINE_CHARS = 2000
MIN_FLOOR, MIN_BFP4_FLOOR = 0.97, 0.75  # no check of ours has a lower one; a bfp4 output may be cut three times
EXACT_FLOOR = 0.9999  # that of exact fp32 outputs, whose checksums must agree too

_MARKERS = (
    "LOGOS_TT_ENV",
    "AUTOTUNE_PROGRAM",
    "AUTOTUNE_RUN",
    "AUTOTUNE_WORKLOAD",
    "LOGOS_GRID",
    "LOGOS_MM_CFG",
    "AUTOTUNE_PLAN",
    "LOGOS_CHECKSUM",
    "AUTOTUNE_ELEMENTS",
    "AUTOTUNE_TIME",
    "LOGOS_MM_DEVICE_CYCLES",
    "LOGOS_MM_PASS",
)
_MARKED = re.compile(rf"\b({'|'.join(_MARKERS)})(?=[\s=]|$)")
_FAILURE = re.compile(r"\bLOGOS_MM_FAIL\b|\bLOGOS_GRID_MISMATCH\b|\[[0-9]{1,20}\] {1,9}ERROR:")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,30}[A-Za-z]")
_KNOB_OF_PASS_FIELD = {"fidelity": "fidelity", "fp32": "fp32_acc", "l1acc": "packer_l1_acc"}


_FACTS = (columns.COLUMNS["chip"], Column("device", DeviceKind, "What executed the program."), *columns.WORKLOAD)
_OUTCOME = tuple(Column(name, float, "") for name in ("pcc", "floor"))
_COUNTS = tuple(Column(name, int, "") for name in ("seed", "wrong", "LOGOS_MM_DEVICE_CYCLES"))


@dataclass(frozen=True, kw_only=True)
class Run:
    """What the log of a run that passed says."""

    chip: ChipName
    device: DeviceKind
    shape: str  # MxNxK, as LOGOS writes it
    dtype: str
    options: str  # the other workload columns that are not at their defaults
    stack: str  # bundle or ttnn
    strategy: str
    cfg: str
    fidelity: str
    fp32_acc: bool
    packer_l1_acc: bool
    pcc: float
    floor: float
    program_hash: str | None
    scaled_down_from: str | None  # the MxNxK that this smaller plan stands in for
    duration_ns: float | None
    timing: Timing | None
    calls_per_sync: int | None
    device_cycles: int | None
    provenance: Provenance
    seed: int | None
    excerpt: tuple[str, ...]
    stated: dict[str, Any]  # what the log left open, and the caller gave


def ledger_shape(workload: Workload) -> str:
    return f"{workload.m}x{workload.n}x{workload.k}"


def program_line(program_hash: str, *, scaled_down_from: Workload | None = None) -> str:
    """The line that ties a log to its sources. A program cannot print its own hash."""
    origin = f" scaled_down_from={ledger_shape(scaled_down_from)}" if scaled_down_from else ""
    return f"AUTOTUNE_PROGRAM sha256={program_hash}{origin}"


def read_run(log: str, asked: Mapping[str, object]) -> Run:
    """`asked` holds cells (workload columns, `chip`, `device`) that the log must agree with, or leaves open."""
    lines = _marked_lines(log)
    fields = {marker: _fields(line) for marker, line in lines.items()}
    is_bfp4 = {**asked, **fields.get("AUTOTUNE_WORKLOAD", {})}.get("out_dtype") == DataFormat.BFP4
    pcc, floor = _passing_correlation(lines, fields, MIN_BFP4_FLOOR if is_bfp4 else MIN_FLOOR)
    logged, wanted = _logged_facts(fields), parse_cells(_FACTS, asked)
    for name in wanted:
        if logged.get(name, wanted[name]) != wanted[name]:
            raise InputError(f"the run had {name} {stored(logged[name])}, where {stored(wanted[name])} was asked for")
    facts = wanted | logged
    if facts.get("device") is DeviceKind.MOCK:
        raise InputError("the run was on ttnn's mock device, which executes nothing; use a card or the simulator")
    if missing := [name for name in ("chip", "device", "m", "k", "n") if name not in facts]:
        raise InputError(f"the log does not give the run's {', '.join(missing)}; add --{' --'.join(missing)}")
    workload = read_workload(facts)
    cfg = read_cfg_line(lines["LOGOS_MM_CFG"])
    on_card = facts["device"] is DeviceKind.CARD
    time = parse_cells(columns.MEASUREMENT, fields.get("AUTOTUNE_TIME", {}) if on_card else {})
    if time.get("duration_ns", 1) <= 0:
        raise InputError(f"the log gives a time of {time['duration_ns']:g} ns, which no run takes")
    counts = parse_cells(_COUNTS, {name: text for line in fields.values() for name, text in line.items()})
    if counts.get("wrong"):
        raise InputError(f"the run did not pass: {lines.get('AUTOTUNE_ELEMENTS', 'it has wrong elements')}")
    return Run(
        chip=facts["chip"],
        device=facts["device"],
        **workload_fields(workload),
        stack="ttnn" if cfg.strategy.startswith("vendor") else "bundle",
        strategy=cfg.strategy,
        cfg=lines["LOGOS_MM_CFG"],
        pcc=pcc,
        floor=floor,
        program_hash=fields.get("AUTOTUNE_PROGRAM", {}).get("sha256"),
        scaled_down_from=fields.get("AUTOTUNE_PROGRAM", {}).get("scaled_down_from"),
        duration_ns=time.get("duration_ns"),
        timing=time.get("timing"),
        calls_per_sync=time.get("calls_per_sync"),
        device_cycles=counts.get("LOGOS_MM_DEVICE_CYCLES") if on_card else None,
        provenance=Provenance.MEASURED if on_card else Provenance.MODELED,
        seed=counts.get("seed"),
        excerpt=tuple(lines.values()),
        stated={name: stored(value) for name, value in wanted.items() if name not in logged},
    )


def workload_fields(workload: Workload) -> dict[str, Any]:
    """The fields of a Run that describe its workload."""
    return {
        "shape": ledger_shape(workload),
        "dtype": f"{workload.a_dtype} x {workload.b_dtype} -> {workload.out_dtype}",
        "options": _options(workload),
        **{name: getattr(workload, name) for name in _KNOB_OF_PASS_FIELD.values()},
    }


def logged_cells(excerpt: Sequence[str], stated: Mapping[str, object]) -> dict[str, object]:
    """A recorded run as a row of a table of timings."""
    log = "\n".join(excerpt)
    fields = {marker: _fields(line) for marker, line in _marked_lines(log).items()}
    run = {name: cell for name, cell in fields.get("AUTOTUNE_RUN", {}).items() if name in ("board", "ttnn_version")}
    return {**stated, **_logged_facts(fields), **parse_cfg(log), **run, **fields.get("AUTOTUNE_TIME", {})}


def _marked_lines(log: str) -> dict[str, str]:
    """A log's lines by their marker, single-spaced, and without any colours or prefix that were added."""
    lines: dict[str, str] = {}
    for line in _COLOUR.sub("", log).splitlines():
        if failure := _FAILURE.search(line):
            raise InputError(f"the run did not pass: {line[failure.start() :][:200].strip()}")
        if marked := _MARKED.search(line):
            marker, text = marked[1], " ".join(line[marked.start() :].split())
            if len(text) > MAX_LINE_CHARS:
                raise InputError(f"the {marker} line is longer than the limit of {MAX_LINE_CHARS:,} characters")
            if lines.setdefault(marker, text) != text:
                raise InputError(f"the log has different {marker} lines, so it is of several runs; give one at a time")
    return lines


def _fields(line: str) -> dict[str, str]:
    return dict(word.split("=", 1) for word in line.split() if "=" in word)


def _passing_correlation(
    lines: dict[str, str], fields: dict[str, dict[str, str]], least_floor: float
) -> tuple[float, float]:
    for marker in ("LOGOS_MM_PASS", "LOGOS_MM_CFG"):
        if marker not in lines:
            raise InputError(f"the log has no {marker} line; only the whole log of a run that passed is recorded")
    passed = fields["LOGOS_MM_PASS"]
    outcome = parse_cells(_OUTCOME, passed)
    if len(outcome) < len(_OUTCOME) or not passed.keys() >= _KNOB_OF_PASS_FIELD.keys():
        raise InputError(
            f"cannot read {reprlib.repr(lines['LOGOS_MM_PASS'])}; a pass gives fidelity, fp32, l1acc, pcc and floor"
        )
    if not least_floor <= outcome["floor"] <= outcome["pcc"] <= 1.001:
        raise InputError(
            f"the run did not pass: its pcc is {outcome['pcc']:g} and its floor {outcome['floor']:g}, "
            f"and a pass reaches a floor of at least {least_floor}"
        )
    checksums = re.fullmatch(r"LOGOS_CHECKSUM (-?[0-9]+) golden (-?[0-9]+)", lines.get("LOGOS_CHECKSUM", ""))
    if outcome["floor"] >= EXACT_FLOOR and checksums and int(checksums[1]) != int(checksums[2]):
        raise InputError(f"the run did not pass: {checksums[0]}")
    return outcome["pcc"], outcome["floor"]


def _logged_facts(fields: dict[str, dict[str, str]]) -> dict[str, Any]:
    """Several lines give the chip, the device and the knobs, and they must agree."""
    run = fields.get("AUTOTUNE_RUN", {})
    knobs = parse_cells(_FACTS, {knob: fields["LOGOS_MM_PASS"][name] for name, knob in _KNOB_OF_PASS_FIELD.items()})
    if len(knobs) < len(_KNOB_OF_PASS_FIELD):
        raise InputError("the LOGOS_MM_PASS line leaves fidelity, fp32 or l1acc empty")
    banner = {**fields["LOGOS_TT_ENV"], "device": DeviceKind.SIMULATOR} if "LOGOS_TT_ENV" in fields else {}
    facts: dict[str, Any] = {}
    for cells in (banner, run, fields.get("AUTOTUNE_WORKLOAD", {}), knobs):
        for name, value in parse_cells(_FACTS, cells).items():
            if facts.setdefault(name, value) != value:
                raise InputError(f"the run had {name} {stored(value)}, where its log began with {stored(facts[name])}")
    return facts


def _options(workload: Workload) -> str:
    shown = {"a_dtype", "b_dtype", "out_dtype", *_KNOB_OF_PASS_FIELD.values()}
    plain = cells_of(Workload(m=workload.m, k=workload.k, n=workload.n))
    differing = {name: cell for name, cell in cells_of(workload).items() if cell != plain[name]}
    return " ".join(f"{name}={cell}" for name, cell in differing.items() if name not in shown)
