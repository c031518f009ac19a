import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from autotune.api.report import report
from autotune.api.run import run
from autotune.api.sweep import sweep
from autotune.search.settings import SearchSettings
from cost_models.problem.workload import Workload
from tests.result_folders import HOSTILE_NAMES

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
CLIPBOARD = ["clipboard-read", "clipboard-write"]
PATIENCE_MS = 60_000
QUICK = SearchSettings(budget=12)
UP = {"m": 256, "k": 512, "n": 1024}
DOWN = {"m": 256, "k": 1024, "n": 512}
HEAD = {"m": 32, "k": 512, "n": 2048}
FUSED = {"activation": "relu"}  # so that a pick clearly beats ttnn's default
ON_FOUR_CORES = {"family": "mcast_2d", "grid_x": 2, "grid_y": 2, "in0_block_w": 1, "per_core_m": 4, "per_core_n": 16}


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    def make(name, rows, **options):
        out = tmp_path_factory.mktemp("sweep") / name
        sweep(pl.DataFrame(rows, infer_schema_length=None), out=out, **{"search": QUICK} | options)
        return out

    return make


@pytest.fixture(scope="session")
def model(swept):
    """`up` has a config that ran and its time, `gate` shares its workload, and `broken` fails."""
    rows = [
        {"name": "up", "count": 3, **UP, **FUSED, **ON_FOUR_CORES, "duration_ns": 777_000},
        {"name": "gate", "count": 5, **UP, **FUSED},
        {"name": "down", "count": 7, **DOWN},
        {"name": "head", "count": 1, **HEAD},
        {"name": "broken", "count": 1, **HEAD, "m": 0},
    ]
    return swept("model", rows)


@pytest.fixture(scope="session")
def other_board(swept):
    """Against `model`: `gate` is missing, `down` has other numerics, `head` another name, and `extra` is new."""
    rows = [
        {"name": "extra", "count": 1, "m": 64, "k": 64, "n": 64},
        {"name": "down", "count": 7, **DOWN, "b_dtype": "bfp8"},
        {"name": "lm_head", "count": 1, **HEAD},
        {"name": "up", "count": 30, **UP, **FUSED},
    ]
    return swept("other", rows, board="p150")


@pytest.fixture(scope="session")
def alternatives(swept):
    rows = [
        {"name": name, "count": 2, **shape, "board": board, "b_dtype": dtype, "scenario": dtype}
        for name, shape in (("down", DOWN), ("head", HEAD))
        for board in ("n150", "p150")
        for dtype in ("bf16", "bfp8")
    ]
    return swept("grid", rows)


@pytest.fixture(scope="session")
def hostile(swept):
    rows = [{"name": name, "m": 64, "k": 64, "n": 64 * (place + 1)} for place, name in enumerate(HOSTILE_NAMES)]
    return swept("<i>[red]", [*rows, {"name": HOSTILE_NAMES[0], "m": 0, "k": 64, "n": 64}])


@pytest.fixture(scope="session")
def all_failed(swept):
    return swept("nothing", [{"name": "crowded", "m": 32, "k": 32, "n": 32, "l1_reserved_bytes": 1_393_000}])


@pytest.fixture(scope="session")
def single(tmp_path_factory):
    out = tmp_path_factory.mktemp("run") / "single"
    run(Workload(**UP), search=SearchSettings(budget=40), out=out)
    return out


@pytest.fixture(scope="session")
def branching(swept):
    """`gate` and `up` both read `first`'s output, and `down` reads `gate`'s. Small calls gain by moving to L1."""
    shape = {"m": 32, "k": 2048, "n": 2048, "count": 2}
    paths = {"first": ("x", "y"), "gate": ("y", "g"), "up": ("y", "u"), "down": ("g", "z")}
    rows = [{"name": name, **shape, "a_tensor": a, "out_tensor": out} for name, (a, out) in paths.items()]
    rows[1] |= {"n": 8192, "activation": "silu"}
    rows[3] |= {"k": 8192}
    return swept("branching", rows, search=SearchSettings(budget=60, explore="placement"))


@pytest.fixture(scope="session")
def narrower(swept):
    """Its gain needs narrower weights."""
    search = SearchSettings(budget=40, explore="numerics", max_error=0.03)
    return swept("narrower", [{"name": "up", "m": 32, "k": 1024, "n": 4096}, {"name": "down", **HEAD}], search=search)


@pytest.fixture(scope="session")
def attending(swept):
    attention = {"name": "sdpa", "count": 2, "op": "attention", "heads": 8, "q_len": 1024, "head_dim": 64}
    return swept("attending", [attention, {"name": "down", "count": 2, **DOWN}])


@pytest.fixture(scope="session")
def whole(tmp_path_factory):
    """A small decoder's config.json, which gives every op of prefill and of decode."""
    folder = tmp_path_factory.mktemp("whole")
    sizes = {"hidden_size": 512, "intermediate_size": 1024, "num_attention_heads": 8, "vocab_size": 2048}
    (folder / "config.json").write_text(json.dumps({"model_type": "llama", "num_hidden_layers": 3, **sizes}))
    sweep(folder / "config.json", out=folder / "out", search=QUICK)
    return folder / "out"


@pytest.fixture(scope="session")
def profiled():
    return Path(__file__).parents[2] / "samples/v1/profile_sweep"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report offline. Any error or warning, and any request but for the page itself, fails the test."""
    problems, page, path = [], browser.new_page(offline=True, permissions=CLIPBOARD), tmp_path / "report.html"
    page.set_default_timeout(PATIENCE_MS)
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def open_report(*folders, **options):
        report(*folders, **options, out=path)
        page.goto(path.as_uri())
        page.wait_for_selector("main[data-ready]")
        return page

    yield open_report
    page.close()
    assert problems == []
