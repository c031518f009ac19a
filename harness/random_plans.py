"""Seeded random boards, workloads and plans, over every family and placement."""

from dataclasses import replace

import numpy as np

from cost_models.defaults.completion import complete_plan
from cost_models.errors import InputError
from cost_models.legality.verdict import usable
from cost_models.plans.blocking import divisors
from cost_models.plans.plan import SIZE_COLUMNS
from cost_models.problem.workload import Workload
from cost_models.space.choices import choices
from cost_models.space.limits import Limits
from cost_models.vocabulary import Activation, DataFormat, Family, Fidelity, Memory

DRAM, L1, HEIGHT, WIDTH, BLOCK, BANKS = Memory
TILES = (1, 1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 24, 32, 37, 48, 64, 96, 128)
ACTIVATIONS = [each for each in Activation if each is not Activation.GELU_TANH]  # all releases and kernels have these

# Placements (A, B, output) that each family takes
PLACEMENTS = {
    Family.MCAST_2D: [
        *((DRAM, DRAM, DRAM), (L1, L1, L1), (BLOCK, DRAM, BLOCK), (BLOCK, L1, DRAM), (DRAM, DRAM, BLOCK)),
        *((HEIGHT, DRAM, L1), (HEIGHT, DRAM, BLOCK), (DRAM, BANKS, DRAM), (BLOCK, BANKS, BLOCK), (L1, WIDTH, L1)),
    ],
    Family.MCAST_1D_IN0: [
        *((DRAM, DRAM, DRAM), (L1, DRAM, L1), (WIDTH, DRAM, WIDTH), (WIDTH, L1, DRAM)),
        *((DRAM, DRAM, WIDTH), (WIDTH, WIDTH, WIDTH), (DRAM, WIDTH, L1)),
    ],
    Family.MCAST_1D_IN1: [
        *((DRAM, DRAM, DRAM), (L1, DRAM, L1), (HEIGHT, DRAM, HEIGHT), (HEIGHT, L1, DRAM), (DRAM, DRAM, HEIGHT)),
    ],
    Family.REUSE: [
        *((DRAM, DRAM, DRAM), (L1, L1, L1), (HEIGHT, L1, HEIGHT), (HEIGHT, HEIGHT, HEIGHT)),
        *((HEIGHT, DRAM, DRAM), (DRAM, HEIGHT, L1), (DRAM, DRAM, HEIGHT)),
    ],
    Family.DRAM_SHARDED: [(WIDTH, BANKS, WIDTH)],
    Family.MINIMAL: [(DRAM, DRAM, DRAM), (L1, L1, L1), (BLOCK, BANKS, DRAM)],
}


def random_workload(random, family, placement=None):
    """One that suits the family, more often than not."""

    def size(tiles=TILES):
        return 32 * random.choice(tiles) - random.choice((0, 0, 0, random.randrange(32)))

    def now_and_then(share):
        return random.random() < share

    a_memory, b_memory, out_memory = placement or random.choice(PLACEMENTS.get(family, [(L1, DRAM, L1)]))
    decode, narrow = family is Family.DRAM_SHARDED, TILES[:9] if family is Family.REUSE else TILES
    batch = 1 if decode else random.choice((1, 4, 12, 60, 130) if family is Family.REUSE else (1, 1, 1, 2, 3, 6))
    return Workload(
        m=size((1,) if decode else narrow),
        k=size(),
        n=size(narrow),
        batch=batch,
        b_batched=family is Family.REUSE or now_and_then(0.2),
        **{name: random.choice((*DataFormat, "bf16")) for name in ("a_dtype", "b_dtype", "out_dtype", "bias_dtype")},
        fidelity=random.choice(list(Fidelity)),
        fp32_acc=now_and_then(0.3),
        packer_l1_acc=now_and_then(0.6),
        bias=now_and_then(0.3),
        activation=random.choice(ACTIVATIONS) if now_and_then(0.3) else "none",
        transpose_a=now_and_then(0.15),
        transpose_b=now_and_then(0.15),
        a_memory=a_memory,
        b_memory=b_memory,
        out_memory=out_memory,
        a_shard_orientation="col_major" if now_and_then(0.4 if a_memory is BLOCK else 0.05) else "row_major",
    )


def searchable_plan(random, board, family, placement=None):
    """(workload, plan) that a search could return. One in three has the fullest L1 of its batch."""
    limits = Limits(target="metalium", families=(family,))
    for _ in range(200):
        try:
            found = choices(random_workload(random, family, placement), board, limits)
        except InputError:
            continue
        if not found:
            continue
        choice = random.choice(found)
        plans = random.choice(list(choice.plans()))
        places = np.flatnonzero(np.broadcast_to(usable(choice.case(plans)), plans.shape))
        if len(places):
            sizes = np.broadcast_to(choice.case(plans).buffer_bytes, plans.shape).ravel()
            place = places[sizes[places].argmax()] if random.random() < 1 / 3 else random.choice(places)
            return choice.workload, plans.plan(place)
    raise AssertionError(f"no {family} plan for {placement}")


def disturbed(random, workload, board, plan):
    """A neighbour of a good plan, as a user might type it: often illegal, and seldom by more than one rule."""
    given = {name: getattr(plan, name) for name in ("family", *SIZE_COLUMNS, "transpose_mcast", "fuse_batch")}
    given["workers_per_bank"] = plan.workers_per_bank
    for name in random.sample(list(given)[1:], random.choice((1, 1, 2))):
        value = given[name]
        if isinstance(value, bool):
            given[name] = not value
        elif name == "in0_block_w" and random.random() < 0.7:
            given[name] = random.choice(divisors(workload.k_tiles))
        else:
            given[name] = max(1, random.choice((value - 1, value + 1, 2 * value, value // 2)))
    return complete_plan(workload, board, given)


def moved(random, workload):
    """The workload with one tensor somewhere else, or its shards changed, so that a good plan may no longer suit it."""
    changes = (
        {random.choice(("a_memory", "b_memory", "out_memory")): random.choice(list(Memory))},
        {random.choice(("transpose_a", "transpose_b", "b_batched")): True},
        {"a_shard_orientation": "col_major", "a_shard_grid": None},
        {"a_shard_cores": random.randint(1, 30), "a_shard_grid": None},
        {"a_shard_cores": None, "a_shard_grid": (random.randint(1, 8), random.randint(1, 8))},
        {"batch": 2 * workload.batch},
        {"activation": "relu"},
    )
    return replace(workload, **random.choice(changes))
