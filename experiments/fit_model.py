"""Regenerates the shipped constants, docs/accuracy.md and its plot: `python experiments/fit_model.py [FOLDER]`.

FOLDER holds the public timings, timings.csv, and their scorer, score.py. Needs the `experiments` extra.
"""

import contextlib
import io
import runpy
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import polars as pl
from jinja2 import StrictUndefined, Template

from autotune.api.calibrate import read_samples
from autotune.readers.inputs import load_listing
from autotune.store.calibration_files import save_calibration
from autotune.support.files import write_text
from cost_models.cycles import estimate, roofline_ns
from cost_models.cycles.calibration import ENOUGH_SHAPES, SHIPPED_PATH, Calibration
from cost_models.cycles.constants import ABOUT, PRIORS, TIMINGS
from cost_models.evaluation import score
from cost_models.families import case_of
from cost_models.fitting.samples import Sample, predicted_ns
from cost_models.fitting.solver import DOCUMENTED, Array
from cost_models.fitting.validation import Fit, fit_calibration, held_out_fits
from cost_models.space.choices import choices
from cost_models.space.limits import Limits
from cost_models.vocabulary import ChipName

ROOT = Path(__file__).resolve().parents[1]
SEEDS = range(5)  # the first deals the folds that the shipped intervals come from
BLIND_PULL = 0.05  # half the usual, as such priors say less
CHIP_COLOURS = {ChipName.WORMHOLE: "#d95f02", ChipName.BLACKHOLE: "#1f6fb2"}


class Timings:
    """The public timings, and their own scorer."""

    def __init__(self, folder: Path) -> None:
        listing = load_listing(folder / "timings.csv")
        self.table = listing.table
        self.samples, unusable = read_samples(listing, {})
        if unusable:
            raise click.ClickException(f"{unusable[0].place} of the timings: {unusable[0].reason}")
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

    def ranked_groups(self, chip: ChipName) -> int:
        configs = self.table.filter(pl.col("family") != "auto", chip=str(chip))["group_id"].value_counts()
        return int((configs["count"] >= self._scorer["MIN_GROUP"]).sum())

    def sweep_winners(self) -> list[Sample]:
        """The rows that were the fastest of a sweep on a card."""
        won = (self.table["source_id"] == "llama_sweep_bh") & self.table["note"].str.contains("fastest")
        return [self.samples[place] for place in won.arg_true()]


def blind_held_out_ns(samples: Sequence[Sample]) -> Array:
    """Cross-validated times when each prior that was read off the timings is only the middle of its bounds."""
    middles = {
        name: statistics.geometric_mean(about.bounds) for name, about in ABOUT.items() if about.source == TIMINGS
    }
    priors = {chip: replace(constants, **middles) for chip, constants in PRIORS.items()}
    times_ns = np.empty(len(samples))
    for places, constants in held_out_fits(samples, DOCUMENTED._replace(constants=priors, pull=BLIND_PULL)):
        times_ns[places] = predicted_ns([samples[place] for place in places], constants)
    return times_ns


def claimed_gain(winner: Sample, calibration: Calibration) -> float:
    """How much faster than a real sweep's winner our best plan of its family, within its grid, is predicted to be."""
    workload, board = winner.workload, winner.board.with_overrides(device_grid=(winner.plan.grid_x, winner.plan.grid_y))
    space = choices(workload, board, Limits(families=(winner.plan.family,)))
    ours_ns = min(
        score(case_of(workload, board, plans), calibration).min() for choice in space for plans in choice.plans()
    )
    return estimate(case_of(workload, board, winner.plan), calibration).predicted_ns / float(ours_ns) - 1


def coverage(timings: Timings, calibration: Calibration, times_ns: Array) -> float:
    """The share of rows that lie within their interval, with every shape weighing the same."""
    inside = defaultdict(list)
    for sample, time_ns in zip(timings.samples, times_ns, strict=True):
        low, high, _ = calibration.interval(*sample.pair, frozenset())
        inside[sample.shape].append(low <= sample.duration_ns / time_ns <= high)
    return statistics.fmean(map(statistics.fmean, inside.values()))


def plot(timings: Timings, times_ns: Array, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.4), layout="constrained")
    times, errors = figure.subplots(1, 2)
    measured_us, predicted_us = timings.measured_ns / 1000, times_ns / 1000
    for chip, colour in reversed(CHIP_COLOURS.items()):
        own = np.array([sample.board.chip.name is chip for sample in timings.samples])
        style = {"s": 9, "alpha": 0.55, "linewidths": 0, "color": colour, "label": f"{chip.title()} ({own.sum():,})"}
        times.scatter(measured_us[own], predicted_us[own], **style)
        errors.scatter(measured_us[own], 100 * (predicted_us / measured_us - 1)[own], **style)
    times.axline((1, 1), (10, 10), color="0.3", linewidth=0.6, zorder=0)
    times.set(xscale="log", yscale="log", xlabel="measured (µs)", ylabel="predicted (µs)")
    times.legend(frameon=False, markerscale=2)
    errors.axhspan(-10, 10, color="0.92", zorder=0)
    errors.set(xscale="log", xlabel="measured (µs)", ylabel="error of the prediction (%); the band is ±10%")
    figure.suptitle("Each timing, predicted by constants fitted without its shape")
    figure.savefig(path, dpi=110, metadata={"Software": None})


def page(timings: Timings, fits: Sequence[Fit]) -> str:
    calibration, held_out_ns = fits[0].calibration, fits[0].held_out_ns
    gains = [claimed_gain(winner, calibration) for winner in timings.sweep_winners()]
    text = Path(__file__).with_name("accuracy.md.j2").read_text(encoding="utf-8")
    template = Template(text, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    return template.render(
        percent="{:.1%}".format,
        rows=len(timings.samples),
        shapes=len({sample.shape for sample in timings.samples}),
        calibration=calibration,
        about=ABOUT,
        enough_shapes=ENOUGH_SHAPES,
        roofline=timings.scores([roofline_ns(sample.workload, sample.board) for sample in timings.samples]),
        folds=[timings.scores(fit.held_out_ns) for fit in fits],
        blind=timings.scores(blind_held_out_ns(timings.samples)),
        in_sample=timings.scores(predicted_ns(timings.samples, calibration.constants)),
        chips={
            chip: timings.scores(held_out_ns, pl.col("chip") == str(chip)) | {"groups": timings.ranked_groups(chip)}
            for chip in ChipName
        },
        suites=timings.suites(held_out_ns),
        coverage=coverage(timings, calibration, fits[1].held_out_ns),
        gains={"rows": len(gains), "median": statistics.median(gains), "most": max(gains)},
    )


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path), default=ROOT.parent / "shared/silicon")
def main(folder: Path) -> None:
    timings = Timings(folder)
    fits = [fit_calibration(timings.samples, None, seed=seed) for seed in SEEDS]
    save_calibration(fits[0].calibration, SHIPPED_PATH, seed=SEEDS[0])
    write_text(ROOT / "docs/accuracy.md", page(timings, fits))
    plot(timings, fits[0].held_out_ns, ROOT / "docs/images/accuracy.png")
    for seed, fit in zip(SEEDS, fits, strict=True):
        print(f"folds {seed}:", *(f"{name} {value:.1%}" for name, value in timings.scores(fit.held_out_ns).items()))


if __name__ == "__main__":
    main()
