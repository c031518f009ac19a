"""Running a script on the mock: its arguments, its Python, its machine, and the ways in which it can end."""

import json
import sys
from pathlib import Path

import pytest

import autotune
from autotune.devices.toolchain.mock import cluster
from autotune.readers.inputs import load_listing
from cost_models.errors import InputError
from cost_models.vocabulary import ChipName, Grid


def shapes(capture):
    return [tuple(map(int, row)) for row in capture.calls.select("m", "k", "n").rows()]


def test_a_script_runs_as_python_would_run_it(toolchain, script, cli, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    Path("sizes.py").write_text("COLUMNS = 96\n")
    body = """
        import importlib.util, sys
        from sizes import COLUMNS
        assert __name__ == "__main__" and importlib.util.find_spec("autotune") is None
        print("hello from the model", sys.argv[1:])
        tensor(int(sys.argv[2]), 128) @ tensor(128, COLUMNS)
    """
    theirs = ["--rows", "160", "--out", "a b"]
    result = cli("capture", script(body), "--board", "p150", "--out", "model.json", "--json", "--", *theirs)
    assert result.exit_code == 0, result.output
    summary = json.loads(result.stdout)
    assert (summary["board"], summary["ttnn_version"], summary["complete"]) == ("p150", "0.81.1", True)
    assert [(layer["m"], layer["n"], layer["device_grid"]) for layer in summary["layers"]] == [("160", "96", "11x10")]
    assert f"hello from the model {theirs}" in result.stderr
    assert {path.name for path in Path().iterdir()} == {"model.py", "sizes.py", "model.json"}


def test_pytest_runs_a_model_and_our_flags_may_follow_its_own(toolchain, cli):
    Path("conftest.py").write_text(
        "import pytest, ttnn\n@pytest.fixture\ndef device():\n"
        "    opened = ttnn.CreateDevice(device_id=0)\n    yield opened\n    ttnn.close_device(opened)\n"
    )
    Path("test_model.py").write_text(
        "import pytest, ttnn\n@pytest.mark.parametrize('rows', [32, 64, 96])\ndef test_layer(device, rows):\n"
        "    x, w = (ttnn.zeros(s, layout=ttnn.TILE_LAYOUT, device=device) for s in ([rows, 64], [64, 64]))\n"
        "    out = ttnn.linear(x, w)\n"
    )
    result = cli("capture", "-m", "pytest", "--", "test_model.py", "-q", "-k", "not 96", "--out", "model.json")
    assert result.exit_code == 0, result.output
    assert "2 passed" in result.stderr
    assert "test_layer.out[32x64x64]" in result.stdout and "test_layer.out[64x64x64]" in result.stdout


def test_the_users_python_needs_no_toolchain(toolchain, script, cli, monkeypatch, tmp_path):
    python = toolchain.ttnn_python
    monkeypatch.setenv("AUTOTUNE_TOOLCHAIN", str(tmp_path / "none"))
    refused = cli("capture", script("x @ w"), "--out", "model.json")
    assert refused.exit_code == 2 and "--python" in refused.stderr and "toolchain install" in refused.stderr
    result = cli("capture", "model.py", "--python", python, "--out", "model.json", "--json")
    assert json.loads(result.stdout)["python"] == str(python)
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("raise KeyError('lm_head')", "failed: model.py:7: KeyError: 'lm_head'"),
        ("raise SystemExit(3)", "exit code 3"),
        ("import os; os.fork() or exit(); os.wait(); os.abort()", "crashed (Aborted)"),
        ("ttnn.matmul(x, tensor(96, 32))", "failed: model.py:7: RuntimeError"),
    ],
)
def test_a_script_that_ends_badly_keeps_its_calls(toolchain, script, cli, ending, words):
    result = cli(
        "capture", script(f"x @ w\n{ending}\n"), "--python", toolchain.ttnn_python, "--out", "model.json", "--json"
    )
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["complete"], summary["calls"]) == (1, False, 1)
    assert words in summary["notes"][0] and "were kept" in summary["notes"][0]
    assert "ttnn refused it" in summary["unusable"][0]["reason"] if "96" in ending else not summary["unusable"]


