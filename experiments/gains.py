"""The predicted gain over ttnn's default, and over another compiler's plans. Part of `benchmark.py`."""

from statistics import geometric_mean, median

from layers import real_layers

import autotune
from autotune import SearchSettings
from autotune.search.tuning import tune
from autotune.support.units import duration
from cost_models import BOARDS, Workload
from cost_models.cycles.calibration import SHIPPED

BOARD_NAMES = ("n150", "p150")
LOGOS_PLANS = (
    (
        Workload(m=640, k=640, n=640, fidelity="HiFi4"),
        "n150",
        "grid=5x5 per_core=4x4 out_block=4x4 in0_block_w=20 subblock=2x4",
    ),
    *(
        (
            Workload(m=2048, k=512, n=1024, fidelity="HiFi4"),
            board,
            "grid=8x8 per_core=8x4 out_block=8x4 in0_block_w=16 subblock=8x1",
        )
        for board in BOARD_NAMES
    ),
)


def gains() -> None:
    for name in BOARD_NAMES:
        tunings = [tune(workload, BOARDS[name], SearchSettings(), SHIPPED) for workload in real_layers()]
        speedups = [tuning.best.speedup_over(tuning.default) for tuning in tunings]
        ratios = [each.ratio for each in speedups]
        print(
            f"Predicted gain over ttnn's default on {name}, {len(ratios)} shapes: geometric mean "
            f"{geometric_mean(ratios):.2f}x, median {median(ratios):.2f}x, from {min(ratios):.2f}x to "
            f"{max(ratios):.2f}x; it may be nothing on {sum(each.may_be_nothing for each in speedups)}"
        )


def logos() -> None:
    for workload, board, sizes in LOGOS_PLANS:
        theirs = autotune.explain(workload, f"LOGOS_MM_CFG strategy=multicast-split {sizes}", board=board).config
        ours = autotune.run(workload, board=board).tuning.best
        print(
            f"{workload.shape} on {board}: LOGOS's plan {duration(theirs.predicted_ns)}, "
            f"ours {duration(ours.predicted_ns)} "
            f"({ours.plan.family}): a predicted {theirs.predicted_ns / ours.predicted_ns:.2f}x"
        )
