"""`install()`, under the real ttnn. The checks themselves are in routed_model.py."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from codegen.ttnn_calls.lookup_module import OwnConfig, lookup_module
from cost_models.defaults.completion import default_case
from cost_models.vocabulary import Grid
from tests.codegen.runtime.running import INTERLEAVED, N150, entry, given, run_beside

MODEL = Path(__file__).with_name("routed_model.py").read_text()


def entries():
    shards = {"a_memory": "l1_width_sharded", "a_shard_grid": "8x1"}
    banks = shards | {"b_memory": "dram_width_sharded", "out_memory": "l1_width_sharded", "b_dtype": "bfp8"}
    moved = given(entry("moved", 32, 1024, 768, {"family": "dram_sharded"}, bias=True, **banks), **INTERLEAVED)
    cheaper = given(entry("cheaper", 64, 1024, 1024, b_dtype="bfp4"), b_dtype="bf16")
    by_config = entry("by config", 64, 160, 128)
    own = {"grid_x": 2, "grid_y": 1, "in0_block_w": 1, "subblock_h": 1, "subblock_w": 1}
    own_calls = {
        "own config": entry("", 64, 160, 128, own).case,
        "own grid": default_case(by_config.workload, N150, Grid(2, 1)),
        "own minimal": entry("", 64, 160, 128, {"family": "minimal"}).case,
        "own default": default_case(by_config.workload, N150),
    }
    return [
        entry("plain", 64, 64, 128),
        entry("biased", 64, 64, 128, {"family": "minimal"}, bias=True),
        *(entry(name, 64, 64, 128, activation=name) for name in ("relu", "gelu", "gelu_approx")),
        entry("sharded", 64, 96, 128, {"grid_x": 4, "grid_y": 2}, out_memory="l1_block_sharded"),
        replace(entry("followed", 64, 128, 128), activation_follows=True),
        replace(entry("as given", 32, 1024, 768, bias=True, b_dtype="bfp8"), kept="nothing is faster"),
        replace(moved, weight_names=("w",)),
        replace(cheaper, weight_names=("w",)),
        entry("hungry", 1024, 512, 1024, {"grid_x": 4, "grid_y": 4, "in0_block_w": 8}),
        *(replace(by_config, names=(name,), replaces=own, configs=OwnConfig.SAME) for name, own in own_calls.items()),
        replace(entry("any rows", 512, 192, 128), rows=range(33, 513), configs=OwnConfig.ABSENT),
        entry("these rows", 128, 192, 128),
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
