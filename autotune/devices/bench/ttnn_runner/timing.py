"""Timing a call inside a trace, which leaves out the host's work for each launch."""

import time
from collections.abc import Callable
from typing import Any

import ttnn

QUEUE = 0
WARM_UP_EXECUTIONS = 2


def time_calls(device: Any, call: Callable[[], Any], *, calls: int, repeats: int) -> tuple[list[float], Any]:
    """Nanoseconds per call in `repeats` executions of a trace of `calls` calls, and the last output on the host.

    The call must have run once before: a program cannot be compiled and loaded while a trace is captured.
    """
    trace = ttnn.begin_trace_capture(device, cq_id=QUEUE)
    for _ in range(calls - 1):
        call().deallocate()  # the next call takes the same memory, so an L1 output needs room only once
    output = call()
    ttnn.end_trace_capture(device, trace, cq_id=QUEUE)
    ttnn.synchronize_device(device)
    samples_ns = [_execution_ns(device, trace) / calls for _ in range(WARM_UP_EXECUTIONS + repeats)]
    on_host = output.cpu()
    output.deallocate()
    ttnn.release_trace(device, trace)
    return samples_ns[WARM_UP_EXECUTIONS:], on_host


def _execution_ns(device: Any, trace: Any) -> int:
    start_ns = time.perf_counter_ns()
    ttnn.execute_trace(device, trace, cq_id=QUEUE, blocking=False)
    ttnn.synchronize_device(device)
    return time.perf_counter_ns() - start_ns
