"""What a model may do under `install()`. The real ttnn's Python runs this on its mock device, for test_routing.py.

Each check starts with a fresh copy of the module. `ran` lists the ops that reached ttnn, from beneath the routing.
"""

import importlib.util
import json
import sys
import threading
import traceback

import ttnn
from ttnn import linear as imported_linear

DRAM, L1 = ttnn.DRAM_MEMORY_CONFIG, ttnn.L1_MEMORY_CONFIG
BF16, BFP8, BFP4 = ttnn.bfloat16, ttnn.bfloat8_b, ttnn.bfloat4_b
RELU = ttnn.UnaryWithParam(ttnn.UnaryOpType.RELU)
device = ttnn.open_device(device_id=0)
ran, tuned = [], None


def numerics(**changes):
    settings = {"math_fidelity": ttnn.MathFidelity.HiFi2, "math_approx_mode": False, "packer_l1_acc": True}
    return ttnn.WormholeComputeKernelConfig(**settings | changes)


def tensor(*shape, dtype=BF16, memory=DRAM, layout=ttnn.TILE_LAYOUT):
    return ttnn.allocate_tensor_on_device(ttnn.Shape(shape), dtype, layout, device, memory)


def linear(a, b, **keywords):
    return ttnn.linear(a, b, **{"compute_kernel_config": numerics(), **keywords})


def own_config(activation=None, across=2):
    return ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=(across, 1), in0_block_w=1, out_subblock_h=1, out_subblock_w=1, per_core_M=2,
        per_core_N=4 // across, transpose_mcast=False, fused_activation=activation,
    )  # fmt: skip


def hits():
    return {tuned.ENTRIES[place].names[0]: calls for place, calls in tuned.report()["hits"].items()}


def reasons():
    return [miss["reason"] for miss in tuned.report()["misses"]]


def held(kind):
    return ttnn.get_memory_view(device, kind).total_bytes_allocated_per_bank


def last_matmul():
    return [op for op in ran if op["name"].endswith(("matmul", "linear"))][-1]


def activations():
    """All that the last matmul was given, wherever it takes one."""
    op = last_matmul()
    given = (op.get("activation"), op.get("fused_activation"), getattr(op.get("program_config"), "fused_activation", 0))
    return [repr(each) for each in given if each]


def names_since(start):
    return [op["name"].removeprefix("ttnn.") for op in ran[start:]]


def check_every_way_of_calling_is_routed():
    a, b = tensor(64, 64), tensor(64, 128)
    outputs = [
        ttnn.matmul(a, b, compute_kernel_config=numerics()),
        ttnn.matmul(input_tensor_b=b, input_tensor_a=a, compute_kernel_config=numerics(), activation=None),
        imported_linear(a, b, bias=None, compute_kernel_config=numerics()),
        linear(a, b, program_config=own_config()),
        linear(a, b, core_grid=ttnn.CoreGrid(x=2, y=1)),
        ttnn.experimental.minimal_matmul(a, b, compute_kernel_config=numerics()),
        a @ b,  # ttnn's default numerics are those that were tuned
    ]
    worker = threading.Thread(target=lambda: outputs.append(a @ b))
    worker.start()
    worker.join()
    assert hits() == {"plain": 8}, reasons()
    assert {(tuple(out.shape), out.dtype, out.memory_config()) for out in outputs} == {((64, 128), BF16, DRAM)}
    assert {repr(op["program_config"]) for op in ran} == {
        repr(tuned.for_layer("plain", device).keywords["program_config"])
    }


def check_a_miss_runs_the_call_as_it_was_written():
    a, b, config = tensor(64, 64), tensor(64, 128), own_config()
    differing = [
        {"compute_kernel_config": numerics(math_fidelity=ttnn.MathFidelity.HiFi4)},
        {"compute_kernel_config": numerics(math_approx_mode=True)},
        {"compute_kernel_config": numerics(fp32_dest_acc_en=True)},
        {"compute_kernel_config": numerics(packer_l1_acc=False)},
        {"compute_kernel_config": numerics(dst_full_sync_en=True)},
        {"compute_kernel_config": numerics(throttle_level=ttnn.ThrottleLevel.LEVEL_2)},
        {"compute_kernel_config": None, "program_config": config},  # ttnn then drops to LoFi
        {"compute_kernel_config": None, "core_grid": ttnn.CoreGrid(x=2, y=1)},
        {"dtype": BFP8},
        {"memory_config": L1},
        {"activation": "silu"},
        {"bias": tensor(1, 128, dtype=BFP8)},
        {"optional_output_tensor": tensor(64, 128)},
    ]
    for keywords in differing:
        linear(a, b, **keywords)
        assert all(last_matmul()[name] is value for name, value in keywords.items()), keywords
    assert (hits(), len(reasons())) == ({}, len(differing))
    assert sum("compute kernel config" in reason for reason in reasons()) == 7, reasons()


