"""Sweeps that format version 1 stored open whole, and show the figures that they stored."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import autotune
from autotune.results import migration
from cost_models.columns import Column

SAMPLES = Path(__file__).resolve().parents[2] / "samples/v1"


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


def test_a_half_finished_sweep_says_how_to_go_on_and_still_reports(cli):
    folder = shutil.copytree(SAMPLES / "half_sweep", "out")
    manifest = Path(folder, "sweep.json").read_text()
    refused = cli("sweep", "out/layers.csv", "--out", "out", "--budget", 2)
    assert refused.exit_code == 2 and "autotune report out" in refused.stderr and "another --out" in refused.stderr
    assert Path(folder, "sweep.json").read_text() == manifest
    shown = json.loads(cli("report", "out", "--json").stdout)
    assert sorted(row["n"] for row in shown["rows"]) == [128, 256]
    assert any("2 of its 4 workloads" in note for note in shown["notes"])
    assert cli("report", "out", "--workload", 1, "--out", "page.html").exit_code == 0
