import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from autotune.api.emit import emit
from autotune.api.verify import verify
from autotune.devices import stacks
from autotune.results.ledger.records import read_ledger
from autotune.support.reaper import MARK
from cost_models.problem.workload import Workload

SMALL = Workload(m=64, k=64, n=64)
TWO_BY_TWO = {"family": "mcast_2d", "grid_x": 2, "grid_y": 2}
THROUGH_TTNN = {"launcher": "run_ttnn.py", "device": "simulator", "ledger": None}
CARD_LOG = """AUTOTUNE_RUN launcher=run_ttnn.py device=card chip=wormhole seed=0
AUTOTUNE_WORKLOAD m=64 k=64 n=64
LOGOS_MM_CFG strategy=multicast-split
AUTOTUNE_TIME duration_ns=4200 timing=host_trace calls_per_sync=20
LOGOS_MM_PASS fidelity=HiFi2 fp32=0 l1acc=1 pcc=1 floor=0.99
"""


def emitted(out, workload=SMALL, plan=TWO_BY_TWO):
    emit(workload, plan, out=out)
    return out / "bundle"


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text())
    assert count
    path.write_text(text)


@pytest.fixture
def bundle(tmp_path):
    return emitted(tmp_path / "out")


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    """The temporary folder of this test's runs, which must leave it empty."""
    folder = tmp_path_factory.mktemp("t")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", None)
    return folder


def processes_in(scratch):
    everyone = psutil.process_iter(["environ", "cmdline"])
    return [process for process in everyone if (process.info["environ"] or {}).get(MARK, "").startswith(f"{scratch}/")]


def wait_for_simulator(scratch):
    deadline = time.monotonic() + 600
    while time.monotonic() < deadline:
        for process in processes_in(scratch):
            if "adapter" in (process.info["cmdline"] or ()):
                return process
        time.sleep(0.2)
    raise AssertionError("no simulator started")


@pytest.fixture
def cards(tmp_path, monkeypatch):
    """An empty stand-in for the driver's folder of cards."""
    (tmp_path / "cards").mkdir()
    monkeypatch.setattr(stacks, "CARDS", tmp_path / "cards")
    for name in ("TT_METAL_SIMULATOR", "CMAKE_PREFIX_PATH", *stacks.ROOT_VARIABLES):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "cards"


@pytest.fixture
def on_card(bundle, cards, cli):
    """Runs `verify` as on a machine with a card, with `script` in place of run_ttnn.py."""
    (cards / "0").touch()

    def run(script, *flags):
        (bundle / "run_ttnn.py").write_text(script)
        return cli("verify", bundle, "--python", sys.executable, *flags)

    return run


def test_the_winner_of_a_run_passes_through_host_cpp_and_is_recorded(toolchain, cli, tmp_path, cards, scratch):
    out = tmp_path / "it's a $(layer); [bold]"
    tuned = json.loads(cli("run", "--m", 128, "--k", 128, "--n", 128, "--out", out, "--json").stdout)
    assert tuned["program"]["phase"] == "Verified"
    assert tuned["program"]["census"]["sites"] > 1 and tuned["program"]["census"]["mcast_groups"] > 0
    before = sorted((out / "bundle").rglob("*"))
    result = cli("verify", out)
    assert result.exit_code == 0, result.output
    assert tuned["artifact"]["cfg_line"] in result.stdout and "LOGOS_MM_PASS" in result.stdout
    assert "installed wormhole simulator (there is no card" in result.stdout
    (row,) = read_ledger().to_dicts()
    assert (row["device"], row["duration_ns"], row["shape"]) == ("simulator", None, "128x128x128")
    assert row["program_hash"] == json.loads((out / "bundle/spatial.json").read_text())["program_hash"]
    assert shlex.split(row["command"])[:3] == ["autotune", "verify", str(out / "bundle")]
    assert cli("ledger", "check").exit_code == 0
    assert sorted((out / "bundle").rglob("*")) == before
    assert (processes_in(scratch), list(scratch.iterdir())) == ([], [])


def test_a_wrong_tile_index_fails_and_is_not_recorded(toolchain, cli, bundle):
    edit(bundle / "kernels/a_sender.cpp", r"tiles\.get_noc_addr\((.*)\);", r"tiles.get_noc_addr((\1) ^ 1);")
    result = cli("verify", bundle, "--launcher", "run_ttnn.py", "--device", "simulator", "--json")
    assert (result.exit_code, json.loads(result.stdout)["outcome"]) == (1, "failed")
    assert "LOGOS_MM_FAIL" in json.loads(result.stdout)["reason"]
    assert not Path("ledger.jsonl").exists()


