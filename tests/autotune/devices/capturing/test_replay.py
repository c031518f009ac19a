"""What is replayed and what never is, and when a replay passes."""

import json
import shutil
import stat
from functools import partial
from pathlib import Path

import polars as pl
import pytest

import autotune
from autotune.devices.capturing import record
from autotune.devices.capturing.replay import replay
from autotune.devices.capturing.scripts import captured_source

SEARCH = autotune.SearchSettings(budget=20)
MODULE_FILE = "tuned_matmuls.py"
TUNABLE = """\
import os, sys, time, ttnn
device = ttnn.open_device(device_id=0)
def tensor(*shape):
    return ttnn.empty(shape, ttnn.bfloat16, ttnn.TILE_LAYOUT, device)
x, w = tensor(128, 2048), tensor(2048, 2048)
"""


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    """Replays model.json through a module whose one entry serves the product of TUNABLE's `x` and `w`."""
    rows = pl.DataFrame({"m": [128], "k": [2048], "n": [2048]})
    module = autotune.sweep(rows, board="p150", search=SEARCH, out=tmp_path_factory.mktemp("t")).folder / MODULE_FILE

    def run(expected=2, *, installs=True, **options):
        return replay(Path("model.json"), module, expected={0: expected}, installs=installs, **options)

    return run


@pytest.fixture
def captured(captured):
    return partial(captured, opening=TUNABLE, board="p150")


@pytest.mark.slow
def test_nothing_of_how_the_script_is_started_leaves_the_users_cache(captured, cache, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "/hush/path")
    monkeypatch.setenv("TOKEN", "hush-token")
    body = """
        x @ w
        ttnn.dump_tensor(sys.argv[2] + ".tensorbin", w)
        try:
            ttnn.linear(x, w, activation=sys.argv[2])
        except RuntimeError:
            x @ tensor(2048, 1024)
        raise ValueError(os.environ["TOKEN"])
    """
    capture = captured(body, arguments=["--key", "hush"])
    assert "ValueError: hush-token" in capture.problem
    monkeypatch.delenv("PYTHONPATH")
    assert autotune.sweep("model.json", search=SEARCH, out="tuned").replay.status == "passed"
    stored = [Path("model.json"), *(path for path in Path("tuned").rglob("*") if path.is_file())]
    assert not [path for path in stored if b"hush" in path.read_bytes()]
    [entry] = cache.iterdir()
    assert "--key" in entry.read_text() and "hush-token" not in entry.read_text()
    assert (stat.S_IMODE(cache.stat().st_mode), stat.S_IMODE(entry.stat().st_mode)) == (0o700, 0o600)


def test_only_the_users_own_capture_is_replayed(captured, replayed, cache):
    captured("ttnn.linear(x, w)\nttnn.linear(x, w)")
    stored = json.loads(Path("model.json").read_text())
    Path("copy.json").write_text(json.dumps(stored, indent=3), newline="\r\n")
    assert captured_source(Path("copy.json")) == (Path.cwd(), ())

    command = {"python": shutil.which("touch"), "command": ["ran"], "folder": "."}
    Path("model.json").write_text(json.dumps(stored | {"script": command}))
    outcome = replayed()
    assert outcome.status == "not checked" and "not made by you" in outcome.note and not Path("ran").exists()

    next(cache.iterdir()).chmod(0o666)
    assert captured_source(Path("copy.json")) is None


@pytest.mark.slow
def test_a_replay_passes_only_if_every_tuned_call_ran(captured, replayed, monkeypatch):
    monkeypatch.setenv("LAYERS", "2")
    body = """
        for _ in range(int(os.environ.get("LAYERS", 1))):
            ttnn.linear(x, w)
        print("ready")
        time.sleep(600) if "LAYERS" in os.environ else os._exit(0)
    """

    def press_control_c(line):
        raise KeyboardInterrupt

    captured(body, echo=press_control_c)
    outcome = replayed()  # it ends with the last call, and does not wait as the script does
    assert (outcome.status, outcome.hits) == ("passed", 2)
    monkeypatch.delenv("LAYERS")
    outcome = replayed()
    assert outcome.status == "not checked" and "1 of 2 tuned calls did not run" in outcome.note
    Path("model.py").unlink()
    outcome = replayed()
    assert outcome.status == "not checked" and "no longer there" in outcome.note


@pytest.mark.slow
def test_a_failure_is_blamed_on_what_caused_it(captured, replayed):
    body = """
        try:
            ttnn.matmul(x, tensor(96, 32))
        except RuntimeError:
            ttnn.linear(x, w); ...
        ttnn.linear(x, w)
    """
    captured(body)
    source = Path("model.py").read_text()

    def patched(between):
        text = "import tuned_matmuls; " + source.replace("ttnn.linear", "tuned_matmuls.linear").replace("...", between)
        return replayed(sources={Path("model.py"): text}, installs=False)

    assert patched("os.abort()").failures == ((None, "The script crashed (Aborted)."),)
    assert "ttnn.relu raised TypeError" in patched("ttnn.relu(None)").failures[0].message
    outcome = patched("{}[0]")  # neither the refusal that it has always caught, nor the tuned call
    assert (outcome.status, outcome.hits) == ("not checked", 1) and "model.py:9: KeyError" in outcome.note
    assert Path("model.py").read_text() == source


@pytest.mark.slow
def test_a_script_that_never_ends_is_stopped_at_the_limit_of_ops(captured, replayed, monkeypatch):
    monkeypatch.setattr(record, "MAX_OPS", 12)
    assert "limit of 12 ops" in captured("while True: ttnn.linear(x, w)").notes[0]
    assert replayed(expected=10).hits == 10


def test_the_users_files_are_as_they_were_and_the_script_reads_what_it_wrote(toolchain, captured):
    for name in ("result.pt", "merged.tensorbin", "array.npy"):
        Path(name).write_text("the user's")
    body = """
        import numpy, sqlite3, subprocess, torch
        ttnn.dump_tensor("merged.tensorbin", x @ w)
        assert ttnn.load_tensor("merged.tensorbin").shape == x.shape
        for ones in (torch.ones, torch.zeros):
            cached = ttnn.as_tensor(ones(32, 32), ttnn.bfloat16, cache_file_name="cache/deep/w")
        assert ttnn.to_torch(cached).sum() == 1024
        torch.save(torch.ones(3), "result.pt")
        assert torch.load("result.pt", mmap=True).sum() == 3
        numpy.save("array.npy", numpy.ones(4)), numpy.ones(5).tofile("raw")
        assert numpy.load("array.npy", mmap_mode="r+").sum() + numpy.fromfile("raw").sum() == 9
        sqlite3.connect("cache/runs.db").execute("create table runs (name)")
        subprocess.run(["touch", "undiverted"])
    """
    capture = captured(body, python=toolchain.script_python)
    assert not capture.problem
    assert "as they were: merged.tensorbin, cache, result.pt and 2 more" in capture.notes[-3]
    assert "started touch" in capture.notes[-2] and "while the script ran: undiverted." in capture.notes[-1]
    Path("undiverted").unlink()
    left = {path.name: path.read_text() for path in Path().iterdir() if path.stem != "model"}
    assert left == dict.fromkeys(("result.pt", "merged.tensorbin", "array.npy"), "the user's")