def test_a_script_with_no_matmul_saves_nothing(toolchain, script):
    with pytest.raises(InputError, match=r"No module named 'transformers'; give --python"):
        autotune.capture(script("import transformers", opening=""), out="model.json")
    assert not Path("model.json").exists()


@pytest.mark.slow
def test_a_branch_on_values_is_named(captured):
    capture = captured("""
        class Layer:
            def __init__(self, has_bias):
                self.has_bias, self.copy = has_bias, None
                self.copy = w.cpu()
                self.bias = w if self.has_bias else None
        Layer(False)
        def route(scores):
            return scores.cpu().to_list()[0][0]
        expert = route(x @ w)
        if expert > 0:
            x @ tensor(128, 32)
        else:
            x @ tensor(128, 64)
    """)
    assert shapes(capture) == [(64, 128, 128), (64, 128, 64)]
    assert "branches on values from the device, at model.py:15." in capture.notes[0]


def test_a_mesh_gets_its_chips_and_gives_each_chips_shapes(toolchain, script):
    body = """
        import ttnn
        mesh = ttnn.open_mesh_device(ttnn.MeshShape(1, 4))
        def spread(mapper, *shape):
            whole = ttnn.distribute_tensor(ttnn.zeros(shape, layout=ttnn.TILE_LAYOUT), mapper)
            return ttnn.to_device(whole, mesh)
        x = spread(ttnn.replicate_tensor_to_mesh_mapper(mesh), 1, 1, 32, 256)
        x @ spread(ttnn.shard_tensor_to_mesh_mapper(mesh, 3), 1, 1, 256, 512)
    """
    capture = autotune.capture(script(body, opening=""), out="model.json", board="p150", python=toolchain.ttnn_python)
    assert (capture.chips, shapes(capture)) == (4, [(32, 256, 128)])
    with pytest.raises(InputError, match="mesh of 4 chips, but --chips is 2"):
        autotune.capture("model.py", out="model.json", board="p150", chips=2, python=toolchain.ttnn_python)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("board", "mesh", "seen"),
    [
        ("n300", (1, 8), "T3K 8 4 8-8"),
        ("p150x4", (2, 2), "P150_X4 4 4 11-10"),
        ("p300", (1, 2), "P300 2 2 11-10"),
        ("galaxy_bh", (8, 4), "BLACKHOLE_GALAXY 32 32 12-10"),
    ],
)
def test_the_mock_is_the_boards_own_machine_whatever_the_script_sets(captured, board, mesh, seen):
    body = f"""
        import os, ttnn
        os.environ["TT_METAL_CORE_GRID_OVERRIDE_TODEPRECATE"] = "1,1"
        ttnn.set_fabric_config(ttnn.FabricConfig.FABRIC_1D)
        mesh = ttnn.open_mesh_device(ttnn.MeshShape{mesh})
        kind, grid = ttnn.cluster.get_cluster_type().name, mesh.compute_with_storage_grid_size()
        print(kind, ttnn.get_num_devices(), ttnn.get_num_pcie_devices(), grid)
        x = ttnn.empty([64, 64], ttnn.bfloat16, ttnn.TILE_LAYOUT, mesh)
        x @ x
    """
    printed = []
    capture = captured(body, opening="", board=board, echo=printed.append)
    assert printed[-1] == seen and not capture.problem
    assert "sets TT_METAL_CORE_GRID_OVERRIDE_TODEPRECATE, but" in capture.notes[-1]


@pytest.mark.slow
def test_capture_stops_if_the_mock_is_another_machine(captured, monkeypatch):
    monkeypatch.setitem(cluster.GRID_OF_HARVEST_MASK[ChipName.WORMHOLE], 65, Grid(8, 8))  # so it gets a row too few
    with pytest.raises(InputError, match=r"opened a N150 with 8x7 cores .* not a n150 with 8x8"):
        captured("x @ w")
    with pytest.raises(InputError, match=r"no p100a machine of 8 chips; give --chips 1, or --board t3000 or p150x8"):
        captured("x @ w", board="p100a", chips=8)


