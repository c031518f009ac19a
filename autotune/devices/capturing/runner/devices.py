"""What a script may ask of a card that the mock, as it was set up, cannot do."""

import math
from functools import wraps
from itertools import count
from typing import Any

import ttnn

from .events import Events


def watch_openings(events: Events, job: dict[str, Any]) -> None:
    """Stop a script that asks for another machine than the mock is, so that it can be started again on that one."""
    multi_device = ttnn._ttnn.multi_device
    open_mesh, make_dispatch_config = multi_device.open_mesh_device, ttnn.DispatchCoreConfig.__init__

    def open_mesh_device(*arguments: Any, **keywords: Any) -> Any:
        if keywords.get("mesh_shape") is not None and math.prod(keywords["mesh_shape"]) > job["chips"]:
            events.stop("wants_chips", math.prod(keywords["mesh_shape"]))
        return open_mesh(*arguments, **keywords)

    @wraps(make_dispatch_config)
    def note_dispatch(self: Any, type: Any = None, *arguments: Any, **keywords: Any) -> None:
        if type == ttnn.DispatchCoreType.WORKER and job["assumes_ethernet_dispatch"]:
            events.stop("wants_worker_dispatch", True)
        make_dispatch_config(self, type, *arguments, **keywords)

    multi_device.open_mesh_device = open_mesh_device
    ttnn.DispatchCoreConfig.__init__ = note_dispatch


def stub_traces(events: Events) -> None:
    """Capturing a trace crashes the mock. Its ops run as any others do, and executing it does nothing."""
    numbers = count()

    def begin_trace_capture(*_arguments: Any, **_keywords: Any) -> Any:
        trace = ttnn.MeshTraceId(next(numbers))
        events.write("trace_began", int(trace))
        return trace

    def telling(kind: str) -> Any:
        return lambda mesh_device, trace_id, *_arguments, **_keywords: events.write(kind, int(trace_id))

    stubs = {
        "begin_trace_capture": begin_trace_capture,
        "end_trace_capture": telling("trace_ended"),
        "execute_trace": telling("trace_executed"),
        "release_trace": telling("trace_released"),
    }
    for name, stub in stubs.items():
        for module in (ttnn, ttnn._ttnn.operations.trace):
            setattr(module, name, stub)


def stub_queue_events() -> None:
    """Recording an event crashes the mock, which has nothing to wait for."""
    for name in ("record_event", "wait_for_event", "event_synchronize"):
        for module in (ttnn, ttnn._ttnn.events):
            setattr(module, name, lambda *_arguments, **_keywords: object())
