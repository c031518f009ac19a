import csv

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.readers.inputs import load_listing
from autotune.tables import files, sheets
from autotune.tables.files import write_table
from cost_models.errors import InputError

CLEAN = "name,m,k,b_dtype,duration_ns,My Note\nqkv,32,4096,bfp8,1234.5,a\nup,2048,14336,,20,\n"
CELLS = [("qkv", "32", "4096", "bfp8", "1234.5", "a"), ("up", "2048", "14336", None, "20", None)]


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return load_listing(tmp_path / name).table

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("4096", "4.096").replace("14336", "14\xa0336"),
        CLEAN.replace("4096", '"4,096"').replace("2048", "2048.0").replace("14336", "1.4336E+4"),
        CLEAN.replace("name,m,k,b_dtype,duration_ns", "Name,M, K ,B dtype,Duration (ns)"),
        "Layers of our model,,\nName,first try\n\n" + CLEAN,
        "".join(f",{line},,\n" for line in CLEAN.splitlines()),
        CLEAN.replace("\nup", "\n,,,\n   \n# the MLP\nup").replace("20,", "20"),
        CLEAN.replace("\nup", f"\n{CLEAN.splitlines()[0]}\nup"),
        f"```csv\n{CLEAN}```\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    table = read(text)
    assert table.columns == ["name", "m", "k", "b_dtype", "duration_ns", "My Note"]
    assert table.rows() == CELLS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m;k\n32;64\n4.000;64\n", r"line 3: m is '4.000', which may mean 4 or 4000"),
        ("m,k\n4.096,64\n", r"line 2: m is '4.096', which may mean 4.096 or 4096"),
        ("m;duration_ns\n32;1,234\n", r"line 2: duration_ns is '1,234', which may mean 1.234 or 1234"),
        ("title\n\nm,k,n\n32,4,096,64\n", r"line 4: '64' stands beyond the header's 3 columns"),
        ('name,m\n"a\nb",32\n"open,32\nnext,64\n', r"line 4: .* check the quotes"),
        ("name,m,k\na,1,2\nb,3,4\nTotal,4,6\n", r"line 4: this is a row of totals"),
        ("m,k,M\n1,2,3\n", r"2 columns called 'm'"),
        ("32,64,128\n", "no header"),
        (" \n", "is empty"),
        ("m,k\n1,2".encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_layer_may_be_called_sum(read):
    assert read("name,m,k\na,1,2\nsum,3,4\n")["name"].to_list() == ["a", "sum"]


def test_unknown_columns_are_not_respelled(read):
    assert read('m,price,\n1,"4,096.50",\n')["price"].to_list() == ["4,096.50"]


@pytest.mark.parametrize(("name", "message"), [("t.parquet", "not a whole Parquet"), ("t.xlsx", "save the sheet as")])
def test_other_files_are_named(read, name, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN, name)


@pytest.mark.parametrize(
    ("module", "limit", "unit"),
    [
        (files, "MAX_TABLE_BYTES", "bytes"),
        (files, "MAX_CELLS", "cells"),
        (sheets, "MAX_ROWS", "rows"),
        (sheets, "MAX_COLUMNS", "columns"),
    ],
)
def test_limits(read, monkeypatch, module, limit, unit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match=f"limit of 1 {unit}|{unit}, past the limit of 1"):
        read(CLEAN)


def test_no_written_cell_is_a_formula_and_each_reads_back(tmp_path):
    names = ["=1+1", "+x", "-x", "@SUM(A1)", "'=quoted", "'plain", 'say "hi",\nthere', "../*/<script>[bold]", "-5"]
    table = pl.DataFrame({"name": names, "=header": names, "legal": True})
    write_table(table, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        assert {cell for row in csv.reader(file) for cell in row if cell.startswith(tuple("=+-@"))} == {"-5"}
    assert load_listing(tmp_path / "out.csv").table.equals(table.with_columns(legal=pl.lit("1")))


def test_parquet_keeps_types_and_gets_the_vocabularys_names(tmp_path):
    write_table(pl.DataFrame({"M": [32], "name": ["=x"]}), tmp_path / "out[1].PARQUET")
    assert load_listing(tmp_path / "out[1].PARQUET").table.to_dicts() == [{"m": 32, "name": "=x"}]


def test_an_unknown_suffix_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match=r"\.csv, \.tsv or \.parquet"):
        write_table(pl.DataFrame({"m": [1]}), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


PIECES = st.sampled_from(["m", "k", "name", "duration_ns", "total", *',;\t"\n\r.#= \0', "4", "096", "1e99", "\u00b2"])


@pytest.mark.slow
@settings(max_examples=300)
@given(content=st.one_of(st.binary(), st.lists(PIECES | st.text(max_size=2), max_size=40).map("".join)))
def test_any_file_gives_a_table_or_a_message(tmp_path, content):
    path = tmp_path / ("any.parquet" if isinstance(content, bytes) else "any.csv")
    path.write_bytes(b"PAR1" + content + b"PAR1" if isinstance(content, bytes) else ("m,k\n" + content).encode())
    try:
        assert load_listing(path).table.width
    except InputError as error:
        assert str(path) in str(error)