@pytest.mark.slow
def test_calls_in_a_thread_of_a_child_process_are_captured_and_replayed(captured):
    body = """
        import multiprocessing, threading
        def model():
            import ttnn
            device = ttnn.open_device(device_id=0)
            x, w = (ttnn.empty([rows, 2048], ttnn.bfloat16, ttnn.TILE_LAYOUT, device) for rows in (128, 2048))
            open("engine.log", "w").write(str((x @ w).shape))
        def engine():
            threading.Thread(target=model).start()
        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process(target=engine).start()
    """
    assert shapes(captured(body, opening="", board="p150")) == [(128, 2048, 2048)] and not Path("engine.log").exists()
    replay = autotune.sweep("model.json", search=autotune.SearchSettings(budget=20), out="tuned").replay
    assert (replay.status, replay.hits) == ("passed", 1)


@pytest.mark.slow
def test_a_part_never_replaces_the_whole(captured):
    earlier = captured("x @ w @ w").path.read_text()

    def press_control_c(line):
        raise KeyboardInterrupt

    interrupted = captured("x @ w @ w @ w\nprint('ready')\nimport time; time.sleep(600)", echo=press_control_c)
    assert interrupted.problem == "was interrupted" and load_listing(interrupted.path).table.height == 3
    failed = captured("x @ w\nexit(1)")
    assert interrupted.path == failed.path == Path("model.partial.json") and Path("model.json").read_text() == earlier


def test_a_full_temporary_folder_is_named_as_the_cause(captured):
    body = """
        x @ w
        import resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
        x @ w
    """
    with pytest.raises(InputError, match=r"ran out of space.* set TMPDIR"):
        captured(body)
    assert not Path("model.json").exists()


def test_a_helper_does_not_blur_the_layers_names(captured):
    capture = captured("""
        def dense(x, weight):
            return ttnn.linear(x, weight)
        class Linear:
            def __call__(self, x, mask):
                return dense(x, w)
        class Block:
            fc1 = fc2 = Linear()
            def forward(self, x, mask=None):
                q, k = dense(x, w), dense(x, w)
                v = dense(x, w)
                v = self.fc1(v, mask)
                v = self.fc2(v, mask)
        for _ in range(3):
            Block().forward(x)
    """)
    layers = capture.layers
    assert layers["count"].to_list() == [3] * 5
    assert layers["source_line"].to_list() == [f"model.py:{line}" for line in (14, 14, 15, 16, 17)]
    assert layers["name"].to_list() == ["Block.q", "Block.k", "Block.v", "Block.fc1", "Block.fc2"]


def test_a_module_that_two_methods_call_is_named_after_both(captured):
    capture = captured("""
        class MLP:
            def __call__(self, x):
                gate = ttnn.linear(x, w)
                up = ttnn.linear(x, w)
        class Transformer:
            mlp = MLP()
            def ttnn_prefill_forward(self, x):
                self.mlp(x)
            def ttnn_decode_forward(self, x):
                self.mlp(x)
            def process_logits_after_prefill_trace(self, x):
                logits = x @ w
        Transformer().ttnn_prefill_forward(x), Transformer().ttnn_decode_forward(x)
        Transformer().process_logits_after_prefill_trace(x)
    """)
    assert capture.layers["name"].to_list() == [
        *(f"{phase}/MLP.{part}" for phase in ("prefill", "decode") for part in ("gate", "up")),
        "Transformer.prefill.logits",
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.py", "--out", "a.json"], "there is no script missing.py"),
        (["--out", "a.json"], "give a script"),
        (["model.py", "--out", "tuned"], "ends in .json"),
        (["model.py", "--out", "config.json"], "is not a capture"),
        (["model.py", "--out", "a.json", "--board", "p999"], "p150"),
        (["model.py", "--out", "a.json", "--timeout", "nan"], "above 0"),
        (["model.py", "--out", "a.json", "--python", sys.executable], "has no ttnn"),
        (["model.py", "--out", "a.json", "--python", "no-such-python"], "--python"),
        (["model.py", "--layers", "2", "--out", "a.json"], "after --"),
    ],
)
def test_bad_input_is_refused_before_the_script_runs(script, cli, arguments, words):
    script("open('ran', 'w')", opening="")
    Path("config.json").write_text("{}")
    result = cli("capture", *arguments)
    assert result.exit_code == 2 and words in result.stderr
    assert not Path("ran").exists() and Path("config.json").read_text() == "{}"
