"""Our split-K plans against Tenstorrent's measured kernels: `python -m experiments.split_k [FOLDER]`.

FOLDER holds split_k.csv. Tunes the Blackhole shapes that take over 20 µs, and rewrites docs/reference/errors.md.
"""

import statistics
from pathlib import Path

import click

from autotune.model.picks import Job
from autotune.search.settings import SearchSettings
from autotune.search.tuning import tune
from autotune.tables.rows import read_row
from cost_models.cycles.calibration import SHIPPED
from cost_models.vocabulary import ChipName, Target
from experiments.pages import rewrite
from harness.silicon import SILICON
from harness.split_k import read_kernels

LONG_NS = 20_000


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path), default=SILICON)
def main(folder: Path) -> None:
    ratios = []
    for row in map(read_row, read_kernels(folder)):
        workload = row.workload
        if row.board.chip.name is ChipName.BLACKHOLE and row.duration_ns and row.duration_ns > LONG_NS:
            best = tune(Job(workload=workload, board=row.board), SearchSettings(target=Target.METALIUM), SHIPPED).best
            ratios.append(best.predicted_ns / row.duration_ns)
            shape = f"{workload.m}x{workload.k}x{workload.n}"
            print(f"{shape:>16} {workload.b_memory:18} {best.plan.family} / {best.plan.k_splits:<2} {ratios[-1]:.2f}")
    text = (
        f"On the {len(ratios)} Blackhole shapes that take over 20 µs, the pick of `--target metalium` is predicted to "
        f"take\n{statistics.geometric_mean(ratios):.2f} times as long as Tenstorrent's kernel did, as a geometric "
        f"mean. The best has {min(ratios):.2f} and the worst {max(ratios):.2f}."
    )
    rewrite("reference/errors.md", "split-k", text)


if __name__ == "__main__":
    main()
