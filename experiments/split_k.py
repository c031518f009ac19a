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

from autotune.search.settings import SearchSettings
from autotune.search.tuning import tune
from autotune.tables.rows import read_row
from cost_models.cycles.calibration import SHIPPED, Calibration
from cost_models.evaluation import score
from cost_models.fitting.samples import Sample, predicted_ns
from cost_models.plans.arrays import ceil_div
from cost_models.space.choice import Choice
from cost_models.space.choices import choices
from cost_models.space.limits import Limits
from cost_models.vocabulary import ChipName, Family, Target, Timing

SILICON = Path(__file__).resolve().parents[2] / "shared/silicon"
LONG_NS = 20_000


def read_kernels(folder: Path) -> list[dict[str, Any]]:
    return pl.read_csv(folder / "split_k.csv").drop("subblock_h", "subblock_w").to_dicts()


def nearest_plan(kernel: Mapping[str, Any], calibration: Calibration) -> Sample:
    """Ours that cuts the work most like the kernel. Its blocks are the best of a sweep, and so are ours."""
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


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path), default=SILICON)
def main(folder: Path) -> None:
    samples = [nearest_plan(kernel, SHIPPED) for kernel in read_kernels(folder)]
    times_ns = predicted_ns(samples, SHIPPED.constants)
    errors = [abs(time_ns / sample.duration_ns - 1) for sample, time_ns in zip(samples, times_ns, strict=True)]
    print(f"nearest plans: median error {statistics.median(errors):.1%} on {len(errors)} rows")
    ratios = []
    for sample in samples:
        workload, board = sample.case.workload, sample.board
        if board.chip.name is ChipName.BLACKHOLE and sample.duration_ns > LONG_NS:
            best = tune(workload, board, SearchSettings(target=Target.METALIUM, risk=0), SHIPPED).best
            ratios.append(best.predicted_ns / sample.duration_ns)
            shape = f"{workload.m}x{workload.k}x{workload.n}"
            print(f"{shape:>16} {workload.b_memory:18} {best.plan.family} / {best.plan.k_splits:<2} {ratios[-1]:.2f}")
    print(
        f"our best over the vendor's time, on {len(ratios)} shapes: geometric mean "
        f"{statistics.geometric_mean(ratios):.3f}, least {min(ratios):.2f}, most {max(ratios):.2f}"
    )


if __name__ == "__main__":
    main()
