"""Runs cases on a simulator between guard tensors, many in one process."""

import json
import time
from pathlib import Path

from autotune.support.processes import Ending, workspace
from codegen.bundle import standalone_launcher
from codegen.ttnn_calls.call import DTYPES
from cost_models.vocabulary import Activation, Family
from harness.mock_ttnn import call_on, mock_call

RIGHT = "right"


def guarded_call(case, guarded):
    """The call as `between_guards.py` takes it. ttnn cannot run a `custom` plan, so its generated kernels do."""
    workload = case.workload
    if case.plan.family is Family.CUSTOM:
        source = f"{standalone_launcher(case)}\nout = matmul(a, b{', bias' if workload.bias else ''})"
        call = call_on(workload, case.board, case.layouts._asdict(), source, traced=False)
    else:
        call = mock_call(case)
    return call | {
        "out": ((1, workload.batch, workload.m, workload.n), DTYPES[workload.out_dtype], call["out_memory_config"]),
        "transposed": [name for name in "ab" if getattr(workload, f"transpose_{name}")],
        "guarded": guarded,
        "relu": workload.activation is Activation.RELU,
    }


def effects(toolchain, cases, *, guarded=("DRAM", "L1"), library=None, patience_s=600):
    """What happens to each of the cases, which share a chip. `library` is a simulator in place of the toolchain's.

    Guards lie in the `guarded` memories. On the toolchain's simulator, those in L1 take many seconds for each case.
    A case that ends the process, or takes longer than `patience_s`, leaves the rest to a new one.
    """
    calls = [json.dumps(guarded_call(case, guarded)) for case in cases]
    with workspace() as space:
        environment = toolchain.ttnn_simulator_environment(cases[0].board.chip.name, space.folder)
        environment |= {"TT_METAL_SIMULATOR": str(library)} if library else {}
        while calls:
            found = _until_one_stops(space, toolchain.ttnn_python, environment, calls, patience_s)
            yield from found
            calls = calls[len(found) :]


def _until_one_stops(space, python, environment, calls, patience_s):
    listed, log, heard_at = space.folder / "calls.jsonl", space.folder / "simulator.log", [time.monotonic()]
    listed.write_text("\n".join(calls), encoding="utf-8")
    log.unlink(missing_ok=True)

    def is_stuck():
        return time.monotonic() - heard_at[-1] > patience_s or (log.exists() and b"Deadlock" in log.read_bytes())

    finished = space.run(
        [python, Path(__file__).with_name("between_guards.py"), listed],
        environment=environment,
        timeout_s=patience_s * (len(calls) + 1),
        abandon_if=is_stuck,
        echo=lambda line: heard_at.append(time.monotonic()),
    )
    lines = finished.output.splitlines()
    found = [line.removeprefix("EFFECT ") for line in lines if line.startswith("EFFECT ")]
    if len(found) == len(calls):
        return found
    if lines.count("STARTED") == len(found):
        raise RuntimeError(f"the simulator stopped outside any case: {finished.last_lines()}")
    return [*found, "hangs" if finished.ending is Ending.ABANDONED else f"stops: {' '.join(lines[-3:])[-300:]}"]
