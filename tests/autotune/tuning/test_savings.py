"""Savings on real profiles, timings that compete, and what the screen says of a pick."""

from pathlib import Path

import polars as pl
import pytest

import autotune
from autotune.search import picking
from autotune.search.settings import SearchSettings
from cost_models import Workload
from tests.profiles import REAL_PROFILES, op, write_profile

QUICK = SearchSettings(budget=8)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "board"), REAL_PROFILES.items())
def test_no_layer_saves_more_than_it_took(shared, tmp_path, name, board):
    result = autotune.sweep(shared / "profiles" / name, board=board, search=QUICK, out=tmp_path)
    layers = result.layers.filter(pl.col("saved_ns").is_not_null())
    took_ns = layers["count"] * layers["measured_ns"]
    assert layers.height > 5 and (layers["saved_high_ns"] < took_ns).all()
    assert ((layers["saved_low_ns"] <= layers["saved_ns"]) & (layers["saved_ns"] <= layers["saved_high_ns"])).all()
    share = 1 - layers["after_ns"] / layers["before_ns"]
    assert ((layers["changed"] == 1) == (share != 0)).all()
    assert layers["saved_ns"].to_list() == pytest.approx((took_ns * share).to_list(), abs=1e-3)
    assert result.totals["saved_ns"].item() == pytest.approx(layers["saved_ns"].sum())
    attention = result.best.filter(op="attention")
    attention_ns = took_ns.filter(layers["workload_id"].is_in(attention["workload_id"].to_list())).sum()
    assert result.totals["baseline_ns"].item() - attention_ns <= result.profiled.matmul_ns


@pytest.mark.slow
def test_a_guess_that_the_core_count_contradicts_is_marked_and_widened(cli):
    default = autotune.explain(Workload(m=2048, k=1024, n=2048)).config

    def swept(cores):
        profile = write_profile(
            Path("ops.csv"), [op(2048, 1024, 2048, ns=round(default.predicted_ns)) | {"CORE COUNT": cores}]
        )
        shown = cli("sweep", profile, "--device-grid", "8x8", "--budget", 30, "--out", cores).stdout
        return autotune.read_sweep(str(cores)).best.to_dicts()[0], shown

    (agreeing, plain), (contradicted, marked) = swept(default.cores), swept(7)
    assert (agreeing["baseline"], agreeing["doubt"]) == ("guessed", None) and "in doubt" not in plain
    assert (
        "the profile shows 7" in contradicted["doubt"]
        and "The baseline is in doubt for matmul_1" in marked
        and "our guess" in marked
    )
    assert contradicted["saved_low_ns"] <= min(agreeing["saved_low_ns"], 0)
    assert contradicted["saved_high_ns"] >= agreeing["saved_high_ns"]


def test_a_timed_plan_competes_at_its_measured_time(cli):
    slow = {"family": "mcast_2d", "grid_x": 2, "grid_y": 2, "per_core_m": 8, "per_core_n": 8, "in0_block_w": 1}
    shape = {"m": 512, "k": 512, "n": 512}
    pl.DataFrame([shape, shape | {"n": 256}]).write_csv("t.csv")
    pl.DataFrame([shape | slow | {"duration_ns": 5000}, shape | {"family": "auto", "duration_ns": 50_000}]).write_csv(
        "timed.csv"
    )
    result = autotune.sweep("t.csv", measured=["timed.csv"], search=QUICK, out="out")
    timed, other = result.best.sort("n", descending=True).to_dicts()
    assert (timed["cores"], timed["timed_ns"], timed["speedup"], other["timed_ns"]) == (4, 5000, 10, None)
    assert timed["saved_ns"] == timed["saved_low_ns"] == pytest.approx(45_000)
    refused = cli("sweep", "t.csv", "--budget", 8, "--out", "out")
    assert refused.exit_code == 2 and "measured was 2 timings" in refused.stderr
    elsewhere = autotune.sweep("t.csv", board="p150", measured=["timed.csv"], search=QUICK, out="other")
    assert any("None of the 2 timings" in note for note in elsewhere.notes)


def test_a_risk_of_the_users_own_call_reaches_the_screen_and_the_module(cli):
    Path("t.csv").write_text("name,m,k,n,b_dtype,fidelity\nwide,2048,4096,14336,bfp8,LoFi\n")
    shown = cli("sweep", "t.csv", "--budget", 20, "--out", "out").stdout
    [finding] = [each for each in autotune.read_sweep("out").best["findings"].item() if each["name"] == "di_dt"]
    assert finding["is_own"] and shown.count("di_dt") == 1 and "di_dt" in Path("out/tuned_matmuls.py").read_text()


def test_a_throttle_limits_every_plan_of_its_row(tmp_path):
    row = {"m": 2048, "k": 4096, "n": 14336, "b_dtype": "bfp8", "fidelity": "LoFi"}
    search = SearchSettings(budget=60)
    result = autotune.sweep(pl.DataFrame([row | {"throttle_level": 3}]), search=search, out=tmp_path)
    assert result.best["throttle_level"].item() == 3
    found = pl.read_parquet(tmp_path / "candidates.parquet").filter(pl.col("role") != "default")
    assert set(found["throttle_level"]) == {3}


@pytest.mark.slow
def test_an_edited_module_is_kept(cli):
    Path("t.csv").write_text("m,k,n\n32,64,64\n")
    arguments, module = ("sweep", "t.csv", "--budget", 4, "--out", "out"), Path("out/tuned_matmuls.py")
    cli(*arguments), cli(*arguments)
    assert not Path("out/earlier").exists()
    original = module.read_text()
    module.write_text(f"{original}# mine\n")
    assert "out/earlier/1" in cli(*arguments).stderr
    assert Path("out/earlier/1/tuned_matmuls.py").read_text().endswith("# mine\n") and module.read_text() == original


def test_a_generated_kernel_that_the_module_cannot_hold_is_no_pick_and_no_gain(tmp_path, monkeypatch):
    def swept(folder):
        search = SearchSettings(budget=60, target="metalium")
        return autotune.sweep(pl.DataFrame({"m": 32, "k": 16384, "n": 64}), search=search, out=tmp_path / folder).best

    generated = swept("generated")
    monkeypatch.setattr(picking, "why_no_bundle", lambda case: "it is too large")
    plain = swept("plain")
    assert generated["family"].item() == "custom" != plain["family"].item()
    assert plain["saved_ns"].item() < generated["saved_ns"].item()