def check_a_config_that_is_edited_between_calls_is_read_again():
    a, b, compute, config = tensor(64, 64), tensor(64, 128), numerics(), own_config()
    linear(a, b, compute_kernel_config=compute, program_config=config)
    config.fused_activation = RELU
    linear(a, b, compute_kernel_config=compute, program_config=config)
    compute.fp32_dest_acc_en = True
    linear(a, b, compute_kernel_config=compute, program_config=config)
    assert (hits(), len(reasons())) == ({"plain": 1, "relu": 1}, 1)


def check_a_wrong_call_gets_ttnns_own_error():
    a, b = tensor(64, 64), tensor(64, 128)
    wrong = [((a,), {}), ((a, 3), {}), ((b, b), {}), ((a, b), {"core_grid": (2, 2)}), ((a, b), {"activation": 5})]
    wrong += [((a, b), {"compute_kernel_config": "HiFi2"}), ((a, b), {"speed": 1}), ((a, b), {"dtype": "bf16"})]

    def errors():
        for args, keywords in wrong:
            try:
                yield ttnn.matmul(*args, **keywords)
            except (TypeError, RuntimeError) as error:
                yield type(error), str(error).partition("backtrace")[0][:80]

    routed = list(errors())
    a @ b
    tuned.uninstall()
    assert (routed, hits()) == (list(errors()), {"plain": 1})


def check_rows_that_pad_alike_and_folded_batches_match():
    b = tensor(64, 128)
    for shape in ((1, 1, 40, 64), (2, 32, 64), (1, 2, 8, 64), (1, 1, 1, 64, 64)):
        assert tuple(linear(tensor(*shape), b).shape) == (*shape[:-1], 128)
    assert hits() == {"plain": 4}, reasons()
    for shape in ((32, 64), (65, 64), (4, 16, 64)):  # the last has 64 rows, in four rows of tiles
        assert tuple(linear(tensor(*shape), b).shape) == (*shape[:-1], 128)
    assert (hits(), len(reasons())) == ({"plain": 4}, 3)


def check_the_output_has_the_shape_and_shards_of_the_models_own_call():
    sharded = {"memory_config": ttnn.L1_BLOCK_SHARDED_MEMORY_CONFIG}
    calls = [
        lambda: linear(tensor(64, 64), tensor(64, 128), bias=tensor(1, 1, 1, 128)),
        lambda: linear(tensor(1, 64, 64), tensor(64, 128), bias=tensor(128)),
        lambda: linear(tensor(64, 96), tensor(96, 128), program_config=own_config(across=2), **sharded),
        lambda: linear(tensor(64, 96), tensor(96, 128), program_config=own_config(across=4), **sharded),
    ]
    routed = [(tuple(out.shape), out.memory_config()) for out in (call() for call in calls * 2)]
    tuned.uninstall()
    assert routed == [(tuple(out.shape), out.memory_config()) for out in (call() for call in calls * 2)]
    assert hits() == {"biased": 4, "sharded": 4}, reasons()


def check_an_activation_is_applied_once():
    a, b = tensor(64, 64), tensor(64, 128)
    gelu = {exact: ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU, float(not exact)) for exact in (True, False)}
    for activation, ways in (
        (RELU, [{"activation": "relu"}, {"activation": RELU}, {"program_config": own_config(RELU)}]),
        (gelu[True], [{"activation": "gelu"}, {"program_config": own_config(gelu[True])}]),
        (gelu[False], [{"activation": "gelu_approx"}, {"activation": gelu[False]}]),
    ):
        for keywords in ways:
            linear(a, b, **keywords)
            assert activations() == [repr(activation)], keywords
    ttnn.experimental.minimal_matmul(a, b, fused_activation=RELU, compute_kernel_config=numerics())
    assert activations() == [repr(RELU)]
    assert hits() == {"relu": 4, "gelu": 2, "gelu_approx": 2}
    linear(a, b, activation="relu", program_config=own_config(RELU))
    assert reasons() == ["it has two activations"]


