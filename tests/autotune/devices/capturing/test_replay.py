"""What is replayed and what never is, and when a replay passes."""

import json
import shutil
import stat
from pathlib import Path

import autotune
from autotune.devices.capturing import record
from autotune.devices.capturing.replay import replay
from autotune.devices.capturing.scripts import captured_source

SEARCH = autotune.SearchSettings(budget=20)
# A module whose one entry serves `linear` in whatever way the test says.
MODULE = """
import os, ttnn
own, hits, failures = ttnn.linear.function, {{}}, {{}}
def linear(*arguments, **keywords):
    hits[0] = hits.get(0, 0) + 1
    {serve}
    return own(*arguments, **keywords)
def install():
    ttnn.linear.function = linear
def report(children):
    return {{"hits": hits, "failures": failures, "misses": [], "kept": {{}}, "differences": {{}}}}
"""


def replayed(serve="pass", *, expected=2, **options):
    Path("module.py").write_text(MODULE.format(serve=serve))
    return replay(Path("model.json"), Path("module.py"), expected={0: expected}, **{"installs": True} | options)


def test_nothing_of_how_the_script_is_started_leaves_the_users_cache(captured, cache, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "/hush/path")
    monkeypatch.setenv("TOKEN", "hush-token")
    body = """
        import os, sys
        x, w = tensor(128, 2048), tensor(2048, 2048)
        x @ w
        ttnn.dump_tensor(sys.argv[2] + ".tensorbin", w)
        try:
            ttnn.linear(x, w, activation=sys.argv[2])
        except RuntimeError:
            x @ tensor(2048, 1024)
        raise ValueError(os.environ["TOKEN"])
    """
    capture = captured(body, board="p150", arguments=["--key", "hush"])
    assert "ValueError: hush-token" in capture.problem
    monkeypatch.delenv("PYTHONPATH")
    assert autotune.sweep("model.json", search=SEARCH, out="tuned").replay.status == "passed"
    stored = [Path("model.json"), *(path for path in Path("tuned").rglob("*") if path.is_file())]
    assert not [path for path in stored if b"hush" in path.read_bytes()]
    [entry] = cache.iterdir()
    assert "--key" in entry.read_text() and "hush-token" not in entry.read_text()
    assert (stat.S_IMODE(cache.stat().st_mode), stat.S_IMODE(entry.stat().st_mode)) == (0o700, 0o600)


def test_only_the_users_own_capture_is_replayed(captured, cache):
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


def test_a_replay_passes_only_if_every_tuned_call_ran(captured, monkeypatch):
    monkeypatch.setenv("LAYERS", "2")
    body = """
        import os, time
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


def test_a_failure_is_blamed_on_what_caused_it(captured):
    body = """
        try:
            ttnn.matmul(x, tensor(96, 32))
        except RuntimeError:
            ttnn.relu(ttnn.linear(x, w))
        ttnn.linear(x, w)
    """
    captured(body)
    source = Path("model.py").read_text()
    assert replayed("failures[0] = 'no room'").failures == ((0, "no room"),)
    assert replayed("os.abort()").failures == ((None, "The script crashed (Aborted)."),)
    assert "ttnn.relu raised TypeError" in replayed("return None").failures[0].message

    patched = source.replace("ttnn.relu(ttnn.linear(x, w))", "import tuned_matmuls; tuned_matmuls.linear(x, w); {}[0]")
    outcome = replayed(sources={Path("model.py"): patched}, installs=False)
    assert (outcome.status, outcome.hits) == ("not checked", 1) and "model.py:9: KeyError" in outcome.note
    assert Path("model.py").read_text() == source


def test_a_script_that_never_ends_is_stopped_at_the_limit_of_ops(captured, monkeypatch):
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
        subprocess.run(["true"])
    """
    capture = captured(body, python=toolchain.script_python)
    assert not capture.problem
    assert "as they were: merged.tensorbin, cache, result.pt and 2 more" in capture.notes[-2]
    assert "started true" in capture.notes[-1]
    left = {path.name: path.read_text() for path in Path().iterdir() if path.stem != "model"}
    assert left == dict.fromkeys(("result.pt", "merged.tensorbin", "array.npy"), "the user's")
