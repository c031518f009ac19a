"""The observer of a replay: the script runs through `tuned_matmuls.py`."""

import importlib.util
import sys
from collections import Counter
from typing import Any

from .events import Events
from .hooks import Hooks, ScriptCall
from .kinds import may_be_tuned

MODULE = "tuned_matmuls"
MODULE_FUNCTIONS = (
    *("matmul", "linear", "minimal_matmul", "minimal_matmul_split", "dit_minimal_matmul_addcmul_fused"),
    *("sparse_matmul", "scaled_dot_product_attention", "chunked_scaled_dot_product_attention", "weight"),
)


def hook_replay(events: Events, job: dict[str, Any]) -> None:
    """Load the module, where a patched source will find it too, and observe the calls above it."""
    spec: Any = importlib.util.spec_from_file_location(MODULE, job["module"])
    module = sys.modules[MODULE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if job["installs"]:
        module.install()
    hooks = Hooks(lambda: Replayer(events, module, job["last_call"]))
    hooks.hook_ttnn()
    for name in MODULE_FUNCTIONS:
        hooks.hook(module, name, f"{MODULE}.{name}")


class Replayer:
    """Tells what each call adds to the module's report, so that neither a crash nor a fork loses a count."""

    def __init__(self, events: Events, module: Any, last_call: int | None) -> None:
        self._events, self._module, self._last_call = events, module, last_call
        self._calls, self._told = 0, self._tally()

    def __call__(self, call: ScriptCall) -> Any:
        is_counted = may_be_tuned(call.name.replace(MODULE, "ttnn"))
        if is_counted:
            self._calls += 1
            self._events.write("call", self._calls)
        try:
            return call.run()
        except Exception as error:
            self._events.write("refusal", {"name": call.name, "calls": self._calls, "error": type(error).__name__})
            raise
        finally:
            if is_counted:
                self._tell()

    def _tell(self) -> None:
        tally = self._tally()
        for (kind, *key), count in (tally - self._told).items():
            self._events.write(kind, [*key, count])
        self._told = tally
        if self._calls == self._last_call:
            self._events.stop("reached_last_call", True)

    def _tally(self) -> Counter[tuple[Any, ...]]:
        report = self._module.report(children=False)
        tally: Counter[tuple[Any, ...]] = Counter({("hit", entry): calls for entry, calls in report["hits"].items()})
        tally.update(("failure", entry, message) for entry, message in report["failures"].items())
        for miss in report["misses"]:
            tally["miss", miss["name"], miss["reason"]] += miss["calls"]
        return tally