def check_an_activation_that_followed_in_a_profile_is_the_callers_to_state():
    a, b = tensor(64, 128), tensor(128, 128)
    for name, count in (("relu", 1), (None, 0), ("relu", 1)):
        linear(a, b, activation=name)
        assert activations() == [repr(RELU)] * count
    assert hits() == {"followed": 3}
    assert tuned.for_layer("followed", device) is None
    for name, fused in (("relu", RELU), ("none", None)):
        for call in (tuned.for_layer("followed", device, activation=name), tuned.for_tensors(a, b, activation=name)):
            assert repr(call.keywords["program_config"].fused_activation) == repr(fused)


def check_moves_are_undone_and_their_copies_freed():
    a, b, bias = tensor(1, 1, 32, 1024), tensor(1024, 768, dtype=BFP8), tensor(1, 768)
    before = held(ttnn.BufferType.L1)
    for _ in range(2):
        out = linear(a, b, bias=bias)
        assert last_matmul()["inputs"][0][1].is_sharded() and last_matmul()["inputs"][1][1].is_sharded()
        assert (tuple(out.shape), out.dtype, out.memory_config()) == ((1, 1, 32, 768), BF16, DRAM)
        assert held(ttnn.BufferType.L1) == before and a.is_allocated()
    assert hits() == {"moved": 2}, reasons()


def check_a_copy_can_go_to_blocks_that_leave_cores_spare():
    def blocks(side, shard):
        cores = ttnn.num_cores_to_corerangeset(side * side, ttnn.CoreCoord(side, side), True)
        shards = ttnn.ShardSpec(cores, shard, ttnn.ShardOrientation.ROW_MAJOR)
        return ttnn.MemoryConfig(ttnn.TensorMemoryLayout.BLOCK_SHARDED, ttnn.BufferType.L1, shards)

    copy = tuned._copy_as(tensor(64, 128, memory=blocks(2, [32, 64])), BF16, blocks(8, [32, 32]))
    assert list(copy.memory_config().shard_spec.shape) == [32, 32]


def check_a_weight_is_converted_once_and_the_report_says_so():
    a, before = tensor(64, 1024), held(ttnn.BufferType.DRAM)
    weights = [tensor(1024, 1024) for _ in range(3)]
    wide = held(ttnn.BufferType.DRAM) - before
    for b in weights * 3:
        assert linear(a, b).dtype == BF16
        assert last_matmul()["inputs"][1][0] == BFP4
    assert names_since(0).count("to_dtype") == 3
    assert held(ttnn.BufferType.DRAM) - before < wide / 3  # the originals are gone
    assert any("converted once: 3" in line and "from bf16 to bfp4" in line for line in tuned._summary())
    assert (b.dtype, b.is_allocated(), b.memory_config()) == (BF16, True, DRAM)
    ttnn.deallocate(b)
    assert not b.is_allocated()
    del weights, b
    assert held(ttnn.BufferType.DRAM) == before


def check_a_converted_weight_still_serves_other_calls():
    a, b = tensor(1, 1, 32, 1024), tensor(1024, 768, dtype=BFP8)
    bias = tensor(1, 768)
    linear(a, b, bias=bias)
    linear(tensor(128, 1024), b)  # a miss
    assert last_matmul()["inputs"][1] == (BFP8, DRAM)
    assert tuple(ttnn.concat([b, b], dim=0).shape) == (2048, 768)
    assert tuple(b.cpu().shape) == (1024, 768)
    assert tuple(linear(a, b, bias=bias).shape) == (1, 1, 32, 768)
    assert hits() == {"moved": 1} and "another op needs this weight" in reasons()[-1]


def mlp(x, up, down):
    return linear(ttnn.multiply(ttnn.silu(linear(x, up)), linear(x, up)), down)


