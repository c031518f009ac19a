"""`install()`, under the real ttnn. The checks themselves are in routed_model.py."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from codegen.ttnn_calls.lookup_module import lookup_module
from tests.codegen.ttnn_calls.running import N150, entry, run_beside

MODEL = Path(__file__).with_name("routed_model.py").read_text()
INTERLEAVED = dict.fromkeys(("a_memory", "b_memory", "out_memory"), "dram_interleaved") | {"a_shard_grid": None}


def given(tuned, **changes):
    return replace(tuned, given=replace(tuned.workload, **changes))


def site(text):
    return "model.py", MODEL.count("\n", 0, MODEL.index(text)) + 1


def entries():
    helper = site("return ttnn.linear(")
    shards = {"a_memory": "l1_width_sharded", "a_shard_grid": "8x1"}
    banks = shards | {"b_memory": "dram_width_sharded", "out_memory": "l1_width_sharded", "b_dtype": "bfp8"}
    row = {"family": "mcast_1d_in0", "grid_x": 8, "grid_y": 1}
    second = replace(entry("second", 64, 160, 128), board=replace(N150, l1_reserved_bytes=4096))
    return [
        entry("plain", 64, 64, 128),
        entry("biased", 64, 64, 128, {"family": "minimal"}, bias=True),
        *(entry(name, 64, 64, 128, activation=name) for name in ("relu", "gelu", "gelu_approx")),
        entry("sharded", 64, 96, 128, {"grid_x": 4, "grid_y": 2}, out_memory="l1_block_sharded"),
        replace(entry("followed", 64, 128, 128), activation_follows=True),
        given(entry("moved", 32, 1024, 768, {"family": "dram_sharded"}, bias=True, **banks), **INTERLEAVED),
        given(entry("cheaper", 64, 1024, 1024, b_dtype="bfp4"), b_dtype="bf16"),
        replace(given(entry("up", 32, 256, 512, row, out_memory="l1_width_sharded"), **INTERLEAVED), hands_on=True),
        given(entry("down", 32, 512, 256, row, **shards), **INTERLEAVED),
        entry("hungry", 1024, 512, 1024, {"grid_x": 4, "grid_y": 4, "in0_block_w": 8}),
        replace(entry("first", 64, 160, 128), sites=((helper, site("# site: first")),)),
        replace(second, sites=((helper, site("# site: second")),)),
    ]


@pytest.fixture(scope="module")
def failures(toolchain):
    files = {"tuned_matmuls.py": lookup_module(entries(), stamp={}), "model.py": MODEL}
    finished = run_beside(toolchain, files, "model.py")
    assert finished.succeeded, finished.last_lines()
    return json.loads(finished.output.partition("FAILURES ")[2].splitlines()[0])


@pytest.mark.parametrize("check", re.findall(r"^def check_(\w+)", MODEL, re.MULTILINE))
def test_under_install(failures, check):
    if failure := failures[f"check_{check}"]:
        pytest.fail(failure, pytrace=False)
