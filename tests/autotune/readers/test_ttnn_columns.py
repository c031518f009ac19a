from pathlib import Path

import polars as pl
import pytest

from autotune.readers.inputs import load_listing
from autotune.tables.files import MAX_TABLE_BYTES
from autotune.tables.rows import read_row

NEAR_MISSES = "m,k,n,batch_size,dtype,math_fidelity,fidelty,owner\n64,64,64,8,bfp8,LoFi,HiFi4,me\n"


@pytest.mark.parametrize(
    ("name", "cell", "read"),
    [
        ("math_fidelity", "LoFi", {"fidelity": "LoFi"}),
        ("Math Fidelity", "ttnn.MathFidelity.HiFi4", {"fidelity": "HiFi4"}),
        ("dtype", "ttnn.bfloat8_b", {"out_dtype": "bfp8"}),
        ("output_dtype", "DataType::FLOAT32", {"out_dtype": "fp32"}),
        ("fp32_dest_acc_en", "True", {"fp32_acc": "1"}),
        ("memory_config", "ttnn.L1_MEMORY_CONFIG", {"out_memory": "l1_interleaved"}),
        ("out_subblock_w", 4, {"subblock_w": "4"}),
        ("fused_activation", "ttnn.UnaryOpType.RELU", {"activation": "relu"}),
        ("compute_with_storage_grid_size", "(8, 7)", {"grid_x": "8", "grid_y": "7"}),
        ("core_grid", "4x2", {"grid_x": "4", "grid_y": "2"}),
    ],
)
def test_ttnns_own_names_are_read(name, cell, read):
    listing = load_listing(pl.DataFrame({"m": 64, "k": 64, "n": 64, name: [cell, None]}))
    assert listing.table.row(0, named=True).items() >= read.items()
    assert listing.table[list(read)].row(1) == (None,) * len(read)
    assert listing.notes[0].startswith(f"The column {name} is read as {', '.join(read)}")


def test_the_vocabularys_own_cell_stands():
    table = pl.DataFrame({"m": 64, "k": 64, "n": 64, "math_fidelity": "LoFi", "fidelity": ["HiFi4", None]})
    listing = load_listing(table)
    assert [read_row(row).workload.fidelity for row in listing.table.iter_rows(named=True)] == ["HiFi4", "LoFi"]
    assert "not used elsewhere" in listing.notes[0]


@pytest.mark.parametrize("command", [("sweep", "--budget", 4, "--out", "out"), ("predict", "--out", "out.csv")])
def test_other_columns_are_named_with_the_nearest(cli, command):
    Path("table.csv").write_text(NEAR_MISSES)
    done = cli(command[0], "table.csv", *command[1:])
    said = " ".join((done.stdout + done.stderr).split())
    assert done.exit_code == 0
    assert "'batch_size' (did you mean batch?), 'fidelty' (did you mean fidelity?), 'owner'." in said


def test_a_row_of_a_table_brings_its_notes_to_explain(cli):
    Path("table.csv").write_text(NEAR_MISSES)
    assert "batch_size" in cli("explain", "--from", "table.csv").stdout


def test_a_grids_keys(tmp_path):
    (path := tmp_path / "grid.toml").write_text('shape = "64x64x64"\nmath_fidelity = ["LoFi", "HiFi4"]\nbatch_size = 8')
    listing = load_listing(path)
    assert listing.table["fidelity"].to_list() == ["LoFi", "HiFi4"]
    assert "'batch_size' (did you mean batch?)" in listing.notes[-1]


def test_our_own_results_have_no_column_to_remark_on(cli):
    Path("table.csv").write_text("m,k,n\n64,64,64\n")
    cli("sweep", "table.csv", "--budget", 4, "--out", "out")
    cli("predict", "table.csv", "--out", "predicted.csv")
    assert load_listing("out/best.parquet").notes == load_listing("predicted.csv").notes == ()


@pytest.mark.parametrize("command", [("sweep", "--out", "out"), ("predict", "--out", "out.csv")])
def test_a_script_is_sent_to_capture(cli, command):
    Path("model.py").write_text("m, k, n = 32, 32, 32\n")
    refused = cli(command[0], "model.py", *command[1:])
    assert (refused.exit_code, "autotune capture model.py" in refused.stderr) == (2, True)


@pytest.mark.parametrize("name", ["big.csv", "big.parquet", "big.csv.gz"])
def test_a_table_past_the_limit_is_refused_before_it_is_read(cli, name):
    with Path(name).open("wb") as file:
        file.truncate(1024 * MAX_TABLE_BYTES)  # sparse, and more than could be read
    assert f"limit of {MAX_TABLE_BYTES:,} bytes" in cli("sweep", name, "--out", "out").stderr
