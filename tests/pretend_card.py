"""Stands between the runner and the real ttnn, so that a mock device passes for a card.

ttnn still builds every tensor, judges every config and takes every trace call. What a mock cannot do is supplied
here: the product, a clock, and faults. Its traces stay empty and unplayed, since it crashes otherwise.

Run by ttnn's Python as `pretend_card.py FOLDER -u -m PACKAGE DEVICE_ID`. FOLDER/faults.json gives the fault of each
config by its turn, and FOLDER/events.jsonl gets what happened.
"""

import contextlib
import importlib.metadata
import json
import math
import os
import runpy
import signal
import sys
import time
from pathlib import Path

import numpy as np
import ttnn

FOLDER = Path(sys.argv[1])
EVENTS = FOLDER / "events.jsonl"
RELEASE = os.environ.get("PRETEND_CARD_RELEASE")
SYNC_NS = 20_000
JITTER = (1.5, 1.5, 1.0, 1.01, 0.99, 1.02, 0.98, 1.0, 1.0, 1.01, 0.99, 3.0)  # two cold replays, and one outlier
ACTIVATIONS = {
    "RELU": lambda x: np.maximum(x, 0),
    "GELU": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "SILU": lambda x: x / (1 + np.exp(-x)),
}

real_tensor, values = ttnn.Tensor, {}
state = {"clock": 0, "capturing": False, "trace_ns": 0, "replays": 0, "fault": None, "last": None, "live": 0}


def note(**event):
    with EVENTS.open("a") as log:
        log.write(json.dumps(event) + "\n")


def call_ns(config):
    """This card likes a K block of 2, whatever the model thinks, and dislikes ttnn's default."""
    k_block = getattr(config, "in0_block_w", None) or getattr(config, "K_block_size", None)
    return 45_000 if config is None else 30_000 * (1 + 0.2 * abs(math.log2(k_block) - 1))


class Input:
    def __init__(self, **arguments):
        if (FOLDER / "no inputs").exists():
            raise ModuleNotFoundError("No module named 'torch'")
        if RELEASE == "0.66.0" and arguments["data_type"] == ttnn.bfloat16:
            raise RuntimeError("0.66.0 needs torch for this")
        self.tiled = real_tensor(**arguments)

    def to(self, device, memory_config):
        on_device = self.tiled.to(device, memory_config)
        values[id(on_device)] = ttnn.to_dtype(self.tiled, ttnn.float32).to_numpy().astype(np.float64)
        return on_device


def to_dtype(tensor, dtype, real=ttnn.to_dtype):
    if not isinstance(tensor, Input):
        return real(tensor, dtype)
    tensor.tiled = real(tensor.tiled, dtype)
    return tensor


class Output:
    def __init__(self, product, dtype):
        self.product, self.dtype = product, dtype
        state["live"] += 1
        assert state["live"] == 1, "an L1 output has room only once"

    def cpu(self):
        return real_tensor(tensor=np.array(self.product, np.float32), data_type=self.dtype, layout=ttnn.TILE_LAYOUT)

    def deallocate(self):
        state["live"] -= 1


def product_of(a, b, keywords, config):
    a, b = (
        np.swapaxes(values[id(tensor)], -1, -2) if keywords.get(switch) else values[id(tensor)]
        for tensor, switch in ((a, "transpose_a"), (b, "transpose_b"))
    )
    bias = keywords.get("bias", keywords.get("bias_tensor"))
    product = a @ b + (0 if bias is None else values[id(bias)])
    activation = (
        keywords.get("activation") or keywords.get("fused_activation") or getattr(config, "fused_activation", 0)
    )
    name = activation and (activation if isinstance(activation, str) else activation.op_type.name)
    return ACTIVATIONS[name.upper()[:4]](product) if name else product


def first_call(real_op, a, b, keywords, config):
    turn = sum("config" in json.loads(line) for line in EVENTS.read_text().splitlines())
    fault = state["fault"] = json.loads((FOLDER / "faults.json").read_text()).get(str(turn))
    note(config=repr(config), n=b.shape[-1], ns=call_ns(config))
    if fault in ("hang", "wedge"):
        (FOLDER / fault).touch()
        time.sleep(600)
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "reject":
        a, b = b, real_tensor(tensor=np.ones((7, 7), np.float32), layout=ttnn.TILE_LAYOUT).to(a.device())
    real_op(a, b, **keywords).deallocate()
    if fault != "writes nothing":
        state["last"] = product_of(a, b, keywords, config)
    if fault == "one wrong tile":
        state["last"][..., :32, :32] = 0


def pretending(real_op):
    def op(a, b, **keywords):
        config = keywords.get("program_config", keywords.get("config"))
        if not state["capturing"]:
            first_call(real_op, a, b, keywords, config)
            return Output(state["last"], keywords["dtype"])
        state["trace_ns"] += call_ns(config)
        return Output(state["last"] * (-1 if state["fault"] == "wrong under load" else 1), keywords["dtype"])

    return op


def after(name, effect):
    real = getattr(ttnn, name)

    def wrapped(*arguments, **keywords):
        result = real(*arguments, **keywords)
        effect()
        return result

    setattr(ttnn, name, wrapped)


def replay(device, trace, real=ttnn.execute_trace, **keywords):
    """ttnn reads the arguments, and then refuses a trace that it does not have."""
    assert isinstance(trace, ttnn.MeshTraceId)
    with contextlib.suppress(RuntimeError):
        real(device, ttnn.MeshTraceId(10**6), **keywords)
    state["queued_ns"] = state["trace_ns"] * JITTER[state["replays"] % len(JITTER)]
    state["replays"] += 1


if (FOLDER / "wedge").exists():
    sys.exit("RuntimeError: the card does not answer")
note(started=os.getpid())
ttnn.Tensor = Input
ttnn.to_dtype = to_dtype
if RELEASE:
    importlib.metadata.version = lambda name: RELEASE
ttnn.matmul, ttnn.linear = pretending(ttnn.matmul), pretending(ttnn.linear)
ttnn.experimental.minimal_matmul = pretending(ttnn.experimental.minimal_matmul)
after("begin_trace_capture", lambda: state.update(capturing=True, trace_ns=0, replays=0))
after("end_trace_capture", lambda: state.update(capturing=False))
ttnn.execute_trace = replay
after("synchronize_device", lambda: state.update(clock=state["clock"] + SYNC_NS + state.pop("queued_ns", 0)))
after("release_trace", lambda: note(released=True))
after("close_device", lambda: note(closed=True))
time.perf_counter_ns = lambda: state["clock"] / float(os.environ.get("PRETEND_CARD_SPEED", 1))
os.putenv("TT_METAL_MOCK_CLUSTER_DESC_PATH", os.environ.pop("TT_METAL_MOCK_CLUSTER_DESC_PATH"))  # hidden from Python
package, sys.argv[1:] = sys.argv[4], sys.argv[5:]
sys.path[0] = ""
runpy.run_module(package, run_name="__main__")
