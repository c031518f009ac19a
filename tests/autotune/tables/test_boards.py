import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import autotune
from autotune.tables.boards import FIGURES, load_board
from cost_models import BOARDS, InputError, Workload

OWN = 'chip = "wormhole"\ngrid = "4x5"\nl1_bytes = 500_000\ndram_gb_per_s = 100\n'


def board_of(folder, text):
    (folder / "mine.toml").write_text(text, encoding="utf-8")
    return load_board(folder / "mine.toml")


def test_every_board_cites_a_source_for_each_figure(cli):
    listed = json.loads(cli("boards", "--json").stdout)["boards"]
    assert [board["name"] for board in listed] == list(BOARDS)
    for board in listed:
        assert set(board["sources"]) == {column.name for column in FIGURES} - {"l1_reserved_bytes"}
        assert all(source.startswith(("published", "derived")) for source in board["sources"].values())
    assert "dev_mem_map.h" in cli("boards", "P150").stdout


def test_an_own_board_binds_the_search_and_its_result_needs_no_file(cli):
    Path("mine.toml").write_text(OWN)
    best = json.loads(cli("run", "--board", "mine.toml", "--json", "--out", "out").stdout)["best"]
    assert best["cores"] <= 20
    assert best["buffer_bytes"] <= 500_000 - 105_824
    Path("mine.toml").unlink()
    assert autotune.predict("out/best.parquet")["predicted_ns"].item() == best["predicted_ns"]


def test_a_changed_board_that_keeps_a_shipped_name_is_stored_whole():
    slow = replace(BOARDS["n150"], dram_gb_per_s=50)
    decode = Workload(m=32, k=4096, n=4096)
    best = autotune.run(decode, board=slow).best
    assert autotune.predict(best)["predicted_ns"].item() == best["predicted_ns"].item()
    assert best["predicted_ns"].item() > 3 * autotune.run(decode).best["predicted_ns"].item()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + OWN.replace("\n", "\r\n"),
        "[board]\n" + OWN,
        OWN.upper(),
        OWN.replace('"4x5"', "[4, 5]"),
        OWN.replace("grid", "device-grid"),
        OWN.replace("500_000", '"500,000"'),
        OWN.replace('chip = "wormhole"', 'base = "n150"'),
    ],
)
def test_other_spellings_give_the_same_board(tmp_path, text):
    assert board_of(tmp_path, text) == board_of(tmp_path, OWN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "names no chip"),
        (OWN + "dram = 1", "unknown key 'dram'"),
        (OWN + "clock_mhz = 1.35", "clock_mhz"),
        (OWN + "Grid = '1x1'", "twice"),
        ("chip = ", "mine.toml"),
        (OWN + "#" * 70_000, "limit"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_board_file_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        board_of(tmp_path, text)


KEYS = st.sampled_from([column.name for column in FIGURES] + ["name", "base", "chip"])
VALUES = st.sampled_from(["nan", "inf", "true", "[]", "[1, [2]]", "{a = 1}", "1979-05-27", '"8x8"', '""']) | st.one_of(
    st.integers().map(str), st.floats().map(str), st.text().map(json.dumps)
)


@given(
    st.text()
    | st.dictionaries(KEYS, VALUES).map(lambda cells: "\n".join(map(" = ".join, ({"base": '"p150"'} | cells).items())))
)
def test_any_file_gives_a_sound_board_or_a_clear_error(tmp_path, text):
    with suppress(InputError):
        board = board_of(tmp_path, text)
        assert board.l1_free_bytes >= 0 < board.dram_bytes_per_cycle
