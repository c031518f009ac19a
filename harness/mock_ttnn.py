"""Runs calls on the mock device of a real ttnn, each from the tensors as its workload declares them."""

import json
import re
from collections import Counter
from itertools import product
from pathlib import Path
from typing import NamedTuple

from autotune.devices.toolchain.mock.environment import find_ttnn, mock_environment
from autotune.support.processes import workspace
from autotune.tables.rows import read_row
from codegen.ttnn_calls.config import DTYPES, ttnn_snippet
from codegen.ttnn_calls.memory import memory_config
from cost_models.defaults.completion import completed_case
from cost_models.legality.verdict import judge
from cost_models.plans.layouts import Layout
from cost_models.problem.releases import Releases, before
from cost_models.vocabulary import Activation

TIMEOUT_S = 3600
RECORD = Path(__file__).with_name("releases.csv")  # written by experiments/older_releases.py
# Rules that a call may break and yet pass on the mock
UNCHECKED = {
    "fits_l1": before("0.75.0"),  # these mocks skip the check that a card's runtime makes
    "second_op_fits_l1": Releases(),  # it allows for the largest buffers that such an op can have
    "grid_fits_device": before("0.72.0"),  # only the cores in use had to exist
    "bias_after_transposes": Releases(),  # the mistaken shape happens to fit some
    "batched_bias": Releases(),  # the snippet adds the bias itself
}


class Outcome(NamedTuple):
    refusal: str  # ttnn's words; empty if it accepted the call
    ops: list = ()  # of a traced call: each op's name, and the [bytes, cores] of each buffer that no tensor backs
    new_kernels: int = 0  # of a traced call: the kernels that no earlier call of this run had compiled
    out_shape: list | None = None
    out_is_placed: bool = False  # the output lies where the call expects it, core for core

    @property
    def buffers(self):
        return next(buffers for name, buffers in self.ops if "Matmul" in name or "SDPA" in name)

    @property
    def buffer_bytes(self):
        """Those of the matmul on its fullest core."""
        on_core = Counter()
        for size, cores in self.buffers:
            numbers = list(map(int, re.findall(r"\d+", cores)))
            for left, top, right, bottom in zip(*[iter(numbers)] * 4, strict=True):
                on_core.update(dict.fromkeys(product(range(left, right + 1), range(top, bottom + 1)), size))
        return max(on_core.values(), default=0)

    @property
    def summary(self):
        """As `expected_summaries` words it."""
        return "refused" if self.refusal else "+".join([str(self.buffer_bytes), *self.second_ops])

    @property
    def second_ops(self):
        kinds = {"Binary": "bias", "Unary": "activation"}
        return tuple(step for name, _ in self.ops for kind, step in kinds.items() if name.startswith(kind))


def expected_summaries(case):
    """What the mock of the case's release may answer: "refused", or the buffer bytes and any second ops."""
    verdict = judge(case)
    broken, drops_bias = dict(verdict.broken).keys(), "dropped_bias" in dict(verdict.hazards)
    accepted = "+".join([str(case.buffer_bytes), *case.second_ops[drops_bias:]])
    if not broken:
        return {accepted}
    unchecked = {name for name, releases in UNCHECKED.items() if case.board.release in releases}
    return {"refused", accepted} if broken <= unchecked else {"refused"}


def recorded_case(cells, release):
    row = read_row({name: cell or None if isinstance(cell, str) else cell for name, cell in cells.items()})
    return completed_case(row.workload, row.board.with_overrides(ttnn_version=release), row.plan_cells)


def mock_call(case, *, traced=True):
    """The case's snippet, or for a default the call with no config, on the tensors where the case takes them to be."""
    moved = {move.tensor.name: move.target if move.tensor.name == "out" else move.source for move in case.moves}
    source = without_config(case.workload, case.core_grid) if case.is_default else ttnn_snippet(case)
    return call_on(case.given, case.board, case.layouts._asdict() | moved, source, traced=traced)


def call_on(workload, board, layouts, source, *, traced):
    """`source` runs with `ttnn`, `device`, `a`, `b` and `bias` in scope, and leaves `out`."""
    shapes = {
        "a": (1, workload.a_batches, *(workload.m, workload.k)[:: -1 if workload.transpose_a else 1]),
        "b": (1, workload.b_batches, *(workload.k, workload.n)[:: -1 if workload.transpose_b else 1]),
        "bias": (1, 1, 1, workload.n),
    }
    return {
        "tensors": {
            name: (shapes[name], DTYPES[tensor.dtype], memory_config(layouts[name]))
            for name, tensor in workload.tensors.items()
            if name != "out"
        },
        "source": source,
        "out_memory_config": memory_config(layouts["out"]),
        "reserved_bytes": board.l1_reserved_bytes,
        "traced": traced,
    }


def without_config(workload, grid=None):
    """The call that leaves the program to ttnn."""
    keywords = {
        "transpose_a": workload.transpose_a,
        "transpose_b": workload.transpose_b,
        "dtype": DTYPES[workload.out_dtype],
        "memory_config": memory_config(Layout(memory=workload.out_memory), with_shards=False),
        "compute_kernel_config": (
            f"ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.{workload.fidelity}, "
            f"math_approx_mode={workload.math_approx}, fp32_dest_acc_en={workload.fp32_acc}, "
            f"packer_l1_acc={workload.packer_l1_acc})"
        ),
        "activation": None if workload.activation is Activation.NONE else repr(str(workload.activation)),
        "core_grid": grid and f"ttnn.CoreGrid(x={grid.x}, y={grid.y})",
    }
    op, inputs = ("linear", "a, b, bias=bias") if workload.bias else ("matmul", "a, b")
    return f"out = ttnn.{op}({inputs}, {', '.join(f'{name}={value}' for name, value in keywords.items())})"


def run_calls(python, board, calls):
    """An Outcome for each call. A call that kills ttnn counts as refused, and the rest go to a new process."""
    outcomes = []
    with workspace() as space:
        listed = space.folder / "calls.jsonl"
        listed.write_text("".join(f"{json.dumps(call)}\n" for call in calls), encoding="utf-8")
        environment = mock_environment(find_ttnn(Path(python)), board, space.folder)
        while len(outcomes) < len(calls):
            command = [python, Path(__file__).with_name("on_mock.py"), listed, str(len(outcomes))]
            finished = space.run(command, environment=environment, timeout_s=TIMEOUT_S)
            lines = finished.output.splitlines()
            printed = [Outcome(*json.loads(line[8:])) for line in lines if line.startswith("OUTCOME ")]
            crashed = lines.count("STARTED") > len(printed) and (finished.exit_code or 0) < 0
            assert crashed or len(outcomes) + len(printed) == len(calls), finished.last_lines()
            outcomes += [*printed, *[Outcome(f"ttnn died of signal {-finished.exit_code}")] * crashed]
    return outcomes
