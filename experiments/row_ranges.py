"""How much `--rows-up-to` loses against a search for each row count, and what it costs, on Llama's weights."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import autotune
from autotune.model.picks import Job
from autotune.results.decisions import read_decisions
from autotune.search.tuning import tune
from cost_models.cycles.calibration import SHIPPED
from cost_models.evaluation import evaluate, evaluate_default
from cost_models.families import case_of
from experiments.pages import rewrite, table

LLAMA = Path(__file__).with_name("examples") / "llama-3.1-8b/config.json"
MOST_ROWS, SAMPLED_COUNTS = 8192, 12
TARGET_LOSS, TARGET_TIME = 0.03, 20


def swept(board, folder, rows_up_to):
    """The decisions, and the processor seconds that the sweep took."""
    started = time.process_time()
    autotune.sweep(
        LLAMA,
        board=board,
        defaults={"b_dtype": "bfp8", "ttnn_version": "0.81.1"},
        deployment=autotune.Deployment(phases=("prefill",)),
        rows_up_to=rows_up_to,
        out=folder,
    )
    return read_decisions(folder), time.process_time() - started


def loss(decision, rows):
    """Of what the module runs at that many rows, against the winner of a search for them."""
    workload, board = replace(decision.calls.job.workload, m=rows), decision.calls.job.board
    pick = next(each.pick for each in decision.ranges if rows in each.rows)
    if pick:
        served = evaluate(case_of(workload, board, pick.plan), SHIPPED)
        assert served.usable, (rows, served.verdict)
    else:
        served = evaluate_default(workload, board, SHIPPED)
    best = tune(Job(workload=workload, board=board), autotune.SearchSettings(), SHIPPED).best
    return served.predicted_ns / best.predicted_ns - 1


def row_ranges():
    random, rows = np.random.default_rng(0), []
    for board in ("n150", "p150"):
        with tempfile.TemporaryDirectory() as folder:
            decisions, covering_s = swept(board, Path(folder, "ranges"), MOST_ROWS)
        decisions = [each for each in decisions if each.ranges]
        started = time.process_time()
        counts = np.exp(random.uniform(np.log(32), np.log(MOST_ROWS), (len(decisions), SAMPLED_COUNTS))).astype(int)
        losses = [loss(each, int(count)) for each, own in zip(decisions, counts, strict=True) for count in own]
        one_search_each_s = (time.process_time() - started) / SAMPLED_COUNTS
        rows.append(
            {
                "Board": board,
                "Ranges for each weight": f"{np.mean([len(each.ranges) - 1 for each in decisions]):.0f}",
                f"Mean loss (target {TARGET_LOSS:.0%})": f"{np.mean(losses):.1%}",
                "Worst loss": f"{max(losses):.0%}",
                f"Time, in searches for each weight (target {TARGET_TIME})": f"{covering_s / one_search_each_s:.0f}",
            }
        )
    rewrite("performance.md", "row ranges", table(list(rows[0]), (list(row.values()) for row in rows)))
