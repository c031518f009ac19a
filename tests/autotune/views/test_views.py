"""The figures of each view, against sums taken straight from the stored tables."""

import json
import re
from contextlib import suppress
from pathlib import Path
from random import Random

import polars as pl
import pytest

from autotune.api.explain import explain
from autotune.api.report import report
from autotune.results.folders import open_folders
from autotune.support.units import duration
from autotune.views.config_view import config_blocks
from autotune.views.configs import BLOCKING, KNOBS, against_first, causes, differences
from autotune.views.markdown import markdown
from autotune.views.terms import TERMS
from cost_models import Workload
from cost_models.errors import InputError
from harness.random_plans import PLACEMENTS, random_workload
from tests.result_folders import edited

SAMPLES = Path(__file__).parents[2] / "samples/v1"


def stored(folder, table):
    return pl.read_parquet(folder / f"{table}.parquet")


def first_config(folder):
    return open_folders([folder])[0].candidates(pl.col("role") == "best").row(0, named=True)


def by_name(frame):
    return frame.rows_by_key("name", named=True, unique=True)


def test_a_single_run_shows_its_configs_side_by_side(single):
    result, saved = report(single), json.loads((single / "result.json").read_text())
    winner, *others = result.table.to_dicts()
    assert result.view == "configs"
    assert winner["config"].startswith("winner")
    assert winner["cfg_line"] == saved["best"]["cfg_line"]
    assert {row["cfg_line"] for row in saved["runners_up"] + saved["family_bests"]} <= set(result.table["cfg_line"])
    assert others
    for other in others:
        assert other["time_ratio"] == pytest.approx(other["predicted_ns"] / winner["predicted_ns"])
        named = {change.split()[0] for change in other["differs"].split(", ")}
        assert named & set(BLOCKING) == {knob for knob in BLOCKING if any(other[c] != winner[c] for c in KNOBS[knob])}
        cycles = sum(value for name, value in other.items() if name.endswith(" cycles"))
        assert cycles * 1000 / other["clock_mhz"] == pytest.approx(other["predicted_ns"])


def test_why_names_the_terms_that_move_and_the_traffic_behind_them(single):
    def terms(**cycles):
        return [{"name": name, "cycles": value} for name, value in cycles.items()]

    first = first_config(single) | {"in0_block_w": 4, "cores": 64, "clock_mhz": 500}
    first |= {"predicted_ns": 20_000, "terms": terms(steady=5000, shrinks=3000, tiny=2000)}
    other = first | {"in0_block_w": 1, "cores": 16, "b_bytes_moved": 4 * first["b_bytes_moved"]}
    other |= {"terms": terms(steady=5000, shrinks=2000, tiny=2001, appears=6000)}
    assert differences(first, other) == "in0_block_w 4 -> 1"
    assert causes(first, other) == "appears +12.00 µs, shrinks -2.000 µs; cores 64 -> 16; fetches 4x the bytes of B"


def test_the_measured_time_stands_beside_the_config_that_ran(model):
    table = report(model, workload="up").table
    measured = table.drop_nulls("measured_ns")
    assert measured.select("config", "grid_x", "in0_block_w", "measured_ns").rows() == [("ran", 2, 1, 777_000)]
    assert table["config"].str.contains("default").sum() == 1


def test_a_number_is_the_row_that_explain_and_emit_take(model):
    for number, cfg_line in enumerate(stored(model, "best")["cfg_line"], start=1):
        assert report(model, workload=str(number)).table["cfg_line"][0] == cfg_line


def test_a_total_weighs_by_count_and_saves_over_what_ran_else_the_default(model):
    result, candidates = report(model), stored(model, "candidates")

    def time(role, n):
        return candidates.filter(role=role, n=n)["predicted_ns"].item()

    tuned = 8 * time("best", 1024) + 7 * time("best", 512) + time("best", 2048)
    baseline = 3 * time("ran", 1024) + 5 * time("default", 1024) + 7 * time("default", 512) + time("default", 2048)
    (total,) = result.totals.to_dicts()
    assert (total["layers"], total["calls"], total["measured_ns"]) == (4, 16, 3 * 777_000)
    before = baseline + 3 * (777_000 - time("ran", 1024))
    assert (total["predicted_ns"], total["baseline_ns"]) == pytest.approx((before - total["saved_ns"], before))
    measured_saving = 3 * 777_000 * (1 - time("best", 1024) / time("ran", 1024))
    predicted_saving = 3 * (time("ran", 1024) - time("best", 1024))
    assert total["saved_ns"] == pytest.approx(baseline - tuned - predicted_saving + measured_saving)
    assert total["saved_ns"] == pytest.approx(stored(model, "best")["saved_ns"].sum())
    assert result.table["time_share"].sum() == pytest.approx(1)
    assert "Before is measured for 1 of 4 layers" in result.markdown
    shares = re.findall(r"(\d+)%", re.search("By cycle term: .*", result.markdown)[0])
    assert sum(map(int, shares)) == pytest.approx(100, abs=len(shares))


