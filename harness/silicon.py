"""The public timings of matmuls, and fits that leave some of them out."""

import contextlib
import io
import runpy
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from autotune.api.calibrate import read_samples
from autotune.readers.inputs import load_listing
from cost_models.cycles import Estimate, estimate
from cost_models.cycles.calibration import SHIPPED, Calibration
from cost_models.cycles.constants import OF_REDUCTIONS, PRIORS, Constants
from cost_models.errors import InputError
from cost_models.evaluation import score
from cost_models.families import case_of
from cost_models.fitting.samples import Sample, predicted_ns
from cost_models.fitting.solver import DOCUMENTED, Array
from cost_models.fitting.validation import calibration_of, held_out_fits
from cost_models.fitting.widths import places_by, width_among_sources
from cost_models.space.choices import choices
from cost_models.space.limits import Limits
from cost_models.vocabulary import ChipName

SILICON = Path(__file__).resolve().parents[2] / "shared/silicon"
FILES = ("timings.csv", "more_timings.csv", "third_timings.csv")

# Other timings fit the constants of small ops, collectives and split-K, so those keep their shipped values
_FREE = tuple(name for name in DOCUMENTED.free if name not in OF_REDUCTIONS)
FROM_PRIORS = DOCUMENTED._replace(
    constants={
        chip: replace(SHIPPED.constants[chip], **{name: getattr(priors, name) for name in _FREE})
        for chip, priors in PRIORS.items()
    },
    free=_FREE,
)


class Timings:
    """All the files as one table, and the scorer that comes with them."""

    def __init__(self, folder: Path) -> None:
        listings = [load_listing(folder / name) for name in FILES]
        tables = (each.table.with_columns(file=pl.lit(name)) for name, each in zip(FILES, listings, strict=True))
        self.table, self.samples = pl.concat(tables, how="diagonal"), list[Sample]()
        for listing in listings:
            samples, unusable = read_samples(listing, {})
            if unusable:
                raise InputError(f"{unusable[0].place} of the timings: {unusable[0].reason}")
            self.samples += [replace(a, source=b) for a, b in zip(samples, listing.table["source_id"], strict=True)]
        self.sources = [sample.source for sample in self.samples]
        self.measured_ns = np.array([sample.duration_ns for sample in self.samples])
        self._scorer = runpy.run_path(str(folder / "score.py"))

    def scores(self, times_ns: Sequence[float] | Array, where: pl.Expr | None = None) -> dict[str, float]:
        table = self.table.select(
            "suite", "group_id", pl.col("family") != "auto", measured=self.measured_ns, predicted=np.array(times_ns)
        ).filter(self.mask(where))
        with contextlib.redirect_stdout(io.StringIO()):
            return self._scorer["score"]([self._scorer["Row"](*row) for row in table.iter_rows()])

    def mask(self, where: pl.Expr | None) -> np.ndarray:
        return np.full(len(self.samples), True) if where is None else self.table.select(where).to_series().to_numpy()

    def suites(self, times_ns: Array) -> list[dict[str, Any]]:
        errors = self.table.select("suite", error=np.abs(times_ns / self.measured_ns - 1))
        p90 = pl.col("error").quantile(0.9, "higher")
        return errors.group_by("suite").agg(rows=pl.len(), median=pl.median("error"), p90=p90).sort("suite").to_dicts()

    @cached_property
    def groups(self) -> list[list[int]]:
        """The places of each workload's timings."""
        return list(places_by(self.table["group_id"]).values())

    def sweep_winners(self) -> list[Sample]:
        """The rows that were the fastest of a sweep on a card."""
        won = (self.table["source_id"] == "llama_sweep_bh") & self.table["note"].str.contains("fastest")
        return [self.samples[place] for place in won.arg_true()]


@dataclass(frozen=True)
class HeldOut:
    """Each timing, as predicted by a calibration that has not seen its fold."""

    timings: Timings
    fits: Sequence[tuple[list[int], dict[ChipName, Constants]]]

    @classmethod
    def of(cls, timings: Timings, folds: Sequence[Hashable]) -> "HeldOut":
        return cls(timings, list(held_out_fits(timings.samples, folds, FROM_PRIORS)))

    @cached_property
    def times_ns(self) -> Array:
        times_ns = np.empty(len(self.timings.samples))
        for places, constants in self.fits:
            times_ns[places] = predicted_ns([self.timings.samples[place] for place in places], constants)
        return times_ns

    def calibration(self, constants: dict[ChipName, Constants], *, without: Sequence[int] = ()) -> Calibration:
        """Those constants, with the evidence and the widths that the other timings' held-out errors give."""
        others = np.setdiff1d(np.arange(len(self.timings.samples)), without)
        samples, times_ns = [self.timings.samples[place] for place in others], self.times_ns[others]
        card_widths = dict.fromkeys(ChipName, width_among_sources(samples, times_ns))
        return calibration_of(samples, constants, times_ns, card_widths)

    @cached_property
    def estimates(self) -> list[Estimate]:
        """A fold's intervals and evidence come from the other folds alone."""
        samples, found = self.timings.samples, {}
        for places, constants in self.fits:
            calibration = self.calibration(constants, without=places)
            found |= {place: estimate_of(samples[place], calibration) for place in places}
        return [found[place] for place in range(len(samples))]

    @cached_property
    def inside(self) -> np.ndarray:
        pairs = zip(self.estimates, self.timings.measured_ns, strict=True)
        return np.array([each.low_ns <= time_ns <= each.high_ns for each, time_ns in pairs])

    def scores(self, where: pl.Expr | None = None) -> dict[str, float]:
        return self.timings.scores(self.times_ns, where) | {"coverage": self.inside[self.timings.mask(where)].mean()}

    def by_evidence(self) -> list[dict[str, Any]]:
        errors = np.abs(self.times_ns / self.timings.measured_ns - 1)
        rows = pl.DataFrame({"evidence": [str(e.evidence) for e in self.estimates], "e": errors, "in": self.inside})
        figures = {"median": pl.median("e"), "p90": pl.quantile("e", 0.9), "coverage": pl.mean("in")}
        return rows.group_by("evidence").agg(rows=pl.len(), **figures).sort("rows", descending=True).to_dicts()


def estimate_of(sample: Sample, calibration: Calibration) -> Estimate:
    return estimate(sample.case, calibration, timing=sample.timing, calls_per_sync=sample.calls_per_sync)


def claimed_gain(winner: Sample, calibration: Calibration) -> float:
    """How much faster than a real sweep's winner our best plan of its family, within its grid, is predicted to be."""
    workload, plan = winner.case.workload, winner.case.plan
    board = winner.board.with_overrides(device_grid=f"{plan.grid_x}x{plan.grid_y}")
    space = choices(workload, board, Limits(families=(plan.family,)))
    ours_ns = min(score(choice.case(plans), calibration).min() for choice in space for plans in choice.plans())
    return estimate(case_of(workload, board, plan), calibration).predicted_ns / float(ours_ns) - 1
