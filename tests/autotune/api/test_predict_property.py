"""`predict` scores many rows in one call. Each must get just what `explain` says of it alone."""

import os
from dataclasses import replace
from random import Random
from unittest.mock import patch

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import autotune
from autotune.api.configs import Config
from autotune.api.explain import explain_config
from autotune.tables.columns import PLAN, RESULT
from autotune.tables.groups import COMMON_ROWS
from autotune.tables.results import result_row
from autotune.tables.rows import read_row
from cost_models import InputError
from cost_models.columns import cells_of
from cost_models.plans.plan import SIZE_COLUMNS
from cost_models.vocabulary import Family
from harness.random_plans import PLACEMENTS, TILES, random_workload

ROWS_OF_A_GROUP = 12


def random_group(random):
    """Rows that share their formats, placement and family, and differ in every size."""
    family = random.choice([*PLACEMENTS, Family.CUSTOM, Family.MULTICORE])
    workload = random_workload(random, family, random.choice(PLACEMENTS.get(family, PLACEMENTS[Family.MCAST_2D])))
    if workload.a_memory.is_sharded:
        workload = replace(workload, **random.choice(({}, {"a_shard_cores": 4}, {"a_shard_grid": "4x2"})))
    shared = cells_of(workload) | {
        "board": random.choice(("n150", "p150")),
        "ttnn_version": random.choice((None, None, "0.68.0", "0.77.0")),
        "family": random.choice((family, family, Family.AUTO)),
        "a_batched": not workload.b_batched or random.random() < 0.8,
        "given": random.choice(
            (None, None, "a_memory=dram_interleaved", "out_memory=l1_width_sharded", "a_dtype=bf16")
        ),
        "a_shard_shape": random.choice((None,) * 7 + ("256x512",)),
    }
    if shared["family"] is Family.CUSTOM:
        shared |= {"k_splits": random.choice((1, 1, 3)), "a_sharing": random.choice((None, "chain", "partitioned"))}
    sizes = random.choice(((), ("grid_x", "grid_y"), ("in0_block_w", "per_core_m"), SIZE_COLUMNS))
    for _ in range(ROWS_OF_A_GROUP):
        shape = {name: random.choice((1, 32)) * random.choice(TILES) for name in "mkn"}
        shape["batch"] = random.choice((workload.batch, 2 * workload.batch))
        yield shared | shape | {name: random.choice((1, 1, 2, 2, 4, 8, 3)) for name in sizes}


def explained(cells):
    """Without the nearest legal config, which takes a whole search."""
    try:
        with patch("autotune.api.explain.nearest_usable", lambda case, calibration: case.plan):
            explanation = explain_config(Config(read_row(cells).case()))
    except InputError as error:
        return {"legal": 0, "reason": str(error), "predicted_ns": None}
    return result_row(explanation.config, explanation.default)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_ROUNDS", "1"))))
def test_every_row_gets_what_explain_says_of_it(seed):
    random = Random(seed)
    rows = [cells for _ in range(50) for cells in random_group(random)]
    random.shuffle(rows)
    predicted = autotune.predict(pl.DataFrame(rows, infer_schema_length=None))
    for cells, found in zip(rows, predicted.to_dicts(), strict=True):
        alone = explained(cells)
        names = [column.name for column in (*PLAN, *RESULT) if column.name in alone]
        assert {name: found[name] for name in names} == pytest.approx({name: alone[name] for name in names}), cells
    assert predicted["family"].n_unique() >= 6 and 0.05 < predicted["legal"].mean() < 0.9


def test_rows_that_differ_only_in_size_are_scored_together():
    calls = []
    sizes = {"m": [1024 + 32 * row for row in range(100)], "k": 1024, "n": 1024}
    autotune.predict(pl.DataFrame(sizes), progress=lambda done, total: calls.append(done))
    assert calls == [100]


@pytest.mark.parametrize(
    ("name", "cell", "message"),
    [
        ("m", "0", "m is 0"),
        ("k", "12 cm", "use a number"),
        ("n", "", "no value for n"),
        ("batch", "1.5", "whole number"),
        ("count", "-1", "count is -1"),
        ("in0_block_w", "wide", "use a number"),
        ("duration_ns", "3 us", "without a unit"),
    ],
)
def test_a_bad_size_within_a_group_is_named_by_its_row(name, cell, message):
    good = dict.fromkeys(("m", "k", "n"), "64") | dict.fromkeys(("batch", "count", "in0_block_w", "duration_ns"), "1")
    with pytest.raises(InputError, match=f"row 3 .*{message}"):
        autotune.predict(pl.DataFrame([good, good, good | {name: cell}, good | {"fidelity": "HiFi9"}]))


def test_sizes_too_large_for_64_bits_do_not_wrap_round():
    plan = {"family": "mcast_2d", "per_core_m": [2, 2**28, 2**28 + 1], "per_core_n": [2, 2**28, 2**28]}
    predicted = autotune.predict(pl.DataFrame({"m": 64, "k": 64, "n": 64} | plan))
    assert predicted["legal"].to_list() == [1, 0, 0] and "fits_l1" in predicted["reason"][1]


def test_a_shape_with_many_rows_is_scored_apart_with_the_same_result():
    table = pl.DataFrame({"m": [1024] * COMMON_ROWS + [1056], "k": 1024, "n": 1024})
    calls = []
    many = autotune.predict(table, progress=lambda done, total: calls.append(done))
    assert calls == [COMMON_ROWS, COMMON_ROWS + 1]
    assert_frame_equal(many.tail(2), autotune.predict(table.tail(2)))
