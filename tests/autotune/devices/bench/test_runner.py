"""The real runner and the real ttnn, on the simulator and the mock device."""

import ast
import json
import signal
import sys
import threading
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from autotune.devices.bench import ttnn_runner
from autotune.devices.bench.runner import Runner
from autotune.devices.bench.settings import DeviceSettings
from autotune.results.ledger.records import read_ledger
from autotune.tuning.measuring.calls import request_for
from cost_models.defaults.completion import complete_plan
from cost_models.families import case_of
from cost_models.problem.hardware import known_board
from cost_models.problem.workload import Workload

N150 = known_board("n150")
TINY = Workload(m=64, k=64, n=64)
PLAN = complete_plan(TINY, N150, {"family": "mcast_2d", "grid_x": 2, "grid_y": 2, "in0_block_w": 2})


def request(plan=PLAN, trial=0):
    return request_for(case_of(TINY, N150, plan), seed=0, trial=trial, repeats=3)


def the_runner():
    (process,) = (child for child in psutil.Process().children() if "ttnn_runner" in child.cmdline())
    return process


def with_descendants(process):
    mark = process.environ()["AUTOTUNE_WORKSPACE"]
    found = psutil.process_iter(["environ"])
    return [each for each in found if (each.info["environ"] or {}).get("AUTOTUNE_WORKSPACE") == mark]


def living(processes):
    return [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.parametrize(("kind", "good"), [("mock", "accepted"), ("simulator", "passed")])
def test_a_rejected_config_a_hang_and_a_kill_each_cost_one_answer(toolchain, kind, good):
    with Runner(DeviceSettings(kind=kind), N150) as runner:
        assert runner.open().kind == kind
        runner.load(request()["inputs"], timeout_s=300)
        rejected = runner.ask(request(replace(PLAN, in0_block_w=5)), timeout_s=300)
        assert rejected["status"] == "rejected" and "in0_block_w" in rejected["detail"]
        if kind == "simulator":
            transposed = request()
            transposed["keywords"]["transpose_b"] = "True"
            assert runner.ask(transposed, timeout_s=300)["status"] == "wrong"

        processes = with_descendants(the_runner())
        the_runner().suspend()
        assert runner.ask(request(), timeout_s=0.5)["status"] == "hung"
        assert living(processes) == []

        runner.revive()
        runner.load(request()["inputs"], timeout_s=300)
        answer = runner.ask(request(), timeout_s=300)
        assert answer["status"] == good and not answer.get("samples_ns")

        processes, victim = with_descendants(the_runner()), the_runner()
        victim.suspend()
        threading.Timer(0.2, victim.send_signal, [signal.SIGKILL]).start()
        assert runner.ask(request(trial=1), timeout_s=300)["status"] == "crashed"
        assert living(processes) == []


def test_a_simulator_run_has_a_winner_and_never_a_time(cli, toolchain):
    shape = ("--m", 40, "--k", 70, "--n", 33, "--bias", "--families", "mcast_1d_in0,mcast_2d")
    done = cli("measure", *shape, "--device", "simulator", "--budget", 2)
    assert done.exit_code == 0
    assert "winner" in done.stdout and "gives no times" in done.stdout and "µs" not in done.stdout
    assert read_ledger("ledger.jsonl")[["device", "provenance", "duration_ns"]].rows() == [
        ("simulator", "modeled", None)
    ]
    assert Path("autotune-measured/ttnn_config.py").exists()
    refused = cli("calibrate", "autotune-measured/timings.csv")
    assert refused.exit_code == 2 and "card" in refused.stderr


def test_the_mock_takes_a_real_layer_and_names_no_winner(cli, toolchain):
    shape = ("--m", 2048, "--k", 4096, "--n", 4096, "--b-dtype", "bfp8", "--board", "p100a")
    printed = json.loads(cli("measure", *shape, "--device", "mock", "--json").stdout)
    labels = [(row["status"], row["provenance"], row["duration_ns"]) for row in printed["trials"]]
    assert labels == [("accepted", "modeled", None)] * 8
    assert (printed["best"], printed["emitted"], Path("ledger.jsonl").exists()) == ([], None, False)


def test_a_mock_in_the_users_environment_is_not_taken_for_a_card(cli, toolchain, tmp_path, monkeypatch):
    for name, value in toolchain.mock_environment(N150, tmp_path).items():
        monkeypatch.setenv(name, value)
    arguments = ("measure", "--m", 64, "--k", 64, "--n", 64, "--python", toolchain.ttnn_python, "--budget", 1)
    assert json.loads(cli(*arguments, "--json").stdout)["trials"][0]["provenance"] == "modeled"
    assert "opened a mock, not a card" in cli(*arguments, "--device", "card").stderr


def test_a_python_without_ttnn_is_refused(cli):
    done = cli("measure", "--m", 64, "--k", 64, "--n", 64, "--python", sys.executable)
    assert done.exit_code == 2 and "No module named 'ttnn'" in done.stderr


@pytest.mark.parametrize("path", sorted(Path(ttnn_runner.__file__).parent.glob("*.py")), ids=lambda path: path.name)
def test_the_runner_needs_only_python_3_10_numpy_and_ttnn(path):
    nodes = list(ast.walk(ast.parse(path.read_text(), feature_version=(3, 10))))
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    assert {name.split(".")[0] for name in imported} <= {*sys.stdlib_module_names, "numpy", "ttnn"}
