"""Sweeps whose rows are joined by their tensors' names."""

from dataclasses import replace

import polars as pl
import pytest

import autotune
from autotune.model.picks import Cost, Pick
from autotune.readers.inputs import load_model
from autotune.search.settings import SearchSettings
from autotune.tuning.layers import _could_drop_moves
from autotune.tuning.storage import best_storage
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


DECODE = table(
    ("up", "decode", 32, 8192, 14336, "x", "w1", "h"),
    ("down", "decode", 32, 14336, 4096, "h", "w2", "y"),
    b_dtype="bfp8",
    count=3,
)
ON_P150 = {"board": "p150", "defaults": {"ttnn_version": "0.81.1"}, "search": FREED}


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    return autotune.sweep(DECODE, **ON_P150, out=tmp_path_factory.mktemp("converted"))


@pytest.mark.slow
def test_a_weight_has_one_layout_in_all_phases(phases):
    assert phases.layers.n_unique(["b_tensor", "b_layout"]) == 2


def test_each_call_gives_its_output_back_and_names_the_row_that_feeds_it(phases):
    for row in phases.layers.to_dicts():
        assert ("output back" in (row["moves"] or "")) == (row["out_layout"] != "dram_interleaved")
        assert ("A to" in (row["moves"] or "")) == (row["a_layout"] != "dram_interleaved")
    assert phases.layers["fed_by"].to_list() == [[], [0], [], [2]]


@pytest.mark.slow
def test_the_totals_pay_for_every_move_and_give_the_gain_with_no_edit(converted):
    layers, [total] = converted.layers, converted.totals.to_dicts()
    assert layers["move_ns"].min() > 0 and set(layers["b_layout"].str.contains("dram_width_sharded")) == {True}
    for row in layers.to_dicts():
        assert sum(each["ns"] for each in row["move_times"]) == pytest.approx(row["move_ns"])
        assert row["after_ns"] >= (row["predicted_ns"] + row["move_ns"]) * (1 - 1e-9)
    assert total["saved_ns"] == pytest.approx(total["baseline_ns"] - layers["count"].dot(layers["after_ns"]))
    assert total["move_ns"] == pytest.approx(layers["count"].dot(layers["move_ns"]))
    assert total["predicted_ns"] < total["alone_ns"] <= total["baseline_ns"]
    assert all("tuned_matmuls.weight" in step for step in converted.changes["weight"])


def test_an_output_that_the_next_pick_takes_as_it_lies_is_marked():
    shards = "l1_width_sharded on 8x1, shards 32x64"
    maker = {"out_layout": shards, "move_times": [{"name": f"output back from {shards}", "ns": 1}]}
    assert _could_drop_moves(maker, {"a_layout": shards})
    assert not _could_drop_moves(maker, {"a_layout": "dram_interleaved"})
    assert not _could_drop_moves(maker | {"move_times": []}, {"a_layout": shards})


@pytest.mark.parametrize(("decode_calls", "is_converted"), [(1, False), (10_000, True)])
def test_a_shared_weight_is_stored_for_the_calls_that_take_most_time(decode_calls, is_converted):
    banks = (("b", "in banks"),)

    def offer(storage, prefill_ns, decode_ns):
        return [
            (calls, Pick(cells={}, cost=Cost(ns), storage=storage))
            for calls, ns in ((1, prefill_ns), (decode_calls, decode_ns))
        ]

    chosen = best_storage({(): offer((), 1000, 100), banks: offer(banks, 1500, 70)}, seed=0)
    assert chosen == (banks if is_converted else ())


@pytest.mark.slow
def test_a_kept_layer_keeps_its_weight_for_all_who_share_it(converted, tmp_path):
    rows = pl.concat([DECODE, table(("again", "other", 64, 14336, 4096, "h", "w2", "y"), b_dtype="bfp8", count=3)])
    result = autotune.sweep(rows, **ON_P150, keep="again", out=tmp_path)
    stored = dict(result.layers.select("name", "b_layout").rows())
    assert stored["down"] == stored["again"] == "dram_interleaved" != stored["up"]


@pytest.mark.slow
def test_without_explore_every_tensor_stays_where_it_is(tmp_path):
    layers = autotune.sweep(table(*mlp("decode", 32)), search=SearchSettings(budget=20), out=tmp_path).layers
    assert set(layers["a_layout", "b_layout", "out_layout"].rows()) == {("dram_interleaved",) * 3}
    assert layers["move_ns"].sum() == 0


@pytest.mark.slow
def test_a_call_is_tuned_within_what_live_tensors_leave_of_l1(tmp_path):
    rows = table(
        ("early", None, 2048, 256, 14336, "x", "w1", "kept"),
        ("middle", None, 2048, 2048, 2048, "p", "w2", "q"),
        ("late", None, 2048, 14336, 256, "kept", "w3", "y"),
        ("after", None, 2048, 2048, 2080, "r", "w4", "s"),
        ("like_middle", None, 2048, 2048, 2048, "t", "w5", "u"),
    ).with_columns(
        out_memory=pl.Series(["l1_interleaved", None, None, None, None]),
        a_memory=pl.Series([None, None, "l1_interleaved", None, None]),
    )
    result = autotune.sweep(rows, search=SearchSettings(budget=30), out=tmp_path)
    picks = {row["name"]: row for row in result.best.to_dicts()}
    kept_bytes, free_bytes = 2048 * 14336 * 2 // 64, BOARDS["n150"].l1_free_bytes
    assert (picks["middle"]["l1_reserved_bytes"], picks["after"]["l1_reserved_bytes"]) == (kept_bytes, 0)
    assert picks["middle"]["buffer_bytes"] <= free_bytes - kept_bytes
    assert picks["middle"]["names"] == ["middle", "like_middle"]  # one pick, which fits wherever either runs
    assert result.layers["l1_used_bytes"].max() <= free_bytes


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_rows_that_disagree_about_a_tensor_are_named(tmp_path):
    rows = table(("one", None, 32, 64, 64, "x", "w1", "h"), ("two", None, 32, 128, 64, "h", "w2", "y"))
    result = autotune.sweep(rows, search=replace(FREED, budget=20), out=tmp_path)
    assert any("row 2" in note for note in result.notes)


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ([("two", None, 32, 64, 64, "h", "w2", "y"), ("one", None, 32, 64, 64, "x", "w1", "h")], "such as h on row 1"),
        ([("two", None, 32, 64, 64, "x", "k", "y"), ("one", None, 64, 64, 64, "x", "w1", "k")], "such as k on row 1"),
        ([("one", None, 32, 64, 64, "x", "w", "h"), ("two", None, 32, 64, 96, "h", "w", "y")], "several shapes"),
    ],
)
def test_names_that_cannot_mean_what_they_seem_to_are_noted(rows, note):
    assert any(note in each for each in load_model(table(*rows)).notes)
