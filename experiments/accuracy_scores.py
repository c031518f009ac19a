"""The public timings, and how well the model does on those that a fit left out."""

import contextlib
import io
import itertools
import runpy
import statistics
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import click
import numpy as np
import polars as pl

from autotune.api.calibrate import read_samples
from autotune.readers.inputs import load_listing
from cost_models.cycles import Estimate, estimate, speedup_range
from cost_models.cycles.calibration import Calibration
from cost_models.cycles.constants import Constants
from cost_models.cycles.evidence import RISK_MARGIN
from cost_models.fitting.samples import Sample, predicted_ns
from cost_models.fitting.solver import DOCUMENTED, Anchor, Array
from cost_models.fitting.validation import calibration_of, held_out_fits
from cost_models.vocabulary import ChipName
from experiments.pages import ROOT

SILICON = ROOT.parent / "shared/silicon"
FILES = ("timings.csv", "more_timings.csv")
NEAR_BEST = 1.5  # a speed-up is of a plan that might be picked, so one of each pair is within this of the best


class Timings:
    """Both files, and their own scorer."""

    def __init__(self, folder: Path) -> None:
        listings = [load_listing(folder / name) for name in FILES]
        tables = (each.table.with_columns(file=pl.lit(name)) for name, each in zip(FILES, listings, strict=True))
        self.table, self.samples = pl.concat(tables, how="diagonal"), list[Sample]()
        for listing in listings:
            samples, unusable = read_samples(listing, {})
            if unusable:
                raise click.ClickException(f"{unusable[0].place} of the timings: {unusable[0].reason}")
            self.samples += samples
        self.measured_ns = np.array([sample.duration_ns for sample in self.samples])
        self._scorer = runpy.run_path(str(folder / "score.py"))

    def scores(self, times_ns: Sequence[float] | Array, where: pl.Expr | None = None) -> dict[str, float]:
        table = self.table.select(
            "suite", "group_id", pl.col("family") != "auto", measured=self.measured_ns, predicted=np.array(times_ns)
        ).filter(True if where is None else self.table.select(where).to_series())
        with contextlib.redirect_stdout(io.StringIO()):
            return self._scorer["score"]([self._scorer["Row"](*row) for row in table.iter_rows()])

    def suites(self, times_ns: Array) -> list[dict[str, Any]]:
        errors = self.table.select("suite", error=np.abs(times_ns / self.measured_ns - 1))
        p90 = pl.col("error").quantile(0.9, "higher")
        return errors.group_by("suite").agg(rows=pl.len(), median=pl.median("error"), p90=p90).sort("suite").to_dicts()

    @cached_property
    def groups(self) -> list[list[int]]:
        """The places of each workload's timings."""
        return self.table.with_row_index().group_by("group_id", maintain_order=True).agg("index")["index"].to_list()

    def sweep_winners(self) -> list[Sample]:
        """The rows that were the fastest of a sweep on a card."""
        won = (self.table["source_id"] == "llama_sweep_bh") & self.table["note"].str.contains("fastest")
        return [self.samples[place] for place in won.arg_true()]


@dataclass(frozen=True)
class HeldOut:
    """Each timing, as predicted by a calibration that has not seen its fold."""

    timings: Timings
    fits: Sequence[tuple[list[int], dict[ChipName, Constants]]]
    residuals_ns: Array | None = None  # the held-out times that set the intervals, if they are not its own

    @classmethod
    def of(
        cls,
        timings: Timings,
        folds: Sequence[Hashable],
        anchor: Anchor = DOCUMENTED,
        residuals_ns: Array | None = None,
    ) -> "HeldOut":
        return cls(timings, list(held_out_fits(timings.samples, folds, anchor)), residuals_ns)

    @cached_property
    def times_ns(self) -> Array:
        times_ns = np.empty(len(self.timings.samples))
        for places, constants in self.fits:
            times_ns[places] = predicted_ns([self.timings.samples[place] for place in places], constants)
        return times_ns

    @cached_property
    def estimates(self) -> list[Estimate]:
        """A fold's intervals and evidence come from the other folds alone."""
        samples, found = self.timings.samples, {}
        residuals_ns = self.times_ns if self.residuals_ns is None else self.residuals_ns
        for places, constants in self.fits:
            others = np.setdiff1d(np.arange(len(samples)), places)
            calibration = calibration_of([samples[place] for place in others], constants, residuals_ns[others])
            found |= {place: estimate_of(samples[place], calibration) for place in places}
        return [found[place] for place in range(len(samples))]

    @cached_property
    def inside(self) -> list[bool]:
        pairs = zip(self.estimates, self.timings.measured_ns, strict=True)
        return [bool(each.low_ns <= time_ns <= each.high_ns) for each, time_ns in pairs]

    def scores(self) -> dict[str, float]:
        return self.timings.scores(self.times_ns) | {"coverage": statistics.fmean(self.inside)}

    def by_evidence(self) -> list[dict[str, Any]]:
        errors = np.abs(self.times_ns / self.timings.measured_ns - 1)
        rows = pl.DataFrame({"evidence": [str(e.evidence) for e in self.estimates], "e": errors, "in": self.inside})
        figures = {"median": pl.median("e"), "p90": pl.quantile("e", 0.9), "coverage": pl.mean("in")}
        return rows.group_by("evidence").agg(rows=pl.len(), **figures).sort("median").to_dicts()

    def picks(self, margin: float, where: pl.Expr | None = None) -> dict[str, float]:
        """The scores when plans are ranked with that margin in place of the shipped one."""
        return self.timings.scores([e.predicted_ns * e.risk ** (margin / RISK_MARGIN) for e in self.estimates], where)

    def speedup_coverage(self, *, same_family: bool) -> float:
        """The share of measured ratios of two plans that lie in their range. Every workload weighs the same."""
        samples, measured_ns, shares = self.timings.samples, self.timings.measured_ns, []
        for group in self.timings.groups:
            picks = [place for place in group if measured_ns[place] <= NEAR_BEST * measured_ns[group].min()]
            inside = [
                low <= measured_ns[baseline] / measured_ns[pick] <= high
                for baseline, pick in itertools.product(group[:: 1 + len(group) // 10], picks[:: 1 + len(picks) // 10])
                if (samples[baseline].pair == samples[pick].pair) == same_family
                and samples[baseline].case.plan != samples[pick].case.plan
                for low, high in [speedup_range(self.estimates[baseline], self.estimates[pick])]
            ]
            shares += [statistics.fmean(inside)] if inside else []
        return statistics.fmean(shares)


def estimate_of(sample: Sample, calibration: Calibration) -> Estimate:
    return estimate(sample.case, calibration, timing=sample.timing, calls_per_sync=sample.calls_per_sync)
