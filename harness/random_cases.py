"""Seeded random cases to put to a real ttnn: good plans, their neighbours, and calls with no config."""

from contextlib import suppress
from dataclasses import replace

from cost_models.defaults.completion import default_case
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.legality.verdict import admits
from cost_models.plans.sharding import a_is_sharded, b_is_in_place, shardings
from cost_models.problem.workload import Workload
from cost_models.space.limits import SEARCHED
from cost_models.vocabulary import Family, Grid, Memory
from harness.random_plans import disturbed, random_workload, searchable_plan

TTNN_FAMILIES = [family for family in SEARCHED if family is not Family.CUSTOM]


def _placements(family):
    """Every (A, B, output) that the family's rules let in, with L1 standing for both interleaved memories."""
    memories = [memory for memory in Memory if memory is not Memory.L1_INTERLEAVED]
    triples = [(a, b, out) for a in memories for b in memories for out in memories]
    taken = [
        (a, b, out)
        for a, b, out in triples
        if admits(family, Workload(m=32, k=32, n=32, a_memory=a, b_memory=b, out_memory=out))
    ]
    in_l1 = [tuple(each if each.is_sharded else Memory.L1_INTERLEAVED for each in triple) for triple in taken[::2]]
    return (taken + in_l1) * (3 if len(taken) == 1 else 1)


COMBINATIONS = [(family, placement) for family in TTNN_FAMILIES for placement in _placements(family)]


def with_any_shards(random, workload, board):
    """A's shards as ttnn's helpers can lay them: ragged or whole, in either order, with or without spare cores."""
    if not a_is_sharded(workload):
        return workload
    grid = Grid(random.randint(1, board.grid.x), random.randint(1, board.grid.y))
    if workload.a_memory is Memory.L1_BLOCK_SHARDED or random.random() < 0.4:
        return replace(workload, a_shard_cores=None, a_shard_grid=grid)
    return replace(workload, a_shard_cores=random.randint(1, grid.cores), a_shard_grid=grid)


def with_one_a(random, workload):
    return replace(workload, batch=random.choice((2, 3, 8)), b_batched=True, a_batched=False)


def good_case(random, board, family, placement):
    workload, plan = searchable_plan(random, board, family, placement)
    return case_of(workload, board, plan)


def neighbour(random, good):
    """The plan a little changed, or A laid out otherwise or shared by a batch: often illegal, seldom twice over."""
    workload, board, plan = good.workload, good.board, good.plan
    while True:
        with suppress(InputError):
            draw = random.random()
            if draw < 0.3 and a_is_sharded(workload):
                other = with_any_shards(random, workload, board)
                height = case_of(other, board, plan).a_layout.height
                sizes = {"per_core_m": height, "out_block_h": 1, "subblock_h": 1}
                return case_of(other, board, disturbed(random, other, board, replace(plan, **sizes)))
            if draw < 0.3 and not b_is_in_place(workload):
                return case_of(with_one_a(random, workload), board, replace(plan, fuse_batch=False))
            return case_of(workload, board, disturbed(random, workload, board, plan))


def unconfigured_case(random, board):
    """A call with no config. A B in L1 is left out, since its shards follow our plan and ttnn's choice follows them."""
    while True:
        family, placement = random.choice(COMBINATIONS)
        if random.random() < 0.4:
            placement = random.choices((Memory.DRAM_INTERLEAVED,) * 3 + (Memory.L1_INTERLEAVED,), k=3)
        workload = random_workload(random, family, placement)
        core_grid = Grid(random.randint(1, 12), random.randint(1, 11)) if random.random() < 0.35 else None
        if b_is_in_place(workload) or is_transposed_in_shards(workload):
            continue
        if random.random() < 0.1:
            workload = with_one_a(random, workload)
        pinned = random.choice(
            [with_any_shards(random, workload, board), random.choice(list(shardings(workload, board)))]
        )
        with suppress(InputError):
            return default_case(pinned, board, core_grid)


def is_transposed_in_shards(workload):
    """We refuse all of these, and ttnn all but a few."""
    return (workload.transpose_a and workload.a_memory.is_sharded) or (
        workload.transpose_b and workload.b_memory.is_sharded
    )
