"""Tenstorrent's timed split-K kernels, and our plans that are most like them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from autotune.tables.rows import read_row
from cost_models.cycles.calibration import Calibration
from cost_models.evaluation import score
from cost_models.fitting.samples import Sample
from cost_models.plans.arrays import ceil_div
from cost_models.space.choice import Choice
from cost_models.space.choices import choices
from cost_models.space.limits import Limits
from cost_models.vocabulary import Family, Target, Timing


def read_kernels(folder: Path) -> list[dict[str, Any]]:
    return pl.read_csv(folder / "split_k.csv").drop("subblock_h", "subblock_w").to_dicts()


def nearest_plan(kernel: Mapping[str, Any], calibration: Calibration) -> Sample:
    """Our plan that cuts the work most like the kernel. The kernel's blocks are a sweep's best, and so are ours."""
    row = read_row(kernel)
    beside_banks = kernel["m_slices"] is not None

    def distance(choice: Choice) -> tuple[int, ...]:
        split = choice.split
        rows = ceil_div(row.workload.m_tiles, split.heights[0].per_core)
        cores = (split.workers_per_bank - kernel["n_slices"], rows - kernel["m_slices"]) if beside_banks else ()
        return tuple(map(abs, (split.k_splits - kernel["k_slices"], *cores)))

    space = list(choices(row.workload, row.board, Limits(target=Target.METALIUM, families=(Family.CUSTOM,))))
    least = min(map(distance, space))
    batches = [(each, plans) for each in space if distance(each) == least for plans in each.plans()]
    times_ns = [score(choice.case(plans), calibration) for choice, plans in batches]
    (choice, plans), own_ns = min(zip(batches, times_ns, strict=True), key=lambda pair: pair[1].min())
    return Sample(
        case=choice.case(plans.plan(int(own_ns.argmin()))),
        duration_ns=kernel["duration_ns"],
        timing=Timing.DEVICE_KERNEL if beside_banks else Timing.HOST_TRACE,  # those times include the firmware's
    )
