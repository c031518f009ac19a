"""Running scripts beside a tuned_matmuls.py, with the real ttnn on its mock device."""

import os
from dataclasses import replace
from pathlib import Path

from autotune.devices.toolchain.mock.environment import find_ttnn, mock_environment
from autotune.support.processes import workspace
from codegen.ttnn_calls.lookup_module import Entry
from cost_models.defaults.completion import complete_plan
from cost_models.families import case_of
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload

N150 = BOARDS["n150"]
INTERLEAVED = dict.fromkeys(("a_memory", "b_memory", "out_memory"), "dram_interleaved") | {"a_shard_grid": None}


def entry(name, m, k, n, plan=None, board=N150, **options):
    workload = Workload(m=m, k=k, n=n, **options)
    plan = complete_plan(workload, board, {"family": "mcast_2d"} | (plan or {}))
    return Entry(names=(name,), case=case_of(workload, board, plan), predicted_ns=1000)


def given(tuned, **changes):
    """The entry, for a model whose tensors differ from the pick's in those columns."""
    return replace(tuned, case=replace(tuned.case, given=replace(tuned.workload, **changes)))


def run_beside(toolchain, files, *arguments, board=N150, chips=None, python=None):
    """AUTOTUNE_TEST_PYTHON may name a Python with another release of ttnn."""
    ttnn = find_ttnn(python or Path(os.environ.get("AUTOTUNE_TEST_PYTHON") or toolchain.ttnn_python))
    with workspace() as space:
        for name, text in files.items():
            (space.folder / name).parent.mkdir(exist_ok=True)
            (space.folder / name).write_text(text, encoding="utf-8")
        environment = mock_environment(ttnn, board, space.folder, chips=chips)
        return space.run([ttnn.python, *arguments], environment=environment, timeout_s=600)
