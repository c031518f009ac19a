import ast
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codegen.ttnn_calls.config import ttnn_call, ttnn_module, ttnn_snippet
from codegen.ttnn_calls.memory import DRAM_CONFIG
from cost_models.defaults.completion import complete_plan
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from cost_models.space.choices import Limits, choices
from tests.mock_ttnn import mock_case, run_cases
from tests.random_plans import PLACEMENTS, searchable_plan

N150 = BOARDS["n150"]
SQUARE = Workload(m=1024, k=1024, n=1024)


def plan_for(workload, family, **given):
    return complete_plan(workload, N150, {"family": family, **given})


def test_tensors_are_described_as_they_are_stored():
    workload = Workload(m=50, k=70, n=90, batch=3, transpose_a=True, b_dtype="bfp4", bias=True, bias_dtype="bfp8")
    call = ttnn_call(case_of(workload, N150, plan_for(workload, "mcast_2d")))
    assert (call.a_shape, call.b_shape, call.bias_shape) == ((1, 3, 70, 50), (1, 1, 70, 90), (1, 1, 1, 90))
    assert (call.a_dtype, call.b_dtype, call.bias_dtype) == ("ttnn.bfloat16", "ttnn.bfloat4_b", "ttnn.bfloat8_b")
    assert (call.op, call.bias_keyword) == ("ttnn.linear", "bias")


def test_ttnn_reads_the_numerics_that_were_asked_for(run_on_mock):
    workload = Workload(m=64, k=64, n=64, fidelity="HiFi3", fp32_acc=True, packer_l1_acc=False, out_dtype="bfp8")
    keywords = ttnn_call(case_of(workload, N150, plan_for(workload, "mcast_2d", throttle_level=4))).keywords
    script = f"""import ttnn
config = {keywords["compute_kernel_config"]}
print(config.math_fidelity, config.math_approx_mode, config.fp32_dest_acc_en, config.packer_l1_acc)
print(config.throttle_level, {keywords["dtype"]})"""
    assert run_on_mock(N150, script).split()[-6:] == [
        *("MathFidelity.HiFi3", "False", "True", "False"),
        *("ThrottleLevel.LEVEL_4", "DataType.BFLOAT8_B"),
    ]


def test_each_activation_is_the_one_that_ttnn_knows_by_that_name(run_on_mock):
    """With a core_grid, ttnn fuses an activation that it is given by name. The same one needs no new kernel."""
    cases = []
    for name in ("relu", "gelu", "gelu_approx", "silu"):
        workload = Workload(m=128, k=128, n=128, activation=name)
        plan = complete_plan(workload, N150, {"grid_x": 2, "grid_y": 2})
        numerics = ttnn_call(case_of(workload, N150, plan)).keywords["compute_kernel_config"]
        keywords = f"activation={name!r}, core_grid=ttnn.CoreGrid(x=2, y=2), compute_kernel_config={numerics}"
        cases += [
            mock_case(workload, N150, plan, f"out = ttnn.matmul(a, b, {keywords})"),
            mock_case(workload, N150, plan),
        ]
    outcomes = run_cases(run_on_mock, N150, cases)
    assert [(outcome.refusal, outcome.new_kernels > 0) for outcome in outcomes] == [("", True), ("", False)] * 4


def test_the_module_makes_the_same_call_as_the_snippet(run_on_mock):
    random, cases = Random(0), []
    for family in PLACEMENTS:
        workload, plan = searchable_plan(random, N150, family)
        module = ttnn_module(case_of(workload, N150, plan), name="layer")
        source = f"{module}\nassert a.memory_config() == A_MEMORY_CONFIG\nout = matmul(a, b{', bias' * workload.bias})"
        cases += [mock_case(workload, N150, plan), mock_case(workload, N150, plan, source)]
    outcomes = run_cases(run_on_mock, N150, cases)
    assert not any(outcome.refusal for outcome in outcomes)
    assert [outcome._replace(new_kernels=0) for outcome in outcomes[::2]] == outcomes[1::2]


def test_a_snippet_moves_tensors_from_dram_to_where_the_plan_needs_them(run_on_mock):
    layer = Workload(m=32, k=1024, n=1000, b_dtype="bfp8", bias=True)
    found = choices(layer, N150, Limits(explore_placement=True))
    cases = []
    for choice in {(each.workload.a_memory, each.workload.b_memory, each.family): each for each in found}.values():
        unmoved = dict.fromkeys(("a_memory_config", "b_memory_config", "bias_memory_config"), DRAM_CONFIG)
        cases.append(mock_case(choice.workload, N150, choice.smallest().plan(0)) | unmoved)
    assert any("DRAMSharded" in case["source"] for case in cases)
    assert [outcome.refusal for outcome in run_cases(run_on_mock, N150, cases)] == [""] * len(cases)


def test_a_snippet_is_short_and_narrow():
    random = Random(1)
    for family in 10 * list(PLACEMENTS):
        workload, plan = searchable_plan(random, N150, family)
        lines = ttnn_snippet(case_of(workload, N150, plan)).splitlines()
        assert max(map(len, lines)) <= 100
        assert len(lines) <= (18 if workload.is_interleaved else 40)


@given(st.text())
def test_a_layers_name_stays_text(name):
    statements = ast.parse(ttnn_module(case_of(SQUARE, N150, plan_for(SQUARE, "mcast_2d")), name=name)).body
    assert len(statements) == 6
    assert ast.literal_eval(statements[2].value) == name


def test_custom_has_no_ttnn_call():
    with pytest.raises(InputError, match="use its bundle"):
        ttnn_snippet(case_of(SQUARE, N150, plan_for(SQUARE, "custom")))