def test_failed_layers_are_named_with_their_error(model):
    result = report(model)
    assert result.left_out.select("name", "status").rows() == [("broken", "failed")]
    assert "1 layer failed, and no total has it." in result.notes
    assert result.left_out["error"][0] in result.markdown


def test_a_layer_with_no_baseline_saves_nothing(model, tmp_path):
    def forget(layers):
        is_up = pl.col("name") == "up"
        return layers.with_columns(
            pl.when(is_up).then(pl.col("baseline", "baseline_ns", "saved_ns", "saved_low_ns", "saved_high_ns")),
            before_ns=pl.when(is_up).then("before_ns").otherwise("after_ns"),
        )

    result = report(edited(model, tmp_path / "bare", forget, tables="layers.parquet"))
    (total,) = result.totals.to_dicts()
    assert total["saved_ns"] == pytest.approx(by_name(stored(model, "layers"))["up"]["saved_ns"])
    assert total["before_ns"] == pytest.approx(total["after_ns"] + total["saved_ns"])
    assert any(note.startswith("3 layers had no config to compare with") for note in result.notes)


def test_a_saving_of_format_1_that_needs_tensors_moved_says_that_the_moves_are_unpaid():
    result = report(SAMPLES / "explored_sweep")
    assert any("this folder does not count those moves" in note for note in result.notes)
    number = result.table.filter(moves_tensors=1)["number"][0]
    assert "does not count those moves" in report(SAMPLES / "explored_sweep", workload=number).markdown


def test_a_saving_whose_range_reaches_nothing_says_so(model, tmp_path):
    for share, is_doubtful in ((-0.5, True), (0.5, False)):
        low = pl.col("saved_ns") * share
        folder = edited(
            model,
            tmp_path / str(share),
            lambda layers, low=low: layers.with_columns(saved_low_ns=low),
            tables="layers.parquet",
        )
        headline = report(folder).blocks[1].text
        assert ("the gain may be nothing" in headline, "s? |" in report(folder).markdown) == (is_doubtful, is_doubtful)


def test_a_guess_at_what_ran_is_not_called_ran(model, tmp_path):
    def guess(layers):
        return layers.with_columns(pl.col("baseline").replace("ran", "guessed"))

    configs = report(edited(model, tmp_path / "guess", guess, tables="layers.parquet"), workload="up").table["config"]
    assert "guessed" in configs and "ran" not in configs


def test_two_layers_with_one_matmul_say_whose_config_ran(swept):
    shape = {"m": 256, "k": 256, "n": 256, "family": "mcast_2d", "grid_x": 2, "grid_y": 2}
    folder = swept("twins", [{"name": "q", **shape, "in0_block_w": 1}, {"name": "v", **shape, "in0_block_w": 2}])
    assert {"in q", "in v"} <= {label[-4:] for label in report(folder, workload="q").table["config"]}


def test_repeats_of_one_call_are_one_layer(model, tmp_path):
    twice = report(edited(model, tmp_path / "twice", lambda layers: layers.vstack(layers), tables="layers.parquet"))
    once = report(model).table
    assert twice.table.select("name", "count").equals(once.select("name", pl.col("count") * 2))
    assert twice.table["saved_ns"].to_list() == pytest.approx((2 * once["saved_ns"]).to_list())


@pytest.mark.slow
def test_every_cycle_term_is_explained():
    random, names = Random(0), set()
    for family in [*PLACEMENTS] * 6:
        workload = random_workload(random, family)
        with suppress(InputError):
            names |= explain(workload, {"family": family}).config.estimate.terms.keys()
    names |= explain(Workload(m=64, k=64, n=64, activation="gelu")).config.estimate.terms.keys()
    assert len(names) >= 10 and names <= TERMS.keys()


