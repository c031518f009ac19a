"""Seeded random cases for the generator, of every kind of program."""

from random import Random
from typing import Any, NamedTuple

from cost_models.defaults.completion import complete_plan
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.legality.verdict import judge
from cost_models.plans.blocking import divisors
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import BOARDS, Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Fidelity, Memory
from harness.random_plans import ACTIVATIONS

DRAM, L1, HEIGHT, WIDTH, BLOCK, BANKS = Memory
PLAIN, SHARDS = (DRAM, DRAM, DRAM, L1), (HEIGHT, WIDTH, BLOCK)


class CaseKind(NamedTuple):
    """A family, where each tensor may lie, and whether K is split."""

    family: str
    a: tuple[Memory, ...] = PLAIN
    b: tuple[Memory, ...] = PLAIN
    out: tuple[Memory, ...] = PLAIN
    is_split: bool = False


KINDS = (
    CaseKind("custom", is_split=True),
    CaseKind("mcast_2d", (BLOCK,), (DRAM, BANKS), (BLOCK, DRAM)),
    CaseKind("custom", PLAIN, (BANKS,), (DRAM, L1, WIDTH), is_split=True),
    CaseKind("mcast_1d_in0", (WIDTH, WIDTH, DRAM), (DRAM, WIDTH), (WIDTH, DRAM)),
    CaseKind("custom"),
    CaseKind("dram_sharded", (WIDTH,), (BANKS,), (WIDTH,)),
    CaseKind("custom", (DRAM, *SHARDS), (DRAM, WIDTH, BANKS), (DRAM, *SHARDS), is_split=True),
    CaseKind("mcast_1d_in1", (HEIGHT, DRAM), PLAIN, (HEIGHT, DRAM)),
    CaseKind("minimal", (DRAM, L1, *SHARDS), (DRAM, BANKS)),
    CaseKind("custom", is_split=True),
    CaseKind("reuse", (HEIGHT, DRAM), (HEIGHT, DRAM), (HEIGHT, DRAM)),
    CaseKind("custom", SHARDS, (DRAM, WIDTH), (DRAM, *SHARDS)),
    CaseKind("mcast_2d", (DRAM, L1, HEIGHT), (DRAM, WIDTH), (DRAM, BLOCK)),
    CaseKind("custom", (DRAM, WIDTH), (BANKS,), (DRAM, WIDTH)),
    CaseKind("custom", (DRAM, WIDTH), (BANKS,), is_split=True),
    CaseKind("multicore"),
    CaseKind("custom", is_split=True),
)


def random_workload(random: Random, kind: CaseKind, *, most_tiles: int, formats: tuple[str, ...]) -> Workload:
    def now_and_then(share: float) -> bool:
        return random.random() < share

    def side(most: int) -> int:
        return 32 * random.randint(1, most) - random.choice((0, random.randrange(32)))

    memories = {f"{tensor}_memory": random.choice(getattr(kind, tensor)) for tensor in ("a", "b", "out")}
    shards: dict[str, Any] = {}
    if memories["a_memory"].is_sharded:
        shards["a_shard_orientation"] = "col_major" if now_and_then(0.3) else "row_major"
        if now_and_then(0.7):
            shards["a_shard_grid"] = (random.randint(1, 4), random.randint(1, 3))
    is_decode, b_batched = kind.family == "dram_sharded", now_and_then(0.3)
    batch = 1 if is_decode else random.choice((1, 1, 2, 3))
    return Workload(
        m=side(1 if is_decode else most_tiles),
        k=side(most_tiles + 2 * (kind.is_split or is_decode)),
        n=side(most_tiles),
        batch=batch,
        b_batched=b_batched,
        a_batched=not (b_batched and batch > 1 and now_and_then(0.3)),
        **{f"{tensor}_dtype": random.choice(formats) for tensor in ("a", "b", "out", "bias")},
        **memories,
        **shards,
        fidelity=random.choice(list(Fidelity)),
        fp32_acc=now_and_then(0.35),
        packer_l1_acc=now_and_then(0.5),
        math_approx=now_and_then(0.2),
        bias=now_and_then(0.4),
        activation=random.choice(ACTIVATIONS) if now_and_then(0.1) else random.choice(("none", "none", "relu")),
        transpose_a=now_and_then(0.2),
        transpose_b=now_and_then(0.2),
    )


def random_plan(random: Random, workload: Workload, board: Board, kind: CaseKind, *, most_side: int) -> Plan:
    """Well formed, and legal now and then."""
    family = kind.family
    given: dict[str, object] = {"family": family, "fuse_batch": random.random() < 0.6}
    if family == "dram_sharded":
        given = {"family": family, "in0_block_w": random.choice(divisors(workload.k_tiles))}
        return complete_plan(workload, board, given | {"workers_per_bank": random.choice((1, 1, 2))})
    given |= {"grid_x": random.randint(1, most_side), "grid_y": random.randint(1, most_side)}
    if family in ("custom", "mcast_2d"):
        given["transpose_mcast"] = random.random() < 0.3
    if family == "custom":
        sharings = ("broadcast", "chain", "replicated") * 2 + ("partitioned",)
        given |= {"a_sharing": random.choice(sharings), "b_sharing": random.choice(sharings)}
        given |= {"buffer_depth": random.randint(1, 3), "k_splits": random.randint(2, 4) if kind.is_split else 1}
    if kind.b == (BANKS,):
        given |= {"grid_x": board.grid.x, "grid_y": board.grid.y, "workers_per_bank": random.choice((1, 1, 2))}
        given["per_core_m"] = random.randint(1, 2 * workload.m_tiles)
    split = complete_plan(workload, board, given)
    for side, letter in (("m", "h"), ("n", "w")):
        per_core = getattr(split, f"per_core_{side}") + (random.random() < 0.2)
        block = random.randint(1, per_core) if family == "minimal" else _large_divisor(random, per_core)
        subblock = _large_divisor(random, block)
        given |= {f"per_core_{side}": per_core, f"out_block_{letter}": block, f"subblock_{letter}": subblock}
    k_tiles = -(-workload.k_tiles // split.k_splits)
    any_size = family == "minimal" or kind.is_split
    given["in0_block_w"] = random.choice(
        (1, random.randint(1, k_tiles) if any_size else random.choice(divisors(k_tiles)))
    )
    return complete_plan(workload, board, given)


def _large_divisor(random: Random, number: int) -> int:
    return max(random.choices(divisors(number), k=2))


def random_case(random: Random, kind: CaseKind, *, most_tiles: int, most_side: int, formats: tuple[str, ...]) -> Case:
    """A legal one, with no hazard."""
    board = BOARDS[random.choice(("n150", "p150"))]
    while True:
        try:
            workload = random_workload(random, kind, most_tiles=most_tiles, formats=formats)
            case = case_of(workload, board, random_plan(random, workload, board, kind, most_side=most_side))
            verdict = judge(case)
        except InputError:
            continue
        if not (verdict.broken or verdict.hazards):
            return case
