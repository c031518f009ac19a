"""Our split-K plans against Tenstorrent's measured kernels: `python experiments/split_k.py [FOLDER]`.

FOLDER holds split_k.csv. Prints the error of the price of each kernel's nearest plan, and how our best plan for the
same placement compares on the Blackhole shapes that take over 20 µs.
"""

import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
import polars as pl

import autotune
from autotune.tables.rows import read_row
from cost_models.cycles.calibration import SHIPPED
from cost_models.defaults.completion import completed_case
from cost_models.fitting.samples import Sample, predicted_ns
from cost_models.plans.arrays import ceil_div
from cost_models.vocabulary import ChipName, Timing

SILICON = Path(__file__).resolve().parents[2] / "shared/silicon"
PLAN_COLUMNS = ("k_slices", "n_slices", "m_slices", "m_block", "k_block", "n_block", "subblock_h", "subblock_w")
LONG_NS = 20_000


def read_kernels(folder: Path) -> list[dict[str, Any]]:
    return pl.read_csv(folder / "split_k.csv").to_dicts()


def nearest_plan(kernel: Mapping[str, Any]) -> Sample:
    """Ours with the same slices of K and the same K block. Beside the banks, it has the same cores too."""
    row = read_row({name: cell for name, cell in kernel.items() if name not in PLAN_COLUMNS} | {"family": "custom"})
    plan = {**row.plan_cells, "k_splits": kernel["k_slices"], "in0_block_w": kernel["k_block"] or 4}
    beside_banks = kernel["m_slices"] is not None
    if beside_banks:
        plan["workers_per_bank"] = kernel["n_slices"]
        plan["per_core_m"] = ceil_div(row.workload.m_tiles, kernel["m_slices"])
    return Sample(
        case=completed_case(row.workload, row.board, plan),
        duration_ns=kernel["duration_ns"],
        timing=Timing.DEVICE_KERNEL if beside_banks else Timing.HOST_TRACE,  # those times include the firmware's
    )


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path), default=SILICON)
def main(folder: Path) -> None:
    samples = [nearest_plan(kernel) for kernel in read_kernels(folder)]
    times_ns = predicted_ns(samples, SHIPPED.constants)
    errors = [abs(time_ns / sample.duration_ns - 1) for sample, time_ns in zip(samples, times_ns, strict=True)]
    print(f"nearest plans: median error {statistics.median(errors):.1%} on {len(errors)} rows")
    ratios = []
    for sample in samples:
        workload, board = sample.case.workload, sample.board
        if board.chip.name is ChipName.BLACKHOLE and sample.duration_ns > LONG_NS:
            best = autotune.run(workload, board=board, target="metalium").best
            ratios.append(best.predicted_ns / sample.duration_ns)
            shape = f"{workload.m}x{workload.k}x{workload.n}"
            print(f"{shape:>16} {workload.b_memory:18} {best.plan.family} / {best.plan.k_splits:<2} {ratios[-1]:.2f}")
    print(
        f"our best over the vendor's time, on {len(ratios)} shapes: geometric mean "
        f"{statistics.geometric_mean(ratios):.3f}, least {min(ratios):.2f}, most {max(ratios):.2f}"
    )


if __name__ == "__main__":
    main()