def test_a_deadlock_is_a_hang_long_before_the_time_limit(toolchain, bundle, scratch):
    edit(bundle / "kernels/a_receiver.cpp", r"noc_semaphore_inc\(.*", "")
    verification = verify(bundle, **THROUGH_TTNN)
    assert verification.outcome == "hang"
    assert "no progress" in verification.reason
    assert (processes_in(scratch), list(scratch.iterdir())) == ([], [])


def test_a_kernel_that_does_not_compile_is_named(toolchain, bundle):
    edit(bundle / "kernels/a_sender.cpp", r"\Z", "not C++")
    verification = verify(bundle, compile_only=True, **THROUGH_TTNN)
    assert verification.outcome == "build_failed"
    assert f"{bundle}/kernels/a_sender.cpp" in verification.reason


def test_a_killed_simulator_is_reported_as_that(toolchain, bundle, scratch):
    killer = threading.Thread(target=lambda: wait_for_simulator(scratch).kill())
    killer.start()
    assert verify(bundle, **THROUGH_TTNN).outcome == "simulator_died"
    killer.join()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing_behind(toolchain, bundle, scratch, signal_number):
    start = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    start += "from autotune.cli.main import main; main()"
    flags = ["--launcher", "run_ttnn.py", "--device", "simulator"]
    with subprocess.Popen([sys.executable, "-c", start, "verify", bundle, *flags], cwd=bundle.parent) as process:
        wait_for_simulator(scratch)
        process.send_signal(signal_number)
    assert process.returncode == 1
    assert (processes_in(scratch), list(scratch.iterdir())) == ([], [])


def test_a_large_block_float_plan_is_offered_a_stand_in_or_a_build(toolchain, cli, tmp_path):
    decode = Workload(m=32, k=4096, n=4096, b_dtype="bfp8")
    flags = (
        emitted(tmp_path, decode, {"family": "mcast_1d_in0", "grid_x": 2, "grid_y": 1}),
        "--launcher",
        "run_ttnn.py",
        "--device",
        "simulator",
    )
    refused = cli("verify", *flags)
    assert refused.exit_code == 2
    assert all(word in refused.stderr for word in ("b_dtype is bfp8", "--scaled-down", "--compile-only"))

    built = cli("verify", *flags, "--compile-only")
    assert built.exit_code == 0 and "COMPILED 32x4096x4096" in built.stdout
    assert not Path("ledger.jsonl").exists()

    scaled = cli("verify", *flags, "--scaled-down")
    assert scaled.exit_code == 0, scaled.output
    assert all(words in scaled.stdout for words in ("PASSED (SCALED DOWN)", "for 32x4096x4096", "bfp8 became bf16"))
    titles, *_, row = cli("ledger", "show").stdout.splitlines()
    assert row.index("32x4096x4096") == titles.index("scaled down from")


def test_a_plan_too_large_to_simulate_is_refused_at_once(toolchain, cli, tmp_path):
    result = cli("verify", emitted(tmp_path, Workload(m=2048, k=2048, n=2048), {}), "--device", "simulator")
    assert result.exit_code == 2
    assert "too large to simulate" in result.stderr and "--scaled-down" in result.stderr


def test_an_activation_that_the_installed_compiler_lacks_is_refused_at_once(toolchain, cli, tmp_path):
    gelu = emitted(tmp_path, Workload(m=64, k=64, n=64, activation="gelu"))
    assert "--launcher host.cpp" in cli("verify", gelu, "--launcher", "run_ttnn.py", "--device", "simulator").stderr


def test_the_loopback_check_comes_before_any_process(toolchain, bundle, cli, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, port: [(0, 0, 0, "", ("192.0.2.1", 0))])
    monkeypatch.setattr("autotune.support.processes.Workspace.start", lambda *_, **__: pytest.fail("it was started"))
    installed = cli("verify", bundle, "--launcher", "run_ttnn.py", "--device", "simulator")
    monkeypatch.setenv("TT_METAL_SIMULATOR", str(bundle.parent))
    own = cli("verify", bundle, "--python", sys.executable)
    assert all(result.exit_code == 2 and "not loopback" in result.stderr for result in (installed, own))


