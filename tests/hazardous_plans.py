"""A small plan for every hazard."""

from typing import NamedTuple

from cost_models.defaults.completion import completed_case
from cost_models.plans.plan import SIZE_COLUMNS
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Memory

DRAM, L1, HEIGHT, WIDTH, BLOCK, BANKS = Memory
BATCHED = {"batch": 4, "b_batched": True}
ONE_A = {"batch": 2, "b_batched": True, "a_batched": False}
BY_COLUMNS = {"a_shard_cores": 4, "a_shard_grid": "2x3"}
CLIPPED = {"transpose_a": True, "activation": "relu"}


class Example(NamedTuple):
    name: str
    effect: str  # on 0.81.1: "right" if fixed, "wrong", "overwrites", "hangs", "does not compile" or "never ends"
    family: str
    tiles: tuple  # M, K, N
    placement: tuple  # A, B, output
    sizes: tuple  # grid_x, grid_y, in0_block_w, per_core_m, per_core_n, out_block_h, out_block_w
    columns: dict  # further ones of the workload
    fuse_batch: bool = True


def case_for(example, board):
    shape = dict(zip("mkn", (32 * tiles for tiles in example.tiles), strict=True))
    memories = dict(zip(("a_memory", "b_memory", "out_memory"), example.placement, strict=True))
    workload = Workload(**shape | memories | example.columns)
    fuse_batch = example.fuse_batch and not workload.b_batched
    given = dict(zip(SIZE_COLUMNS, example.sizes, strict=False))
    return completed_case(workload, board, {"family": example.family, "fuse_batch": fuse_batch, **given})


HAZARDS = [
    Example(*row)
    for row in (
        ("narrow_sharded_out", "right", "mcast_1d_in0", (1, 2, 4), (DRAM, DRAM, WIDTH), (2, 1, 1, 1, 2, 1, 1), {}),
        ("revisited_shard_rows", "right", "mcast_1d_in1", (4, 2, 2), (HEIGHT, DRAM, DRAM), (2, 1, 2, 2, 2, 1, 1), {}),
        ("partial_batches_in_turn", "right", "reuse", (2, 1, 1), (DRAM, DRAM, DRAM), (2, 1, 1, 1, 1), BATCHED),
        ("one_a_in_blocks", "right", "mcast_1d_in1", (2, 1, 2), (DRAM, DRAM, DRAM), (1, 1, 1, 2, 2, 1, 1), ONE_A),
        ("dropped_bias", "right", "reuse", (1, 1, 2), (DRAM, DRAM, DRAM), (1, 1), {"bias": True}),
        ("relu_clips_transposed_a", "right", "mcast_2d", (1, 1, 1), (DRAM, BANKS, DRAM), (1, 1), CLIPPED),
        (
            "out_beside_shards",
            "wrong",
            "reuse",
            (1, 1, 1),
            (HEIGHT, DRAM, HEIGHT),
            (4, 1),
            {**BATCHED, "a_shard_grid": "2x2"},
        ),
        ("block_beyond_m", "overwrites", "mcast_1d_in0", (1, 1, 12), (DRAM, DRAM, DRAM), (2, 1, 1, 2, 6, 1, 6), {}),
        ("rows_beyond_m", "right", "mcast_1d_in0", (1, 1, 12), (DRAM, DRAM, DRAM), (2, 1, 1, 2, 6, 2, 6), {}),
        ("padding_in_k", "wrong", "minimal", (2, 2, 2), (DRAM, DRAM, DRAM), (2, 2, 1, 1, 1, 1, 1), {"k": 40}),
        ("padding_in_shards", "wrong", "reuse", (1, 2, 1), (HEIGHT, DRAM, DRAM), (1, 1, 2), {"k": 40}),
        ("shards_in_rows", "wrong", "dram_sharded", (1, 4, 2), (WIDTH, BANKS, WIDTH), (1, 1, 1), BY_COLUMNS),
        ("a_shard_in_blocks", "wrong", "mcast_2d", (4, 2, 2), (HEIGHT, DRAM, DRAM), (1, 2, 2, 2, 2, 1, 2), {}),
        ("narrow_banked_b", "wrong", "mcast_2d", (1, 2, 12), (DRAM, BANKS, DRAM), (2, 1, 1, 1, 6, 1, 3), {}),
        ("batched_banked_b", "wrong", "mcast_2d", (1, 1, 2), (DRAM, BANKS, DRAM), (2, 1, 1, 1, 1), BATCHED),
        ("b_shard_in_blocks", "wrong", "mcast_2d", (2, 2, 1), (DRAM, WIDTH, DRAM), (1, 2, 1, 1, 1), {}),
        ("b_shard_read_once", "hangs", "mcast_1d_in0", (2, 2, 4), (DRAM, WIDTH, DRAM), (2, 1, 1, 2, 2, 1, 2), {}),
        ("b_shard_read_once", "hangs", "reuse", (1, 2, 2), (DRAM, HEIGHT, DRAM), (2, 1, 1, 1, 2), BATCHED),
        (
            "shards_in_grid_order",
            "wrong",
            "mcast_1d_in1",
            (2, 1, 1),
            (HEIGHT, DRAM, DRAM),
            (2, 1),
            {"a_shard_grid": "1x2"},
        ),
        ("batches_share_partials", "never ends", "reuse", (1, 6, 5), (DRAM, DRAM, DRAM), (2, 1, 2, 2, 5), BATCHED),
        (
            "empty_shards",
            "does not compile",
            "dram_sharded",
            (1, 4, 12),
            (WIDTH, BANKS, WIDTH),
            (),
            {"a_shard_cores": 3},
        ),
    )
]
