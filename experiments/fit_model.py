"""Regenerates the shipped constants, and the figures of docs/accuracy.md: `python -m experiments.fit_model [FOLDER]`.

FOLDER holds the public timings and their scorer. It needs the `experiments` extra, and takes about five minutes.
"""

import statistics
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import starmap
from pathlib import Path

import click
import numpy as np

from autotune.results.calibration_files import save_calibration
from cost_models.cycles import estimate, roofline_ns
from cost_models.cycles.calibration import SHIPPED, SHIPPED_PATH, Calibration
from cost_models.cycles.constants import (
    ABOUT,
    OF_COLLECTIVES,
    OF_PASSES,
    OF_REDUCTIONS,
    PRIORS,
    TIMINGS,
    About,
    Constants,
)
from cost_models.cycles.evidence import RISK_MARGIN
from cost_models.evaluation import score
from cost_models.families import case_of
from cost_models.fitting.samples import Sample, Samples, predicted_ns
from cost_models.fitting.solver import DOCUMENTED, Array, fit_constants
from cost_models.fitting.validation import calibration_of, shape_folds
from cost_models.space.choices import choices
from cost_models.space.limits import Limits
from cost_models.vocabulary import ChipName
from experiments.accuracy_scores import SILICON, HeldOut, Timings
from experiments.pages import ROOT, rewrite, table
from experiments.split_k import nearest_plan, read_kernels

SEEDS = range(3)  # the first deals the folds that the shipped intervals come from
BLIND_PULL = 0.05  # half the usual, as such priors say less
MARGINS = (0, 0.125, 0.25, 0.5, 1, 2)
CHIP_COLOURS = {ChipName.WORMHOLE: "#d95f02", ChipName.BLACKHOLE: "#1f6fb2"}
SCORES = {
    "median_error": "Median error",
    "p90_error": "90th percentile",
    "first_pick": "First pick",
    "worst_first_pick": "Worst first pick",
    "best_of_3": "Best of three",
    "coverage": "Inside the interval",
}
ByChip = Mapping[ChipName, Constants]
percent = "{:.1%}".format


class Extra:
    """Timings with constants of their own, which are fitted after the matmuls'."""

    def __init__(self, samples: Samples, start: ByChip, free: tuple[str, ...], fitted: Sequence[bool]) -> None:
        self.samples, self.fitted = samples, fitted
        self.anchor = DOCUMENTED._replace(constants=start, free=free)

    def fit(self, allowed: Sequence[bool] | Array | bool = True) -> dict[ChipName, Constants]:
        return fit_constants(
            [self.samples[i] for i in np.flatnonzero(np.logical_and(self.fitted, allowed))], self.anchor
        )

    def held_out_ratios(self, folds: Sequence[Hashable]) -> Array:
        """Predicted over measured."""
        times_ns = np.empty(len(self.samples))
        for fold in dict.fromkeys(folds):
            own = np.array([each == fold for each in folds])
            times_ns[own] = predicted_ns(self.samples, self.fit(~own))[own]
        return times_ns / [sample.duration_ns for sample in self.samples]


def blind(timings: Timings) -> HeldOut:
    """With each prior that was read off the timings at only the middle of its bounds."""
    middles = {name: statistics.geometric_mean(each.bounds) for name, each in ABOUT.items() if each.source == TIMINGS}
    priors = {chip: replace(constants, **middles) for chip, constants in PRIORS.items()}
    anchor = DOCUMENTED._replace(constants=priors, pull=BLIND_PULL)
    return HeldOut.of(timings, shape_folds(timings.samples, SEEDS[0]), anchor)


def claimed_gain(winner: Sample, calibration: Calibration) -> float:
    """How much faster than a real sweep's winner our best plan of its family, within its grid, is predicted to be."""
    workload, plan = winner.case.workload, winner.case.plan
    board = winner.board.with_overrides(device_grid=f"{plan.grid_x}x{plan.grid_y}")
    space = choices(workload, board, Limits(families=(plan.family,)))
    ours_ns = min(score(choice.case(plans), calibration).min() for choice in space for plans in choice.plans())
    return estimate(case_of(workload, board, plan), calibration).predicted_ns / float(ours_ns) - 1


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
    figure.suptitle("Each timing, predicted by constants fitted without its source")
    figure.savefig(path, dpi=110, metadata={"Software": None})


def write(marker: str, text: str) -> None:
    rewrite("accuracy.md", marker, text)


