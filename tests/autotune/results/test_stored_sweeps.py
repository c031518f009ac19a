"""Sweeps that formats 1 and 2 stored open whole, and show the figures that they stored."""

import gzip
import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import autotune
from autotune.results import migration
from autotune.results.decisions import read_decisions
from cost_models.columns import Column

SAMPLES = Path(__file__).resolve().parents[2] / "samples/v1"
FORMAT_2 = SAMPLES.with_name("v2")


@pytest.mark.parametrize("name", ["sweep", "profile_sweep", "explored_sweep"])
def test_the_totals_are_the_stored_predictions(name, tmp_path):
    stored = pl.read_parquet(SAMPLES / name / "layers.parquet").filter(status="tuned")
    totals = autotune.read_sweep(SAMPLES / name).totals
    for column in ("baseline_ns", "predicted_ns"):
        assert totals[column].sum() == pytest.approx(stored["count"].dot(stored[column]))
    shown = autotune.report(SAMPLES / name, out=tmp_path / "page.html")
    assert shown.totals["saved_ns"].sum() == pytest.approx(stored["saved_ns"].sum())


def test_a_users_column_is_not_taken_for_one_that_came_later():
    best = autotune.read_sweep(SAMPLES / "explored_sweep").best.filter(scenario="prefill")
    assert best["a_batched", "input_a_batched", "input_move_ns", "owner"].row(0) == (1, "maybe", "some", "vision")


def test_a_new_column_takes_its_default(monkeypatch):
    added = (Column("tile_height", int, "", default=32), Column("remark", str, ""))
    monkeypatch.setattr(migration, "CONFIG_COLUMNS", (*migration.CONFIG_COLUMNS, *added))
    assert autotune.read_sweep(SAMPLES / "sweep").best["tile_height", "remark"].row(0) == (32, None)


@pytest.mark.parametrize("samples", [SAMPLES, FORMAT_2], ids=["format 1", "format 2"])
def test_a_half_finished_sweep_says_how_to_go_on_and_still_reports(cli, samples):
    folder = shutil.copytree(samples / "half_sweep", "out")
    manifest = Path(folder, "sweep.json").read_text()
    refused = cli("sweep", "out/layers.csv", "--out", "out", "--budget", 2)
    assert refused.exit_code == 2 and "autotune report out" in refused.stderr and "another --out" in refused.stderr
    assert Path(folder, "sweep.json").read_text() == manifest
    shown = json.loads(cli("report", "out", "--json").stdout)
    parts = [json.loads(gzip.decompress(path.read_bytes())) for path in Path(folder).glob("parts/*")]
    assert sorted(row["predicted_ns"] for row in shown["rows"]) == sorted(
        each["best"]["predicted_ns"] for each in parts
    )
    assert any("2 of its 4 workloads" in note for note in shown["notes"])
    assert cli("report", "out", "--workload", 1, "--out", "page.html").exit_code == 0


@pytest.mark.slow
def test_a_joint_sweep_of_format_2_keeps_every_cell_that_it_stored(tmp_path):
    folder = FORMAT_2 / "joint_sweep"
    opened = autotune.read_sweep(folder)
    for name, table in (("layers", opened.layers), ("best", opened.best)):
        stored = pl.read_parquet(folder / f"{name}.parquet")
        assert table[stored.columns].equals(stored)
    assert opened.layers["hands_on"].sum() and opened.layers["changed"].sum() and opened.changes.is_empty()
    assert (opened.replay.status, opened.replay.hits) == ("passed", 12)
    assert round(opened.totals["speedup"].item(), 2) == 1.23  # as its own screen showed
    assert "1.23x" in autotune.report(folder, out=tmp_path / "page.html").markdown


def test_the_decisions_of_format_2_are_its_picks_with_their_conversions():
    decisions = read_decisions(FORMAT_2 / "joint_sweep")
    best = pl.read_parquet(FORMAT_2 / "joint_sweep/best.parquet").sort("workload_id")
    assert [each.pick.cells["cfg_line"] for each in decisions] == best["cfg_line"].to_list()
    assert [bool(each.pick.storage) for each in decisions] == (best["b_memory"] != "dram_interleaved").to_list()


def test_warnings_that_were_stored_as_text_become_values():
    table = pl.LazyFrame({"warning": ["di_dt: it hangs; if so, stop; unfused: the bias: later", None]})
    findings = migration.migrated(table, "best.parquet").collect()["findings"].to_list()
    assert [[(each["name"], each["message"]) for each in row] for row in findings] == [
        [("di_dt", "it hangs; if so, stop"), ("unfused", "the bias: later")],
        [],
    ]
