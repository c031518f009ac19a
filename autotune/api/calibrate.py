"""`calibrate`: refit the model to a table of timings."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from autotune.model.listing import Listing, Unusable
from autotune.readers.inputs import load_listing, naming_cells
from autotune.readers.profiler.window import AFTER_LAST_SIGNPOST, Window
from autotune.results.calibration_files import load_calibration, save_calibration
from autotune.search.settings import MAX_SEED
from autotune.support.files import refuse_overwriting
from autotune.support.units import duration
from autotune.tables.cells import parse_cell
from autotune.tables.kinds import kind_of
from autotune.tables.rows import read_row, with_defaults
from cost_models.columns import Column
from cost_models.cycles import roofline_ns
from cost_models.cycles.calibration import Calibration, Evidence
from cost_models.errors import InputError
from cost_models.fitting.samples import Sample, predicted_ns
from cost_models.fitting.validation import evidence_by_pair, evidence_of, fit_calibration
from cost_models.problem.hardware import Board
from cost_models.versions import FORMAT_VERSION
from cost_models.vocabulary import ChipName, Family, Provenance, whole_number

MAX_TIMINGS = 20_000
FROM_A_CARD = (Provenance.MEASURED, Provenance.PUBLISHED)
_CONTRADICTED = Column("guess_contradicted", bool, "Set by the reader of profiles.")


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Errors on the same timings: of the starting constants, and of a refit that had not seen the timing's shape."""

    before: Evidence
    after: Evidence


@dataclass(frozen=True, kw_only=True)
class Calibrated:
    """What `calibrate` found. Pass `calibration` to any command."""

    calibration: Calibration
    start: Calibration
    seed: int
    overall: Comparison
    by_pair: Mapping[tuple[ChipName, Family], Comparison]
    unusable: tuple[Unusable, ...]
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        pairs = [{"chip": chip, "family": family, **asdict(each)} for (chip, family), each in self.by_pair.items()]
        return {
            "format_version": FORMAT_VERSION,
            "calibration": self.calibration.identity,
            "started_from": self.start.identity,
            "seed": self.seed,
            **asdict(self.overall),
            "families": pairs,
            "unusable": [each._asdict() for each in self.unusable],
            "notes": list(self.notes),
        }


def calibrate(
    table: pl.DataFrame | Path | str,
    *,
    out: Path | str | None = None,
    board: Board | Path | str | None = None,
    defaults: Mapping[str, object] | None = None,
    window: Window = AFTER_LAST_SIGNPOST,
    calibration: Calibration | Path | str | None = None,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Calibrated:
    """Refit `calibration`, by default the shipped one, to the rows' `duration_ns`, and save it as `out`.

    `table` may be a profiler's CSV, of which `window` chooses a part. `board` serves the rows that name none, and
    `defaults` fill other empty cells.
    """
    start = load_calibration(calibration)
    seed = whole_number(seed, "seed", 0, MAX_SEED)
    if out is not None:
        _check_out(Path(out), table)
    device = {**(defaults or {}), **naming_cells(board)}
    listing = load_listing(table, cells=device, window=window)
    samples, unusable = read_samples(listing, device)
    if not samples:
        cause = f"{unusable[0].place}: {unusable[0].reason}" if unusable else "it has no rows"
        raise InputError(f"the table has no timing to calibrate on; {cause}")
    fit = fit_calibration(samples, start, seed=seed, progress=progress)
    if out is not None:
        save_calibration(fit.calibration, Path(out), seed=seed)
    before_ns = predicted_ns(samples, start.constants)
    before, after = evidence_by_pair(samples, before_ns), evidence_by_pair(samples, fit.held_out_ns)
    return Calibrated(
        calibration=fit.calibration,
        start=start,
        seed=seed,
        overall=Comparison(before=evidence_of(samples, before_ns), after=evidence_of(samples, fit.held_out_ns)),
        by_pair={pair: Comparison(before=before[pair], after=after[pair]) for pair in sorted(before)},
        unusable=unusable,
        notes=listing.notes,
    )


def _check_out(out: Path, table: pl.DataFrame | Path | str) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder; name the file to write, such as {out / 'calibration.json'}")
    refuse_overwriting(out, table)


def read_samples(listing: Listing, device: Mapping[str, object]) -> tuple[list[Sample], tuple[Unusable, ...]]:
    """The rows that can be fitted to, in order, and why each other row cannot. `device` fills empty device cells."""
    if listing.table.height > MAX_TIMINGS:
        raise InputError(
            f"the table has {listing.table.height:,} rows; calibrate on a sample of at most {MAX_TIMINGS:,}"
        )
    samples, unusable = [], list(listing.unusable)
    for place, cells in zip(listing.places, listing.table.iter_rows(named=True), strict=True):
        try:
            if kind_of(cells):
                raise InputError("it is no matmul, and calibrate fits matmuls only")
            samples.append(_sample(with_defaults(cells, device)))
        except InputError as error:
            unusable.append(Unusable(place, str(cells.get("name") or ""), str(error)))
    return samples, tuple(unusable)


def _sample(cells: Mapping[str, object]) -> Sample:
    label = str(cells.get("provenance") or "").strip()
    if label and label.lower() not in FROM_A_CARD:
        raise InputError(f"its provenance is {label[:40]}, and only a measured or published time is from a card")
    if parse_cell(_CONTRADICTED, cells.get(_CONTRADICTED.name)):
        raise InputError("its config was not recorded, and ttnn's default would use another number of cores")
    row = read_row(cells)
    if row.duration_ns is None:
        raise InputError("it has no duration_ns")
    least_ns = roofline_ns(row.workload, row.board)
    if row.duration_ns < least_ns:
        raise InputError(
            f"duration_ns is {row.duration_ns:g}, but {row.board.name} needs at least {duration(least_ns)}; "
            "check the unit, the board and the formats"
        )
    return Sample(
        case=row.case(),
        duration_ns=row.duration_ns,
        timing=row.timing,
        calls_per_sync=row.calls_per_sync,
    )
