import ast
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codegen.ttnn_calls.call import DTYPES, stored_shapes
from codegen.ttnn_calls.config import ttnn_call, ttnn_module, ttnn_snippet
from codegen.ttnn_calls.memory import memory_config
from cost_models.defaults.completion import complete_plan
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from cost_models.space.choices import choices
from cost_models.space.limits import Limits
from harness.mock_ttnn import mock_call, run_calls
from harness.random_plans import PLACEMENTS, searchable_plan

N150 = BOARDS["n150"]
SQUARE = Workload(m=1024, k=1024, n=1024)


def plan_for(workload, family, **given):
    return complete_plan(workload, N150, {"family": family, **given})


def mock_case(workload, plan, source=None):
    call = mock_call(case_of(workload, N150, plan))
    return call | {"source": source or call["source"]}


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


def test_each_activation_is_the_one_that_ttnn_knows_by_that_name(toolchain):
    """With a core_grid, ttnn fuses an activation that it is given by name. The same one needs no new kernel."""
    cases = []
    for name in ("relu", "gelu", "gelu_approx", "gelu_tanh", "silu"):
        workload = Workload(m=128, k=128, n=128, activation=name)
        plan = complete_plan(workload, N150, {"grid_x": 2, "grid_y": 2})
        numerics = ttnn_call(case_of(workload, N150, plan)).keywords["compute_kernel_config"]
        keywords = f"activation={name!r}, core_grid=ttnn.CoreGrid(x=2, y=2), compute_kernel_config={numerics}"
        cases += [
            mock_case(workload, plan, f"out = ttnn.matmul(a, b, {keywords})"),
            mock_case(workload, plan),
        ]
    outcomes = run_calls(toolchain.ttnn_python, N150, cases)
    assert [(outcome.refusal, outcome.new_kernels > 0) for outcome in outcomes] == [("", True), ("", False)] * 5


def test_the_module_makes_the_same_call_as_the_snippet(toolchain):
    random, cases = Random(0), []
    for family in PLACEMENTS:
        workload, plan = searchable_plan(random, N150, family)
        module = ttnn_module(case_of(workload, N150, plan), name="layer")
        source = f"{module}\nassert a.memory_config() == A_MEMORY_CONFIG\nout = matmul(a, b{', bias' * workload.bias})"
        cases += [mock_case(workload, plan), mock_case(workload, plan, source)]
    outcomes = run_calls(toolchain.ttnn_python, N150, cases)
    assert not any(outcome.refusal for outcome in outcomes)
    assert [outcome._replace(new_kernels=0) for outcome in outcomes[::2]] == outcomes[1::2]


MOVED = """
def held():
    return ttnn.get_memory_view(device, ttnn.BufferType.L1).total_bytes_allocated_per_bank

device = ttnn.open_device(device_id=0)
for source, inputs, wanted in CASES:
    tensors = {
        name: ttnn.allocate_tensor_on_device(ttnn.Shape(shape), eval(dtype), ttnn.TILE_LAYOUT, device, eval(config))
        for name, (shape, dtype, config) in inputs.items()
    }
    before, scope = held(), {"ttnn": ttnn, **tensors}
    exec(source, scope)
    assert (scope["out"].dtype, scope["out"].memory_config()) == eval(wanted), source
    assert all(tensor.is_allocated() for tensor in tensors.values()), source
    ttnn.deallocate(scope["out"])
    assert held() == before, source
    scope.clear()
    del tensors
print("RAN", len(CASES))
"""


def as_declared(case, source):
    given, layouts = case.given, case.layouts._asdict()
    layouts |= {move.tensor.name: move.target if move.tensor.name == "out" else move.source for move in case.moves}
    inputs = {
        name: (shape, DTYPES[given.tensors[name].dtype], memory_config(layouts[name]))
        for name, shape in stored_shapes(given).items()
    }
    return source, inputs, f"{DTYPES[given.out_dtype]}, {memory_config(layouts['out'])}"