def check_an_output_is_handed_on_to_the_next_matmul_and_no_further():
    x, up, down, before = tensor(32, 256), tensor(256, 512), tensor(512, 256), held(ttnn.BufferType.L1)
    out = mlp(x, up, down)
    assert names_since(0) == ["matmul", "silu", "matmul", "multiply", "matmul"], names_since(0)
    assert last_matmul()["inputs"][0][1].is_sharded()
    assert (out.memory_config(), held(ttnn.BufferType.L1)) == (DRAM, before)
    hidden = linear(x, up)
    assert held(ttnn.BufferType.L1) > before
    assert (hidden.memory_config(), ttnn.get_memory_config(hidden), hidden.is_sharded()) == (DRAM, DRAM, False)
    assert ttnn.softmax(hidden).memory_config() == DRAM and ran[-1]["inputs"] == [(BF16, DRAM)]
    assert held(ttnn.BufferType.L1) == before
    uses = (lambda t: t + tensor(32, 512), lambda t: t * 2, lambda t: t[:, :32], lambda t: t.reshape([1, 32, 512]))
    assert [use(linear(x, up)).memory_config() for use in uses] == [DRAM] * len(uses)
    for free in (ttnn.deallocate, lambda t: t.deallocate(), lambda t: t.deallocate(True)):
        hidden = linear(x, up)
        free(hidden)
        assert (hidden.is_allocated(), held(ttnn.BufferType.L1)) == (False, before)


def check_a_trace_holds_only_ops_that_the_warm_up_ran():
    """A card can neither compile a kernel nor reach the host while it captures a trace."""
    x, up, down = tensor(32, 256), tensor(256, 512), tensor(512, 256)
    a, b, bias = tensor(1, 1, 32, 1024), tensor(1024, 768, dtype=BFP8), tensor(1, 768)
    wide, square = tensor(64, 1024), tensor(1024, 1024)

    def step():
        return mlp(x, up, down), linear(a, b, bias=bias), linear(wide, square), linear(x, up)

    step()
    start, programs = len(ran), device.num_program_cache_entries()
    trace = ttnn.begin_trace_capture(device, cq_id=0)
    *_, left = step()
    ttnn.end_trace_capture(device, trace, cq_id=0)
    assert device.num_program_cache_entries() == programs > 0
    assert not {"from_device", "to_device", "to_dtype"} & set(names_since(start))
    assert reasons() == []
    for _ in range(2):  # each run of the trace writes it anew
        start = len(ran)
        ttnn.softmax(left)
        assert names_since(start) == ["to_memory_config", "softmax"]


def check_a_tuned_call_that_ttnn_refuses_gives_way_to_the_models_own():
    a, b = tensor(1024, 512), tensor(512, 1024)
    crowd = tensor(64, 550_000, memory=L1, layout=ttnn.ROW_MAJOR_LAYOUT)
    for _ in range(2):
        assert tuple(linear(a, b).shape) == (1024, 1024)
    assert [op.get("program_config") is None for op in ran] == [False, True, True]
    assert "clash" in reasons()[0] and len(tuned.report()["failures"]) == 1 and crowd.is_allocated()


def check_a_call_takes_the_entry_of_its_line():
    a, b = tensor(64, 160), tensor(160, 128)
    linear(a, b)  # site: first
    assert hits() == {"first": 1}
    linear(a, b)  # site: second
    linear(a, b)
    assert hits() == {"first": 1, "second": 2}  # elsewhere, the one that leaves the most L1


def spy(call):
    def called(op, *args, **keywords):
        inputs = [(each.dtype, memory_config_of(each)) for each in args if isinstance(each, ttnn.Tensor)]
        if inputs:
            ran.append({"name": op.python_fully_qualified_name, "inputs": inputs, **keywords})
        return call(op, *args, **keywords)

    return called


memory_config_of = ttnn.Tensor.memory_config
ttnn.decorators.FastOperation.__call__ = spy(ttnn.decorators.FastOperation.__call__)
ttnn.begin_trace_capture = ttnn.end_trace_capture = lambda *_, **__: 0  # the real ones crash the mock
failures = {}
for check in [name for name in dir() if name.startswith("check_")]:
    spec = importlib.util.spec_from_file_location("tuned_matmuls", "tuned_matmuls.py")
    tuned = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(tuned)
    ran.clear()
    tuned.install()
    try:
        globals()[check]()
        failures[check] = ""
    except Exception:
        failures[check] = traceback.format_exc().partition("backtrace:")[0]
    tuned.uninstall()
print("FAILURES", json.dumps(failures))
