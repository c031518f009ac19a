"""Our split-K plans against Tenstorrent's measured kernels: `python -m experiments.split_k [FOLDER]`.

FOLDER holds split_k.csv. Tunes the Blackhole shapes that take over 20 µs, and rewrites the figures in docs/accuracy.md.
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
from cost_models.fitting.samples import Sample
from cost_models.plans.arrays import ceil_div
from cost_models.space.choice import Choice
from cost_models.space.choices import choices
from cost_models.space.limits import Limits
from cost_models.vocabulary import ChipName, Family, Target, Timing
from experiments.accuracy_scores import SILICON
from experiments.pages import rewrite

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
    ratios = []
    for row in map(read_row, read_kernels(folder)):
        workload = row.workload
        if row.board.chip.name is ChipName.BLACKHOLE and row.duration_ns and row.duration_ns > LONG_NS:
            best = tune(workload, row.board, SearchSettings(target=Target.METALIUM), SHIPPED).best
            ratios.append(best.predicted_ns / row.duration_ns)
            shape = f"{workload.m}x{workload.k}x{workload.n}"
            print(f"{shape:>16} {workload.b_memory:18} {best.plan.family} / {best.plan.k_splits:<2} {ratios[-1]:.2f}")
    text = (
        f"On the {len(ratios)} Blackhole shapes that take over 20 µs, the pick of `--target metalium` is predicted to "
        f"take\n{statistics.geometric_mean(ratios):.2f} times as long as Tenstorrent's kernel did, as a geometric "
        f"mean. The best has {min(ratios):.2f} and the worst {max(ratios):.2f}."
    )
    rewrite("accuracy.md", "split-k", text)


if __name__ == "__main__":
    main()
