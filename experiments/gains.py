"""The predicted gain over ttnn's default, of our own dataflows, and of narrower formats. Part of `benchmark.py`."""

from statistics import geometric_mean, median

import autotune
from autotune import SearchSettings
from autotune.model.picks import Job, Pick
from autotune.search.tuning import Tuning, tune
from autotune.support.units import duration
from autotune.support.wording import error_share
from cost_models import BOARDS, Workload
from cost_models.cycles.calibration import SHIPPED
from cost_models.evaluation import Speedup
from cost_models.problem.releases import NEWEST
from experiments.layers import real_layers
from experiments.pages import rewrite, table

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
    of_ttnn, of_metalium = [], []
    for name in BOARD_NAMES:
        board = BOARDS[name].with_overrides(ttnn_version=NEWEST)
        plain = [tune(Job(workload=workload, board=board), SearchSettings(), SHIPPED) for workload in real_layers()]
        of_ttnn.append(_row(name, [_over_default(each.best) for each in plain]))
        speedups = [_over(tune(each.job, SearchSettings(target="metalium"), SHIPPED), each) for each in plain]
        of_metalium.append(_row(name, speedups))
    titles = ("Geometric mean", "Median", "Greatest", "Layers whose whole range is above 1x")
    rewrite("performance.md", "gains", table(("Over ttnn's default", *titles), of_ttnn))
    rewrite("performance.md", "metalium", table(("Over the best ttnn config", *titles), of_metalium))


def _over_default(pick: Pick) -> Speedup:
    (speedup,) = pick.speedups
    return speedup


def _over(ours: Tuning, theirs: Tuning) -> Speedup:
    return ours.evaluations[ours.best].speedup_over(theirs.evaluations[theirs.best])


def _row(name: str, speedups: list[Speedup]) -> tuple[str, ...]:
    ratios = [each.ratio for each in speedups]
    sure = f"{sum(not each.may_be_nothing for each in speedups)} of {len(speedups)}"
    return name, *(f"{summary(ratios):.2f}x" for summary in (geometric_mean, median, max)), sure


def logos() -> None:
    rows = []
    for workload, board, sizes in LOGOS_PLANS:
        theirs = autotune.explain(workload, f"LOGOS_MM_CFG strategy=multicast-split {sizes}", board=board).config
        times = theirs.predicted_ns, autotune.run(workload, board=board).tuning.best.predicted_ns
        rows.append((f"{workload.shape} on {board}: `{sizes}`", *map(duration, times), f"{times[0] / times[1]:.2f}x"))
    rewrite("performance.md", "logos", table(("Its plan", "Its time", "Ours", "Gain"), rows))


def llama_mlp() -> None:
    """The walk-through of docs/numerics.md."""
    rows = []
    for bound in (None, 0.015, 0.03, 0.15):
        row = ["none" if bound is None else str(bound)]
        for m in (32, 2048):
            search = SearchSettings(explore="numerics", max_error=bound)
            best = tune(Job(workload=Workload(m=m, k=4096, n=14336), board=BOARDS["p150"]), search, SHIPPED).best
            workload = best.case.workload
            row += [
                f"{workload.b_dtype}, {workload.fidelity}{', fp32 sums' if workload.fp32_acc else ''}",
                error_share(best.error),
                f"{_over_default(best).ratio:.2f}x",
            ]
        rows.append(row)
    titles = ("`--max-error`", "Decode: weights, fidelity", "Error", "Speed-up", "Prefill", "Error", "Speed-up")
    rewrite("numerics.md", "llama", table(titles, rows))
