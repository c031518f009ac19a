"""The observer of a replay or a check: the script runs through `tuned_matmuls.py`."""

import importlib.machinery
from collections import Counter
from pathlib import Path
from typing import Any

from .events import Events
from .hooks import Hooks, ScriptCall
from .kinds import MODULE, may_be_tuned, shapes_key
from .tensors import device_tensors


def hook_replay(events: Events, job: dict[str, Any], module: Any) -> None:
    """Observe the calls above the module, which has just been imported."""
    if module.REPORT_AT_EXIT:  # the command has a report of its own
        module.REPORT_AT_EXIT.cancel()
    if job["installs"]:
        module.install()
    events.write("entries", [[each.names, not (each.kept or each.rows), each.tolerance] for each in module.ENTRIES])
    hooks = Hooks(lambda: Replayer(events, module, job["last_call"]))
    hooks.hook_ttnn()
    for name in (*(op.rpartition(".")[2] for op in module.OPS), "weight", "install"):
        hooks.hook(module, name, f"{MODULE}.{name}")


class Replayer:
    """Tells what each call adds to the module's report, so that neither a crash nor a fork loses a count."""

    def __init__(self, events: Events, module: Any, last_call: int | None) -> None:
        self._events, self._module, self._last_call = events, module, last_call
        self._calls, self._told, self._is_patched = 0, self._tally(), False

    def __call__(self, call: ScriptCall) -> Any:
        is_tunable = may_be_tuned(call.name.replace(MODULE, "ttnn"))
        tensors = list(device_tensors([*call.arguments, *call.keywords.values()])) if is_tunable else []
        if tensors:
            self._calls += 1
            self._events.write("call", self._calls)
        if call.name.startswith(MODULE):
            self._note_use_of_module(call.name)
        key = shapes_key([tuple(tensor.shape) for tensor in tensors])
        try:
            result = call.run()
        except Exception as error:
            self._events.write("refusal", {"name": call.name, "calls": self._calls, "error": type(error).__name__})
            raise
        else:
            if tensors or call.name == f"{MODULE}.weight":
                self._tell(call, key, tensors)
            return result
        finally:
            if tensors and self._calls == self._last_call:
                self._events.stop("reached_last_call", True)

    def _note_use_of_module(self, name: str) -> None:
        """Tell which copy of the module the script would have imported by itself."""
        if name.endswith(".install"):
            self._events.write("installs_itself", True)
        if not self._is_patched:
            self._is_patched = True
            spec = importlib.machinery.PathFinder.find_spec(MODULE)
            file = spec.origin if spec else None
            is_same = file is not None and Path(file).read_bytes() == Path(self._module.__file__).read_bytes()
            self._events.write("patched", {"file": file, "is_same": is_same})

    def _tell(self, call: ScriptCall, key: str, tensors: list[Any]) -> None:
        tally = self._tally()
        added, self._told = tally - self._told, tally
        for (kind, *details), count in added.items():
            self._events.write(kind, [*details, count])
        if not tensors:
            return
        outcomes = {kind: details for kind, *details in added}
        place = self._module.miss_details()["name"]
        if "miss" in outcomes:
            self._events.write("untuned", [key, place, outcomes["miss"][1]])
        elif not added:
            self._events.write("untuned", [key, place, f"the module does not route {call.name}"])
        if not call.name.startswith(MODULE):
            has_converted = any(self._module.memory_id(tensor) in self._module.FORMER for tensor in tensors)
            if has_converted or "hit" in outcomes:
                self._events.write("direct", [place, outcomes.get("hit", [None])[0], has_converted])

    def _tally(self) -> Counter[tuple[Any, ...]]:
        report = self._module.report(children=False)
        tally: Counter[tuple[Any, ...]] = Counter({("hit", entry): calls for entry, calls in report["hits"].items()})
        tally.update({("kept", entry): calls for entry, calls in report["kept"].items()})
        tally.update({("weight", each["name"], each["outcome"]): each["count"] for each in report["weights"]})
        tally.update(("failure", entry, message) for entry, message in report["failures"].items())
        tally.update(("difference", entry, value) for entry, value in report["differences"].items())
        tally["copy",] = report["copies"]
        for miss in report["misses"]:
            tally["miss", miss["name"], miss["reason"]] += miss["calls"]
        return tally