def test_code_runs_from_and_to_the_declared_tensors_and_frees_its_copies(run_on_mock):
    layer = Workload(m=32, k=1024, n=1000, b_dtype="bfp8", bias=True)
    found = choices(layer, N150, Limits(explore="placement"))
    kinds = {(each.workload.a_memory, each.workload.b_memory, each.workload.out_memory): each for each in found}
    cases = [case_of(each.workload, N150, each.smallest().plan(0), layer) for each in kinds.values()]
    batched = Workload(m=64, k=256, n=64, batch=8, b_batched=True, bias=True, activation="gelu")
    sharded = {"a_memory": "l1_block_sharded", "a_shard_grid": "8x8", "out_memory": "l1_height_sharded"}
    for workload, declared in (
        (batched, replace(batched, **sharded, out_shard_cores=4)),
        (replace(SQUARE, a_dtype="bfp8", b_dtype="bfp4", out_dtype="bfp8"), replace(SQUARE, a_memory="l1_interleaved")),
        (SQUARE, replace(SQUARE, b_memory="dram_width_sharded")),
    ):
        cases.append(case_of(workload, N150, plan_for(workload, "mcast_2d"), declared))
    assert any(case.plan.family == "dram_sharded" for case in cases)
    runs = [as_declared(case, ttnn_snippet(case)) for case in cases]
    for case in cases:
        called = f"out = matmul(a, b{', bias' * case.workload.bias})"
        runs.append(as_declared(case, ttnn_module(case, name="layer") + called))
    assert f"RAN {len(runs)}" in run_on_mock(N150, f"import ttnn\nCASES = {runs!r}\n{MOVED}")


def test_a_weight_is_rounded_on_the_host_and_the_code_says_so():
    cheaper = replace(SQUARE, b_dtype="bfp4")
    snippet = ttnn_snippet(case_of(cheaper, N150, plan_for(cheaper, "mcast_2d"), SQUARE))
    assert "# Once, when the weights are loaded: B becomes bfp4" in snippet
    assert "ttnn.to_dtype(ttnn.from_device(b), ttnn.bfloat4_b)" in snippet
    assert "typecast" not in snippet


def test_a_bias_that_ttnn_adds_afterwards_comes_before_the_activation():
    workload = Workload(m=64, k=64, n=64, batch=2, b_batched=True, bias=True, activation="silu")
    snippet = ttnn_snippet(case_of(workload, N150, plan_for(workload, "mcast_2d")))
    assert snippet.count("SILU") == 1
    assert snippet.index("ttnn.matmul") < snippet.index("ttnn.add") < snippet.index("SILU")


def test_a_bfp4_bias_is_widened_for_the_add_that_the_oldest_releases_refuse():
    workload = Workload(m=64, k=64, n=64, batch=2, b_batched=True, bias=True, bias_dtype="bfp4")
    assert "ttnn.add(out, ttnn.typecast(bias, ttnn.bfloat16)" in ttnn_snippet(
        case_of(workload, N150, plan_for(workload, "mcast_2d"))
    )


@pytest.mark.parametrize(("release", "moves"), [(None, 2), ("0.68.0", 2), ("0.77.0", 1)])
def test_blocks_that_leave_cores_spare_are_reached_through_dram_on_the_oldest_release(release, moves):
    workload = Workload(m=64, k=64, n=128, out_memory="l1_block_sharded")
    declared = replace(workload, out_shard_grid="8x8")
    plan = plan_for(workload, "mcast_2d", grid_x=2, grid_y=2)
    snippet = ttnn_snippet(case_of(workload, N150.with_overrides(ttnn_version=release), plan, declared))
    assert snippet.count("to_memory_config") == moves


@pytest.mark.slow
def test_a_snippet_is_short_and_narrow():
    random = Random(1)
    for family in 10 * list(PLACEMENTS):
        workload, plan = searchable_plan(random, N150, family)
        lines = ttnn_snippet(case_of(workload, N150, plan)).splitlines()
        assert max(map(len, lines)) <= 100
        assert len(lines) <= (18 if workload.is_interleaved else 48)


@given(st.text())
def test_a_layers_name_stays_text(name):
    statements = ast.parse(ttnn_module(case_of(SQUARE, N150, plan_for(SQUARE, "mcast_2d")), name=name)).body
    assert len(statements) == 6
    assert ast.literal_eval(statements[2].value) == name


def test_custom_has_no_ttnn_call():
    with pytest.raises(InputError, match="use its bundle"):
        ttnn_snippet(case_of(SQUARE, N150, plan_for(SQUARE, "custom")))


def test_shards_that_were_only_assumed_are_put_where_the_config_counts_on_them():
    def snippet(**shards):
        workload = Workload(m=32, k=2560, n=2560, a_memory="l1_width_sharded", **shards)
        return ttnn_snippet(case_of(workload, N150, plan_for(workload, "mcast_1d_in0")))

    assert "a_moved = ttnn.to_memory_config(a, A_MEMORY_CONFIG)" in snippet(a_shard_cores=10)
    assert "to_memory_config" not in snippet(a_shard_cores=10, a_shard_grid="8x2")
