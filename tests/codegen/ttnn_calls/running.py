"""Running scripts beside a tuned_matmuls.py, with the real ttnn on its mock device."""

import os
from pathlib import Path

from autotune.devices.toolchain.mock.environment import find_ttnn, mock_environment
from autotune.support.processes import workspace
from codegen.ttnn_calls.lookup_module import Entry
from cost_models.defaults.completion import complete_plan
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload

N150 = BOARDS["n150"]


def entry(name, m, k, n, plan=None, **options):
    workload = Workload(m=m, k=k, n=n, **options)
    plan = complete_plan(workload, N150, {"family": "mcast_2d"} | (plan or {}))
    return Entry(names=(name,), workload=workload, board=N150, plan=plan, predicted_ns=1000)


def run_beside(toolchain, files, *arguments, board=N150, chips=1, python=None):
    """AUTOTUNE_TEST_PYTHON may name a Python with another release of ttnn."""
    ttnn = find_ttnn(python or Path(os.environ.get("AUTOTUNE_TEST_PYTHON") or toolchain.ttnn_python))
    with workspace() as space:
        for name, text in files.items():
            (space.folder / name).parent.mkdir(exist_ok=True)
            (space.folder / name).write_text(text, encoding="utf-8")
        environment = mock_environment(ttnn, board, space.folder, chips=chips)
        return space.run([ttnn.python, *arguments], environment=environment, timeout_s=600)
