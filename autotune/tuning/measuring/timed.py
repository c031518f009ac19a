"""Reading what cards have timed: folders of `measure`, tables of timings, and ledgers."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from autotune.readers.inputs import Source, load_listing
from autotune.results.ledger.logs import logged_cells
from autotune.results.ledger.records import row_problem
from autotune.results.ledger.store import is_ledger, read_contents
from autotune.results.run_folder import TIMINGS_FILE
from autotune.tables.rows import Row, read_row
from autotune.tables.timed import TimedPlan
from autotune.tuning.measuring.trials import Status
from cost_models.cycles.calibration import Calibration
from cost_models.cycles.pipeline import Timer, timed_ns
from cost_models.errors import InputError
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import BOARDS, Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import DeviceKind, Family, Provenance

HOST_BOUND = 1.1  # a time this near that of an empty kernel shows the host's pace, and not the kernel's
_LONG_KERNEL_NS = 1e9

Cells = Mapping[str, object]


def read_timed_plans(
    sources: Iterable[Source], calibration: Calibration, notify: Callable[[str], None] | None = None
) -> tuple[TimedPlan, ...]:
    """The timed plans in those sources.

    Only passes on a card count. A plan that was timed several times gets the median.
    """
    found: dict[tuple[Workload, Board, Plan | None], list[tuple[float, str]]] = {}
    for source in sources:
        name = str(source) if isinstance(source, Path | str) else "the table"
        for place, cells in _timed_rows(source, name, notify):
            try:
                row = read_row(cells)
                if kernel_ns := _kernel_ns(row, calibration):
                    found.setdefault((row.workload, row.board, _plan(row)), []).append((kernel_ns, name))
            except InputError as error:
                raise InputError(f"{place} of {name}: {error}") from None
    return tuple(
        TimedPlan(
            workload=workload,
            board=board,
            plan=plan,
            kernel_ns=statistics.median(kernel_ns for kernel_ns, _ in times),
            source=times[0][1],
        )
        for (workload, board, plan), times in found.items()
    )


def _timed_rows(source: Source, name: str, notify: Callable[[str], None] | None) -> Iterator[tuple[str, Cells]]:
    if isinstance(source, Path | str):
        if Path(source).is_dir():
            source, notify = Path(source, TIMINGS_FILE), None  # its other columns are our own
            if not source.is_file():
                raise InputError(
                    f"{name} has no {TIMINGS_FILE}; give the --out folder of an `autotune measure` that ended"
                )
        elif is_ledger(Path(source)):
            yield from _ledger_rows(Path(source))
            return
    listing = load_listing(source)
    if "duration_ns" not in listing.table.columns:
        raise InputError(
            f"{name} has no duration_ns column; give a table of timings, a ledger or a folder of `measure`"
        )
    if notify:
        for note in listing.notes:
            notify(f"{name}: {note}")
    for place, cells in zip(listing.places, listing.table.iter_rows(named=True), strict=True):
        if cells["duration_ns"] is not None and _is_pass_on_a_card(cells):
            yield place, cells


def _is_pass_on_a_card(cells: Cells) -> bool:
    """A table that says nothing of it is taken at its word."""
    status, device, provenance = (str(cells.get(name)).strip().lower() for name in ("status", "device", "provenance"))
    has_failed = status in set(Status) - {Status.PASSED}
    is_estimate = provenance in (Provenance.MODELED, Provenance.DERIVED)
    return not (has_failed or is_estimate or device in (DeviceKind.SIMULATOR, DeviceKind.MOCK))


def _ledger_rows(ledger: Path) -> Iterator[tuple[str, Cells]]:
    """A log that names no board counts for each one with its chip and grid."""
    for line, row in read_contents(ledger).rows.items():
        if problem := row_problem(row):
            raise InputError(f"line {line} of {ledger} cannot be trusted: {problem}; take it out")
        if row["device"] == DeviceKind.CARD and row["duration_ns"]:
            cells = logged_cells(row["excerpt"], row["stated"])
            alike = [
                name
                for name, board in BOARDS.items()
                if (board.chip.name, board.grid) == (row["chip"], cells.get("device_grid"))
            ]
            for board in [cells.get("board")] if "board" in cells or not alike else alike:
                yield f"line {line}", cells | {"board": board}


def _plan(row: Row) -> Plan | None:
    is_default = row.plan_cells.get("family", Family.AUTO) is Family.AUTO and row.plan_cells.keys() <= {"family"}
    return None if is_default else row.case().plan


def _kernel_ns(row: Row, calibration: Calibration) -> float | None:
    if row.duration_ns is None:
        return None
    if row.duration_ns <= 0:
        raise InputError(f"duration_ns is {row.duration_ns:g}; give a positive time, or empty the cell")
    timer = Timer.of(row.timing, row.calls_per_sync)
    constants = calibration.constants[row.board.chip.name]
    if row.duration_ns < HOST_BOUND * timed_ns(0.0, timer, constants):
        return None
    return row.duration_ns - float(timed_ns(_LONG_KERNEL_NS, timer, constants) - _LONG_KERNEL_NS)
