import json
import shutil
from datetime import date
from pathlib import Path

import optuna
import polars as pl
import pytest

from autotune.api.run import run
from autotune.api.sweep import sweep
from autotune.readers import rows as row_reader
from autotune.results.parts import saved_part
from autotune.results.sweeps import read_sweep
from autotune.search.settings import SearchSettings
from autotune.tuning import assembly
from cost_models.errors import InputError
from cost_models.problem.workload import Workload
from tests.profiles import COMPUTE, op, write_profile
from tests.sweep_processes import SEARCH, assert_same_results

QUICK = SearchSettings(budget=20)
SAMPLE = Path(__file__).parents[2] / "samples/v1/sweep"
ONE_CORE = (
    "MatmulMultiCoreReuseMultiCastProgramConfig(compute_with_storage_grid_size=1-1;in0_block_w=1;out_subblock_h=1;"
    "out_subblock_w=1;per_core_M=8;per_core_N=8;transpose_mcast=0;fuse_batch=1)"
)


@pytest.fixture
def swept(tmp_path):
    def of(rows, **options):
        source = pl.DataFrame(rows) if isinstance(rows, list) else rows
        return sweep(source, out=tmp_path / "out", **{"search": QUICK} | options)

    return of


def test_a_workload_gets_the_answer_that_run_gives(swept):
    shape = {"m": 256, "k": 512, "n": 1024}
    result, alone = swept([shape]), run(Workload(**shape), search=QUICK)
    assert result.best[alone.best.columns].equals(alone.best)
    assert pl.read_parquet(result.folder / "trials.parquet").equals(alone.trials)
    assert pl.read_parquet(result.folder / "candidates.parquet").equals(alone.candidates)


def test_repeats_are_merged_and_other_columns_pass_through(swept):
    rows = [("q", 3, 64, "ann"), ("big", 1, 2048, "bo"), ("o", 4, 64, "cy")]
    result = swept(
        [{"name": name, "count": count, "m": m, "k": 256, "n": 256, "^Own.*$": own} for name, count, m, own in rows]
    )
    assert sorted(result.best[["name", "names", "count", "^Own.*$"]].rows()) == [
        ("big", ["big"], 1, "bo"),
        ("q", ["q", "o"], 7, "ann"),
    ]
    assert result.layers["workload_id"].to_list() == [0, 1, 0]
    assert result.best["saved_ns"].is_sorted(descending=True)
    for row in result.best.iter_rows(named=True):
        assert row["saved_ns"] == pytest.approx(row["count"] * (row["default_ns"] - row["predicted_ns"]))
    assert result.totals["predicted_ns"].item() == pytest.approx(result.best["count"].dot(result.best["predicted_ns"]))


@pytest.mark.slow
def test_alternatives_get_totals_of_their_own(cli):
    Path("grid.toml").write_text('shape = ["32x64x64", "64x64x64"]\ndevice_grid = ["2x2", "4x4"]\nbias = [0, 1]')
    shown = cli("sweep", "grid.toml", "--out", "out", *SEARCH).stdout
    result = read_sweep("out")
    assert result.totals.height == 4 and "Predicted matmul time of n150 4x4, bias=1: " in shown
    assert result.totals["predicted_ns"].sum() == pytest.approx(result.best["predicted_ns"].sum())


def test_flags_fill_only_empty_cells(cli):
    Path("t.csv").write_text("name,k,n,b_dtype,board,chip\na,64,64,,,\nb,64,64,bfp4,p100a,\nc,64,96,,,blackhole\n")
    result = cli("sweep", "t.csv", "--out", "out", "--m", 32, "--b-dtype", "bfp8", "--board", "n300", "--k", 1, *SEARCH)
    expected = [("a", 32, "bfp8", "n300"), ("b", 32, "bfp4", "p100a"), ("c", 32, "bfp8", "p150")]
    assert sorted(read_sweep("out").best[["name", "m", "b_dtype", "board"]].rows()) == expected
    assert "--k changed nothing" in result.stdout


