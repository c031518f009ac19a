"""The exported module, imported and called by the real ttnn on its mock device."""

import ast
import json
import sys
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from autotune.api.sweep import sweep
from autotune.search.settings import SearchSettings
from autotune.tables.rows import read_board
from codegen.ttnn_calls.lookup_module import Entry, lookup_module
from cost_models import BOARDS, Workload
from cost_models.defaults.completion import complete_plan
from cost_models.families import case_of
from tests.profiles import REAL_PROFILES

LLAMA = Path(__file__).parents[3] / "experiments/examples/llama-3.1-8b/config.json"
PRELUDE = """
import json, sys, ttnn
sys.dont_write_bytecode = True
sys.path.insert(0, {folder!r})
import tuned_matmuls as tuned

device = ttnn.open_device(device_id=0)

def allocate(shape, dtype=ttnn.bfloat16, memory_config=ttnn.DRAM_MEMORY_CONFIG, layout=ttnn.TILE_LAYOUT):
    return ttnn.allocate_tensor_on_device(ttnn.Shape(shape), dtype, layout, device, memory_config)
"""
EVERY_ENTRY = """
def run(entry, name):
    a, b, bias = (tensor and allocate(*tensor) for tensor in (entry.a, entry.b, entry.bias))
    by_name = tuned.for_layer(name, device, bias)
    options = {option: by_name.keywords[option] for option in ("dtype", "memory_config")}
    fidelity = by_name.keywords["compute_kernel_config"].math_fidelity
    options |= {"activation": entry.activation, "math_fidelity": fidelity}
    assert by_name == tuned.for_tensors(a, b, bias, name=name) == tuned.for_tensors(a, b, bias, **options)
    return list(by_name.op(a, b, **by_name.keywords).shape)[1:]

answer = {name: run(entry, name) for entry in tuned.entries(None, device) for name in entry.names}
"""
MISMATCHES = """
def sharded(x, y):
    return ttnn.create_sharded_memory_config((256, 128), ttnn.CoreGrid(x=x, y=y), ttnn.ShardStrategy.HEIGHT)

a, b, bias = allocate((256, 128)), allocate((128, 512), ttnn.bfloat8_b), allocate((1, 512))
batched, wide = allocate((2, 2, 64, 32)), allocate((128, 64))
found = {
    "as tuned": tuned.for_tensors(a, b),
    "with a bias": tuned.for_tensors(a, b, bias),
    "with an activation": tuned.for_tensors(a, b, activation="silu"),
    "a hostile name": tuned.for_layer(HOSTILE, device),
    "sharded": tuned.for_tensors(allocate((256, 128), memory_config=sharded(4, 1)), b),
    "batched": tuned.for_tensors(batched, allocate((2, 2, 32, 64))),
    "one of two formats": tuned.for_tensors(a, wide, dtype=ttnn.float32),
}
missed = {
    "name": tuned.for_layer("unknown", device),
    "board": tuned.for_layer("on blackhole", device),
    "grid": tuned.for_layer("on fewer cores", device),
    "tensors of another board": tuned.for_tensors(allocate((32, 128)), b),
    "another layer's tensors": tuned.for_tensors(a, b, name="batched"),
    "m": tuned.for_tensors(allocate((224, 128)), b),
    "n": tuned.for_tensors(a, allocate((128, 544), ttnn.bfloat8_b)),
    "batch": tuned.for_tensors(allocate((2, 256, 128)), b),
    "unbatched B": tuned.for_tensors(batched, allocate((32, 64))),
    "A's format": tuned.for_tensors(allocate((256, 128), ttnn.float32), b),
    "B's format": tuned.for_tensors(a, allocate((128, 512))),
    "the bias's format": tuned.for_tensors(a, b, allocate((1, 512), ttnn.bfloat8_b)),
    "the output's format": tuned.for_tensors(a, b, dtype=ttnn.bfloat8_b),
    "layout": tuned.for_tensors(allocate((256, 128), layout=ttnn.ROW_MAJOR_LAYOUT), b),
    "A's placement": tuned.for_tensors(allocate((256, 128), memory_config=ttnn.L1_MEMORY_CONFIG), b),
    "B's placement": tuned.for_tensors(a, allocate((128, 512), ttnn.bfloat8_b, ttnn.L1_MEMORY_CONFIG)),
    "the output's placement": tuned.for_tensors(a, b, memory_config=ttnn.L1_MEMORY_CONFIG),
    "shard count": tuned.for_tensors(allocate((256, 128), memory_config=sharded(8, 1)), b),
    "shard cores": tuned.for_tensors(allocate((256, 128), memory_config=sharded(1, 4)), b),
    "on the host": tuned.for_tensors(a.cpu(), b),
    "activation": tuned.for_tensors(a, b, activation="gelu"),
    "transpose": tuned.for_tensors(a, b, transpose_b=True),
    "fidelity": tuned.for_tensors(a, b, math_fidelity=ttnn.MathFidelity.LoFi),
    "an untuned bias": tuned.for_layer("batched", device, bias),
}
try:
    several = tuned.for_tensors(a, wide)
except LookupError as error:
    several = str(error)
answer = [[key for key in found if not found[key]], [key for key in missed if missed[key] is not None], several]
"""


