"""What only a card would reach, with the real runner and the real ttnn behind a pretended one."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import psutil
import pytest

from autotune.api.measure import measure
from autotune.api.predict import predict
from autotune.api.run import run
from autotune.devices.bench.settings import DeviceSettings
from autotune.readers.inputs import load_listing
from autotune.readers.ttnn_text import read_recorded
from autotune.results.decisions import read_decisions
from autotune.results.ledger.audit import check_ledger
from autotune.results.ledger.records import read_ledger
from autotune.tuning.entries import module_text
from cost_models import BOARDS
from cost_models.columns import names_of
from cost_models.plans.plan import Plan
from cost_models.problem.workload import Workload

SHAPE = ("--m", 512, "--k", 256, "--n", 512)
WORKLOAD = Workload(m=512, k=256, n=512)
OUT = Path("autotune-measured")
SAMPLES = Path(__file__).resolve().parents[3] / "samples"


def timings_table():
    return load_listing(OUT / "timings.csv").table


def start(card, *arguments):
    words = ["measure", *SHAPE, "--python", card.python, *arguments]
    program = "from autotune.cli.main import main; main()"
    return subprocess.Popen([sys.executable, "-c", program, *map(str, words)], stdout=subprocess.DEVNULL)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_the_measured_winner_reaches_the_table_the_config_and_the_ledger(cli, card):
    arguments = ("measure", *SHAPE, "--name", "[bold]=up", "--python", card.python, "--budget", 8)
    printed = json.loads(cli(*arguments, "--json").stdout)
    trials, (best,), ran = printed["trials"], printed["best"], card.events("config")

    first_pick = run(
        WORKLOAD, board=BOARDS["n150"].with_overrides(ttnn_version=printed["ttnn_version"])
    ).tuning.best.plan
    assert Plan(**{name: trials[0][name] for name in vars(first_pick)}) == first_pick
    assert (trials[1]["family"], ran[1]["config"]) == ("auto", "None")
    assert len({each["config"] for each in ran}) == len(card.events("released")) == 8
    assert len(card.events("started")) == len(card.events("closed")) == 1
    for row, call in zip(trials, ran, strict=True):  # neither the cold replays nor the outlier move the median
        assert row["duration_ns"] == pytest.approx(call["ns"] + 20_000 / row["calls_per_sync"])
        assert row["spread_ns"] == pytest.approx(0.0175 * call["ns"])
        assert (row["provenance"], row["timing"], row["repeats"]) == ("measured", "host_trace", 10)

    assert best["duration_ns"] == min(row["duration_ns"] for row in trials)
    assert best["in0_block_w"] == 2  # which this card alone favours
    assert best["measured_speedup"] == pytest.approx(45_200 / 30_200)
    emitted = read_recorded((OUT / "ttnn_config.py").read_text()).cells
    assert all(emitted[name] == best[name] for name in ("family", "grid_x", "in0_block_w", "subblock_w"))

    again = cli(*arguments)
    assert again.exit_code == 0
    assert "[bold]=up" in again.stdout and "30.20 µs" in again.stdout and "1.50x" in again.stdout
    assert len(card.events("config")) == 8
    ledger = read_ledger("ledger.jsonl")
    assert ledger[["strategy", "device", "provenance", "duration_ns"]].rows() == [
        ("vendor", "card", "measured", 30_200)
    ]
    assert check_ledger("ledger.jsonl").passed
    assert cli("calibrate", OUT / "timings.csv").exit_code == 0


@pytest.mark.slow
def test_each_fault_costs_one_trial_and_cannot_win(cli, card):
    faults = ["reject", None, "writes nothing", "kill", "one wrong tile", "hang", "wrong under load", None]
    card.faults(dict(enumerate(faults)))
    done = cli("measure", *SHAPE, "--python", card.python, "--budget", 8, "--timeout", 10)
    timings = timings_table()
    assert done.exit_code == 0
    assert list(timings["status"]) == ["rejected", "passed", "wrong", "crashed", "wrong", "hung", "wrong", "passed"]
    assert list(timings["duration_ns"].is_null()) == [fault is not None for fault in faults]
    assert pl.read_parquet(OUT / "best.parquet")["trial"].item() == 7
    assert "tile (0, 0)" in done.stdout and "signal 9" in done.stdout and "no answer in 10 s" in done.stdout
    assert "backtrace" not in done.stdout
    assert [is_gone(each["started"]) for each in card.events("started")] == [True] * 3


@pytest.mark.slow
def test_a_card_is_reset_only_by_the_users_command(cli, card, monkeypatch):
    (card.folder / "tt-smi").write_text(
        '#!/bin/sh\necho "$@" >> "$(dirname "$0")/resets"; rm -f "$(dirname "$0")/wedge"\n'
    )
    (card.folder / "tt-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(card.folder), prepend=":")
    card.faults({1: "wedge", 2: "wedge", 4: "kill"})
    arguments = ("measure", *SHAPE, "--python", card.python, "--budget", 5, "--timeout", 8)

    stopped = cli(*arguments)
    assert stopped.exit_code == 1
    assert "the card does not answer" in stopped.stdout and "Reset the card" in stopped.stdout
    assert not (card.folder / "resets").exists()
    assert list(timings_table()["status"]) == ["passed", "hung"]

    (card.folder / "wedge").unlink()
    assert cli(*arguments, "--reset-command", "tt-smi -r '0 1'").exit_code == 0
    assert (card.folder / "resets").read_text() == "-r 0 1\n" * 2
    assert list(timings_table()["status"]) == ["passed", "hung", "hung", "passed", "crashed"]


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=lambda ending: ending.name)
def test_a_killed_tuner_leaves_no_runner_and_resumes_without_redoing(cli, card, ending):
    card.faults({3: "hang"})
    with start(card, "--budget", 5) as tuner:
        wait_for((card.folder / "hang").exists)
        tuner.send_signal(ending)
    wait_for(lambda: is_gone(card.events("started")[0]["started"]))
    if ending is signal.SIGINT:
        assert timings_table().height == 3

    assert cli("measure", *SHAPE, "--python", card.python, "--budget", 5).exit_code == 0
    ran = [each["config"] for each in card.events("config")]
    assert (len(ran), len(set(ran)), ran[3]) == (6, 5, ran[4])  # only the one that was cut short ran again
    assert list(timings_table()["status"]) == ["passed"] * 5


@pytest.mark.slow
@pytest.mark.parametrize("storage", ["study.log", "sqlite:///study.db"])
def test_two_cards_share_a_study(cli, card, storage):
    card.faults({0: "hang"})  # so that the first is still at work when the second joins
    tuners = [start(card, "--budget", 8, "--storage", storage, "--timeout", 8) for _ in range(2)]
    assert [tuner.wait(300) for tuner in tuners] == [0, 0]
    ran = [each["config"] for each in card.events("config")]
    assert len(ran) == len(set(ran)) == timings_table().height == 8


@pytest.mark.slow
def test_a_sweeps_budget_goes_where_the_time_is(cli, card, run_on_mock):
    Path("layers.csv").write_text(
        "name,m,k,n,count,board\nrare,512,256,256,1,\nhot,512,256,512,500,\nother chip,512,256,64,1,p150\n"
    )
    assert cli("sweep", "layers.csv", "--out", "swept", "--max-cores", 32).exit_code == 0
    done = cli("measure", "swept", "--python", card.python, "--budget", 6)
    timings = timings_table()
    assert list(timings["name"]) == ["hot"] * 6
    assert timings["cores"].cast(int).max() <= 32  # the sweep's cap holds, even for ttnn's default
    assert "no trial: 1." in done.stdout and "cannot run: 1." in done.stdout

    look_up = """
