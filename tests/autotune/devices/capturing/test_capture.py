"""Running a script on the mock: its arguments, its Python, its machine, and the ways in which it can end."""

import json
import sys
from pathlib import Path

import pytest

import autotune
from cost_models.errors import InputError


def shapes(capture):
    return [tuple(map(int, row)) for row in capture.calls.select("m", "k", "n").rows()]


def test_a_script_runs_as_python_would_run_it(toolchain, script, cli, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    Path("sizes.py").write_text("COLUMNS = 96\n")
    body = """
        import importlib.util, sys
        from sizes import COLUMNS
        assert __name__ == "__main__" and importlib.util.find_spec("autotune") is None
        open("arguments.txt", "w").write(repr(sys.argv[1:]))
        print("hello from the model")
        tensor(int(sys.argv[2]), 128) @ tensor(128, COLUMNS)
    """
    theirs = ["--rows", "160", "--out", "a b"]
    result = cli("capture", script(body), "--board", "p150", "--out", "model.json", "--json", "--", *theirs)
    assert result.exit_code == 0, result.output
    assert Path("arguments.txt").read_text() == repr(theirs)
    summary = json.loads(result.stdout)
    assert (summary["board"], summary["ttnn_version"], summary["complete"]) == ("p150", "0.81.1", True)
    assert [(layer["m"], layer["n"], layer["device_grid"]) for layer in summary["layers"]] == [("160", "96", "11x10")]
    assert "hello from the model" in result.stderr
    assert {path.name for path in Path().iterdir()} - {"__pycache__"} == {
        *("model.py", "sizes.py", "model.json", "arguments.txt")
    }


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
    assert cli("capture", "model.py", "--python", python, "--out", "model.json").exit_code == 0
    assert json.loads(Path("model.json").read_text())["script"]["python"] == str(python)
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("raise KeyError('lm_head')", "failed: model.py:7: KeyError: 'lm_head'"),
        ("raise SystemExit(3)", "exit code 3"),
        ("ttnn.matmul(x, tensor(96, 32))", "failed: model.py:7: RuntimeError"),
    ],
)
def test_a_script_that_ends_badly_keeps_its_calls(toolchain, script, cli, ending, words):
    result = cli("capture", script(f"x @ w\n{ending}\n"), "--out", "model.json", "--json")
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["complete"], summary["calls"]) == (1, False, 1)
    assert words in summary["notes"][0] and "were kept" in summary["notes"][0]
    assert "ttnn refused it" in summary["unusable"][0]["reason"] if "96" in ending else not summary["unusable"]


def test_a_script_with_no_matmul_saves_nothing(toolchain, script):
    with pytest.raises(InputError, match=r"No module named 'transformers'; give --python"):
        autotune.capture(script("import transformers", opening=""), out="model.json")
    assert not Path("model.json").exists()


def test_a_branch_on_values_is_named(captured):
    capture = captured("""
        def route(scores):
            return scores.cpu().to_list()[0][0]
        expert = route(x @ w)
        if expert > 0:
            x @ tensor(128, 32)
        else:
            x @ tensor(128, 64)
    """)
    assert shapes(capture) == [(64, 128, 128), (64, 128, 64)]
    assert "branches on values from the device, at model.py:9" in capture.notes[0]


def test_a_traced_call_counts_for_each_execution_under_the_name_of_its_warm_up(captured):
    capture = captured("""
        def step():
            out = x @ w
        step()
        trace = ttnn.begin_trace_capture(device, cq_id=0)
        step()
        ttnn.end_trace_capture(device, trace, cq_id=0)
        for _ in range(5):
            ttnn.execute_trace(device, trace, cq_id=0, blocking=False)
            ttnn.wait_for_event(0, ttnn.record_event(device, 0))
        ttnn.release_trace(device, trace)
    """)
    assert capture.layers.select("name", "count").rows() == [("step.out", 6)]
    assert not capture.problem and "stubbed" in capture.notes[0]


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
    capture = autotune.capture(script(body, opening=""), out="model.json", board="p150")
    assert (capture.chips, shapes(capture)) == (4, [(32, 256, 128)])
    with pytest.raises(InputError, match="mesh of 4 chips, but --chips is 2"):
        autotune.capture("model.py", out="model.json", board="p150", chips=2)


def test_a_helper_does_not_blur_the_layers_names(captured):
    capture = captured("""
        def dense(x, weight):
            return ttnn.linear(x, weight)
        class Linear:
            def __call__(self, x):
                return dense(x, w)
        class Block:
            fc1 = fc2 = Linear()
            def forward(self, x):
                q, k = dense(x, w), dense(x, w)
                v = dense(x, w)
                return self.fc2(self.fc1(v))
        for _ in range(3):
            Block().forward(x)
    """)
    layers = capture.layers
    assert layers["count"].to_list() == [3] * 5
    assert layers["source_line"].to_list() == [f"model.py:{line}" for line in (14, 14, 15, 16, 16)]
    assert layers["name"].to_list() == ["Block.q", "Block.k", "Block.v", "Block.fc1", "Block.fc2"]


def test_a_module_that_two_methods_call_is_named_after_both(captured):
    capture = captured("""
        class MLP:
            def __call__(self, x):
                gate = ttnn.linear(x, w)
                up = ttnn.linear(x, w)
        class Decoder:
            mlp = MLP()
            def prefill(self, x):
                self.mlp(x)
            def decode(self, x):
                self.mlp(x)
        Decoder().prefill(x), Decoder().decode(x)
    """)
    assert capture.layers["name"].to_list() == [
        f"Decoder.{phase}.mlp/MLP.{part}" for phase in ("prefill", "decode") for part in ("gate", "up")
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
