from pathlib import Path

import polars as pl
import pytest

import autotune
from autotune.tables.columns import RESULT
from cost_models import InputError, Workload

TABLE = """name,m,k,n,family,grid_x,grid_y,in0_block_w,per_core_m,per_core_n,subblock_h,subblock_w,timing,my_note
default,4096,4096,4096,auto,,,,,,,,,007
legal,1024,1024,1024,mcast_2d,8,8,4,4,4,2,4,,
illegal,1024,1024,1024,mcast_2d,8,8,4,4,4,4,4,,
on the host,1024,1024,1024,mcast_2d,8,8,4,4,4,2,4,host,
no plan at all,1024,1024,1024,mcast_2d,8,8,0,4,4,2,4,,
"""


@pytest.fixture
def predicted(cli):
    Path("table.csv").write_text(TABLE)
    assert "5 rows predicted: 2 illegal" in cli("predict", "table.csv", "--out", "out.parquet").stdout
    return {row["name"]: row for row in pl.read_parquet("out.parquet").to_dicts()}


def test_rows_keep_their_order_and_their_own_columns(predicted):
    assert list(predicted) == [line.split(",")[0] for line in TABLE.splitlines()[1:]]
    assert (predicted["default"]["my_note"], predicted["default"]["m"]) == ("007", 4096)


def test_auto_becomes_the_default_of_ttnn(predicted):
    row = predicted["default"]
    assert (row["family"], row["per_core_m"], row["in0_block_w"], row["speedup"]) == ("mcast_2d", 16, 2, 1)


def test_an_illegal_row_has_a_reason_and_a_time_where_one_can_be_computed(predicted):
    assert [row["legal"] for row in predicted.values()] == [1, 1, 0, 1, 0]
    assert "16" in predicted["illegal"]["reason"]
    assert predicted["illegal"]["predicted_ns"] > 0
    assert "in0_block_w" in predicted["no plan at all"]["reason"]
    assert predicted["no plan at all"]["predicted_ns"] is None


def test_a_host_timing_includes_its_overhead(predicted):
    assert predicted["on the host"]["predicted_ns"] > predicted["legal"]["predicted_ns"]


def test_predicting_a_prediction_changes_nothing(cli, predicted):
    cli("predict", "out.parquet", "--out", "again.csv")
    again = autotune.predict("again.csv")
    assert again["predicted_ns"].to_list() == [row["predicted_ns"] for row in predicted.values()]


def test_board_serves_only_rows_that_name_none():
    table = pl.DataFrame({"m": [512] * 3, "k": 512, "n": 512, "board": [None, "p150", "n150"]})
    unnamed, blackhole, wormhole = autotune.predict(table, board="p150")["predicted_ns"]
    assert unnamed == blackhole != wormhole


def test_a_bad_cell_names_its_row_and_nothing_is_written(cli):
    Path("table.csv").write_text("m,k,n,fidelity\n32,32,32,\n32,32,32,HiFi9\n")
    refused = cli("predict", "table.csv", "--out", "out.csv")
    assert refused.exit_code == 2
    assert "line 3" in refused.stderr
    assert "HiFi4" in refused.stderr
    assert not Path("out.csv").exists()


def test_the_input_is_never_overwritten(cli):
    Path("table.csv").write_text(TABLE)
    assert cli("predict", "table.csv", "--out", "./table.csv").exit_code == 2
    assert Path("table.csv").read_text() == TABLE


MIXED = """name,op,m,k,n,height,width,in_dtype,out_dtype,in_memory,out_memory,layout,timing
matmul,linear,512,512,512,,,,bfp8,,,,
shard,interleaved_to_sharded,,,,512,512,,,,l1_block_sharded,,
from the host,interleaved_to_sharded,,,,512,512,,,,l1_block_sharded,,host
indices,typecast,,,,512,512,bf16,uint32,,,,
by rows,copy,,,,512,512,,,,l1_interleaved,row_major,
"""


def test_moves_get_a_time_beside_matmuls_and_keep_their_cells(cli):
    Path("mixed.csv").write_text(MIXED)
    assert "5 rows predicted: 0 illegal" in cli("predict", "mixed.csv", "--out", "out.csv").stdout
    table = pl.read_csv("out.csv")
    matmul, shard, from_host, indices, by_rows = rows = table.to_dicts()
    assert all(row["predicted_low_ns"] < row["predicted_ns"] < row["predicted_high_ns"] for row in rows)
    assert shard["predicted_ns"] < min(from_host["predicted_ns"], indices["predicted_ns"])
    assert (matmul["family"], shard["family"], indices["out_dtype"]) == ("mcast_2d", None, "uint32")
    assert (shard["evidence"], by_rows["evidence"]) == ("fair", "weak")
    assert autotune.predict("out.csv")["predicted_ns"].to_list() == table["predicted_ns"].to_list()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"op": "shuffle"}, "reshard"),
        ({"height": None}, "no value for height"),
        ({"op": "reshard"}, "check in_memory and out_memory"),
        ({"out_dtype": "fp64"}, "out_dtype is 'fp64'"),
    ],
)
def test_a_bad_move_names_its_row_and_the_cause(cells, message):
    with pytest.raises(InputError, match=f"row 1 .*{message}"):
        autotune.predict(pl.DataFrame([{"op": "copy", "height": 64, "width": 64} | cells]))


def test_the_flags_of_the_device_serve_rows_that_leave_those_cells_empty(cli):
    Path("table.csv").write_text("m,k,n,device_grid\n2048,2048,2048,\n2048,2048,2048,8x8\n")
    cli("predict", "table.csv", "--board", "p150", "--device-grid", "4x4", "--out", "out.csv")
    assert pl.read_csv("out.csv")["cores"].to_list() == [16, 64]


def test_a_pick_of_run_is_predicted_as_run_predicted_it():
    search = autotune.SearchSettings(explore=("placement",), budget=40)
    best = autotune.run(Workload(m=32, k=2048, n=2048), search=search).best
    results = [column.name for column in RESULT]
    assert autotune.predict(best).select(results).to_dicts() == best.select(results).to_dicts()


def test_the_columns_of_moves_are_read_in_any_spelling(tmp_path):
    for name, header in (("plain", "op,height,width,in_dtype"), ("typed", "Op;Height;Width;In Dtype")):
        (tmp_path / f"{name}.csv").write_text(f"{header}\n{header[2].join(['copy', '2048', '2048', 'bfp4'])}\n")
    plain, typed = (autotune.predict(tmp_path / f"{name}.csv")["predicted_ns"].item() for name in ("plain", "typed"))
    assert (
        plain
        == typed
        < autotune.predict(pl.DataFrame({"op": "copy", "height": 2048, "width": 2048}))["predicted_ns"].item()
    )


def test_a_word_that_stands_for_an_empty_cell_is_named(cli):
    Path("table.csv").write_text("m,k,n,count,b_dtype,activation\n32,32,32,2,-,none\n32,32,32,n/a,N/A,none\n")
    said = " ".join(cli("predict", "table.csv", "--out", "out.csv").stderr.split())
    assert "count ('n/a' on line 3)" in said and "b_dtype ('-' on line 2 and 1 more)" in said
    assert "activation" not in said


def test_a_table_with_no_rows_gets_the_result_columns(cli):
    Path("table.csv").write_text("m,k,n\n")
    assert "0 rows predicted" in cli("predict", "table.csv", "--out", "out.csv").stdout
    assert "predicted_ns" in pl.read_csv("out.csv").columns
