import polars as pl
import pytest

from autotune.api.run import run
from autotune.api.sweep import sweep
from autotune.search.settings import SearchSettings
from cost_models.problem.workload import Workload
from tests.result_folders import HOSTILE_NAMES

QUICK = SearchSettings(budget=12)
UP = {"m": 256, "k": 512, "n": 1024}
DOWN = {"m": 256, "k": 1024, "n": 512}
HEAD = {"m": 32, "k": 512, "n": 2048}
ON_FOUR_CORES = {"family": "mcast_2d", "grid_x": 2, "grid_y": 2, "in0_block_w": 1, "per_core_m": 4, "per_core_n": 16}


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    def make(name, rows, **options):
        out = tmp_path_factory.mktemp("sweep") / name
        sweep(pl.DataFrame(rows, infer_schema_length=None), out=out, search=QUICK, **options)
        return out

    return make


@pytest.fixture(scope="session")
def model(swept):
    """`up` has a config that ran and its time, `gate` shares its workload, and `broken` fails."""
    rows = [
        {"name": "up", "count": 3, **UP, **ON_FOUR_CORES, "duration_ns": 777_000},
        {"name": "gate", "count": 5, **UP},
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
        {"name": "up", "count": 30, **UP},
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