@pytest.fixture
def ask(run_on_mock):
    def answer(result, board, script):
        ending = "\nprint('ANSWER', json.dumps(answer))\nttnn.close_device(device)"
        printed = run_on_mock(board, PRELUDE.format(folder=str(result.folder)) + script + ending)
        return json.loads(next(line[7:] for line in printed.splitlines() if line.startswith("ANSWER ")))

    return answer


@pytest.fixture
def runs_every_layer(ask):
    def check(result):
        rows = result.best.explode("names").to_dicts()
        assert len(rows) == result.layers.height
        shapes = {row["names"]: [row["batch"], row["m"], row["n"]] for row in rows if row["m"]}  # not attention
        assert ask(result, read_board(rows[0]), EVERY_ENTRY) == shapes

    return check


@pytest.mark.slow
@pytest.mark.parametrize(("board", "explore"), [("n150", ()), ("p150", ("placement",))])
def test_ttnn_runs_every_layer_of_llama(runs_every_layer, tmp_path, board, explore):
    search = SearchSettings(explore=explore, budget=60 if explore else 500)
    runs_every_layer(sweep(LLAMA, out=tmp_path, board=board, defaults={"b_dtype": "bfp8"}, search=search))


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL_PROFILES)
def test_ttnn_runs_every_layer_of_a_profile(runs_every_layer, shared, tmp_path, name):
    runs_every_layer(sweep(shared / "profiles" / name, out=tmp_path, board=REAL_PROFILES[name]))


def test_only_what_was_tuned_is_found(ask, tmp_path):
    hostile = '\'"\\\n""" + exit() # \u2028\u00e9'
    plain = {"m": 256, "k": 128, "n": 512, "b_dtype": "bfp8"}
    layers = {
        hostile: plain,
        "biased": plain | {"bias": 1},
        "gate": plain | {"activation": "silu"},
        "sharded": plain | {"a_memory": "l1_height_sharded", "a_shard_grid": "4x1"},
        "batched": {"m": 64, "k": 32, "n": 64, "batch": 4, "b_batched": 1},
        "to bf16": {"m": 256, "k": 128, "n": 64},
        "to fp32": {"m": 256, "k": 128, "n": 64, "out_dtype": "fp32"},
        "on blackhole": plain | {"m": 32, "board": "p150", "device_grid": "8x8"},
        "on fewer cores": plain | {"m": 32, "device_grid": "8x7"},
    }
    result = sweep(pl.DataFrame([{"name": name} | cells for name, cells in layers.items()]), out=tmp_path)
    not_found, wrongly_found, several = ask(result, "n150", f"HOSTILE = {hostile!r}\n{MISMATCHES}")
    assert (not_found, wrongly_found) == ([], [])
    assert "'to bf16'" in several and "'to fp32'" in several
    imports = [
        node for node in ast.walk(ast.parse(result.lookup_module.read_text())) if "Import" in type(node).__name__
    ]
    packages = {(getattr(node, "module", None) or node.names[0].name).partition(".")[0] for node in imports}
    assert packages - sys.stdlib_module_names == {"numpy", "ttnn"}


def test_the_entry_for_the_very_rows_comes_before_one_that_pads_alike(ask, tmp_path):
    result = sweep(pl.DataFrame([{"name": str(m), "m": m, "k": 64, "n": 64} for m in (1, 32)]), out=tmp_path)
    script = """
calls = {m: tuned.for_tensors(allocate((m, 64)), allocate((64, 64))) for m in (1, 8, 32)}
answer = [[name for name in ("1", "32") if call == tuned.for_layer(name, device)] for call in calls.values()]"""
    assert ask(result, "n150", script) == [["1"], ["1"], ["32"]]


def test_an_activation_that_follows_in_a_profile_is_never_lost(ask, shared, tmp_path):
    result = sweep(shared / "faults/activation_follows.csv", out=tmp_path, board="p150")
    script = """
[entry] = tuned.ENTRIES
calls = [tuned.for_tensors(allocate(*entry.a), allocate(*entry.b), activation=name) for name in ("relu", "none")]
answer = [tuned.for_layer(entry.names[0], device), *(repr(call.keywords).count("RELU") for call in calls)]"""
    assert ask(result, "p150", script) == [None, 1, 0]


def test_an_old_profiles_padded_shapes_match_the_tensors_that_pad_to_them(ask, tmp_path):
    result = sweep(pl.DataFrame([{"m": 224, "k": 64, "n": 64, "padded_shape": 1}]), out=tmp_path)
    script = "answer = [bool(tuned.for_tensors(allocate((m, 64)), allocate((64, 64)))) for m in (192, 197, 224, 225)]"
    assert ask(result, "n150", script) == [False, True, True, False]


@pytest.mark.parametrize(("release", "serves_any_k"), [("0.68.0", False), ("0.81.1", True)])
def test_a_padded_entry_moves_a_into_shards_only_where_ttnn_clears_their_padding(release, serves_any_k):
    given, board = Workload(m=32, k=256, n=256), BOARDS["n150"].with_overrides(ttnn_version=release)
    sharded = replace(given, a_memory="l1_width_sharded", a_shard_grid=(8, 1))
    plan = complete_plan(sharded, board, {"family": "mcast_1d_in0"})
    entry = Entry(names=(), case=case_of(sharded, board, plan, given), predicted_ns=1, is_padded=True)
    assert ("is_padded=True" in lookup_module([entry], stamp={})) == serves_any_k