@pytest.mark.parametrize("by_flag", [False, True])
def test_a_named_simulator_is_used_with_the_toolchains_ttnn(toolchain, bundle, cards, cli, monkeypatch, by_flag):
    """The stand-in for run_ttnn.py shows what ttnn would find, and loads no library."""
    library = cards.parent / "libttsim.so"
    library.touch()
    (bundle / "run_ttnn.py").write_text(
        "import os, pathlib\nfound = pathlib.Path(os.environ['TT_METAL_SIMULATOR'])\n"
        "print(found.resolve(), 'WORMHOLE' in found.with_name('soc_descriptor.yaml').read_text())"
    )
    if not by_flag:
        monkeypatch.setenv("TT_METAL_SIMULATOR", str(library))
    printed = json.loads(cli("verify", bundle, "--json", *(["--simulator", library] if by_flag else [])).stdout)
    assert printed["ran_on"] == f"ttnn 0.81.1 on your simulator ({library})" and f"{library} True" in printed["log"]


def test_a_card_gives_a_measured_time(on_card):
    result = on_card(f"print({CARD_LOG!r})", "--log", "run.log")
    assert result.exit_code == 0
    assert "on your card" in result.stdout and "Measured 4.200 µs" in result.stdout
    assert read_ledger().select("duration_ns", "provenance").row(0) == (4200, "measured")
    assert CARD_LOG in Path("run.log").read_text()


def test_the_users_own_metalium_is_found_through_its_home(toolchain, bundle, cards, monkeypatch):
    (cards / "0").touch()
    (bundle / "host.cpp").write_text(f'#include <cstdio>\nint main() {{ std::puts(R"({CARD_LOG})"); }}\n')
    monkeypatch.setenv("TT_METAL_HOME", str(toolchain.metalium_prefix))
    verification = verify(bundle, ledger=None)
    assert (verification.outcome, verification.ran_on) == ("passed", "your TT-Metalium on your card")


@pytest.mark.parametrize(
    ("script", "outcome", "words"),
    [
        ("", "failed", "no LOGOS_MM_PASS"),
        (f"print({CARD_LOG.replace('HiFi2', 'LoFi')!r})", "failed", "LoFi, where HiFi2 was asked for"),
        (f"print({CARD_LOG + '[7] ERROR: bad address'!r})", "failed", "bad address"),
        (f"print({CARD_LOG!r}); raise SystemExit(3)", "crashed", "code 3"),
        ("import no_such_ttnn", "crashed", "No module named"),
        ("print('LOGOS_GRID_MISMATCH device=8x7 placed=8x8'); raise SystemExit(2)", "grid_mismatch", "8x7"),
    ],
)
def test_only_a_whole_pass_exits_with_0(on_card, script, outcome, words):
    result = on_card(script, "--json")
    assert (result.exit_code, json.loads(result.stdout)["outcome"]) == (1, outcome)
    assert words in json.loads(result.stdout)["reason"]
    assert not Path("ledger.jsonl").exists()


@pytest.mark.slow
def test_the_time_limit_is_a_hang(on_card):
    result = on_card("import time; time.sleep(300)", "--timeout", 0.5)
    assert result.exit_code == 1
    assert "HANG" in result.stdout and "may need a reset" in result.stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--device", "card"], "there is no card"),
        (["--launcher", "run_ttnn.py"], "autotune toolchain install"),
        (["--python", "no/such/python"], "no program no/such/python"),
        (["--python", sys.executable, "--launcher", "host.cpp"], "--python runs run_ttnn.py"),
        (["--compile-only", "--scaled-down"], "choose one"),
        (["--timeout", "nan"], "number of seconds"),
        (["--seed", "-1"], "seed is -1"),
        (["--ledger", "out/ttnn_config.py"], "not a ledger"),
    ],
)
def test_bad_options_are_refused(cli, bundle, cards, monkeypatch, flags, words):
    monkeypatch.setenv("AUTOTUNE_TOOLCHAIN", os.fspath(cards))
    result = cli("verify", bundle, *flags)
    assert result.exit_code == 2
    assert words in result.stderr


def test_what_is_not_a_bundle_is_refused(cli, tmp_path):
    assert "is not a bundle" in cli("verify", "nowhere").stderr
    (tmp_path / "result.json").touch()
    assert "no_artifact_reason" in cli("verify", tmp_path).stderr
