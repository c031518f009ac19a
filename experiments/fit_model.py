"""Fits the shipped constants, and writes the figures of docs/accuracy.md: `python -m experiments.fit_model [FOLDER]`.

FOLDER holds the public timings and their scorer. It needs the `experiments` extra, and takes about four minutes.
Run `experiments.fit_ops` and `experiments.constants_page` after it.
"""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import polars as pl

from autotune.results.calibration_files import save_calibration
from cost_models.cycles import roofline_ns
from cost_models.cycles.calibration import SHIPPED_PATH, Calibration
from cost_models.cycles.constants import OF_REDUCTIONS, PRIORS, Constants
from cost_models.cycles.evidence import RISK_MARGIN
from cost_models.fitting.samples import Sample, predicted_ns
from cost_models.fitting.solver import DOCUMENTED, Anchor, Array, fit_constants
from cost_models.fitting.validation import held_out_fits, shape_folds
from cost_models.vocabulary import ChipName
from experiments.pages import ROOT, rewrite, table
from harness.rivals import gain_ratios, minimal_against_2d, range_scores
from harness.silicon import FILES, FROM_PRIORS, SILICON, HeldOut, Timings, claimed_gain
from harness.split_k import nearest_plan, read_kernels

PAGE, TABLES = "accuracy.md", "reference/errors.md"
UNOPENED = ("bio_qkv_1d_bh", "bio_rescore_1d_bh")  # the sources that had no part in choosing the mechanisms
MARGINS = (0, 0.25, 0.5, 1, 2)
CHIP_COLOURS = {ChipName.WORMHOLE: "#d95f02", ChipName.BLACKHOLE: "#1f6fb2"}
SCORES = {
    "median_error": "Median error",
    "p90_error": "90th percentile",
    "first_pick": "First pick",
    "worst_first_pick": "Worst first pick",
    "coverage": "Inside the interval",
}
ERRORS = ("Median error", "90th percentile")
percent = "{:.1%}".format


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


def write_scores(held_out: HeldOut, calibration: Calibration) -> None:
    timings, is_unopened = held_out.timings, pl.col("source_id").is_in(UNOPENED)
    unopened = timings.mask(is_unopened)
    without_both = fit_constants([timings.samples[place] for place in np.flatnonzero(~unopened)], FROM_PRIORS)
    sealed = HeldOut(timings, [*held_out.fits, (np.flatnonzero(unopened).tolist(), without_both)])
    rows = {
        "**Each whole source left out**": held_out.scores(),
        f"The same, on `{FILES[-1]}` alone": held_out.scores(pl.col("file") == FILES[-1]),
        f"Two sources that had no part in choosing the mechanisms ({unopened.sum()} rows)": sealed.scores(is_unopened),
        "Nothing left out: the shipped constants": timings.scores(predicted_ns(timings.samples, calibration.constants)),
        "A roofline": timings.scores([roofline_ns(each.case.workload, each.board) for each in timings.samples]),
    }
    cells = [(name, *(percent(own[n]) if n in own else "" for n in SCORES)) for name, own in rows.items()]
    sizes = len(timings.samples), len({each.shape for each in timings.samples}), len(held_out.fits)
    counts = "That is over {:,} timings of {} shapes from {} sources.".format(*sizes)
    rewrite(PAGE, "scores", f"{table(('', *SCORES.values()), cells)}\n\n{counts}")


def write_intervals(held_out: HeldOut, calibration: Calibration) -> None:
    cells = [
        (each["evidence"], each["rows"], *map(percent, (each["median"], each["p90"], each["coverage"])))
        for each in held_out.by_evidence()
    ]
    card = f"Nine in ten sources were shifted as a whole by less than {percent(max(calibration.card_widths.values()))}."
    rewrite(PAGE, "evidence", f"{table(('Evidence', 'Rows', *ERRORS, 'Inside the interval'), cells)}\n\n{card}")
    cells = [
        (title, f"±{scores.median_reach - 1:.0%}", percent(scores.held), percent(scores.sure_and_real))
        for title, same_family in (("Of one family", True), ("Of two families", False))
        for scores in [range_scores(held_out, same_family=same_family)]
    ]
    titles = "Two configs", "Usual range", "Inside the range", "Really faster, if the whole range is above 1x"
    rewrite(PAGE, "ranges", table(titles, cells))