def test_a_sweep_in_which_everything_failed_still_says_why(all_failed, model):
    for result in (report(all_failed), report(all_failed, model), report(model, all_failed)):
        assert "crowded" in result.left_out["name"]
        assert "no plan fits" in result.markdown


def test_boards_and_scenarios_are_never_added_up(alternatives):
    result, best = report(alternatives), stored(alternatives, "best")
    expected = best.group_by("board", "b_dtype").agg(2 * pl.col("predicted_ns").sum())
    totals = {
        (board, scenario): ns for board, scenario, ns in result.totals["device", "scenario", "predicted_ns"].rows()
    }
    assert totals == pytest.approx({(board, dtype): ns for board, dtype, ns in expected.rows()})
    assert duration(sum(totals.values())) not in result.markdown


def test_the_boards_of_one_sweep_are_held_against_each_other(alternatives):
    times = {(row["name"], row["b_dtype"], row["board"]): row for row in report(alternatives).table.to_dicts()}
    for (name, dtype, board), row in times.items():
        ratio = row["predicted_ns"] / times[name, dtype, "n150"]["predicted_ns"]
        assert row["time_ratio"] == (pytest.approx(ratio) if board == "p150" else None)


def test_other_clocks_of_one_board_are_alternatives_too(swept):
    folder = swept("clocks", [{"m": 64, "k": 64, "n": 64, "clock_mhz": clock} for clock in (800, 1000)])
    assert report(folder).totals["device"].to_list() == ["n150 800 MHz", "n150 1000 MHz"]


def test_runs_match_by_name_and_workload_and_list_the_rest(model, other_board):
    result = report(model, other_board)
    first, second = (by_name(result.table.filter(run=run)) for run in ("model", "other"))
    assert result.view == "comparison"
    for old, new in (("up", "up"), ("down", "down"), ("head", "lm_head")):
        assert second[new]["match"] == first[old]["match"] is not None
        assert second[new]["time_ratio"] == pytest.approx(second[new]["predicted_ns"] / first[old]["predicted_ns"])
    assert first["gate"]["match"] is second["extra"]["match"] is None
    assert re.search(r"gate\*\*: 256x512x1024, not in other", result.markdown)
    assert re.search(r"extra\*\*: 64x64x64, not in model", result.markdown)
    assert "b_dtype bf16 -> bfp8" in second["down"]["differs"]
    assert any("differ in b_dtype for 1 matched layer" in note for note in result.notes)
    assert not any("calibration" in note for note in result.notes)


def test_matched_sums_use_the_first_runs_counts(model, other_board):
    result = report(model, other_board)
    second = by_name(result.table.filter(run="other"))
    like_for_like = sum(
        count * second[name]["predicted_ns"] for name, count in {"up": 3, "down": 7, "lm_head": 1}.items()
    )
    assert re.search(rf"\| other \| 3 \| \d \| {duration(like_for_like)}", result.markdown)


def test_another_calibration_is_noted_and_stored_times_are_used_as_they_are(model, tmp_path):
    def refit(table):
        return table.with_columns(pl.col("^(predicted|baseline|default)_.*ns$") * 2, calibration=pl.lit("refitted"))

    result = report(model, edited(model, tmp_path / "refitted", refit))
    assert result.table.filter(run="refitted")["time_ratio"].to_list() == pytest.approx([2] * 4)
    assert any("another calibration" in note and "refitted against" in note for note in result.notes)


def test_the_layers_that_lose_are_named_however_short_the_list(model, tmp_path):
    def scaled(factor):
        return lambda best: best.with_columns(pl.col("predicted_ns") * factor)

    all_but_head = pl.when(pl.col("m") == 32).then(1.25).otherwise(0.5)
    for name, factor, losers in (("mixed", all_but_head, "head (0.80x)"), ("better", 0.5, "none")):
        other = edited(model, tmp_path / name, scaled(factor), tables="best.parquet")
        assert f"Layers in which {name} is the slower: {losers}." in report(model, other, top=1).markdown


