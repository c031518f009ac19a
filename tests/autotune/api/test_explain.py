import json
import random
import re
from dataclasses import replace

import pytest

import autotune
from cost_models import Workload
from cost_models.columns import cells_of
from cost_models.errors import InputError

SHAPE = ["--m", 1024, "--k", 1024, "--n", 1024]
PASTED = """ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
    compute_with_storage_grid_size=(8, 8), in0_block_w={k}, out_subblock_h=2, out_subblock_w=4,
    per_core_M=4, per_core_N=4, transpose_mcast=False, fused_activation=None)"""


def test_a_legal_config_is_itemised(cli):
    explained = cli("explain", PASTED.format(k=4), *SHAPE, "--json")
    report = json.loads(explained.stdout)
    assert (explained.exit_code, report["broken"], report["nearest"]) == (0, [], None)
    assert report["buffers"]["in0"] == {"tiles": 2 * 4 * 4, "bytes": 2 * 4 * 4 * 2048}
    assert sum(buffer["bytes"] for buffer in report["buffers"].values()) == report["config"]["buffer_bytes"]
    assert sum(report["cycles"].values()) == pytest.approx(report["config"]["predicted_ns"], rel=1e-5)  # at 1 GHz


def test_a_broken_rule_is_named_with_its_numbers_and_mended_by_one_change(cli):
    explained = cli("explain", "-", *SHAPE, input=PASTED.format(k=5))
    assert explained.exit_code == 1
    (broken,) = [line for line in explained.stdout.splitlines() if line.startswith("Broken")]
    assert "5" in broken
    assert "32" in broken
    assert re.search(r"Nearest legal config: in0_block_w 5 -> [48]\n", explained.stdout)


def test_a_default_that_only_fails_for_being_a_default_is_mended_by_spelling_it_out(cli):
    sharded = ["--a-memory", "l1_block_sharded", "--out-memory", "l1_block_sharded", "--activation", "gelu"]
    explained = cli("explain", "ttnn.matmul(a, b)", *SHAPE, *sharded)
    assert "Nearest legal config: the same plan, but given to ttnn as a config" in explained.stdout


def test_an_illegal_plan_of_a_family_that_is_never_searched_is_mended_in_another():
    explanation = autotune.explain(Workload(m=128, k=8192, n=32, b_memory="l1_width_sharded"), "ttnn.matmul(a, b)")
    assert (explanation.config.plan.family, explanation.config.legal) == ("multicore", False)
    assert explanation.nearest.usable


def test_bytes_that_are_no_text_are_refused(cli):
    assert cli("explain", "-", *SHAPE, input=b"\xff\xfe").exit_code == 2


def test_flags_override_pasted_text(cli):
    assert cli("explain", PASTED.format(k=5), *SHAPE, "--in0-block-w", 8).exit_code == 0


def test_a_logos_cfg_line_is_a_config(cli):
    line = "LOGOS_MM_CFG strategy=multicast grid=5x5 per_core=4x4 out_block=4x4 in0_block_w=20 subblock=2x4"
    config = json.loads(cli("explain", line, "--m", 640, "--k", 640, "--n", 640, "--json").stdout)["config"]
    assert (config["legal"], config["cores"], config["in0_block_w"], config["subblock_w"]) == (1, 25, 20, 4)


def test_what_run_prints_explains_as_the_same_plan(cli):
    result = json.loads(cli("run", *SHAPE, "--bias", "--json", "--out", "out").stdout)
    for arguments in (["--from", "out"], [result["ttnn_snippet"], *SHAPE]):
        config = json.loads(cli("explain", *arguments, "--json").stdout)["config"]
        assert config.items() <= result["best"].items()


def test_a_stored_row_can_be_moved_to_another_board(cli):
    cli("run", *SHAPE, "--out", "out")
    config = json.loads(cli("explain", "--from", "out", "--board", "p150", "--json").stdout)["config"]
    assert (config["chip"], config["device_grid"], config["clock_mhz"]) == ("blackhole", "11x10", 1350)


@pytest.mark.parametrize("seed", range(12))
def test_the_nearest_config_is_usable_and_no_further_than_the_one_that_was_spoilt(seed):
    rng = random.Random(seed)
    workload = Workload(
        m=32 * rng.choice([1, 8, 24, 64]), k=32 * rng.choice([8, 24, 64]), n=32 * rng.choice([4, 24, 96])
    )
    sound = rng.choice(autotune.run(workload, search=autotune.SearchSettings(budget=12)).tuning.family_bests).plan
    spoilt = cells_of(sound) | rng.choice([{"subblock_h": 9}, {"subblock_w": 11}, {"grid_x": 13}, {"in0_block_w": 997}])
    explanation = autotune.explain(workload, spoilt)
    assert not explanation.config.usable
    assert explanation.nearest.usable
    assert explanation.nearest.plan.family == sound.family


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["print('hello')", *SHAPE], "config"), ([PASTED.format(k=4)], "m, k, n"), (["--row", 1, *SHAPE], "--from")],
)
def test_bad_input(cli, arguments, cause):
    refused = cli("explain", *arguments)
    assert refused.exit_code == 2
    assert cause in refused.stderr


@pytest.mark.parametrize("function", [autotune.explain, autotune.emit])
def test_python_refuses_what_the_command_line_would(function):
    workload = Workload(m=1024, k=1024, n=1024)
    plan = autotune.explain(workload, PASTED.format(k=4)).config.plan
    with pytest.raises(InputError, match="a_sharing is replicated"):
        function(workload, replace(plan, a_sharing="replicated"))
    with pytest.raises(InputError, match="did you mean per_core_m"):
        function(workload, {"family": "mcast_2d", "percore_m": 8})


def test_python_reads_ttnns_keys_and_the_numerics_of_pasted_text():
    workload = Workload(m=1024, k=1024, n=1024)
    assert autotune.explain(workload, {"family": "mcast_2d", "per_core_M": 8}).config.plan.per_core_m == 8
    text = PASTED.format(k=4) + "\nttnn.WormholeComputeKernelConfig(fp32_dest_acc_en=True)"
    config = autotune.explain(workload, text).config
    assert (config.workload.fp32_acc, config.legal) == (True, False)  # a subblock of 8 tiles no longer fits


@pytest.mark.parametrize("plan", [None, {"family": "auto"}, "ttnn.linear(a, b, bias=c)"])
def test_family_auto_is_the_call_with_no_config(plan):
    explanation = autotune.explain(Workload(m=256, k=256, n=256, bias=True, activation="relu"), plan)
    assert explanation.config.case.is_default
    assert explanation.config.case == explanation.default.case
