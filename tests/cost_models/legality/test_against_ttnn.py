"""The model against the real ttnn on its mock device. FUZZ_ROUNDS=20 repeats each random test with 20 seeds."""

import os
from contextlib import suppress
from dataclasses import replace
from random import Random

import pytest

from autotune.search.settings import SearchSettings
from autotune.search.tuning import tune
from codegen.ttnn_calls.config import ttnn_call
from cost_models.cycles.calibration import SHIPPED
from cost_models.defaults.completion import default_plan
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.legality.verdict import judge
from cost_models.plans.sharding import shardings
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family, Grid, Memory
from tests.mock_ttnn import mock_case, run_cases
from tests.random_plans import PLACEMENTS, disturbed, random_workload, searchable_plan

COMBINATIONS = [(family, placement) for family, placements in PLACEMENTS.items() for placement in placements]
COMBINATIONS += [(Family.DRAM_SHARDED, None)] * 2  # it has one placement, and many rules
every_round = pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_ROUNDS", "1"))))
every_board = pytest.mark.parametrize(
    "board",
    [
        BOARDS["n150"],
        BOARDS["p150"],
        BOARDS["galaxy"].with_overrides(l1_reserved_bytes=65_536),
        BOARDS["p100a"].with_overrides(l1_reserved_bytes=600_000),
    ],
    ids=lambda board: board.name,
)


def assert_agrees(run_on_mock, board, examples):
    """Returns how many of them ttnn accepted."""
    outcomes = run_cases(run_on_mock, board, [mock_case(workload, board, plan) for workload, plan in examples])
    for (workload, plan), outcome in zip(examples, outcomes, strict=True):
        broken = judge(case_of(workload, board, plan)).broken
        assert bool(broken) == bool(outcome.refusal), (workload, plan, broken, outcome.refusal)
        if not broken:
            ours = case_of(workload, board, plan).buffer_bytes
            assert ours == outcome.buffer_bytes, (workload, plan, outcome.buffers)
            assert outcome.out_shape == [1, workload.batch, workload.m, workload.n]
    return sum(not outcome.refusal for outcome in outcomes)


@every_round
@every_board
def test_ttnn_accepts_whatever_the_search_can_return(run_on_mock, board, seed):
    random = Random(f"searchable {board.name} {seed}")
    examples = [searchable_plan(random, board, *combination) for combination in 2 * COMBINATIONS]
    assert assert_agrees(run_on_mock, board, examples) == len(examples)


@every_round
@every_board
def test_ttnn_refuses_the_neighbours_that_we_refuse(run_on_mock, board, seed):
    random = Random(f"neighbours {board.name} {seed}")
    good = [searchable_plan(random, board, *combination) for combination in 2 * COMBINATIONS]
    examples = [(workload, disturbed(random, workload, board, plan)) for workload, plan in good]
    assert 0.2 < assert_agrees(run_on_mock, board, examples) / len(examples) < 0.8


def without_config(workload, board, plan, core_grid):
    call = ttnn_call(case_of(workload, board, plan))
    keywords = {name: source for name, source in call.keywords.items() if name != "program_config"}
    keywords |= {"bias": "bias"} if workload.bias else {}
    keywords |= {"core_grid": f"ttnn.CoreGrid(x={core_grid.x}, y={core_grid.y})"} if core_grid else {}
    return f"out = {call.op}(a, b, {', '.join(f'{name}={source}' for name, source in keywords.items())})"


def random_default(random, board):
    """Without an activation, or a bias where ttnn's default leaves it to a second op: an explicit config fuses both."""
    while True:
        workload = replace(random_workload(random, random.choice(list(PLACEMENTS))), activation="none")
        core_grid = Grid(random.randint(1, 12), random.randint(1, 11)) if random.random() < 0.35 else None
        if workload.b_memory.is_sharded and workload.b_memory.in_l1:
            continue  # its shards follow our plan, so ttnn's choice would depend on ours
        if workload.transpose_a and workload.a_memory.is_sharded:
            continue  # we refuse all of these, and ttnn all but a few
        if not core_grid and {workload.a_memory, workload.b_memory, workload.out_memory} != {Memory.DRAM_INTERLEAVED}:
            workload = replace(workload, bias=False)
        workload = random.choice(list(shardings(workload, board)))
        with suppress(InputError):
            return workload, default_plan(workload, board, core_grid), core_grid


@every_round
@every_board
def test_our_default_is_the_program_that_ttnn_picks(run_on_mock, board, seed):
    """ttnn does not return its choice. But the same choice makes the same buffers, and needs no new kernel."""
    random = Random(f"default {board.name} {seed}")
    examples = [random_default(random, board) for _ in range(40)]
    cases = [
        mock_case(workload, board, plan, source)
        for workload, plan, core_grid in examples
        for source in (without_config(workload, board, plan, core_grid), None)
    ]
    outcomes = run_cases(run_on_mock, board, cases)
    assert sum(outcome.new_kernels > 0 for outcome in outcomes[::2]) >= 10
    for example, theirs, ours in zip(examples, outcomes[::2], outcomes[1::2], strict=True):
        assert bool(judge(case_of(example[0], board, example[1])).broken) == bool(theirs.refusal), (example, theirs)
        if not theirs.refusal:
            assert ours == theirs._replace(new_kernels=0), example


@pytest.mark.parametrize("name", ["n150", "p150"])
def test_ttnn_accepts_the_winners_for_real_layers(run_on_mock, name):
    board = BOARDS[name]
    layers = [
        Workload(m=2048, k=4096, n=14336, b_dtype="bfp8"),
        Workload(m=32, k=4096, n=4096),
        Workload(m=4096, k=8192, n=7168),
        Workload(m=5376, k=288, n=288),
        Workload(m=197, k=197, n=64, batch=60, b_batched=True),
    ]
    examples = []
    for layer in layers:
        tuning = tune(layer, board, SearchSettings(budget=500), SHIPPED)
        assert (
            tuning.best.predicted_ns
            <= 1.005 * tune(layer, board, SearchSettings(exhaustive=True), SHIPPED).best.predicted_ns
        )
        examples += [(best.workload, best.plan) for best in tuning.family_bests]
    assert assert_agrees(run_on_mock, board, examples) == len(examples)