device = ttnn.open_device(device_id=0)
print(for_layer("rare", device) is not None, *for_layer("hot", device).keywords.values())
"""
    found, config = run_on_mock("n150", (OUT / "tuned_matmuls.py").read_text() + look_up).split(maxsplit=1)
    winner = min(card.events("config"), key=lambda each: each["ns"])
    assert found == "True" and winner["config"] in config


@pytest.mark.slow
def test_a_folders_bound_on_error_holds_and_a_flag_replaces_it(cli, card):
    def errors(table):
        return predict(table.filter(pl.col("family") != "auto").drop("duration_ns"))["predicted_error"]

    def measured(out, *flags):
        assert cli("measure", "ran", "--python", card.python, "--budget", 8, "--out", out, *flags).exit_code == 0
        return load_listing(out / "timings.csv").table

    assert cli("run", "--m", 32, "--k", 8192, "--n", 256, "--max-error", 0.0167, "--out", "ran").exit_code == 0
    assert errors(measured(Path("kept"))).max() <= 0.0167 < errors(measured(OUT, "--max-error", 0.5)).max()
    loose = errors(pl.read_parquet(OUT / "best.parquet")).item()
    measured(OUT, "--max-error", 0.999 * loose)  # the faster trial is still in the study, and may no longer win
    assert not (errors(pl.read_parquet(OUT / "best.parquet")) >= loose).any()


@pytest.mark.slow
def test_a_sweeps_module_keeps_its_calls_and_weights_and_takes_the_measured_plans(cli, card):
    Path("layers.csv").write_text("name,m,k,n,count\nhot,32,1024,768,50\nwide,512,256,512,40\nspared,512,256,256,99\n")
    freed = ("--explore", "placement,numerics", "--max-error", 0.03, "--keep", "spared")
    assert cli("sweep", "layers.csv", "--out", "swept", *freed).exit_code == 0
    assert cli("measure", "swept", "--python", card.python, "--budget", 10).exit_code == 0
    before, after = read_decisions(Path("swept")), read_decisions(OUT)
    winners = {row["workload_id"]: row for row in pl.read_parquet(OUT / "best.parquet").iter_rows(named=True)}
    assert [each.calls for each in after] == [each.calls for each in before] and "spared" not in timings_table()["name"]
    assert any(before[at].pick.storage and before[at].pick.plan != after[at].pick.plan for at in winners)
    for at, row in winners.items():
        old, new = before[at].pick, after[at].pick
        assert (new.storage, new.case.given, new.case.workload) == (old.storage, old.case.given, old.case.workload)
        assert new.plan.in0_block_w == row["in0_block_w"] and new.error <= 0.03
    stamp = {name: winners[min(winners)][name] for name in ("format_version", "calibration", "seed")}
    assert (OUT / "tuned_matmuls.py").read_text() == module_text(after, stamp)


@pytest.mark.slow
def test_every_kind_of_workload_passes_its_check(cli, card, monkeypatch):
    """The pretended card computes in fp64 from the tensors as ttnn stores them, and ttnn rounds its output."""
    Path("layers.csv").write_text(
        "m,k,n,batch,b_batched,a_dtype,b_dtype,out_dtype,bias,activation,transpose_a,transpose_b,a_memory,b_memory,"
        "out_memory,a_shard_cores\n"
        "100,70,90,3,,,,,1,relu,,,,,,\n"
        "97,64,33,4,1,,,fp32,,gelu,,1,,,,\n"
        "64,256,128,,,bfp8,bfp4,bfp4,,silu,1,,l1_interleaved,,,\n"
        "1,64,1,,,,,bfp8,1,gelu_approx,,,,,,\n"
        "32,512,384,,,,bfp8,,,,,,l1_width_sharded,dram_width_sharded,l1_width_sharded,8\n"
        "512,64,64,,,,,,1,relu,,,l1_height_sharded,,l1_height_sharded,16\n"
    )
    assert cli("sweep", "layers.csv", "--out", "swept").exit_code == 0
    monkeypatch.setenv("PRETEND_CARD_SPEED", "1000")  # so a workload that has had trials yields to one that has not
    measured = measure("swept", device=DeviceSettings(python=card.python, repeats=3), budget=24)
    assert measured.best.height == 6
    assert measured.trials.filter(pl.col("status") != "passed")["detail"].to_list() == []


@pytest.mark.parametrize(("version", "release"), [("v1", None), ("v2", "0.81.1")])
def test_a_night_of_trials_from_an_earlier_format_resumes(cli, card, version, release):
    shutil.copytree(SAMPLES / version / "half-measured", OUT)  # on this pretended card
    arguments = ("measure", *SHAPE, "--python", card.python, "--ledger", OUT / "ledger.jsonl")
    assert cli(*arguments, "--budget", 4).exit_code == 0
    assert card.events("config") == [] and read_ledger(OUT / "ledger.jsonl").height == 1

    assert cli(*arguments, "--budget", 7).exit_code == 0
    timings = timings_table()
    assert len(card.events("config")) == 3 and timings["group_id"].n_unique() == 1
    assert timings.select(names_of(Plan)).n_unique() == 7
    assert list(timings["ttnn_version"]) == [release] * 4 + ["0.81.1"] * 3


def test_trials_are_for_the_release_that_is_there_and_count_only_on_it(cli, card, monkeypatch):
    arguments = ("measure", *SHAPE, "--python", card.python, "--budget", 2, "--ttnn-version", "0.81.1")
    monkeypatch.setenv("PRETEND_CARD_RELEASE", "0.66.0")
    card.faults({0: "reject"})
    assert "but the Python has 0.66.0" in cli(*arguments).stdout
    monkeypatch.delenv("PRETEND_CARD_RELEASE")
    assert cli(*arguments).exit_code == 0
    assert timings_table()[["ttnn_version", "status"]].rows() == [
        ("0.66.0", "rejected"),
        ("0.66.0", "passed"),
        ("0.81.1", "passed"),
        ("0.81.1", "passed"),
    ]


def test_inputs_that_cannot_be_built_end_the_tuning_and_blame_no_config(cli, card):
    (card.folder / "no inputs").touch()
    done = cli("measure", *SHAPE, "--python", card.python, "--budget", 2)
    assert done.exit_code == 2 and "could not build the inputs: No module named 'torch'" in done.stderr
    assert pl.read_csv(OUT / "timings.csv").is_empty()


def test_a_throttle_binds_every_trial_and_python_writes_only_where_it_is_told(cli, card):
    Path("layers.csv").write_text("m,k,n,family,throttle_level\n512,256,512,mcast_2d,3\n")
    assert cli("sweep", "layers.csv", "--out", "swept").exit_code == 0
    before = sorted(Path().iterdir())
    measured = measure("swept", device=DeviceSettings(python=card.python), budget=4)
    assert list(measured.trials["throttle_level"]) == [3] * 4
    assert sorted(Path().iterdir()) == before and measured.out is None


def test_another_board_than_the_card_is_refused(cli, card):
    done = cli("measure", *SHAPE, "--board", "galaxy", "--python", card.python)
    assert done.exit_code == 2
    assert "--device-grid 8x8" in done.stderr
    assert card.events("config") == [] and not OUT.exists()


@pytest.mark.slow
def test_attention_and_variants_are_named_as_untimed_and_keep_their_picks(cli, card):
    rows = "op,m,k,n,experts,heads,q_len,head_dim\n,512,256,512,,,,\n,32,512,512,8,,,\nattention,,,,,8,1024,64\n"
    Path("layers.csv").write_text(rows)
    assert cli("sweep", "layers.csv", "--out", "swept", "--budget", 30).exit_code == 0
    shown = " ".join(cli("measure", "swept", "--python", card.python, "--budget", 2).stdout.split())
    assert "stay as predicted" in shown and "8 experts" in shown and "attention 8x1024x64" in shown
    assert "SDPAProgramConfig" in (OUT / "tuned_matmuls.py").read_text()
    refused = cli("measure", "--m", 32, "--k", 512, "--n", 512, "--experts", 8, "--python", card.python)
    assert refused.exit_code == 2 and "only plain matmuls" in refused.output