def write_scores(timings: Timings, calibration: Calibration, by_shape: Sequence[HeldOut], by_source: HeldOut) -> None:
    deals = [each.scores() for each in by_shape]
    rows = {
        "**Each whole source left out**": by_source.scores(),
        f"Shapes left out: the mean of {len(deals)} deals": {n: statistics.fmean(d[n] for d in deals) for n in SCORES},
        "Shapes left out, with no prior read off the timings": blind(timings).scores(),
        "Nothing left out: the shipped constants": timings.scores(predicted_ns(timings.samples, calibration.constants)),
        "A roofline": timings.scores([roofline_ns(each.case.workload, each.board) for each in timings.samples]),
    }
    cells = [(name, *(percent(own[n]) if n in own else "" for n in SCORES)) for name, own in rows.items()]
    sizes = len(timings.samples), len({each.shape for each in timings.samples}), len(by_source.fits)
    counts = "That is over {:,} timings of {} shapes from {} sources".format(*sizes)
    write("scores", f"{table(('', *SCORES.values()), cells)}\n\n{counts}, for calibration `{calibration.identity}`.")
    suites = zip(timings.suites(by_source.times_ns), timings.suites(by_shape[0].times_ns), strict=True)
    cells = [(f"`{a['suite']}`", a["rows"], *map(percent, (a["median"], a["p90"], b["median"]))) for a, b in suites]
    write("suites", table(("Suite", "Rows", "Median error", "90th percentile", "Median, shapes left out"), cells))


def write_evidence(timings: Timings, calibration: Calibration, by_shape: HeldOut, by_source: HeldOut) -> None:
    cells = [
        (e["evidence"], e["rows"], *map(percent, (e["median"], e["p90"], e["coverage"])))
        for e in by_source.by_evidence()
    ]
    write("evidence", table(("Evidence", "Rows", "Median error", "90th percentile", "Inside the interval"), cells))
    cells = [
        (f"`{family}` on {chip.title()}", each.rows, each.shapes, percent(each.median_error), percent(each.p90_error))
        for (chip, family), each in sorted(calibration.evidence.items())
    ]
    write("families", table(("Family", "Rows", "Shapes", "Median error", "90th percentile"), cells))
    cells = [
        (
            f"**{margin}**" if margin == RISK_MARGIN else margin,
            *(
                f"{each.picks(margin)[name]:.2%}"
                for each in (by_source, by_shape)
                for name in ("first_pick", "worst_first_pick")
            ),
        )
        for margin in MARGINS
    ]
    write(
        "margins",
        table(("Margin", "First pick, sources left out", "Worst", "First pick, shapes left out", "Worst"), cells),
    )
    alike, unlike = (percent(by_source.speedup_coverage(same_family=same)) for same in (True, False))
    write(
        "ranges", f"The range held {alike} of the measured ratios within one family, and {unlike} of those between two."
    )
    gains = [claimed_gain(winner, calibration) for winner in timings.sweep_winners()]
    write(
        "gains",
        f"On those {len(gains)} rows, our best plan is predicted {percent(statistics.median(gains))} faster in the "
        f"median, and {percent(max(gains))} at most.",
    )


def write_extras(splits: Extra) -> None:
    def cells(name: str, extra: Extra, ratios: Array) -> tuple[object, ...]:
        return name, len(extra.samples), *map(percent, np.quantile(np.abs(ratios - 1), (0.5, 0.9)))

    def by_shape(extra: Extra) -> Array:
        return np.concatenate([extra.held_out_ratios(shape_folds(extra.samples, seed)) for seed in SEEDS])

    titles = "", "Rows", "Median error", "90th percentile"
    write("reduction", table(titles, [cells("Shapes left out", splits, by_shape(splits))]))


def write_constants(constants: ByChip) -> None:
    def cells(name: str, about: About) -> tuple[str, ...]:
        fitted = ", ".join(f"{getattr(own, name):g}" for own in constants.values())
        priors, bounds = "{:g}, {:g}".format(*about.priors), "{:g} to {:g}".format(*about.bounds)
        return f"`{name}`: {about.meaning}", about.unit, fitted, priors, bounds, about.source

    titles = "Constant", "Unit", "Fitted", "Prior", "Bounds", "The prior is from"
    write("constants", table(titles, starmap(cells, ABOUT.items())))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path), default=SILICON)
def main(folder: Path) -> None:
    timings = Timings(folder)
    samples = timings.samples
    first = HeldOut.of(timings, shape_folds(samples, SEEDS[0]))
    calibration = calibration_of(samples, fit_constants(samples, DOCUMENTED), first.times_ns)
    of_ops = {
        chip: replace(own, **{name: getattr(SHIPPED.constants[chip], name) for name in (*OF_PASSES, *OF_COLLECTIVES)})
        for chip, own in calibration.constants.items()
    }  # experiments/fit_ops.py fits those
    kernels = [nearest_plan(kernel, calibration) for kernel in read_kernels(folder)]
    splits = Extra(kernels, of_ops, OF_REDUCTIONS, [True] * len(kernels))
    calibration = replace(calibration, constants=splits.fit())
    save_calibration(calibration, SHIPPED_PATH, seed=SEEDS[0])
    write_constants(calibration.constants)
    write_extras(splits)

    by_shape = [first, *(HeldOut.of(timings, shape_folds(samples, seed)) for seed in SEEDS[1:])]
    by_source = HeldOut.of(timings, timings.table["source_id"].to_list(), residuals_ns=first.times_ns)
    write_scores(timings, calibration, by_shape, by_source)
    write_evidence(timings, calibration, first, by_source)
    plot(timings, by_source.times_ns, ROOT / "docs/images/accuracy.png")


if __name__ == "__main__":
    main()
