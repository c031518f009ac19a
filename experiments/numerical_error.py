"""How well the formula and the emulator predict a matmul's error: `python -m experiments.numerical_error`.

Holds both against ttnn's runs on ttsim in ../shared/ttnn/numerics.csv, fits the formula's two constants to them, and
holds the formula against the emulator where there are no such runs. Rewrites the table in docs/numerics.md, and exits
with 1 if a target is missed. It takes about two minutes.
"""

import csv
import random
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy.optimize import least_squares

from autotune.tables.rows import read_row
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.numerics import formula
from cost_models.numerics.arithmetic import arithmetic_of
from cost_models.numerics.emulator import emulate
from cost_models.numerics.samples import Accuracy, Samples, emulated_accuracy
from cost_models.plans.blocking import divisors
from cost_models.vocabulary import DataFormat, Fidelity
from experiments.pages import ROOT, rewrite, table

RUNS = ROOT.parent / "shared/ttnn/numerics.csv"
MEDIAN_TARGET, TAIL_TARGET = 1.1, 1.4
SAME_BITS = 1.00001  # the file gives six figures
OTHER_PLANS = 300


class Run(NamedTuple):
    case: Case
    seed: int
    accuracy: Accuracy


def recorded_runs(path: Path) -> list[Run]:
    one_core = {"family": "mcast_2d", "grid_x": 1, "grid_y": 1}
    with path.open() as file:
        return [
            Run(read_row(row | one_core).case(), int(row["seed"]), Accuracy(float(row["error"]), float(row["pcc"])))
            for row in csv.DictReader(file)
        ]


def emulated(run: Run) -> Accuracy:
    """On the run's own inputs."""
    workload, draw = run.case.workload, np.random.default_rng(run.seed).standard_normal
    a, b = (
        draw(shape).astype(np.float32).astype(float) for shape in ((workload.m, workload.k), (workload.k, workload.n))
    )
    return Accuracy.of(emulate(arithmetic_of(run.case), a, b), a @ b)


def predicted(case: Case) -> Accuracy:
    moments = formula.moments_of(arithmetic_of(case))
    return Accuracy(moments.error, moments.pcc)


def misses(found: Sequence[float], right: Sequence[float]) -> np.ndarray:
    """The factor by which each is off, up or down."""
    return np.exp(np.abs(np.log(np.divide(found, right))))


def other_plans(count: int, k_tiles: Sequence[int] = (1, 3, 12, 40, 96, 256)) -> Iterator[Case]:
    """With what the runs lack: other families, a bias, transposes, fp32 inputs, conversions and old releases."""
    pick = random.Random(0).choice
    for _ in range(count):
        tiles, family = pick(k_tiles), pick(("mcast_2d", "mcast_2d", "minimal", "multicore", "custom"))
        cells = {name: pick([*DataFormat, DataFormat.BF16]) for name in ("a_dtype", "b_dtype", "out_dtype")}
        cells |= {name: pick((0, 1)) for name in ("fp32_acc", "packer_l1_acc", "bias")}
        cells |= {name: pick((0, 0, family != "minimal")) for name in ("transpose_a", "transpose_b")}
        cells |= {"m": 64, "k": 32 * tiles, "n": 64, "fidelity": pick(list(Fidelity)), "family": family}
        cells |= {"in0_block_w": pick(divisors(tiles)), "ttnn_version": pick((None, None, "0.68.0"))}
        case = read_row(cells).case()
        given = replace(case.workload, **pick(({}, {}, {"b_dtype": "bf16"}, {"a_dtype": "bf16"})))
        yield case_of(case.workload, case.board, case.plan, given)


def on_normal_inputs(case: Case, patches: int = 8) -> Accuracy:
    draw, k = np.random.default_rng(1).standard_normal, case.workload.k
    return emulated_accuracy(case, Samples(draw((patches, 16, k)), draw((patches, k, 16))))


def fitted_constants(runs: Sequence[Run]) -> np.ndarray:
    def residuals(logs: np.ndarray) -> np.ndarray:
        half_lost, half_tied = np.exp(logs)
        with mock.patch.multiple(formula, HALF_LOST=half_lost, HALF_TIED=half_tied):
            moments = [formula.moments_of.__wrapped__(arithmetic_of(run.case)) for run in runs]
        return np.log([each.error / run.accuracy.error for each, run in zip(moments, runs, strict=True)])

    return np.exp(least_squares(residuals, np.log([0.1, 0.1])).x)


def main() -> int:
    runs, others = recorded_runs(RUNS), list(other_plans(OTHER_PLANS))
    print("Fitted HALF_LOST, HALF_TIED:", fitted_constants(runs), "shipped:", formula.HALF_LOST, formula.HALF_TIED)
    errors, pccs = np.transpose([run.accuracy for run in runs])
    by_formula = np.transpose([predicted(run.case) for run in runs])
    rows = {
        f"The formula's error, against {len(runs)} runs of ttnn": misses(by_formula[0], errors),
        "The formula's 1 − PCC, against those runs": misses(1 - by_formula[1], 1 - pccs),  # noqa: RUF001
        "The emulator's error, against those runs": misses([emulated(run).error for run in runs], errors),
        f"The formula's error, against the emulator on {len(others)} other plans": misses(
            [predicted(case).error for case in others], [on_normal_inputs(case).error for case in others]
        ),
    }
    formula_misses, _, emulator_misses, other_misses = rows.values()
    scores = [(name, *(f"{x:.3f}" for x in np.percentile(row, (50, 95, 100)))) for name, row in rows.items()]
    exact = f"The emulator gives all six recorded figures of the error in {(emulator_misses < SAME_BITS).sum()} runs."
    titles = ("Off by a factor of", "Median", "95th percentile", "Worst")
    rewrite("numerics.md", "scores", f"{table(titles, scores)}\n\n{exact}")
    targets = (MEDIAN_TARGET, TAIL_TARGET)
    return int(
        any((np.percentile(row, (50, 95)) > targets).any() for row in (formula_misses, emulator_misses, other_misses))
    )


if __name__ == "__main__":
    sys.exit(main())
