"""The model against the real ttnn on its mock device.

FUZZ_ROUNDS=20 repeats each random test with 20 seeds, on more boards. TTNN_PYTHON names a Python with another release.
"""

import os
from pathlib import Path
from random import Random

import pytest

from autotune.devices.toolchain.mock.environment import find_ttnn
from autotune.model.picks import Job, PickRole
from autotune.search.settings import SearchSettings
from autotune.search.tuning import tune
from cost_models.cycles.calibration import SHIPPED
from cost_models.defaults.completion import completed_case
from cost_models.families import case_of
from cost_models.legality.verdict import judge
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from harness import winners
from harness.mock_ttnn import expected_summaries, mock_call, run_calls
from harness.random_cases import COMBINATIONS, good_case, neighbour, unconfigured_case

every_round = pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_ROUNDS", "1"))))
RESERVED_BYTES = {"n150": 0, "p100a": 600_000} | ({"p150": 0, "galaxy": 65_536} if "FUZZ_ROUNDS" in os.environ else {})


@pytest.fixture(scope="module")
def ttnn(toolchain):
    return find_ttnn(Path(os.environ.get("TTNN_PYTHON", toolchain.ttnn_python)))


@pytest.fixture(params=RESERVED_BYTES)
def board(request, ttnn):
    return BOARDS[request.param].with_overrides(
        l1_reserved_bytes=RESERVED_BYTES[request.param], ttnn_version=ttnn.version
    )


def agreed_outcomes(ttnn, cases):
    outcomes = run_calls(ttnn.python, cases[0].board, [mock_call(case) for case in cases])
    for case, outcome in zip(cases, outcomes, strict=True):
        broken = judge(case).broken
        assert outcome.summary in expected_summaries(case), (case, broken, outcome)
        if not broken:
            assert outcome.out_shape == [1, case.workload.batch, case.workload.m, case.workload.n]
            assert outcome.out_is_placed, case
    return outcomes


@pytest.mark.slow
@every_round
def test_ttnn_accepts_what_the_search_can_return_and_refuses_the_neighbours_that_we_refuse(ttnn, board, seed):
    random = Random(f"searchable {board.name} {seed}")
    half = COMBINATIONS[(list(RESERVED_BYTES).index(board.name) + seed) % 2 :: 2]
    good = [good_case(random, board, *combination) for combination in half]
    refusals = [each.refusal for each in agreed_outcomes(ttnn, good + [neighbour(random, case) for case in good])]
    assert not any(refusals[: len(good)])
    assert 0.2 < sum(map(bool, refusals)) / len(good) < 0.8


@every_round
def test_our_default_is_the_program_that_ttnn_picks(ttnn, board, seed):
    """ttnn does not return its choice. But the same choice makes the same buffers, and needs no new kernel."""
    random = Random(f"default {board.name} {seed}")
    defaults = [unconfigured_case(random, board) for _ in range(40)]
    fused = [case for case in defaults if not case.second_ops and not judge(case).broken]
    outcomes = agreed_outcomes(ttnn, defaults + [case_of(case.workload, board, case.plan) for case in fused])
    assert sum(outcome.new_kernels > 0 for outcome in outcomes) >= 10
    for case, ours in zip(fused, outcomes[len(defaults) :], strict=True):
        assert ours == outcomes[defaults.index(case)]._replace(new_kernels=0), case


def test_ttnn_runs_the_winners_of_the_seeded_experiment_and_no_workload_beyond_the_known_limits(ttnn, tmp_path):
    drawn = [seed for seed in range(200) if winners.draw(seed)[1].name == "p150"][:25]
    entries = [entry for seed in drawn for entry in winners.tuned(seed, budget=10)]
    assert {"family" in entry for entry in entries} == {True, False}
    answers = winners.answers(ttnn.python, entries, tmp_path / "answers.jsonl")
    assert winners.report(ttnn.version, entries, answers) == 0


def test_readers_run_out_of_cores_exactly_where_ttnn_says(ttnn):
    board = BOARDS["p150"].with_overrides(ttnn_version=ttnn.version)
    cases = []
    for cores, workers in ((88, 3), (90, 3), (92, 3), (93, 3), (99, 2), (100, 2), (101, 2), (102, 2), (110, 1)):
        memories = {"a_memory": "l1_width_sharded", "b_memory": "dram_width_sharded", "out_memory": "l1_width_sharded"}
        workload = Workload(m=32, k=32 * cores, n=1536, a_shard_cores=cores, **memories)
        cases.append(completed_case(workload, board, {"family": "dram_sharded", "workers_per_bank": workers}))
    refusals = [outcome.refusal for outcome in agreed_outcomes(ttnn, cases)]
    assert any(refusals) and not all(refusals)


REPORTED = [
    Workload(m=32, k=3200, n=8640, b_dtype="bfp8"),
    Workload(m=512, k=4096, n=4096, batch=8, b_batched=True, a_memory="l1_block_sharded", a_shard_grid="8x8"),
    Workload(
        m=4096, k=1280, n=11008, b_dtype="bfp8", out_dtype="fp32", a_memory="l1_block_sharded", a_shard_grid="8x1"
    ),
    Workload(m=3072, k=3584, n=4096, b_dtype="bfp8", a_memory="l1_height_sharded", a_shard_grid="11x10"),
    Workload(m=4096, k=768, n=3072, batch=8, a_batched=False, b_batched=True),
    Workload(m=197, k=197, n=64, batch=60, b_batched=True),
]


def test_ttnn_runs_each_familys_best_from_the_tensors_as_declared(ttnn):
    board, settings = (
        BOARDS["p150"].with_overrides(ttnn_version=ttnn.version),
        SearchSettings(budget=40, explore="placement"),
    )
    tunings = [tune(Job(workload=workload, board=board), settings, SHIPPED) for workload in REPORTED]
    cases = [best.case for tuning in tunings for best in tuning.having(PickRole.FAMILY_BEST)]
    assert sum(bool(case.copy_bytes) for case in cases) >= 2
    outcomes = run_calls(ttnn.python, board, [mock_call(case, traced=False) for case in cases])
    assert [(case, outcome) for case, outcome in zip(cases, outcomes, strict=True) if not outcome.out_is_placed] == []


def test_the_manual_names_every_known_limit():
    page = (Path(__file__).parents[3] / "docs/reference/families.md").read_text(encoding="utf-8")
    assert [limit for limit in winners.LIMITS if f"| {limit} |" not in page] == []
