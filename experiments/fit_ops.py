"""Fits the constants of small ops and collectives, and writes their scores: `python -m experiments.fit_ops [FOLDER]`.

FOLDER holds the public timings. Run it after `fit_model`, whose latencies these constants build on. It takes seconds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import polars as pl

from autotune.api.predict import predict
from autotune.results.calibration_files import save_calibration
from cost_models.cycles.calibration import SHIPPED, SHIPPED_PATH
from cost_models.cycles.constants import OF_COLLECTIVES, OF_PASSES, PRIORS, Constants
from cost_models.cycles.evidence import MOVE_WIDTH
from cost_models.fitting.samples import predicted_ns
from cost_models.fitting.solver import DOCUMENTED, Anchor, Array, fit_constants
from cost_models.ops.pricing import COLLECTIVE_WIDTH
from cost_models.vocabulary import ChipName
from experiments import op_timings
from experiments.op_timings import OpTiming
from experiments.pages import ROOT, rewrite, table

# Few models were profiled, and Wormhole's almost all are one. So the priors and the other chip count for more.
OP_PULL, OP_TIE = 0.3, 0.5
# The profiles of transformers: a title, the source of their small ops, and that of their matmuls
TRANSFORMERS = (
    ("Pairformer, Blackhole", "bh_bio_rowblock_fit", "trace_bh_bio_rowblock"),
    ("CLIP's text encoder, Blackhole", "bh64_clip", None),
    ("SegFormer of 2025, Wormhole", "wh_segformer_2025_02", "trace_wh_segformer_2025"),
    ("SegFormer of 2024, Wormhole", "wh_segformer_2024_10", "trace_wh_segformer_2024"),
)
ByChip = Mapping[ChipName, Constants]
percent = "{:.1%}".format


def from_priors(constants: ByChip, free: tuple[str, ...], anchor: Anchor = DOCUMENTED) -> Anchor:
    """The anchor of a fit that knows nothing of what these constants were fitted to before."""
    start = {
        chip: replace(own, **{name: getattr(PRIORS[chip], name) for name in free}) for chip, own in constants.items()
    }
    return anchor._replace(constants=start, free=free)


def fit(timings: Sequence[OpTiming], anchor: Anchor, *, without: str | None = None) -> ByChip:
    return fit_constants([each.sample for each in timings if each.is_fitted and each.model != without], anchor)


def held_out_ratios(timings: Sequence[OpTiming], anchor: Anchor) -> Array:
    """Predicted over measured, for each timing by constants that were fitted without its whole model."""
    samples, times_ns = [each.sample for each in timings], np.empty(len(timings))
    for model in dict.fromkeys(each.model for each in timings):
        own = np.array([each.model == model for each in timings])
        times_ns[own] = predicted_ns(samples, fit(timings, anchor, without=model))[own]
    return times_ns / [sample.duration_ns for sample in samples]


def scores(title: str, ratios: Array, width: float) -> tuple[object, ...]:
    errors = map(percent, np.quantile(np.abs(ratios - 1), (0.5, 0.9)))
    return title, len(ratios), *errors, percent(np.mean(np.abs(np.log(ratios)) <= width))


def transformer_totals(folder: Path, ops: Sequence[OpTiming], ratios: Array) -> list[tuple[str, ...]]:
    """The error of each profile's sum, for its small ops alone and then with its matmuls."""
    matmuls = pl.read_csv(folder / "timings.csv", infer_schema=False)
    rows = []
    for title, source, matmul_source in TRANSFORMERS:
        measured_ns = np.array([each.calls * each.sample.duration_ns * (each.source == source) for each in ops])
        sums = [(measured_ns @ ratios, measured_ns.sum())]
        if matmul_source:
            own = predict(matmuls.filter(source_id=matmul_source))
            calls = own["repeats"].cast(pl.Float64)
            predicted, measured = (calls.dot(own[name].cast(pl.Float64)) for name in ("predicted_ns", "duration_ns"))
            sums.append((sums[0][0] + predicted, sums[0][1] + measured))
        rows.append((title, *(f"{ours / theirs - 1:+.0%}" for ours, theirs in sums), "")[:3])
    return rows


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path), default=ROOT.parent / "shared/silicon")
def main(folder: Path) -> None:
    ops, moves = list(op_timings.profiled_ops(folder)), list(op_timings.moves(folder))
    small, collectives = [*ops, *moves, *op_timings.functions(folder)], list(op_timings.collectives(folder))
    of_ops = from_priors(SHIPPED.constants, OF_PASSES, DOCUMENTED._replace(pull=OP_PULL, tie=OP_TIE))
    of_collectives = from_priors(fit(small, of_ops), OF_COLLECTIVES)
    save_calibration(replace(SHIPPED, constants=fit(collectives, of_collectives)), SHIPPED_PATH, seed=0)

    op_ratios, move_ratios, _ = np.split(held_out_ratios(small, of_ops), np.cumsum((len(ops), len(moves))))
    rows = [
        scores("Small ops of ten profiles, each model left out", op_ratios, MOVE_WIDTH),
        scores("Moves, each model left out", move_ratios, MOVE_WIDTH),
        scores(
            "Collectives, each number of chips left out", held_out_ratios(collectives, of_collectives), COLLECTIVE_WIDTH
        ),
    ]
    titles = "", "Rows", "Median error", "90th percentile", "Inside the interval"
    rewrite("accuracy.md", "ops", table(titles, rows))
    titles = "Error of the sum", "Small ops", "With the matmuls"
    rewrite("reference/errors.md", "transformers", table(titles, transformer_totals(folder, ops, op_ratios)))


if __name__ == "__main__":
    main()
