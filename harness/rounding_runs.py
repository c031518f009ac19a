"""ttnn's recorded errors, and seeded plans with what those runs lack, to hold the error model against."""

import csv
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from autotune.tables.rows import read_row
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.numerics import formula
from cost_models.numerics.arithmetic import arithmetic_of
from cost_models.numerics.emulator import emulate
from cost_models.numerics.samples import Accuracy, Samples, emulated_accuracy
from cost_models.plans.blocking import divisors
from cost_models.vocabulary import DataFormat, Fidelity

SAME_BITS = 1.00001  # the file gives six figures


class RecordedRun(NamedTuple):
    case: Case
    seed: int
    accuracy: Accuracy


def recorded_runs(path: Path) -> list[RecordedRun]:
    one_core = {"family": "mcast_2d", "grid_x": 1, "grid_y": 1}
    with path.open() as file:
        return [
            RecordedRun(
                read_row(row | one_core).case(), int(row["seed"]), Accuracy(float(row["error"]), float(row["pcc"]))
            )
            for row in csv.DictReader(file)
        ]


def emulated(run: RecordedRun) -> Accuracy:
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
    draw, k = np.random.default_rng(1).standard_normal, 32 * case.workload.k_tiles
    return emulated_accuracy(case, Samples(draw((patches, 16, k)), draw((patches, k, 16))))
