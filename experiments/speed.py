"""Throughput, start-up and memory, each as a ratio measured in this run. Part of `benchmark.py`."""

import logging
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import polars as pl

from autotune.api.run import EXAMPLE
from autotune.search import scoring
from autotune.search.objective import ErrorBound, Objective
from autotune.search.scoring import score_choices
from cost_models import BOARDS, Workload
from cost_models.cycles.calibration import SHIPPED
from cost_models.space.choices import candidates
from cost_models.space.limits import Limits
from experiments.pages import rewrite, table

REPEATS = 3
TABLE_ROWS = 100_000
PROCESS_TITLES = ("Whole process", "Time", "Ratio", "Target", "Peak memory")
AUTOTUNE = str(Path(sys.executable).with_name("autotune"))
LLAMA = ["sweep", str(Path(__file__).with_name("examples") / "llama-3.1-8b/config.json"), "--board", "p150"]
WIDE = [*LLAMA, "--target", "metalium", "--explore"]
COMMANDS = {  # each with its target, as a ratio to 500 bare TPE trials
    "`run --budget 500`": (["run"], 0.25),
    "`sweep` of Llama-3.1-8B on p150, prefill and decode": (LLAMA, 0.6),
    "The same with `--explore placement --target metalium`": ([*WIDE, "placement"], 2),
    "The same with numerics free too": ([*WIDE, "placement,numerics"], 3),
}
LONG_SEARCH = ["run", "--board", "p150", "--target", "metalium", "--explore", "placement", "--exhaustive"]
BARE_OPTUNA = """
import optuna
optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(lambda trial: sum(trial.suggest_int(f"x{i}", 1, 16) for i in range(8)), n_trials=500)
"""
ZIGZAG_GEMM = {
    "id": 0,
    "name": "gemm",
    "operator_type": "Gemm",
    "equation": "O[b][k]+=I[b][c]*W[c][k]",
    "dimension_relations": [],
    "loop_dims": ["B", "C", "K"],
    "loop_sizes": [1024, 1024, 1024],
    "operand_precision": {"W": 8, "I": 8, "O": 16, "O_final": 8},
    "operand_source": {"I": 0, "W": 0},
}


def throughput() -> None:
    """ZigZag models other hardware, so this compares throughput only."""
    zigzag = zigzag_evaluations_per_second()
    rows = []
    for workload in (EXAMPLE, Workload(m=4096, k=8192, n=7168), Workload(m=1024, k=1024, n=1024)):
        rate = statistics.median(plans_per_second(workload) for _ in range(REPEATS))
        rows.append((workload.shape, f"{rate / 1e6:.1f} million", f"{round(rate / zigzag, -3):,.0f}x"))
    rewrite("performance.md", "throughput", table(("On n150", "Plans a second", "Against ZigZag"), rows))


def plans_per_second(workload: Workload) -> float:
    """Enumerating, checking and scoring the whole space, on one core."""
    scoring._scores_of.cache_clear()  # or a repeat would only look the scores up
    board, start = BOARDS["n150"], time.process_time()
    objective = Objective(calibration=SHIPPED, risk_weight=1, bound=ErrorBound(present_error=1))
    scored = sum(trial.plans_scored for trial in score_choices(list(candidates(workload, board, Limits())), objective))
    return scored / (time.process_time() - start)


def zigzag_evaluations_per_second() -> float:
    """Its search for the GEMM on its TPU-like example, from the first evaluation to the last: no parsing or saving."""
    from zigzag.api import get_hardware_performance_zigzag
    from zigzag.cost_model.cost_model import CostModelEvaluation

    logging.disable(logging.WARNING)
    evaluate, starts = CostModelEvaluation.__init__, []

    def counted(*arguments: object, **keywords: object) -> None:
        starts.append(time.process_time())
        evaluate(*arguments, **keywords)

    inputs = files("zigzag") / "inputs"
    with TemporaryDirectory() as folder, patch.object(CostModelEvaluation, "__init__", counted):
        get_hardware_performance_zigzag(
            [ZIGZAG_GEMM],
            str(inputs / "hardware/tpu_like.yaml"),
            str(inputs / "mapping/default.yaml"),
            dump_folder=folder,
            loma_show_progress_bar=False,
        )
    return (len(starts) - 1) / (starts[-1] - starts[0])


def whole_process() -> None:
    rows = [
        against_bare_optuna(name, partial(tune, arguments), target) for name, (arguments, target) in COMMANDS.items()
    ]
    rewrite("performance.md", "speed", table(PROCESS_TITLES, rows))


