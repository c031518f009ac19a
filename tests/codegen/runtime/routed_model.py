"""What a model may do under `install()`. The real ttnn's Python runs this on its mock device, for test_routing.py.

Each check starts with a fresh copy of the module. `ran` lists the ops that reached ttnn, from beneath the routing.
"""

import importlib.util
import json
import sys
import threading
import traceback
import types

import numpy as np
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
    return [miss["reason"] for miss in tuned.report()["misses"] for _ in range(miss["calls"])]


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


def check_the_modules_own_ops_are_routed_once_with_or_without_install():
    a, b = tensor(64, 64), tensor(64, 128)
    for calls in (3, 6):
        tuned.matmul(a, b, queue_id=0)
        tuned.linear(a, input_tensor_b=b)
        tuned.minimal_matmul(a, b, None, compute_kernel_config=numerics())
        assert (hits(), reasons(), len(ran)) == ({"plain": calls}, [], calls)
        tuned.uninstall()
    a @ b
    assert tuned.matmul(np.ones(3), np.ones(3)) == 3
    assert (hits(), reasons()) == ({"plain": 6}, [])


def check_ttnns_slow_mode_is_routed_too():
    a, b = tensor(64, 64), tensor(64, 128)
    ttnn.tracer = types.SimpleNamespace(ENABLE_TRACER=False)  # the real one needs torch
    with ttnn.manage_config("enable_fast_runtime_mode", False):
        a @ b
        tuned.uninstall()
        a @ b
    assert hits() == {"plain": 1}


def check_threads_lose_no_count():
    a, b = tensor(64, 64), tensor(64, 128)
    sys.setswitchinterval(1e-6)
    workers = [threading.Thread(target=lambda: [(a @ b).shape for _ in range(100)]) for _ in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        for worker in workers:
            action(worker)
    sys.setswitchinterval(0.005)
    assert hits() == {"plain": 400}


def check_transposed_tiles_miss_even_after_plain_ones_hit():
    a, tile = tensor(64, 64), ttnn.Tile([32, 32], transpose_tile=True)
    spec = ttnn.TensorSpec(ttnn.Shape([64, 128]), BF16, ttnn.TILE_LAYOUT, ttnn.BufferType.DRAM, tile)
    a @ tensor(64, 128)
    a @ ttnn.allocate_tensor_on_device(spec, device)
    assert (hits(), reasons()) == ({"plain": 1}, ["a tensor is not in plain tiles of 32x32"])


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
        others = {name: value for name, value in keywords.items() if not isinstance(value, ttnn.Tensor)}
        assert all(last_matmul()[name] is value for name, value in others.items()), keywords
    assert (hits(), len(reasons())) == ({}, len(differing))
    assert sum("compute kernel config" in reason for reason in reasons()) == 7, reasons()


def check_a_miss_names_the_nearest_entry():
    linear(tensor(512, 64), tensor(64, 128), bias=tensor(1, 128))
    assert reasons() == ["'biased' was tuned for another shape of A"]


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

    freed = tensor(64, 128)
    freed.deallocate()
    wrong += [((a, freed), {}), ((a, b), {"input_tensor_a": a}), ((a, b, None), {}), ((a.cpu(), b), {})]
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
        lambda: linear(tensor(64, 64), tensor(1, 1, 64, 128)),
        lambda: ttnn.experimental.minimal_matmul(tensor(64, 64), tensor(1, 64, 128), compute_kernel_config=numerics()),
        lambda: linear(tensor(64, 96), tensor(96, 128), program_config=own_config(across=2), **sharded),
        lambda: linear(tensor(64, 96), tensor(96, 128), program_config=own_config(across=4), **sharded),
    ]
    routed = [(tuple(out.shape), out.memory_config()) for out in (call() for call in calls * 2)]
    tuned.uninstall()
    assert routed == [(tuple(out.shape), out.memory_config()) for out in (call() for call in calls * 2)]
    assert hits() == {"biased": 4, "plain": 4, "sharded": 4}, reasons()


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
    if hasattr(ttnn.UnaryOpType, "GELU_TANH"):
        linear(a, b, activation="gelu_tanh")
        assert activations() == ["'gelu_tanh'"] and reasons()[1].endswith("another activation")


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


def converted():
    return tuned.weight(tensor(1024, 768, dtype=BFP8), "w"), tuned.weight(tensor(1, 768), "w")


def check_moves_are_undone_and_their_copies_freed():
    a, (b, bias) = tensor(1, 1, 32, 1024), converted()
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

    copy = tuned.copy_as(tensor(64, 128, memory=blocks(2, [32, 64])), BF16, blocks(8, [32, 32]))
    assert list(copy.memory_config().shard_spec.shape) == [32, 32]


def check_a_weight_is_converted_only_by_name_and_the_model_owns_the_result():
    a, before = tensor(64, 1024), held(ttnn.BufferType.DRAM)
    b = tensor(1024, 1024)
    linear(a, b)
    assert last_matmul()["inputs"][1][0] == BF16 and "wrap it in weight(..., 'w')" in reasons()[0]
    assert tuned.weight(b, "another") is b and tuned.weight(a, "w") is a and tuned.weight(None, "w") is None
    small = tuned.weight(b, "w")
    assert (type(small), small.dtype, b.is_allocated()) == (ttnn.Tensor, BFP4, True)
    assert tuned.weight(small, "w") is small
    for each in (small, tensor(1024, 1024, dtype=BFP4)):  # the second as if converted by hand
        assert linear(a, each).dtype == BF16
    assert hits() == {"cheaper": 2}
    assert "  1 x weight 'w': converted" in tuned.report_lines()
    del b, small, each
    assert held(ttnn.BufferType.DRAM) == before


