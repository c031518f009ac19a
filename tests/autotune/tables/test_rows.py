from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autotune.tables.cells import parse_cell
from autotune.tables.columns import COLUMNS, INPUT
from autotune.tables.rows import board_cells, read_row
from cost_models import InputError
from cost_models.columns import cells_of


@pytest.mark.parametrize(
    ("column", "cell", "value"),
    [
        ("m", " 4096 ", 4096),
        ("m", "4,096", 4096),
        ("m", 4096.0, 4096),
        ("m", "4.096e3", 4096),
        ("m", float("nan"), None),
        ("bias", "TRUE", True),
        ("bias", "no", False),
        ("bias", 1.0, True),
        ("a_dtype", "BFLOAT8_B", "bfp8"),
        ("fidelity", "hifi4", "HiFi4"),
        ("activation", "None", "none"),
        ("a_memory", "L1 interleaved", "l1_interleaved"),
        ("device_grid", "8 X 7", (8, 7)),
        ("name", "NA", "NA"),
        ("duration_ns", 258.459, 258.459),
    ],
)
def test_cells_as_people_type_them(column, cell, value):
    assert parse_cell(COLUMNS[column], cell) == value


@pytest.mark.parametrize(("column", "cell"), [("m", "4.096"), ("m", "1.5"), ("m", "4k"), ("m", "1e999"), ("bias", "2")])
def test_a_doubtful_cell_is_refused_by_name(column, cell):
    with pytest.raises(InputError, match=f"{column} is '{cell}'"):
        parse_cell(COLUMNS[column], cell)


CELLS = st.one_of(st.none(), st.integers(), st.integers(0, 9), st.floats(), st.text(), st.booleans(), st.just("{}"))


@given(st.dictionaries(st.sampled_from([column.name for column in INPUT]), CELLS, max_size=3))
def test_any_row_is_refused_or_reads_back_the_same(cells):
    row = None
    with suppress(InputError):
        row = read_row({"m": 32, "k": 32, "n": 32} | cells)
    if row:
        again = read_row(cells_of(row.workload) | board_cells(row.board))
        assert (again.workload, again.board) == (row.workload, row.board)
