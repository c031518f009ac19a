import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune import explain
from autotune.readers.ttnn_text import MAX_TEXT_CHARACTERS, read_recorded
from autotune.tables import columns
from autotune.tables.cells import parse_cells
from codegen.ttnn_calls.call import ttnn_call
from codegen.ttnn_calls.config import ttnn_module, ttnn_snippet
from cost_models.defaults.completion import complete_plan
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload

SOURCE = """
grid = ttnn.CoreCoord(8, 7)
config = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(  # tuned (by hand
    compute_with_storage_grid_size=grid,
    in0_block_w=4, out_subblock_h=1, out_subblock_w = 2,
    # per_core_M=99,
    per_core_M=10, per_core_N=6, transpose_mcast=False, fused_activation=None,
)
"""
OLD_REPR = (
    "MatmulMultiCoreReuseMultiCastProgramConfig(compute_with_storage_grid_size=(x=8;y=7);in0_block_w=4;"
    "out_subblock_h=1;out_subblock_w=2;per_core_M=10;per_core_N=6;transpose_mcast=0;fused_activation=std::nullopt;"
    "fuse_batch=true)"
)
BLOCKS = {"grid_x": 8, "grid_y": 7, "in0_block_w": 4, "subblock_h": 1, "subblock_w": 2}
PLANS = [
    ({"activation": "gelu_approx", "bias": True}, {"family": "mcast_2d", "transpose_mcast": True, "throttle_level": 2}),
    ({"activation": "gelu", "transpose_b": True, "fp32_acc": True}, {"family": "mcast_1d_in0", "out_block_h": 2}),
    ({"out_memory": "l1_height_sharded", "out_dtype": "bfp8"}, {"family": "mcast_1d_in1", "fuse_batch": False}),
    ({"batch": 2, "b_batched": True, "activation": "relu", "fidelity": "HiFi4"}, {"family": "reuse"}),
    ({"activation": "silu", "bias": True, "out_memory": "l1_interleaved"}, {"family": "minimal", "out_block_w": 4}),
]
WORKLOAD = Workload(m=1024, k=512, n=1024)
BOARD = BOARDS["n150"]


def parse_ttnn_text(text):
    cells = read_recorded(text).cells
    return cells | ({"activation": cells.pop("separate_activation")} if "separate_activation" in cells else {})


def planned(workload_cells, plan_cells):
    workload = Workload(m=1024, k=512, n=1024, **workload_cells)
    return workload, complete_plan(workload, BOARD, parse_cells(columns.PLAN, BLOCKS | plan_cells))


@pytest.mark.parametrize("text", [SOURCE, OLD_REPR, SOURCE.replace("=grid", "=ttnn.CoreGrid(y=7, x=8)")])
def test_source_and_old_repr(text):
    sizes = {"per_core_m": 10, "per_core_n": 6, "transpose_mcast": False, "fuse_batch": True}
    assert parse_ttnn_text(text) == {"family": "mcast_2d", **BLOCKS, **sizes}


@pytest.mark.parametrize("case", PLANS)
def test_our_own_snippet_and_module_read_back(case):
    workload, plan = planned(*case)
    for text in (
        ttnn_snippet(case_of(workload, BOARD, plan)),
        ttnn_module(case_of(workload, BOARD, plan), name="x = matmul(gather_in0=1"),
    ):
        cells = parse_ttnn_text(text)
        assert complete_plan(workload, BOARD, parse_cells(columns.PLAN, cells)) == plan
        read = parse_cells(columns.WORKLOAD, cells)
        assert Workload(m=1024, k=512, n=1024, batch=workload.batch, b_batched=workload.b_batched, **read) == workload


def test_what_the_real_ttnn_prints(run_on_mock):
    cases = [planned(*case) for case in PLANS]
    keywords = [ttnn_call(case_of(workload, BOARD, plan)).keywords for workload, plan in cases]
    sources = [each.get("program_config") or each["config"] for each in keywords]
    printed = run_on_mock(BOARD, f"import json, ttnn\nprint(json.dumps([repr(c) for c in [{', '.join(sources)}]]))")
    assert [parse_ttnn_text(text) for text in json.loads(printed.splitlines()[-1])] == list(
        map(parse_ttnn_text, sources)
    )


def test_what_is_left_out_takes_ttnns_defaults_not_ours():
    compute = parse_ttnn_text("ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi3)")
    assert compute == {"fidelity": "HiFi3", "math_approx": True, "fp32_acc": False, "packer_l1_acc": False}
    call = parse_ttnn_text("y = ttnn.linear(x, w, core_grid=ttnn.CoreGrid(x=4, y=2), activation='silu')")
    assert call == {"family": "auto", "grid_x": 4, "grid_y": 2, "fidelity": "LoFi", "activation": "silu", "bias": False}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SOURCE.replace("=4", "=k // 32"), "no value for in0_block_w=k // 32; .* --in0-block-w"),
        (SOURCE.replace("per_core_N", "per_core_n"), "no argument 'per_core_n'"),
        (SOURCE[:-10], "ends inside"),
        (SOURCE + OLD_REPR, "several program configs"),
        (SOURCE.replace("None", "ttnn.UnaryOpType.TANH"), "'tanh' is not modelled"),
        ("MatmulMultiCoreReuseMultiCast1DProgramConfig(mcast_in0=0,gather_in0=1)", "gather_in0 is not modelled"),
        ("ttnn.matmul(a, b, program_config=self.config)", "program_config=self.config; paste the values too"),
        ("print('hello')", "holds no ttnn matmul config"),
        (SOURCE.replace("=4", "=" + "1+" * 9000 + "1"), "nest too deeply"),
        (SOURCE.replace("=4", "=9**9**9**9"), "in0_block_w"),
        ("(" * 500, "nests brackets"),
        (" " * (MAX_TEXT_CHARACTERS + 1), "limit"),
    ],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        explain(WORKLOAD, text)


def test_nothing_is_evaluated(tmp_path):
    with pytest.raises(InputError, match="never run"):
        explain(WORKLOAD, SOURCE.replace("=4", f"=open({str(tmp_path / 'ran')!r}, 'w').write('1234')"))
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@settings(max_examples=400)
@given(data=st.data(), case=st.sampled_from(PLANS), inserted=st.text("()[]{},;=#'\"\n 09x-.") | st.text(max_size=4))
def test_any_edit_gives_cells_or_a_message(data, case, inserted):
    workload, plan = planned(*case)
    text = ttnn_snippet(case_of(workload, BOARD, plan))
    start = data.draw(st.integers(0, len(text)))
    try:
        cells = parse_ttnn_text(text[:start] + inserted + text[start + data.draw(st.integers(0, 20)) :])
    except InputError:
        return
    assert cells.keys() <= columns.COLUMNS.keys()
