"""Random calls of attention, and what the model expects ttnn's mock device to make of them."""

from pathlib import Path

from codegen.ttnn_calls.attention import attention_op, attention_snippet
from codegen.ttnn_calls.call import DTYPES
from codegen.ttnn_calls.memory import DRAM_CONFIG, memory_config
from cost_models.attention.call import Attention, AttentionPlan
from cost_models.attention.case import AttentionCase
from cost_models.attention.rules import judge
from cost_models.plans.layouts import INTERLEAVED
from cost_models.problem.releases import before

RECORD = Path(__file__).with_name("attention_releases.csv")  # written by experiments/attention/mock.py
NEAR_FULL = 0.9  # of the free L1: a config that fills this much is really launched
LAX_MOCKS = before("0.75.0")
UNCHECKED = {"fits_l1", "grid_fits_device", "cores_fit_device"}  # those mocks skip checks that a card's runtime makes
CHUNK_TILES = (1, 1, 2, 2, 3, 4, 4, 4, 5, 6, 7, 8, 8, 9, 10, 12, 16, 24)


def _random_call(random, plan):
    """Mostly a call that ttnn takes, and now and then one with a fault."""

    def seldom():
        return random.random() < 0.02

    def dtype():
        return "fp32" if seldom() else random.choice(("bf16", "bf16", "bfp8", "bfp4"))

    kv_heads = random.choice((1, 2, 4))
    q_len = random.choice((128, 256, 512, 1024, 2048, 32 * random.randint(1, 40), random.randint(1, 1500)))
    cells = {
        "batch": random.choice((1, 1, 2, 3, 8)),
        "heads": kv_heads * random.choice((1, 2, 4, 8)) + seldom(),
        "kv_heads": kv_heads,
        "q_len": q_len,
        "head_dim": 80 if seldom() else random.choice((32, 64, 64, 96, 128, 128, 160, 256, 512)),
        "q_dtype": dtype(),
        "kv_dtype": dtype(),
        "fp32_acc": random.random() < 0.35,
    }
    if q_len <= 512:
        places = ("dram_interleaved", "dram_interleaved", "l1_interleaved")
        cells |= {name: random.choice(places) for name in ("q_memory", "kv_memory", "out_memory")}
    if random.random() < 0.15:
        step = 32 if random.random() < 0.2 else plan.q_chunk * plan.k_chunk // 32
        start, page = step * random.randint(0, 2), random.choice((32, 64, 128))
        pages = -(-(start + q_len) // page)
        pages = random.choice((pages, pages + 3, -(-pages // 8) * 8, -(-pages // 8) * 8, max(pages - 1, 1)))
        return Attention(**cells, chunk_start=start, page=page, pages=pages, start_is_tensor=random.random() < 0.3)
    causal = random.random() < 0.5
    return Attention(
        **cells,
        causal=causal,
        kv_len=q_len if causal and not seldom() else random.choice((q_len, q_len, 512, random.randint(1, 2000))),
        window=random.choice((64, 100, 1024)) if random.random() < 0.15 else None,
        mask_dtype=dtype() if seldom() or (not causal and random.random() < 0.35) else None,
        sink=random.random() < 0.12,
    )


def random_attention(random, board):
    x, y = board.grid if random.random() < 0.6 else (random.randint(1, side + 1) for side in board.grid)
    q_chunk, k_chunk = (32 * random.choice(CHUNK_TILES) + 16 * (random.random() < 0.01) for _ in "qk")
    plan = AttentionPlan(grid_x=x, grid_y=y, q_chunk=q_chunk, k_chunk=k_chunk)
    return AttentionCase.of(_random_call(random, plan), board, None if random.random() < 0.05 else plan)


def attention_call(case):
    """The call for `run_calls`, with the config that the change list would give."""
    call, plan, board = case.workload, case.plan, case.board
    q_memory, kv_memory, out_memory = (
        memory_config(INTERLEAVED[each]) for each in (call.q_memory, call.kv_memory, call.out_memory)
    )
    entries, tokens = (call.batch * call.pages, call.page) if call.page else (call.batch, call.kv_len)
    kv = [entries, call.kv_heads, tokens, call.head_dim], DTYPES[call.kv_dtype], kv_memory
    tensors = {
        "input_tensor_q": ([call.batch, call.heads, call.q_len, call.head_dim], DTYPES[call.q_dtype], q_memory),
        "input_tensor_k": kv,
        "input_tensor_v": kv,
    }
    compute = (
        f"ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi2, fp32_dest_acc_en={call.fp32_acc})"
    )
    options = {"memory_config": out_memory, "compute_kernel_config": compute, "scale": 1.0}
    indices = "ttnn.int32", DRAM_CONFIG, "ttnn.ROW_MAJOR_LAYOUT"
    if call.page:
        tensors["page_table_tensor"] = [call.batch, call.pages], *indices
    else:
        options |= {"is_causal": call.causal, "sliding_window_size": call.window}
    if call.start_is_tensor:
        tensors["chunk_start_idx_tensor"] = [1], *indices
    elif call.page:
        options["chunk_start_idx"] = call.chunk_start
    if call.mask_dtype:
        tensors["attn_mask"] = [1, 1, call.q_len, call.kv_len], DTYPES[call.mask_dtype], DRAM_CONFIG
    if call.sink:
        tensors["attention_sink"] = [1, call.heads, 1, 1], "ttnn.bfloat16", DRAM_CONFIG
    options |= {name: name for name in tensors} | {"program_config": None if case.is_default else "program_config"}
    arguments = ", ".join(f"{name}={value}" for name, value in options.items())
    # A launch builds the kernels, which is slow. It adds only the checks of L1 and of the grid's sides.
    is_near_full = case.buffer_bytes + case.tensor_bytes > NEAR_FULL * board.l1_free_bytes
    return {
        "tensors": tensors,
        "source": f"{attention_snippet(case)}out = {attention_op(call)}({arguments})",
        "out_memory_config": out_memory,
        "reserved_bytes": 0,
        "traced": True,
        "is_dry": not (is_near_full or plan.grid_x > board.grid.x or plan.grid_y > board.grid.y),
    }


def answer_of(outcome):
    """The bytes of the call's circular buffers, or None if ttnn refused it."""
    return None if outcome.refusal else outcome.buffer_bytes


def agrees(case, answer, judge=judge):
    """Whether the mock's answer is one that the model allows."""
    broken = {finding.name for finding in judge(case).broken}
    if not broken or (broken <= UNCHECKED and case.board.release in LAX_MOCKS and answer):
        return answer == case.buffer_bytes
    return answer is None
