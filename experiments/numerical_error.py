"""How well the formula and the emulator predict a matmul's error: `python -m experiments.numerical_error`.

Holds both against ttnn's runs on ttsim in ../shared/ttnn/numerics.csv, fits the formula's two constants to them, and
holds the formula against the emulator where there are no such runs. Rewrites docs/reference/rounding.md's table,
and exits with 1 if a target is missed. It takes about two minutes.
"""

import sys
from collections.abc import Sequence
from unittest import mock

import numpy as np
from scipy.optimize import least_squares

from cost_models.numerics import formula
from cost_models.numerics.arithmetic import arithmetic_of
from experiments.pages import ROOT, rewrite, table
from harness.rounding_runs import (
    SAME_BITS,
    RecordedRun,
    emulated,
    misses,
    on_normal_inputs,
    other_plans,
    predicted,
    recorded_runs,
)

RUNS = ROOT.parent / "shared/ttnn/numerics.csv"
MEDIAN_TARGET, TAIL_TARGET = 1.1, 1.4
OTHER_PLANS = 300


def fitted_constants(runs: Sequence[RecordedRun]) -> np.ndarray:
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
    rewrite("reference/rounding.md", "scores", f"{table(titles, scores)}\n\n{exact}")
    targets = (MEDIAN_TARGET, TAIL_TARGET)
    return int(
        any((np.percentile(row, (50, 95)) > targets).any() for row in (formula_misses, emulator_misses, other_misses))
    )


if __name__ == "__main__":
    sys.exit(main())