def write_picks(held_out: HeldOut, calibration: Calibration) -> None:
    ratios = gain_ratios(held_out)
    ratios["Both"] = [ratio for own in ratios.values() for ratio in own]
    cells = [(name, len(own), f"{statistics.geometric_mean(own):.3f}") for name, own in ratios.items()]
    rewrite(TABLES, "curse", table(("The pick's gain over", "Workloads", "Predicted over measured"), cells))
    gains = [claimed_gain(winner, calibration) for winner in held_out.timings.sweep_winners()]
    median, most = percent(statistics.median(gains)), percent(max(gains))
    text = f"On those {len(gains)} rows, our best plan is predicted {median} faster in the median, and {most} at most."
    rewrite(TABLES, "gains", text)
    duels = minimal_against_2d(held_out)
    misses = [max(measured, 1 / measured) - 1 for measured, predicted in duels if (measured > 1) != (predicted > 1)]
    text = (
        f"The model names the faster in {len(duels) - len(misses)} of the {len(duels)} workloads where `minimal` and "
        f"2D differ by over 5%. Its worst miss costs {max(misses, default=0):.0%}."
    )
    rewrite(TABLES, "minimal", text)


def write_tables(held_out: HeldOut, calibration: Calibration) -> None:
    cells = [
        (f"`{family}` on {chip.title()}", each.rows, each.shapes, percent(each.median_error), percent(each.p90_error))
        for (chip, family), each in sorted(calibration.evidence.items())
    ]
    rewrite(TABLES, "families", table(("Family", "Rows", "Shapes", *ERRORS), cells))
    suites = held_out.timings.suites(held_out.times_ns)
    cells = [(f"`{each['suite']}`", each["rows"], percent(each["median"]), percent(each["p90"])) for each in suites]
    rewrite(TABLES, "suites", table(("Suite", "Rows", *ERRORS), cells))
    cells = []
    for margin in MARGINS:
        scores = held_out.timings.scores(
            [e.predicted_ns * e.risk ** (margin / RISK_MARGIN) for e in held_out.estimates]
        )
        title = f"**{margin}**" if margin == RISK_MARGIN else margin
        cells.append((title, f"{scores['first_pick']:.2%}", f"{scores['worst_first_pick']:.2%}"))
    rewrite(TABLES, "margins", table(("Margin", "First pick", "Worst first pick"), cells))


def reduction_anchor(constants: Mapping[ChipName, Constants]) -> Anchor[Constants]:
    """Frees the constants of split-K alone, from their priors."""
    start = {
        chip: replace(own, **{name: getattr(PRIORS[chip], name) for name in OF_REDUCTIONS})
        for chip, own in constants.items()
    }
    return DOCUMENTED._replace(constants=start, free=OF_REDUCTIONS)


def write_reduction(kernels: Sequence[Sample], anchor: Anchor[Constants]) -> None:
    errors = [
        abs(time_ns / kernels[place].duration_ns - 1)
        for places, constants in held_out_fits(kernels, shape_folds(kernels, 0), anchor)
        for place, time_ns in zip(places, predicted_ns(kernels, constants)[places], strict=True)
    ]
    cells = "Shapes left out", len(kernels), *map(percent, np.quantile(errors, (0.5, 0.9)))
    rewrite(TABLES, "reduction", table(("", "Rows", *ERRORS), [cells]))


def publish(held_out: HeldOut, folder: Path) -> None:
    timings = held_out.timings
    calibration = held_out.calibration(fit_constants(timings.samples, FROM_PRIORS))
    kernels = [nearest_plan(kernel, calibration) for kernel in read_kernels(folder)]
    anchor = reduction_anchor(calibration.constants)
    calibration = replace(calibration, constants=fit_constants(kernels, anchor))
    save_calibration(calibration, SHIPPED_PATH, seed=0)
    write_scores(held_out, calibration)
    write_intervals(held_out, calibration)
    write_picks(held_out, calibration)
    write_tables(held_out, calibration)
    write_reduction(kernels, anchor)
    plot(timings, held_out.times_ns, ROOT / "docs/images/accuracy.png")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path), default=SILICON)
def main(folder: Path) -> None:
    timings = Timings(folder)
    publish(HeldOut.of(timings, timings.sources), folder)


if __name__ == "__main__":
    main()
