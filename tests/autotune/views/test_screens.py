"""What `run` and `sweep` print, and the change list that a sweep saves."""

import re

import polars as pl
import pytest

from autotune import read_sweep
from autotune.support.units import duration
from autotune.views.markdown import markdown
from autotune.views.screens.sweep import sweep_screen
from tests.result_folders import edited

pytestmark = pytest.mark.slow


def screen_of(folder):
    return markdown(sweep_screen(read_sweep(folder)))


def test_run_gives_the_answer_and_the_call_before_all_else(cli):
    lines = cli("run", "--m", 256, "--k", 512, "--n", 1024, "--out", "out").stdout.splitlines()
    best = pl.read_parquet("out/best.parquet").row(0, named=True)
    assert lines[1].startswith(f"Winner: {best['family']}")
    assert duration(best["predicted_ns"]) in lines[1] and f"{best['speedup']:.2f}x" in lines[1]
    assert lines[2].startswith("Proven best under the model") and lines[4].startswith("out = ttnn.")
    assert best["cfg_line"] in lines and len(lines) < 36
    assert [line[:2] for line in lines if re.match(r"[AB] \w+: ", line)] == ["A ", "B "]


def test_run_claims_no_proof_that_it_lacks_and_names_other_numerics_in_its_answer(cli):
    flags = ("--explore", "numerics,placement", "--max-error", 0.03, "--budget", 8)
    lines = cli("run", "--m", 32, "--k", 2048, "--n", 4096, *flags).stdout.splitlines()
    assert re.search("It needs other numerics: .*b_dtype bf16 -> bfp8", lines[1])
    assert lines[2].startswith("The best found: ")


@pytest.mark.parametrize(
    ("cells", "oldest"),
    [
        ({}, "0.68.0"),
        ({"activation": "gelu_tanh"}, "0.74.0"),
        ({"batch": 2, "b_batched": True, "bias": True}, "0.71.2"),
        ({"transpose_a": True, "b_dtype": "bfp8"}, "0.69.0"),
    ],
)
def test_no_screen_claims_a_release_that_cannot_run_the_call(cli, cells, oldest):
    cells = {"m": 64, "k": 256, "n": 256, **cells}
    flags = [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}") for name, value in cells.items()]
    pl.DataFrame([cells]).write_csv("t.csv")
    for shown in (cli("run", *flags), cli("sweep", "t.csv", "--out", "swept")):
        assert f"for every ttnn from {oldest} to" in " ".join(shown.stdout.split())


def test_the_change_list_has_each_change_in_order_with_its_code(model):
    changes, saved = read_sweep(model).changes.filter(status="changed"), (model / "changes.md").read_text()
    entries = saved.split("## What to change\n")[1].split("\n## ")[0].split("\n### ")[1:]
    assert changes.height > 1
    for entry, change in zip(entries, changes.to_dicts(), strict=True):
        said = [change["name"], duration(change["saved_ns"]), change["reason"], f"```python\n{change['code']}```"]
        said += [f"{each['name']} {each['old']} -> {each['new']}" for each in change["settings"]]
        assert [part for part in said if part not in entry] == []
    headings = re.findall("^## (.*)", screen_of(model), re.MULTILINE)
    assert (headings[1], headings[-1]) == ("What to change", "Next")


def test_a_patch_comes_with_where_to_put_the_module(model, tmp_path):
    folder = edited(model, tmp_path / "out", lambda table: table)
    assert "git apply" not in screen_of(folder)
    (folder / "changes.patch").write_text("--- a/model.py\n")
    commands = re.findall(r"\*\*: (python|git apply|cp|autotune check) ", screen_of(folder))
    assert commands == ["python", "git apply", "cp", "autotune check"]


def test_a_sweep_that_changes_nothing_says_why_and_succeeds(cli):
    pl.DataFrame([{"name": "head", "m": 32, "k": 64, "n": 64}]).write_csv("t.csv")
    shown = cli("sweep", "t.csv", "--keep", "head", "--budget", 5, "--out", "out")
    assert shown.exit_code == 0 and "Change nothing\nLeft alone: head: " in shown.stdout
    assert "tuned_matmuls.py" not in shown.stdout


def test_a_risk_is_shown_once_and_the_users_own_as_theirs(model, tmp_path):
    findings = [{"name": "di_dt", "message": "hangs", "is_own": True}, {"name": "new", "message": "x", "is_own": False}]

    def warned(best):
        return best.with_columns(findings=pl.Series([findings] * best.height))

    lines = screen_of(edited(model, tmp_path / "out", warned, tables="best.parquet")).splitlines()
    (own,), (added,) = ([line for line in lines if f" {name}, for " in line] for name in ("di_dt", "new"))
    assert "Your own call already has" in own and "Warning" not in own and "Warning" in added


def test_both_gains_are_shown_where_an_edit_adds_to_it(model, tmp_path):
    def needing_an_edit(layers):
        return layers.with_columns(alone_ns=pl.col("before_ns") / 1.01)

    assert "With no edit" not in screen_of(model)
    shown = screen_of(edited(model, tmp_path / "out", needing_an_edit, tables="layers.parquet"))
    assert re.search(r"With no edit, .*, 1\.01x\.", shown)


@pytest.mark.parametrize(("changed", "words"), [(1, "converting the weights costs"), (0, "must be changed by hand")])
def test_a_phase_that_is_faster_with_no_edit_says_why(model, tmp_path, changed, words):
    def losing(layers):
        return layers.with_columns(alone_ns=pl.col("after_ns") / 1.1, changed=pl.col("changed") * changed)

    assert words in screen_of(edited(model, tmp_path / "out", losing, tables="layers.parquet"))


def test_a_rate_for_one_layer_points_to_repeat_and_a_phase_with_nothing_to_tune_has_a_total(model, tmp_path):
    def as_captured(ops):
        ops = ops.drop_nulls("before_ns")
        step = ops.head(1).with_columns(after_ns="before_ns", tuned=False, is_decode=True, count=pl.lit(1, pl.Int64))
        return pl.concat([ops, step, step.with_columns(scenario=pl.lit("trace 2"))]).with_columns(whole_model=True)

    folder = edited(model, tmp_path / "out", as_captured, tables="ops.parquet")
    assert re.search("for 1 layer with attention.*--repeat", screen_of(folder))
    idle = read_sweep(folder).totals.filter(scenario="trace 2").row(0, named=True)
    assert idle["model_speedup"] == 1 and f"trace 2: {duration(idle['model_before_ns'])}, with no" in screen_of(folder)


def test_the_remedy_for_the_error_of_a_config_that_ran_is_not_left_to_a_flag(cli):
    row = {"m": 32, "k": 512, "n": 512, "b_dtype": "bfp4", "family": "mcast_1d_in0", "grid_x": 8, "grid_y": 1}
    pl.DataFrame([row | {"in0_block_w": 4, "per_core_m": 1, "per_core_n": 2}]).write_csv("t.csv")
    shown = " ".join(cli("sweep", "t.csv", "--budget", 5, "--out", "out").stdout.split())
    assert re.search("large_error.*belongs in the model's source", shown)