def test_a_users_own_board_reaches_the_results(swept, tmp_path):
    (tmp_path / "small.toml").write_text('base = "n150"\ngrid = "2x2"\ndram_banks = 4')
    result = swept([{"m": 512, "k": 64, "n": 512}], board=tmp_path / "small.toml")
    assert result.best[["board", "device_grid"]].row(0) == ("small", "2x2")
    assert "WORMHOLE_B0, 2, 2, 4)" in result.lookup_module.read_text()


@pytest.mark.slow
def test_failures_are_recorded_and_can_be_mended(cli):
    rows = "name,m,k,n,a_memory\nfine,32,64,64,\ntypo,3x2,64,64,\nhuge,65536,65536,64,l1_interleaved\n"
    Path("t.csv").write_text(rows)
    result = cli("sweep", "t.csv", "--out", "out", "--json")
    printed = json.loads(result.stdout)
    assert result.exit_code == 1 and "Going on without 1 of 3 rows; line 3: m is '3x2'" in result.stderr
    assert [row["name"] for row in printed["best"]] == ["fine"]
    assert [(row["place"], row["error"][:12]) for row in printed["failed"]] == [
        ("line 3", "m is '3x2'; "),
        ("line 4", "no plan fits"),
    ]
    Path("t.csv").write_text(rows.replace("3x2", "96").replace("65536", "256"))
    result = cli("sweep", "t.csv", "--out", "out")
    assert result.exit_code == 0 and "1 already saved" in result.stderr


def test_a_sweep_in_which_everything_fails_still_ends_well(cli):
    Path("t.csv").write_text("m,k,n,a_memory\n65536,65536,64,l1_interleaved\n")
    result = cli("sweep", "t.csv", "--out", "out")
    assert result.exit_code == 1 and "line 2: no plan fits" in result.stdout
    assert read_sweep("out").to_json()["best"] == []


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("m,k,n\n", (), "no rows"),
        ("m,k\n1,1\n", (), "line 2: no value for n"),
        ("m,k,n\n1,1,1\n", ("--b-dtype", "int8"), "Error: b_dtype is 'int8'"),
        ("m,k,n\n1,1,1\n", ("--jobs", 0), "jobs is 0"),
        ("m,k,n\n1,1,1\n", ("--seq-len", "4,096"), "without thousands marks"),
        ("m,k,n\n" + "1,1,1\n" * 3, (), "up to 2 rows"),
    ],
)
def test_bad_input_makes_no_folder(cli, monkeypatch, text, flags, message):
    monkeypatch.setattr(row_reader, "MAX_SWEEP_ROWS", 2)
    Path("t.csv").write_text(text)
    result = cli("sweep", "t.csv", "--out", "out", *flags)
    assert result.exit_code == 2 and message in result.stderr
    assert not Path("out").exists()


def test_a_saving_is_the_predicted_share_of_the_measured_time(cli, tmp_path):
    badly_configured = [op(256, 1024, 256, ns=2000, program_config=ONE_CORE)] * 3
    rows = [*badly_configured, op(untilize_out="true"), op(code="Softmax", ns=993_000)]
    result = cli("sweep", write_profile(tmp_path / "ops.csv", rows), "--out", "out", *SEARCH)
    [row] = read_sweep("out").best.to_dicts()
    ran = pl.read_parquet("out/candidates.parquet").filter(role="ran")
    assert (ran["cores"].item(), ran["predicted_ns"].item()) == (1, pytest.approx(row["baseline_ns"]))
    assert row["saved_ns"] == pytest.approx(3 * 2000 * (1 - row["predicted_ns"] / row["baseline_ns"]))
    assert row["saved_low_ns"] <= 0 and "times what is predicted" in row["doubt"]
    assert result.exit_code == 0
    for text in (
        "so the range is widened",
        "(0.7%)",
        "line 5 (matmul_4): untilize_out is not modelled",
        "gain may be nothing",
    ):
        assert text in result.stdout


