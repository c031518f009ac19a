from dataclasses import replace
from itertools import product
from random import Random

import numpy as np
import pytest

from cost_models.defaults.completion import complete_plan, default_case
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.legality.verdict import judge, usable
from cost_models.plans.arrays import ceil_div
from cost_models.plans.blocking import divisors
from cost_models.plans.plan import SIZE_COLUMNS
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from cost_models.space.choice import BATCH_PLANS
from cost_models.space.choices import choices
from cost_models.space.limits import Limits
from cost_models.space.why_empty import why_no_choices
from cost_models.vocabulary import Family, Memory, Sharing
from harness.random_plans import PLACEMENTS, random_workload

N150, P150 = BOARDS["n150"], BOARDS["p150"]
SQUARE = Workload(m=1024, k=1024, n=1024)
DECODE = Workload(m=32, k=4096, n=4096, b_dtype="bfp8")


def usable_sizes(choice):
    """A row of SIZE_COLUMNS for each usable plan."""
    found = []
    for plans in choice.plans():
        mask = usable(case_of(choice.workload, choice.board, plans))
        *columns, mask = np.broadcast_arrays(*(getattr(plans, name) for name in SIZE_COLUMNS), mask)
        found += map(tuple, np.stack([column[mask] for column in columns], axis=1).tolist())
    return found


def test_a_large_workload_has_a_few_hundred_choices():
    found = choices(Workload(m=8192, k=8192, n=14336), N150, Limits())
    assert 200 <= len(found) <= 300
    assert {choice.family for choice in found} == {"mcast_2d", "mcast_1d_in0", "mcast_1d_in1", "minimal"}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(14))
def test_choices_are_distinct_and_each_holds_plans_of_its_own(seed):
    random = Random(seed)
    board = N150.with_overrides(device_grid="4x3", l1_reserved_bytes=random.choice((0, 1_000_000)))
    limits, found = Limits(target=random.choice(("ttnn", "ttnn", "metalium")), explore="placement"), []
    while not found:  # the tensors that are drawn may not fit
        workload = replace(random_workload(random, random.choice(list(PLACEMENTS))), k=256)
        found = choices(workload, board, limits)
    assert len({tuple(choice.parameters) for choice in found}) == 1
    assert len({tuple(choice.parameters.values()) for choice in found}) == len(found)
    for choice in random.sample(found, min(40, len(found))):
        sizes = usable_sizes(choice)
        assert sizes and len(set(sizes)) == len(sizes)
        plans = next(choice.plans())
        assert np.all(case_of(choice.workload, board, plans).flow.cores == choice.parameters["cores"])


@pytest.mark.parametrize("reserved", [0, 1_330_000])
def test_no_legal_blocking_of_an_even_split_is_missed(reserved):
    """Against every config, judged one at a time. The tight L1 shows that pruning drops nothing that fits."""
    board = N150.with_overrides(device_grid="3x2", l1_reserved_bytes=reserved)
    workload = Workload(m=32 * 6, k=32 * 4, n=32 * 10, b_dtype="bfp8")
    found = choices(workload, board, Limits(families=("mcast_2d",)))
    ours = {sizes for choice in found if not choice.split.transpose_mcast for sizes in usable_sizes(choice)}
    legal = set()
    for x, y, k_block in product((1, 2, 3), (1, 2), (1, 2, 3, 4)):
        per_core = ceil_div(6, y), ceil_div(10, x)
        for block in product(*map(divisors, per_core)):
            for subblock in product(*map(divisors, block)):
                sizes = (x, y, k_block, *per_core, *block, *subblock)
                given = {"family": "mcast_2d", **dict(zip(SIZE_COLUMNS, sizes, strict=True))}
                if not judge(case_of(workload, board, complete_plan(workload, board, given))).broken:
                    legal.add(sizes)
    assert len(legal) > 100
    assert legal <= ours


@pytest.mark.parametrize("board", [N150, P150], ids=["n150", "p150"])
def test_ttnns_default_is_in_the_space(board):
    random, compared = Random(3), 0
    for _ in range(40):
        workload = random_workload(random, Family.MCAST_2D, (Memory.DRAM_INTERLEAVED,) * 3)
        default = default_case(workload, board).plan
        cores = case_of(workload, board, default).flow.cores
        found = choices(workload, board, Limits(families=(default.family,)))
        blockings = {sizes[2:] for choice in found if choice.split.cores == cores for sizes in usable_sizes(choice)}
        compared += tuple(getattr(default, name) for name in SIZE_COLUMNS[2:]) in blockings
    assert compared == 40


def test_prime_tile_counts_get_a_full_subblock_and_a_large_block_on_the_whole_grid():
    workload = Workload(m=32 * 293, k=4096, n=32 * 373)  # over 8 cores, 37 and 47 tiles: primes again
    found = choices(workload, N150, Limits(families=("mcast_2d",)))
    sizes = [sizes for choice in found if choice.split.cores == 64 for sizes in usable_sizes(choice)]
    assert any(
        k >= 4 and min(block_h, block_w) >= 8 and height * width == 8 and per_core_m * per_core_n < 1.1 * 37 * 47
        for _, _, k, per_core_m, per_core_n, block_h, block_w, height, width in sizes
    )


