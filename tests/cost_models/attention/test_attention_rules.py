from random import Random

import numpy as np
import polars as pl
import pytest

from autotune.tables.attention import read_attention_case
from cost_models.attention.call import Attention, AttentionPlan
from cost_models.attention.case import AttentionCase
from cost_models.attention.rules import judge, unsafe_releases, usable
from cost_models.attention.space import cases_under, grids
from cost_models.legality import verdict
from cost_models.problem.hardware import BOARDS
from cost_models.problem.releases import SUPPORTED, Release
from harness.attention_calls import RECORD, agrees, answer_of, attention_call, random_attention
from harness.mock_ttnn import run_calls
from harness.variant_calls import random_variant, variant_call

N150 = BOARDS["n150"]


def case_of(q_chunk, k_chunk, grid=(8, 8), **call):
    plan = AttentionPlan(grid_x=grid[0], grid_y=grid[1], q_chunk=q_chunk, k_chunk=k_chunk)
    return AttentionCase.of(Attention(**{"heads": 8, "head_dim": 128} | call), N150, plan)


def hazards(case):
    found = judge(case)
    assert not found.broken
    return [each.name for each in found.hazards]


@pytest.mark.slow
def test_the_model_gives_the_recorded_answers_of_every_release():
    record = pl.read_csv(RECORD, infer_schema=False)
    for cells in record.iter_rows(named=True):
        case = read_attention_case(cells)
        for release in SUPPORTED:
            answer = cells[str(release)]
            assert agrees(case.on(release), answer and int(answer)), (release, cells)


@pytest.mark.slow
@pytest.mark.parametrize("board", ["n150", "p150"])
def test_the_mock_device_gives_the_models_verdicts_and_bytes(toolchain, board):
    random, board = Random(board), BOARDS[board]
    attention = [random_attention(random, board) for _ in range(24)]
    variants = [random_variant(random, board) for _ in range(8)]
    calls = [*map(attention_call, attention), *map(variant_call, variants)]
    answers = list(map(answer_of, run_calls(toolchain.ttnn_python, board, calls)))
    assert None in answers and any(answers)
    for case, answer in zip([*attention, *variants], answers, strict=True):
        assert agrees(case, answer, judge if isinstance(case, AttentionCase) else verdict.judge), (case, answer)


def test_a_batch_has_the_verdicts_and_bytes_of_its_plans():
    random, outcomes = Random(1), set()
    for _ in range(6):
        own = random_attention(random, N150)
        batch = cases_under(own, random.sample(grids(own), 2))
        plans = vars(batch.plans)
        columns = np.broadcast_arrays(usable(batch), batch.buffer_bytes, *plans.values())
        rows = np.stack(columns, axis=-1).reshape(-1, len(columns)).tolist()
        for is_usable, size, *sizes in random.sample(rows, min(len(rows), 12)):
            case = AttentionCase.of(own.workload, N150, AttentionPlan(**dict(zip(plans, sizes, strict=True))))
            found = judge(case)
            assert (is_usable, size) == (not (found.broken or found.hazards), case.buffer_bytes)
            outcomes.add(is_usable)
    assert outcomes == {0, 1}


@pytest.mark.parametrize(
    ("heads", "q_len", "kv_len", "cores", "is_wrong"),
    [
        (3, 96, 96, 2, True),
        (5, 96, 96, 3, True),
        (7, 224, 224, 4, True),
        (6, 96, 32, 4, True),
        (3, 96, 128, 2, False),
        (3, 96, 96, 4, False),
    ],
)
def test_a_chain_is_out_of_step_where_ttnns_reader_was_seen_to_deliver_wrong_chunks(
    heads, q_len, kv_len, cores, is_wrong
):
    case = case_of(32, 32, (cores, 1), heads=heads, q_len=q_len, kv_len=kv_len, head_dim=32, causal=False)
    assert hazards(case) == (["chain_out_of_step"] if is_wrong else [])
    assert hazards(case.on(Release(0, 68))) == []


def test_chunks_must_divide_every_start_and_not_only_the_one_that_is_priced():
    chunked = {"q_len": 1024, "page": 64, "chunk_start": 1024, "start_step": 128}
    assert hazards(case_of(128, 128, **chunked)) == []
    assert hazards(case_of(256, 128, **chunked)) == hazards(case_of(128, 256, **chunked))
    assert hazards(case_of(256, 128, **chunked)) == ["chunks_divide_every_start"]


def test_with_no_release_named_a_config_must_fit_the_l1_of_every_release():
    case = case_of(512, 256, q_len=7680)
    unsafe = unsafe_releases(case)
    assert Release(0, 68) in unsafe and SUPPORTED[-1] not in unsafe
    assert hazards(case) == ["fits_l1"] and not usable(case)
    assert usable(case.on(SUPPORTED[-1]))
