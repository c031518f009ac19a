import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.api.measure import measure
from autotune.readers.inputs import load_listing
from cost_models.errors import InputError

HEADER = "group_id,m,k,n,family,grid_x,grid_y,in0_block_w,duration_ns,provenance,note\n"
SMALL = HEADER + "".join(f"=g,512,512,512,mcast_2d,8,8,{k},{9000 + abs(k - 4) * 100},,k{k}\n" for k in (1, 2, 4, 8, 16))


@pytest.fixture(scope="module")
def timings(shared):
    table = load_listing(shared / "silicon/timings.csv").table.with_row_index("row")
    return table.with_columns(pl.col("duration_ns").cast(float)).filter(pl.len().over("group_id").is_between(4, 40))


@pytest.mark.slow
def test_it_writes_the_best_row_that_it_tried_in_each_group(timings):
    replayed = measure(replay=timings, budget=5)
    trials = replayed.trials.group_by("group_id", maintain_order=True)
    sizes = timings.group_by("group_id", maintain_order=True).len()
    assert trials.len()["len"].to_list() == sizes["len"].clip(upper_bound=5).to_list() == list(replayed.best["trials"])
    assert replayed.trials["row"].is_unique().all()
    assert replayed.best["duration_ns"].equals(trials.agg(pl.col("duration_ns").min())["duration_ns"])
    assert replayed.best[timings.columns].equals(timings.filter(pl.col("row").is_in(replayed.best["row"].implode())))


@pytest.mark.slow
def test_a_time_is_seen_only_by_spending_a_trial_on_it(timings):
    spent = measure(replay=timings, budget=4).trials["row"]
    factors = pl.Series(np.random.default_rng(0).lognormal(0, 2, timings.height))
    is_spent, time = pl.col("row").is_in(spent.implode()), pl.col("duration_ns")

    def tried_after_scrambling(rows):
        scrambled = timings.with_columns(pl.when(rows).then(time * factors).otherwise(time).alias("duration_ns"))
        return measure(replay=scrambled, budget=4).trials["row"]

    assert tried_after_scrambling(~is_spent).equals(spent)
    assert not tried_after_scrambling(is_spent).equals(spent)


def test_the_command_writes_a_table_and_stays_within_its_budget(cli):
    Path("t.csv").write_text(SMALL)
    assert cli("measure", "--replay", "t.csv", "--budget", 99, "--out", "best.csv").exit_code == 0
    assert load_listing("best.csv").table[["group_id", "note", "trials"]].rows() == [("=g", "k4", "5")]
    assert not Path("best.csv").read_text().splitlines()[1].startswith("=")
    printed = json.loads(cli("measure", "--replay", "t.csv", "--budget", 2, "--json").stdout)
    assert (printed["device"], len(printed["trials"]), len(printed["best"])) == ("replay", 2, 1)
    assert sorted(path.name for path in Path().iterdir()) == ["best.csv", "t.csv"]


@pytest.mark.parametrize("header", [HEADER, HEADER.replace("group_id", "Group Id").replace("prov", "PROV")])
def test_rows_without_a_card_time_cannot_win_and_rows_without_a_prediction_can(tmp_path, header):
    rows = [
        "=g,512,512,512,mcast_2d,4,4,1,,,failed",
        "=g,512,512,512,mcast_2d,4,4,2,1,modeled,simulated",
        "odd,512,512,512,,,,2,7000,,no family",
        ",64,64,64,auto,,,,5000,,slow",
        ",64,64,64,auto,2,2,,4000,,fast",
    ]
    (tmp_path / "t.csv").write_text(SMALL.replace(HEADER, header) + "\n".join(rows))
    assert list(measure(replay=tmp_path / "t.csv", budget=9).best["note"]) == ["k4", "no family", "fast"]


SHAPE = ("--m", 64, "--k", 64, "--n", 64)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "--replay TABLE"),
        (SHAPE, "--python"),
        ((*SHAPE, "--python", "nowhere/python"), "no program nowhere/python"),
        ((*SHAPE, "--device", "fpga"), "card, simulator, mock"),
        ((*SHAPE, "--device", "mock", "--timeout", "nan"), "timeout"),
        ((*SHAPE, "--device", "mock", "--reset-command", "tt-smi '"), "--reset-command"),
        ((*SHAPE, "--device", "mock", "--out", "t.csv"), "is a file"),
        ((*SHAPE, "--device", "mock", "--ledger", "t.csv"), "not a ledger"),
        (("t.csv", "--device", "mock"), "--replay"),
        (("folder", "--m", 64, "--device", "mock"), "drop --m"),
        (("--replay", "t.csv", "--budget", 0), "budget"),
        (("--replay", "t.csv", "--out", "t.csv"), "overwrite"),
        (("--replay", "t.csv", "--out", "best.xlsx"), ".csv"),
        (("--replay", "t.csv", "--device", "mock"), "from the table"),
        (("--replay", "t.csv", "--max-cores", 4), "from the table"),
        (("--replay", "t.csv", "--storage", "t.csv"), "not an Optuna journal"),
        (("--replay", "missing.csv"), "missing.csv"),
        (("--replay", "untimed.csv"), "no row has a duration_ns"),
        (("--replay", "negative.csv"), "line 2"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cli, arguments, cause):
    Path("t.csv").write_text(SMALL)
    Path("untimed.csv").write_text("m,k,n\n64,64,64\n")
    Path("negative.csv").write_text("m,k,n,duration_ns\n64,64,64,-1\n")
    done = cli("measure", *arguments)
    assert done.exit_code == 2 and cause in done.stderr
    assert Path("t.csv").read_text() == SMALL and not Path("autotune-measured").exists()


CELLS = st.sampled_from(
    ["", "0", "1", "3", "-2", "1e18", "1e-300", "nan", "auto", "minimal", "reuse", "2147483648", "x"]
)


@pytest.mark.slow
@settings(max_examples=60)
@given(st.dictionaries(st.tuples(st.integers(1, 5), st.integers(0, 9)), CELLS, max_size=4))
def test_any_table_gives_a_result_or_a_refusal(changes):
    rows = [line.split(",") for line in SMALL.splitlines()]
    for (row, column), cell in changes.items():
        rows[row][column] = cell
    try:
        replayed = measure(replay=pl.DataFrame(rows[1:], schema=rows[0], orient="row"), budget=4)
    except InputError:
        return
    assert replayed.trials.height >= 4 and set(replayed.best["note"]) <= set(replayed.trials["note"])