@pytest.mark.slow
def test_a_winner_that_only_fuses_the_activation_is_not_called_the_default(branching, tmp_path):
    candidates = stored(branching, "candidates").filter(activation="silu")
    default, best = (candidates.filter(role=role) for role in ("default", "best"))
    fused = default.with_columns(best["role"], best["terms"], best["predicted_ns"])
    others = stored(branching, "candidates").filter((pl.col("role") != "best") | (pl.col("activation") != "silu"))
    result = report(
        edited(branching, tmp_path / "fused", lambda _: others.vstack(fused), tables="candidates.parquet"),
        workload="gate",
    )
    assert result.table["config"].to_list()[:2] == ["winner", "default"]
    assert "It changes silu a second op -> fused." in result.markdown


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ({"predicted_ns": 99.0, "predicted_error": 0.02}, "count as a tie, and its error is 2.0% against 1.0%"),
        ({"predicted_high_ns": 135.0}, "its time is less sure: up to 50% more, against 10%"),
        ({"findings": [{"name": "di_dt"}]}, "it adds the warning di_dt"),
        ({"b_memory": "dram_width_sharded"}, "it needs the weight stored otherwise"),
    ],
)
def test_a_faster_runner_up_says_why_it_lost(single, cells, reason):
    winner = first_config(single) | {"config": "winner", "roles": [], "measured_ns": None}
    winner |= {"predicted_ns": 100.0, "predicted_high_ns": 110.0, "predicted_error": 0.01, "findings": []}
    faster = winner | {"role": "runner_up", "predicted_ns": 90.0, "predicted_high_ns": 99.0} | cells
    slower = faster | {"predicted_ns": 120.0}
    lost = re.findall("It lost because (.*)", markdown(config_blocks(against_first([winner, faster, slower]))))
    assert len(lost) == 1 and reason in lost[0]


@pytest.mark.slow
def test_no_view_takes_attention_for_a_matmul(attending, tmp_path):
    copy = edited(attending, tmp_path / "copy", lambda table: table)
    views = (report(attending), report(attending, workload="sdpa"), report(attending, copy, workload="sdpa"))
    for result in (*views, report(attending, copy)):
        assert "8x1024x64" in result.markdown and not re.search("(?i)nonex|xnone", result.markdown)
    assert "Predicted matmul time" not in views[0].markdown
    assert "q_chunk" in views[1].table["differs"][1]


def test_a_knobs_effect_is_the_best_time_without_its_best_value(single):
    trials = stored(single, "trials").filter(within_bound=1).group_by("grid_y").agg(pl.min("predicted_ns"))
    (best, best_ns), (second, second_ns), *_ = trials.sort("predicted_ns", "grid_y").rows()
    assert f"| grid_y | {best} | {second} | {second_ns / best_ns:.2f}x |" in report(single).markdown


def test_one_workload_across_runs_shows_each_winner(model, other_board):
    table = report(model, other_board, workload="head").table
    assert table["config", "name", "board"].rows() == [("model", "head", "n150"), ("other", "lm_head", "p150")]
    assert "board n150 -> p150" in table["differs"][1]
    assert report(model, other_board, workload="gate").notes == ("Nothing in other matches this workload.",)


def test_folders_of_one_name_are_told_apart_by_their_parents(single, tmp_path):
    copies = [edited(single, tmp_path / parent / "out", lambda table: table) for parent in ("monday", "tuesday")]
    result = report(*copies)
    assert result.totals["run"].to_list() == ["monday/out", "tuesday/out"]
    assert "Differs: nothing." in result.markdown


@pytest.mark.parametrize(
    ("workload", "message"),
    [("dwon", "such as 'down', or a number from 1 to 3"), (4, "from 1 to 3"), ("broken", "left out: .*m is 0")],
)
def test_an_unknown_workload_is_refused_with_help(model, workload, message):
    with pytest.raises(InputError, match=message):
        report(model, workload=workload)


def test_an_ambiguous_name_lists_its_numbers(alternatives):
    with pytest.raises(InputError, match=r"4 workloads called 'down'.*\d \(p150, bfp8\)"):
        report(alternatives, workload="down")


def test_a_sweep_stored_in_format_1_is_reported_in_every_form(tmp_path):
    sample = Path(__file__).parents[2] / "samples" / "v1" / "sweep"
    assert set(report(sample, out=tmp_path / "all.html").table["cfg_line"]) == set(stored(sample, "best")["cfg_line"])
    assert report(sample, workload=1).table.height > 1
