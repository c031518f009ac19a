"""What a script may ask of a card that the mock, as it was set up, cannot do."""

import math
from functools import wraps
from itertools import count
from typing import Any

import ttnn

from .events import Events

QUEUE_EVENT_FUNCTIONS = ("record_event", "wait_for_event", "event_synchronize")
SUB_DEVICE_METHODS = ("remove_sub_device_manager", "set_sub_device_stall_group", "reset_sub_device_stall_group")


class MockWatch:
    """Stops a script that needs or finds another machine than the job says, and stubs what would crash the mock."""

    def __init__(self, events: Events, job: dict[str, Any]) -> None:
        self._events, self._job = events, job
        self._chooses_grid = False
        self.is_divided = False  # into sub-devices, none of which has all cores
        self._watch_openings()
        self._stub_traces()
        self._stub_sub_devices()
        for name in QUEUE_EVENT_FUNCTIONS:  # the mock has nothing to wait for
            for module in (ttnn, ttnn._ttnn.events):
                setattr(module, name, _nothing)

    def check(self, grid: str) -> None:
        """`grid` is that of a device that the script has opened."""
        cluster_type = ttnn.cluster.get_cluster_type().name
        if cluster_type != self._job["cluster_type"] or (grid != self._job["grid"] and not self._chooses_grid):
            self._events.stop("other_machine", {"cluster_type": cluster_type, "grid": grid})

    def _watch_openings(self) -> None:
        multi_device = ttnn._ttnn.multi_device
        open_mesh, make_dispatch_config = multi_device.open_mesh_device, ttnn.DispatchCoreConfig.__init__

        def open_mesh_device(*arguments: Any, **keywords: Any) -> Any:
            if keywords.get("mesh_shape") is not None and math.prod(keywords["mesh_shape"]) > self._job["chips"]:
                self._events.stop("wants_chips", math.prod(keywords["mesh_shape"]))
            return open_mesh(*arguments, **keywords)

        @wraps(make_dispatch_config)
        def note_dispatch(config: Any, type: Any = None, *others: Any, **keywords: Any) -> None:
            if type == ttnn.DispatchCoreType.WORKER and self._job["assumes_ethernet_dispatch"]:
                self._events.stop("wants_worker_dispatch", True)
            self._chooses_grid |= any(each is not None for each in (*others, *keywords.values()))  # by its axis
            make_dispatch_config(config, type, *others, **keywords)

        multi_device.open_mesh_device = open_mesh_device
        ttnn.DispatchCoreConfig.__init__ = note_dispatch

    def _stub_traces(self) -> None:
        """A trace's ops run as any others do, and executing it does nothing."""
        events, numbers = self._events, count()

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
            "release_trace": _nothing,
        }
        for name, stub in stubs.items():
            for module in (ttnn, ttnn._ttnn.operations.trace):
                setattr(module, name, stub)

    def _stub_sub_devices(self) -> None:
        """The mock stays one device. A manager's id is a number of ours, which tells how it divides the cores."""
        make_sub_device = ttnn.SubDevice.__init__
        cores: dict[int, int] = {}  # by the id of a sub-device

        def note_cores(sub_device: Any, /, *arguments: Any, **keywords: Any) -> None:
            make_sub_device(sub_device, *arguments, **keywords)
            cores[id(sub_device)] = sum(each.num_cores() for each in (*arguments, *keywords.values())[0][:1])

        def create(_device: Any, sub_devices: Any, *_arguments: Any, **_keywords: Any) -> int:
            return max((cores.get(id(each), 0) for each in sub_devices), default=0)

        def load(device: Any, sub_device_manager_id: int) -> None:
            grid = device.compute_with_storage_grid_size()
            self.is_divided = sub_device_manager_id < grid.x * grid.y

        def clear(_device: Any) -> None:
            self.is_divided = False

        ttnn.SubDevice.__init__ = note_cores
        stubs = {"create_sub_device_manager": create, "load_sub_device_manager": load}
        stubs |= {"clear_loaded_sub_device_manager": clear, **dict.fromkeys(SUB_DEVICE_METHODS, _nothing)}
        for name, stub in stubs.items():
            setattr(ttnn.MeshDevice, name, stub)


def _nothing(*_arguments: Any, **_keywords: Any) -> object:
    return object()
