"""Sweeps whose rows are joined by their tensors' names."""

from dataclasses import replace

import polars as pl
import pytest

import autotune
from autotune.search.settings import SearchSettings
from cost_models import BOARDS

FREED = SearchSettings(budget=120, explore=("placement",))
COLUMNS = ("name", "scenario", "m", "k", "n", "a_tensor", "b_tensor", "out_tensor")


def table(*rows, **cells):
    return pl.DataFrame([dict(zip(COLUMNS, row, strict=True)) | cells for row in rows])


def mlp(scenario, m, width=1024):
    up, down = (m, width, 2 * width, "x", "w1", "h"), (m, 2 * width, width, "h", "w2", "y")
    return (f"{scenario}.up", scenario, *up), (f"{scenario}.down", scenario, *down)


@pytest.fixture(scope="module")
def phases(tmp_path_factory):
    rows = table(*mlp("prefill", 256), *mlp("decode", 32), b_dtype="bfp8", count=3)
    return autotune.sweep(rows, board="p150", search=FREED, out=tmp_path_factory.mktemp("phases"))


def test_a_weight_has_one_layout_in_all_phases(phases):
    assert phases.layers.n_unique(["b_tensor", "b_layout"]) == 2


def test_a_tensor_that_is_handed_on_saves_moves_and_the_last_is_given_back(phases):
    for up, down in (rows.to_dicts() for rows in phases.layers.partition_by("scenario")):
        assert up["hands_on"] and "output back" not in (up["moves"] or "")
        assert ("A to" in (down["moves"] or "")) == (up["out_layout"] != down["a_layout"])
        assert not down["hands_on"]
        assert ("output back" in (down["moves"] or "")) == (down["out_layout"] != "dram_interleaved")
    assert (phases.totals["predicted_ns"] < phases.totals["alone_ns"]).all()


def test_the_totals_pay_for_every_move(phases):
    layers = phases.layers
    whole_ns = layers["count"].dot(layers["predicted_ns"] + layers["move_ns"])
    assert phases.totals["predicted_ns"].sum() == pytest.approx(whole_ns)
    assert phases.best["saved_ns"].sum() == pytest.approx(layers["count"].dot(layers["baseline_ns"]) - whole_ns)


@pytest.mark.parametrize(("width", "is_sharded"), [(256, True), (250, False)])
def test_a_tensor_with_padding_in_k_is_not_handed_on_in_shards(width, is_sharded, tmp_path):
    layers = autotune.sweep(table(*mlp("decode", 32, width)), search=FREED, out=tmp_path).layers
    assert layers["a_layout"].str.contains("sharded").any() == is_sharded


def test_without_explore_every_tensor_stays_where_it_is(tmp_path):
    layers = autotune.sweep(table(*mlp("decode", 32)), search=SearchSettings(budget=20), out=tmp_path).layers
    assert set(layers["a_layout", "b_layout", "out_layout"].rows()) == {("dram_interleaved",) * 3}
    assert layers["move_ns"].sum() == 0


def test_a_call_is_tuned_within_what_live_tensors_leave_of_l1(tmp_path):
    rows = table(
        ("early", None, 2048, 256, 14336, "x", "w1", "kept"),
        ("middle", None, 2048, 2048, 2048, "p", "w2", "q"),
        ("late", None, 2048, 14336, 256, "kept", "w3", "y"),
        ("after", None, 2048, 2048, 2048, "r", "w4", "s"),
    ).with_columns(
        out_memory=pl.Series(["l1_interleaved", None, None, None]),
        a_memory=pl.Series([None, None, "l1_interleaved", None]),
    )
    result = autotune.sweep(rows, search=SearchSettings(budget=30), out=tmp_path)
    picks = {row["name"]: row for row in result.best.to_dicts()}
    kept_bytes, free_bytes = 2048 * 14336 * 2 // 64, BOARDS["n150"].l1_free_bytes
    assert (picks["middle"]["l1_reserved_bytes"], picks["after"]["l1_reserved_bytes"]) == (kept_bytes, 0)
    assert picks["middle"]["buffer_bytes"] <= free_bytes - kept_bytes < picks["after"]["buffer_bytes"]
    assert result.layers["l1_used_bytes"].max() <= free_bytes


def test_weights_are_not_padded_beyond_what_dram_holds(tmp_path):
    """Over 12 banks, 64 columns of tiles are padded to 72."""
    row, weight_bytes = table(("only", None, 32, 8192, 2048, "x", "w", "y"), count=100), 100 * 8192 * 2048 * 2

    search = replace(FREED, families=("dram_sharded", "mcast_1d_in1"))  # the second has one core for one row

    def swept(room):
        board = replace(BOARDS["n150"], name="mine", dram_gb=room * weight_bytes / 2**30)
        return autotune.sweep(row, board=board, search=search, out=tmp_path / str(room))

    assert swept(2).best["b_memory"].item() == "dram_width_sharded"
    assert swept(1.05).best["b_memory"].item() == "dram_interleaved"
    assert any("do not fit" in note for note in swept(0.9).notes)


def test_each_layer_keeps_the_bound_and_a_shared_weight_gets_one_format(cli):
    table(*mlp("prefill", 128, 512), *mlp("decode", 32, 512), count=200).write_csv("t.csv")
    shown = cli("sweep", "t.csv", "--explore", "numerics", "--max-error", 0.03, "--budget", 120, "--out", "out").stdout
    result = autotune.read_sweep("out")
    assert result.best["predicted_error"].max() <= 0.03 and set(result.best["b_dtype"]) == {"bfp8"}
    saved_bytes = 200 * 2 * (16 * 32) * (2048 - 1088)
    assert result.totals["weight_bytes_saved"].to_list() == [saved_bytes] * 2
    assert f"weights {saved_bytes / 2**20:.1f} MiB smaller" in shown
    front = pl.read_parquet("out/candidates.parquet").filter(role="error_front", workload_id=0)
    assert front.height > 2 and front["predicted_error"].is_sorted(descending=True)


def test_an_output_in_another_format_is_not_handed_on(tmp_path):
    search = SearchSettings(budget=200, explore=("placement", "activations"), max_error=0.2)
    result = autotune.sweep(table(*mlp("prefill", 4096, 256)), search=search, out=tmp_path)
    picks = result.layers.join(result.best["workload_id", "a_dtype", "out_dtype"], on="workload_id")
    for row in picks.to_dicts():
        assert row["out_dtype"] == "bf16" or not row["hands_on"]
        assert row["move_ns"] > 0 or row["a_dtype"] == row["out_dtype"] == "bf16"


def test_rows_that_disagree_about_a_tensor_are_named(tmp_path):
    rows = table(("one", None, 32, 64, 64, "x", "w1", "h"), ("two", None, 32, 128, 64, "h", "w2", "y"))
    result = autotune.sweep(rows, search=replace(FREED, budget=20), out=tmp_path)
    assert result.layers["hands_on"].sum() == 0 and any("row 2" in note for note in result.notes)