def against_bare_optuna(name: str, measured: Callable[[], tuple[float, int]], target: float) -> tuple[object, ...]:
    """A row of the table. A command is timed right after the bare Optuna script, so that both meet the same machine."""
    pairs = [(measure([sys.executable, "-c", BARE_OPTUNA])[0], *measured()) for _ in range(REPEATS)]
    bare_s, ours_s, peak_bytes = map(statistics.median, zip(*pairs, strict=True))
    return name, f"{ours_s:.1f} s", f"{ours_s / bare_s:.2f}", target, f"{peak_bytes / 2**30:.2f} GiB"


def distinct_shapes(random: np.random.Generator) -> pl.DataFrame:
    """Calls with no config, on two boards and with three formats of B."""
    k, n = 32 * random.integers(1, 513, (2, TABLE_ROWS))
    words = {"b_dtype": ("bf16", "bfp8", "bfp4"), "board": ("n150", "p150")}
    drawn = {name: random.choice(each, TABLE_ROWS) for name, each in words.items()}
    return pl.DataFrame({"m": 1 + random.permutation(TABLE_ROWS) % 8192, "k": k, "n": n, **drawn})


def configs_of_a_few_workloads(random: np.random.Generator) -> pl.DataFrame:
    """2D configs on every grid. Four in five are illegal, so most rows need a reason in words."""
    shapes = np.array([(2048, 4096, 14336), (1024, 1024, 1024), (4096, 4096, 4096), (512, 2048, 7168)])
    (m, k, n), (x, y) = random.choice(shapes, TABLE_ROWS).T, random.integers(1, 9, (2, TABLE_ROWS))
    split = {"grid_x": x, "grid_y": y, "per_core_m": -(-m // (32 * y)), "per_core_n": -(-n // (32 * x))}
    blocks = {name: random.choice((1, 2, 4, 8), TABLE_ROWS) for name in ("in0_block_w", "out_block_h", "out_block_w")}
    subblocks = {name: random.choice((1, 2, 4), TABLE_ROWS) for name in ("subblock_h", "subblock_w")}
    return pl.DataFrame({"m": m, "k": k, "n": n, "family": "mcast_2d", **split, **blocks, **subblocks})


def tables() -> None:
    """`predict`, from a CSV file to a CSV file."""
    cases = {
        "`predict`, 100,000 distinct shapes": (distinct_shapes, 4),
        "`predict`, 100,000 configs of four workloads": (configs_of_a_few_workloads, 0.75),
    }
    rows = []
    for name, (drawn, target) in cases.items():
        with TemporaryDirectory() as folder:
            drawn(np.random.default_rng(0)).write_csv(f"{folder}/table.csv")
            command = [AUTOTUNE, "predict", f"{folder}/table.csv", "--out", f"{folder}/out.csv"]
            rows.append(against_bare_optuna(name, partial(measure, command), target))
    rewrite("performance.md", "predict", table(PROCESS_TITLES, rows))


def jobs() -> None:
    """The wall-clock time of one long search with two jobs, against one. It needs two idle cores."""
    seconds = {}
    for count in (1, 2):
        with TemporaryDirectory() as folder:
            start = time.perf_counter()
            subprocess.run(
                [AUTOTUNE, *LONG_SEARCH, "--jobs", str(count), "--out", folder], capture_output=True, check=True
            )
            seconds[count] = time.perf_counter() - start
    row = (
        f"`{' '.join(LONG_SEARCH)}`",
        f"{seconds[1]:.1f} s",
        f"{seconds[2]:.1f} s",
        f"{seconds[1] / seconds[2]:.2f}x",
        "1.7x",
    )
    rewrite("performance.md", "jobs", table(("One search", "One job", "Two jobs", "Speed-up", "Target"), [row]))


def memory() -> None:
    composite, rows = 55_440 * 32, []
    for m, k, n in ((20480, 40960, 143360), (composite, composite, composite)):
        _, peak_bytes = tune(["run", "--m", str(m), "--k", str(k), "--n", str(n), "--board", "p150"])
        rows.append((f"{m}x{k}x{n}", f"{peak_bytes / 2**30:.2f} GiB"))
    rewrite("performance.md", "memory", table(("A very large `run` on p150", "Peak memory"), rows))


def tune(arguments: list[str]) -> tuple[float, int]:
    with TemporaryDirectory() as folder:
        return measure([AUTOTUNE, *arguments, "--budget", "500", "--out", folder])


def measure(command: list[str], folder: Path | None = None) -> tuple[float, int]:
    """The processor seconds and the peak bytes of a whole process and its children, held to one core."""
    one_core = partial(os.sched_setaffinity, 0, {min(os.sched_getaffinity(0))})
    process = subprocess.Popen(command, cwd=folder, stdout=DEVNULL, stderr=DEVNULL, preexec_fn=one_core)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024
