from dataclasses import replace
from random import Random

import numpy as np
import polars as pl
import pytest

from autotune.api.predict import predict
from cost_models.attention.call import Attention, AttentionPlan
from cost_models.attention.case import AttentionCase
from cost_models.attention.decode import DecodeAttention
from cost_models.attention.estimates import estimate_decode
from cost_models.attention.evaluation import AttentionEvaluation, floor_ns, predicted_ns
from cost_models.attention.space import cases_under, grids
from cost_models.problem.hardware import BOARDS
from cost_models.problem.releases import NEWEST
from harness.attention_calls import random_attention

LLAMA = Attention(heads=32, kv_heads=8, q_len=4096, head_dim=128)
PLAN = AttentionPlan(grid_x=8, grid_y=8, q_chunk=128, k_chunk=128)


def evaluated(call=LLAMA, board=BOARDS["n150"], plan=PLAN):
    return AttentionEvaluation(case=AttentionCase.of(call, board, plan))


@pytest.mark.parametrize("board", [BOARDS["n150"], BOARDS["p150"].with_overrides(ttnn_version=NEWEST)])
def test_no_config_beats_the_floor_that_ends_a_search(board):
    random = Random(2)
    for _ in range(20):
        own = random_attention(random, board)
        grid = random.choice(grids(own))
        assert np.all(predicted_ns(cases_under(own, [grid])) >= floor_ns(own.workload, board, grid.cores)), own


def test_a_batch_has_the_times_of_its_plans():
    batch = cases_under(evaluated().case, [BOARDS["n150"].grid])
    q_chunks, k_chunks = batch.plans.q_chunk.ravel().tolist(), batch.plans.k_chunk.tolist()
    alone = [[evaluated(plan=replace(PLAN, q_chunk=q, k_chunk=k)).predicted_ns for k in k_chunks] for q in q_chunks]
    assert predicted_ns(batch)[0] == pytest.approx(np.array(alone))


def test_time_follows_the_scores_that_are_computed():
    causal, full = evaluated(), evaluated(replace(LLAMA, causal=False, kv_len=4096))
    windowed, longer = evaluated(replace(LLAMA, window=512)), evaluated(replace(LLAMA, q_len=8192, kv_len=8192))
    assert windowed.predicted_ns < causal.predicted_ns / 2 < full.predicted_ns / 2
    assert longer.predicted_ns / causal.predicted_ns == pytest.approx(4, rel=0.1)


def test_causal_forwarding_is_priced_on_blackhole_for_its_release_and_called_untimed():
    def priced(board):
        return [evaluated(board=each) for each in (board, board.with_overrides(ttnn_version=NEWEST))]

    unnamed, named = priced(BOARDS["p150"])
    assert named.predicted_ns < unnamed.predicted_ns
    assert all("untimed" in each.estimate.evidence_reason for each in (unnamed, named))
    unnamed, named = priced(BOARDS["n150"])
    assert named.predicted_ns == unnamed.predicted_ns and "untimed" not in named.estimate.evidence_reason


def test_decode_at_a_long_context_takes_at_least_the_time_to_read_its_cache():
    board = BOARDS["n150"]
    for context in (2048, 32_768):
        call = DecodeAttention(batch=32, heads=32, kv_heads=8, head_dim=128, kv_len=context)
        reading_ns = 32 * 8 * context * 128 * 2 * 2 / board.dram_bytes_per_cycle * 1000 / board.clock_mhz
        assert reading_ns < estimate_decode(call, board).predicted_ns < 2 * reading_ns


@pytest.mark.slow
def test_the_shipped_constants_fit_the_public_timings(shared):
    found = predict(shared / "silicon/attention.csv")
    error = (pl.col("predicted_ns") / pl.col("duration_ns").cast(float) - 1).abs().median()
    errors = dict(found.group_by("op").agg(error).iter_rows())
    assert found["predicted_ns"].null_count() == 0
    assert errors["attention"] < 0.06 and errors["attention_decode"] < 0.12


@pytest.mark.slow
def test_what_a_card_ran_is_legal_and_safe_on_the_release_that_ran_it(shared):
    timings = pl.read_csv(shared / "silicon/attention.csv", infer_schema=False).filter(op="attention")
    on_068 = pl.col("note").str.contains("ttnn 0.67-0.68", literal=True)
    found = predict(timings.filter(on_068).with_columns(ttnn_version=pl.lit("0.68.0")))
    assert found.height and (found["legal"] == 1).all() and not found["hazard"].count()
    refused = predict(timings).filter(legal=0)  # by the newest release, whose buffers are larger
    assert refused.height == refused.filter(on_068, pl.col("reason").str.contains("fit on ttnn 0.7")).height > 0
