"""Under any sequence of views, writes, frees and traces, a tuned model sees what it would have seen untuned."""

import ast
import collections
import importlib.util
import os
import sys
from dataclasses import replace

import numpy as np
import pytest

from codegen.ttnn_calls.lookup_module import lookup_module
from tests.codegen.runtime import numpy_ttnn as ttnn
from tests.codegen.runtime.running import INTERLEAVED, entry, given

SIDE = 384  # a tile for each DRAM bank
NUMERICS = ttnn.WormholeComputeKernelConfig(
    math_fidelity=ttnn.MathFidelity.HiFi2, math_approx_mode=False, fp32_dest_acc_en=False, packer_l1_acc=True
)
WEIGHTS = np.random.default_rng(0).permuted(np.tile(np.arange(SIDE), (8, 1)), axis=1)
STEPS = (
    "multiply",
    "multiply",
    "view",
    "same memory",
    "write",
    "negate",
    "free",
    "drop",
    "capture",
    "execute",
    "crowd",
)


def entries():
    banks = {"a_memory": "l1_width_sharded", "b_memory": "dram_width_sharded", "out_memory": "l1_width_sharded"}
    converted = entry("converted", 32, SIDE, SIDE, {"family": "dram_sharded"}, a_shard_grid="4x1", **banks)
    moved = entry("moved", 32, SIDE, SIDE, a_memory="l1_interleaved", out_memory="l1_interleaved")
    square = entry("square", SIDE, SIDE, SIDE, b_memory="l1_interleaved")
    return [
        replace(given(converted, **INTERLEAVED), weight_names=("w",)),
        given(moved, **INTERLEAVED),
        replace(given(square, **INTERLEAVED), b_is_weight=False),
    ]


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a fresh copy of the module against the stand-in. It neither reports at exit nor routes our children."""
    text = lookup_module(entries(), stamp={})
    (tmp_path / "tuned_matmuls.py").write_text(text)
    monkeypatch.setitem(sys.modules, "ttnn", ttnn)
    monkeypatch.setenv("TUNED_MATMULS_" + text.partition('DIGEST = "')[2].partition('"')[0], str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", os.environ.get("PYTHONPATH", ""))

    def loaded():
        spec = importlib.util.spec_from_file_location("tuned_matmuls", tmp_path / "tuned_matmuls.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return loaded


class RandomModel:
    """Does the same things for the same seed, and keeps all that it could observe."""

    def __init__(self, seed, matmul, weight):
        self.random, self.matmul, self.chip = np.random.default_rng(seed), matmul, ttnn.StandInChip()
        self.seen, self.traces = [], []
        self.tensors = [self.upload(rows) for rows in (32, 32, 64, SIDE)] + [weight(self.upload(SIDE), "w")]
        self.views_of_weight = {self.tensors[-1].buffer.number}

    def values(self, rows):
        """Rows of a permutation, so that products stay exact."""
        return np.eye(SIDE)[self.random.choice(WEIGHTS)[:rows]]

    def upload(self, rows):
        return ttnn.to_device(ttnn.on_host(self.values(rows)), self.chip)

    def pick(self, rows=None):
        fitting = [each for each in self.tensors if rows in (None, each.shape[-2])]
        return fitting[self.random.integers(len(fitting))] if fitting else self.upload(rows or 32)

    def step(self, kind):
        tensor = self.pick()
        if kind == "multiply":
            self.tensors.append(self.matmul(tensor, self.pick(SIDE), compute_kernel_config=NUMERICS))
        elif kind == "view":
            self.tensors.append(ttnn.reshape(tensor, (1, 1, *tensor.shape[-2:])))
        elif kind == "same memory":
            self.tensors.append(ttnn.to_memory_config(tensor, tensor.memory_config()))
        elif kind == "write":
            ttnn.copy_host_to_device_tensor(ttnn.on_host(self.values(tensor.shape[-2])), tensor)
        elif kind == "negate":
            self.tensors.append(ttnn.neg_(tensor))
        elif kind == "free":
            tensor.deallocate(force=self.random.random() < 0.3)
        elif kind == "drop":
            self.tensors = [each for each in self.tensors if each is not tensor]
        elif kind == "capture":
            self.capture(tensor, self.pick(SIDE))
        elif kind == "execute" and self.traces:
            ttnn.execute_trace(self.chip, self.traces[self.random.integers(len(self.traces))])
        elif kind == "crowd":
            self.chip.refuses = self.random.random() < 0.1

    def capture(self, a, b):
        ttnn.begin_trace_capture(self.chip)
        try:
            hidden = self.matmul(a, b, compute_kernel_config=NUMERICS)
            self.tensors.append(self.matmul(hidden, b, compute_kernel_config=NUMERICS))
        finally:
            self.traces.append(ttnn.end_trace_capture(self.chip))

    def run(self):
        for kind in self.random.choice(STEPS, 25):
            try:
                self.step(kind)
            except RuntimeError as error:
                self.seen.append(str(error))
            for tensor in self.tensors:
                is_weight = tensor.buffer.number in self.views_of_weight
                facts = (type(tensor), tensor.shape, is_weight or tensor.memory, tensor.buffer.is_allocated)
                self.seen.append((kind, *facts, repr(tensor.buffer.values[::7] @ np.arange(-(-tensor.volume() // 7)))))
            self.seen.append(sum(buffer.is_allocated for buffer in self.chip.buffers))
        return self.seen


@pytest.mark.slow
def test_the_model_sees_the_same_values_and_holds_the_same_memory(load):
    counts = collections.Counter()
    for seed in range(30):
        untuned, tuned = RandomModel(seed, ttnn.matmul, lambda tensor, name: tensor).run(), load()
        if seed % 3:
            tuned.install()
        try:
            seen = RandomModel(seed, tuned.matmul if seed % 3 < 2 else ttnn.matmul, tuned.weight).run()
        finally:
            tuned.uninstall()
        assert seen == untuned, seed
        found = tuned.report(children=False)
        counts.update(found["hits"] | {"copies": found["copies"], "refusals": len(found["failures"])})
    assert all(counts[each] for each in (0, 1, 2, "copies", "refusals")), counts


def test_each_name_is_defined_once_in_the_joined_module():
    tree = ast.parse(lookup_module(entries(), stamp={}), feature_version=(3, 10))
    targets = [each for node in tree.body for each in getattr(node, "targets", [getattr(node, "target", node)])]
    names = collections.Counter(getattr(each, "name", getattr(each, "id", None)) for each in targets)
    assert [name for name, count in names.items() if name and count > 1] == []
