"""A captured script is replayed on the mock, and a call that fails there falls back."""

import shutil

import pytest

import autotune
from autotune.devices.capturing.replay import Replay, ReplayFailure, ReplayStatus
from autotune.search.settings import SearchSettings
from autotune.tuning import replaying

SCRIPT = """
from pathlib import Path
import ttnn

device = ttnn.open_device(device_id=0)

def tensor(rows, columns, memory=ttnn.DRAM_MEMORY_CONFIG):
    return ttnn.allocate_tensor_on_device(ttnn.Shape([rows, columns]), ttnn.bfloat16, ttnn.TILE_LAYOUT, device, memory)

x, w_big, w_small = tensor(2048, 2048), tensor(2048, 2048), tensor(2048, 32)
crowded = Path(__file__).with_name("crowded").exists()
resident = tensor(32 * 64, 32 * 520, ttnn.L1_MEMORY_CONFIG) if crowded else None
big = ttnn.matmul(x, w_big)
del resident
small = ttnn.matmul(big, w_small)
ttnn.close_device(device)
"""
SEARCH = SearchSettings(budget=40)


@pytest.fixture(scope="module")
def captured(toolchain, tmp_path_factory):
    """The capture, and the folder of its sweep without a replay."""
    folder = tmp_path_factory.mktemp("captured")
    (folder / "model.py").write_text(SCRIPT)
    path = autotune.capture(folder / "model.py", python=toolchain.ttnn_python, out=folder / "model.json").path
    return path, autotune.sweep(path, search=SEARCH, replay=False, out=folder / "unchecked")


@pytest.fixture
def swept(captured, tmp_path):
    path, unchecked = captured
    return lambda: autotune.sweep(path, search=SEARCH, out=shutil.copytree(unchecked.folder, tmp_path / "out"))


@pytest.fixture
def replays(monkeypatch):
    """Makes the replays end with these failures, and then pass."""

    def ending_with(*failures):
        outcomes = iter(Replay(status=ReplayStatus.FAILED, failures=(each,)) for each in failures)
        monkeypatch.setattr(replaying, "replay", lambda *_, **__: next(outcomes, Replay(status=ReplayStatus.PASSED)))

    return ending_with


@pytest.mark.slow
def test_a_result_says_that_it_was_not_replayed(captured):
    replay = captured[1].to_json()["replay"]
    assert (replay["status"], replay["passed"]) == ("not run", False)


@pytest.mark.slow
def test_a_plan_that_clashes_on_the_mock_gives_way_to_one_that_runs(captured, swept):
    path, unchecked = captured
    path.with_name("crowded").touch()
    result = swept()
    (big, small), (first_big, first_small) = result.layers.to_dicts(), unchecked.layers.to_dicts()
    assert result.replay.status == "passed" and result.replay.rounds > 1
    assert "clash" in big["fallback"] and big["predicted_ns"] != first_big["predicted_ns"]
    assert 0 <= big["saved_ns"] <= first_big["saved_ns"]
    assert (small["fallback"], small["predicted_ns"]) == (None, first_small["predicted_ns"])


def test_one_failure_brings_the_next_best_plan(captured, swept, replays):
    replays(ReplayFailure(0, "no room"))
    result, unchecked = swept(), captured[1]
    cfg_lines = [each.best.sort("workload_id")["cfg_line"].to_list() for each in (result, unchecked)]
    assert cfg_lines[0][0] != cfg_lines[1][0] and cfg_lines[0][1] == cfg_lines[1][1]
    assert result.layers["fallback"].to_list() == ["no room", None] and result.layers["saved_ns"][0] > 0


def test_a_call_that_keeps_failing_is_left_as_it_was(swept, replays):
    replays(*[ReplayFailure(0, "no room")] * 3)
    result = swept()
    assert result.layers["saved_ns"][0] == 0
    assert "its picks failed in the replay: no room" in result.lookup_module.read_text()


def test_a_script_that_fails_whatever_is_tuned_ends_with_no_change_and_no_patch(swept, replays):
    replays(*[ReplayFailure(None, "it crashed")] * 20)
    result = swept()
    assert result.replay.status != "passed" and result.layers["saved_ns"].to_list() == [0, 0]
    assert result.layers["fallback"][0] == "it crashed" and not (result.folder / "changes.patch").exists()