def check_the_models_own_call_gets_a_converted_weight_as_it_was():
    (b, bias), cheaper = converted(), tuned.weight(tensor(1024, 1024), "w")
    before = held(ttnn.BufferType.DRAM)
    linear(tensor(128, 1024), b, bias=bias)
    assert last_matmul()["inputs"][1] == (BFP8, DRAM) and last_matmul()["bias"] == DRAM
    linear(cheaper, cheaper)
    assert last_matmul()["inputs"] == [(BF16, DRAM)] * 2
    linear(tensor(128, 1024), tensor(1024, 1024, dtype=BFP4))  # this one was never anything else
    assert last_matmul()["inputs"][1] == (BFP4, DRAM)
    assert (tuned.report()["copies"], held(ttnn.BufferType.DRAM)) == (2, before)
    linear(tensor(1, 1, 32, 1024), b, bias=bias)
    assert hits() == {"moved": 1}


def check_a_call_that_is_left_alone_is_no_miss():
    linear(tensor(1, 1, 32, 1024), tensor(1024, 768, dtype=BFP8), bias=tensor(1, 768))
    assert "program_config" not in last_matmul()
    assert list(tuned.report_lines()) == ["tuned_matmuls: 0 hits, 0 misses, 1 left alone on purpose"]


def check_a_trace_holds_only_ops_that_the_warm_up_ran():
    """A card can neither compile a kernel nor reach the host while it captures a trace."""
    a, (b, bias) = tensor(1, 1, 32, 1024), converted()
    wide, square = tensor(64, 1024), tuned.weight(tensor(1024, 1024), "w")
    sharded = {"program_config": own_config(), "memory_config": ttnn.L1_BLOCK_SHARDED_MEMORY_CONFIG}
    steps = (
        lambda: linear(a, b, bias=bias),
        lambda: linear(wide, square),
        lambda: linear(tensor(64, 96), tensor(96, 128), **sharded),
    )
    for step in steps:
        step()
    start, programs = len(ran), device.num_program_cache_entries()
    for step in steps:
        step()
    assert device.num_program_cache_entries() == programs > 0
    assert not {"from_device", "to_device", "to_dtype"} & set(names_since(start))
    assert reasons() == []


def check_a_tuned_call_that_ttnn_refuses_gives_way_to_the_models_own():
    a, b = tensor(1024, 512), tensor(512, 1024)
    crowd = tensor(64, 550_000, memory=L1, layout=ttnn.ROW_MAJOR_LAYOUT)
    for _ in range(2):
        assert tuple(linear(a, b).shape) == (1024, 1024)
    assert [op.get("program_config") is None for op in ran] == [False, True, True]
    assert "clash" in reasons()[0] and len(tuned.report()["failures"]) == 1 and crowd.is_allocated()


def check_calls_are_told_apart_by_the_models_own_config():
    a, b = tensor(64, 160), tensor(160, 128)
    linear(a, b, program_config=own_config())
    linear(a, b, core_grid=ttnn.CoreGrid(x=2, y=1))
    linear(a, b)
    ttnn.experimental.minimal_matmul(a, b, compute_kernel_config=numerics())
    assert (hits(), reasons()) == (dict.fromkeys(("own config", "own grid", "own default", "own minimal"), 1), [])
    linear(a, b, program_config=own_config(across=4))
    linear(a, b, core_grid=ttnn.CoreGrid(x=4, y=1))
    assert sum(hits().values()) == 4 and all("another program config" in reason for reason in reasons())


def check_a_range_of_rows_serves_what_no_entry_was_made_for():
    b = tensor(192, 128)
    for shape in ((33, 192), (100, 192), (128, 192), (2, 96, 192), (512, 192), (32, 192), (513, 192)):
        assert tuple(linear(tensor(*shape), b).shape) == (*shape[:-1], 128)
    linear(tensor(64, 192), b, program_config=own_config())
    assert (hits(), len(reasons())) == ({"any rows": 3, "these rows": 2}, 3)


def check_an_error_that_holds_a_compilers_log_is_cut_short():
    message = tuned.first_lines(RuntimeError("build failed\n" + "kernel.cpp:1:1: error: no\n" * 5000))
    assert message.startswith("RuntimeError: build failed kernel.cpp:1:1") and len(message) <= 1000


def spy(op):
    function = op.function

    def called(*args, **keywords):
        inputs = [(each.dtype, each.memory_config()) for each in args if isinstance(each, ttnn.Tensor)]
        tensors = {name: each.memory_config() for name, each in keywords.items() if isinstance(each, ttnn.Tensor)}
        ran.append({"name": op.__name__, "inputs": inputs, **keywords, **tensors})
        return function(*args, **keywords)

    op.function = called


for each in (ttnn.matmul, ttnn.linear, ttnn.experimental.minimal_matmul, ttnn.from_device, ttnn.to_device):
    spy(each)
failures = {}
for check in [name for name in dir() if name.startswith("check_")]:
    spec = importlib.util.spec_from_file_location("tuned_matmuls", "tuned_matmuls.py")
    tuned = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(tuned)
    ran.clear()
    for counts in tuned.shared_folder().glob("*.counts"):
        counts.unlink()
    tuned.install()
    try:
        globals()[check]()
        failures[check] = ""
    except Exception:
        failures[check] = traceback.format_exc().partition("backtrace:")[0]
    tuned.uninstall()
print("FAILURES", json.dumps(failures))
