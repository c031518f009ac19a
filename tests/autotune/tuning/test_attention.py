"""Tables with attention and with the variants of matmul, through `predict` and `sweep`."""

import polars as pl
import pytest

from autotune.api.predict import predict
from autotune.api.sweep import sweep
from autotune.search.settings import SearchSettings
from autotune.tables.idle import idle_notes
from cost_models.columns import cells_of
from cost_models.errors import InputError
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload

PREFILL = {"op": "attention", "heads": 32, "kv_heads": 8, "q_len": 2048, "head_dim": 128}
EXPERTS = {"m": 32, "k": 2048, "n": 1024, "b_dtype": "bfp4", "experts": 32}
THIN_K_BLOCK = {"family": "mcast_1d_in0", "in0_block_w": 1, "per_core_m": 1, "per_core_n": 1}


def table_of(*rows):
    return pl.DataFrame(rows, infer_schema_length=None)


@pytest.fixture
def swept(tmp_path):
    def of(*rows, defaults=None, **search):
        settings = SearchSettings(**{"budget": 30} | search)
        return sweep(table_of(*rows), out=tmp_path / "out", search=settings, defaults=defaults)

    return of


def test_predict_tells_rows_apart_by_their_op():
    decode = {"op": "attention_decode", "heads": 32, "kv_heads": 8, "kv_len": 2048, "head_dim": 128}
    rows = [{"m": 256, "k": 256, "n": 256}, PREFILL | {"q_chunk": 128, "k_chunk": 128}, decode]
    together = predict(table_of(*rows))["predicted_ns"].to_list()
    assert together == [predict(table_of(row))["predicted_ns"].item() for row in rows]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"head_dim": None}, "no value for head_dim"),
        ({"heads": -1}, "heads is -1; use a whole number"),
        ({"chunk_start": 128}, "give the tokens in one of its pages as `page`"),
        ({"op": "attention_decode", "kv_len": 64}, "decode takes one token of each user"),
    ],
)
def test_a_faulty_row_of_attention_is_told_its_fault(cli, cells, cause):
    table_of(PREFILL | cells).write_csv("rows.csv")
    result = cli("predict", "rows.csv", "--out", "priced.csv")
    assert cause in " ".join(result.output.split())


@pytest.mark.slow
def test_a_pick_keeps_the_k_chunk_and_the_exponential_of_each_call(swept):
    calls = [PREFILL | {"q_chunk": 32, "k_chunk": k_chunk, "exp_approx": k_chunk == 64} for k_chunk in (64, 1024)]
    result = swept(*(each | {"head_dim": 64, "name": f"k{each['k_chunk']}"} for each in calls))
    best = result.best.sort("exp_approx", descending=True)
    assert best["exp_approx"].to_list() == [True, False] and (best["q_chunk"] > 32).all()
    assert 64 <= best["k_chunk"][0] < 1024 <= best["k_chunk"][1]
    assert "exp_approx_mode=False" in (result.folder / "changes.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("given", "step"), [({}, 128), ({"start_step": 2048}, 2048)])
def test_a_chunked_pick_suits_every_start(swept, given, step):
    best = swept(PREFILL | {"page": 64, "chunk_start": 4096, "q_chunk": 64, "k_chunk": 128} | given).best
    q_chunk, k_chunk = best.select("q_chunk", "k_chunk").row(0)
    assert step % q_chunk == 0 and step % k_chunk == 0
    assert (max(q_chunk, k_chunk) > 128) == (step > 128)


@pytest.mark.slow
def test_the_search_of_attention_finds_what_trying_every_grid_finds(swept, tmp_path):
    quick = swept(PREFILL, max_cores=40).best
    every = sweep(table_of(PREFILL), out=tmp_path / "all", search=SearchSettings(exhaustive=True, max_cores=40)).best
    assert quick["predicted_ns"].item() == pytest.approx(every["predicted_ns"].item(), rel=0.01)
    assert quick["cores"].item() <= 40


@pytest.mark.slow
def test_the_grid_stays_where_another_gains_next_to_nothing(swept):
    call = {"op": "attention", "batch": 4, "heads": 18, "q_len": 1024, "head_dim": 64, "causal": False}
    best = swept(call | {"board": "p150", "ttnn_version": "0.68.0", "q_chunk": 128, "k_chunk": 64}).best
    assert best.select("grid_x", "grid_y", "cores").row(0) == (*BOARDS["p150"].grid, 72)


def test_a_sparse_matmul_costs_as_much_as_its_active_experts():
    few, more = predict(table_of(*(EXPERTS | THIN_K_BLOCK | {"active_experts": each} for each in (4, 16))))[
        "predicted_ns"
    ]
    assert more / few == pytest.approx(4, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("defaults", [None, {"active_experts": 4}])
def test_a_sparse_matmul_gets_a_longer_k_block_and_says_what_it_assumes(swept, defaults):
    result = swept(EXPERTS | THIN_K_BLOCK, defaults=defaults)
    best = result.best.row(0, named=True)
    assert best["family"] == "mcast_1d_in0" and best["in0_block_w"] >= 8 and result.totals["speedup"].item() > 2
    assert ("assumed_experts" in [each["name"] for each in best["findings"]]) == (defaults is None)


def test_a_variant_takes_only_the_configs_of_its_family():
    shape = {"m": 256, "k": 256, "n": 768, "family": "mcast_2d"}
    found = predict(table_of(shape, shape | {"out_chunks": 3}, shape | {"addcmul": True}, shape | {"experts": 4}))
    assert found["legal"].to_list() == [True, False, False, False]


def test_only_a_variants_idle_cells_are_called_so():
    experts, plain = Workload(**EXPERTS), Workload(m=32, k=32, n=32, gate_dtype="fp32")
    assert list(idle_notes(cells_of(experts), experts)) == []
    assert list(idle_notes(cells_of(plain), plain)) == ["gate_dtype is not used, since addcmul is off."]


GATHER = {"op": "all_gather", "devices": 4, "full_bytes": 2**20}
DECODE = {"op": "attention_decode", "heads": 8, "kv_len": 512, "head_dim": 64}


def test_a_row_that_a_command_cannot_take_is_named_by_its_kind(swept, cli):
    for row, cause in ((GATHER, "op is 'all_gather'.*autotune predict"), (DECODE, "decode attention is not tuned")):
        with pytest.raises(InputError, match=cause):
            swept(row)
    table_of(PREFILL).write_csv("attention.csv")
    assert "op is 'attention'" in cli("explain", "--from", "attention.csv").stderr


def test_a_row_of_decode_keeps_its_own_context_and_a_note_says_so(tmp_path):
    result = sweep(table_of(PREFILL, DECODE), out=tmp_path, search=SearchSettings(budget=2), context_len=4096)
    assert any("its own kv_len" in note for note in result.notes)


def test_a_collective_of_any_format_is_priced_by_its_bytes():
    rows = predict(table_of(GATHER | {"dtype": "uint32"}, GATHER | {"dtype": "bf16"}))
    assert rows["predicted_ns"].to_list() == 2 * predict(table_of(GATHER))["predicted_ns"].to_list()


@pytest.mark.parametrize("rows", [[PREFILL], [PREFILL, EXPERTS]])
def test_flags_that_only_a_matmul_heeds_are_named_where_there_is_none(swept, rows):
    result = swept(*rows, defaults={"b_dtype": "bfp8", "fidelity": "HiFi4"}, budget=2, throttle_level=2)
    is_named = any(note.endswith("changed nothing: --throttle-level, --b-dtype.") for note in result.notes)
    assert is_named == (EXPERTS not in rows)