def test_only_minimal_pads_a_prime_k():
    workload = replace(SQUARE, k=32 * 127)
    k_blocks = {}
    for choice in choices(workload, N150, Limits()):
        k_blocks.setdefault(choice.family, set()).update(sizes[2] for sizes in usable_sizes(choice))
    assert k_blocks.pop(Family.MINIMAL) >= {4, 8, 16}
    assert set.union(*k_blocks.values()) == {1, 127}


@pytest.mark.slow
def test_a_very_composite_size_comes_in_bounded_batches():
    side = 55_440 * 32
    found = choices(Workload(m=side, k=side, n=side), P150, Limits())
    sizes = [np.prod(plans.shape) for choice in found for plans in choice.plans()]
    assert max(sizes) <= BATCH_PLANS
    assert sum(sizes) < 50_000_000


def test_metalium_adds_every_sharing_and_depth():
    found = choices(SQUARE, N150, Limits(target="metalium"))
    custom = [choice.split for choice in found if choice.family is Family.CUSTOM]
    assert [choice for choice in found if choice.family is not Family.CUSTOM] == choices(SQUARE, N150, Limits())
    assert {(layout.a_sharing, layout.b_sharing) for layout in custom} == set(product(Sharing, Sharing))
    assert {layout.buffer_depth for layout in custom} == {1, 2, 3, 4}
    assert {layout.transpose_mcast for layout in custom} == {False, True}


def test_caps_bind_every_plan():
    limits = Limits(max_cores=20, max_subblock_tiles=3, families=("minimal", "mcast_1d_in1"))
    found = choices(SQUARE, N150, limits)
    assert {choice.family for choice in found} == set(limits.families)
    assert max(choice.split.cores for choice in found) == 20
    assert max(sizes[-2] * sizes[-1] for choice in found for sizes in usable_sizes(choice)) == 3
    plan = next(found[0].plans()).plan(0)
    assert limits.allows(plan, 20)
    assert not limits.allows(plan, 21)
    assert not limits.allows(replace(plan, subblock_h=2, subblock_w=2), 20)
    assert not limits.allows(replace(plan, family=Family.REUSE), 20)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"families": ("custom",)}, "add --target metalium"),
        ({"families": ("multicore",)}, "only a baseline"),
        ({"families": ("2d",)}, "use one of"),
        ({"max_cores": 0}, "max_cores is 0"),
        ({"max_subblock_tiles": -1}, "max_subblock_tiles is -1"),
    ],
)
def test_bad_limits_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        Limits(**options)


def test_a_sharded_input_pins_the_split():
    workload = replace(SQUARE, a_memory="l1_block_sharded", out_memory="l1_block_sharded", a_shard_grid="4x8")
    found = choices(workload, N150, Limits())
    assert {choice.workload for choice in found} == {workload}
    assert {sizes[3] for choice in found for sizes in usable_sizes(choice)} == {4}


def test_shards_that_are_left_open_are_searched():
    found = choices(replace(DECODE, a_memory="l1_width_sharded", out_memory="l1_width_sharded"), N150, Limits())
    assert {choice.workload.a_shard_cores for choice in found} == {1, 2, 4, 8, 16, 32, 64}


def test_exploring_moves_tensors_and_nothing_else():
    found = choices(DECODE, P150, Limits(explore="placement"))
    assert found[: len(choices(DECODE, P150, Limits()))] == choices(DECODE, P150, Limits())
    newest = choices(DECODE, P150.with_overrides(ttnn_version="0.81.1"), Limits(explore="placement"))
    for space, workers in ((found, {1}), (newest, {1, 2, 3})):
        assert {choice.split.workers_per_bank for choice in space if choice.family is Family.DRAM_SHARDED} == workers
    memories = dict.fromkeys(("a_memory", "b_memory", "out_memory"), Memory.DRAM_INTERLEAVED)
    assert {replace(choice.workload, **memories, a_shard_cores=None, a_shard_grid=None) for choice in found} == {DECODE}


def test_exploring_leaves_in_dram_what_l1_cannot_hold():
    found = choices(Workload(m=16384, k=16384, n=16384), N150, Limits(explore="placement"))
    assert not any(choice.workload.a_memory.in_l1 or choice.workload.out_memory.in_l1 for choice in found)


@pytest.mark.parametrize(
    ("workload", "limits", "cause"),
    [
        (DECODE, Limits(families=("dram_sharded",)), "dram_sharded needs A, B and the output to be l1_width_sharded"),
        (replace(SQUARE, m=2**16, a_memory="l1_interleaved"), Limits(), "L1 tensors of 2,097,152"),
        (SQUARE, Limits(families=("minimal",), max_cores=3), "--max-cores 3"),
        (replace(SQUARE, a_memory="l1_height_sharded", transpose_a=True), Limits(), "cannot be transposed"),
    ],
)
def test_an_empty_space_is_explained(workload, limits, cause):
    assert choices(workload, N150, limits) == []
    assert cause in why_no_choices(workload, N150, limits)