def test_the_winner_is_never_slower_than_a_safe_config_that_ran(swept, tmp_path):
    best = run(Workload(m=96, k=4096, n=160), search=SearchSettings(exhaustive=True)).best
    result = swept(best, search=SearchSettings(budget=1))
    assert result.best["predicted_ns"].item() == best["predicted_ns"].item()
    assert result.best["saved_ns"].item() == 0


def test_the_winner_keeps_the_throttle_and_the_activation_of_the_call(swept, tmp_path):
    throttled = COMPUTE.replace(")", ";throttle_level=ThrottleLevel::LEVEL_2)")
    row = op(compute_kernel_config=throttled, user_fused_activation="UnaryWithParam(op_type=UnaryOpType::RELU)")
    assert swept(write_profile(tmp_path / "ops.csv", [row])).best[["throttle_level", "activation"]].row(0) == (
        2,
        "relu",
    )


def test_names_stay_text(cli):
    name = '[bold]\x1b[2J"""\n../*/<script>'
    pl.DataFrame({"name": [name], "m": 32, "k": 64, "n": 64, "on": date(2026, 1, 2), "raw": b"\0"}).write_parquet(
        "t.parquet"
    )
    shown = cli("sweep", "t.parquet", "--out", "out", *SEARCH).stdout
    assert '[bold]\\x1b[2J"""\\n../*/<script>' in shown
    [row] = json.loads(cli("sweep", "t.parquet", "--out", "out", "--json", *SEARCH).stdout)["best"]
    assert (row["name"], row["on"]) == (name, "2026-01-02")


@pytest.mark.slow
def test_the_tables_do_not_depend_on_how_many_parts_are_joined_at_once(cli, table, tmp_path, undisturbed, monkeypatch):
    monkeypatch.setattr(assembly, "WORKLOADS_AT_ONCE", 5)
    assert cli("sweep", table, "--out", shutil.copytree(undisturbed, tmp_path / "out"), *SEARCH).exit_code == 0
    assert_same_results(tmp_path / "out", undisturbed)


def test_a_stored_sweep_of_version_1_opens():
    stored = read_sweep(SAMPLE)
    assert stored.best["name"].to_list() == ["matmul_1"]
    assert (stored.skipped.height, stored.profiled.matmul_share, stored.totals.height) == (1, 0.5, 1)
    [key] = json.loads((SAMPLE / "sweep.json").read_text())["workloads"]
    assert saved_part(SAMPLE, key).picks[0].predicted_ns == stored.to_json()["best"][0]["predicted_ns"]


def test_a_newer_sweep_is_refused_by_name(cli, table, tmp_path):
    manifest = shutil.copytree(SAMPLE, tmp_path / "out") / "sweep.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match=r"sweep\.json has format version 99"):
        read_sweep(manifest.parent)
    assert "format version 99" in cli("sweep", table, "--out", manifest.parent).stderr


@pytest.mark.slow
def test_a_sampler_that_holds_a_lock_gives_the_same_trials_for_any_jobs(tmp_path):
    table, search = pl.DataFrame({"m": [256, 512], "k": 512, "n": 512}), SearchSettings(budget=10)
    sampler = optuna.samplers.NSGAIISampler(population_size=2, seed=0)
    for jobs in (1, 2):
        assert sweep(table, out=tmp_path / str(jobs), search=search, sampler=sampler, jobs=jobs).failed.is_empty()
    assert pl.read_parquet(tmp_path / "1/trials.parquet").equals(pl.read_parquet(tmp_path / "2/trials.parquet"))


def test_a_folder_is_no_storage(cli):
    assert "is a folder; give --storage a file" in cli("run", "--storage", ".").stderr
