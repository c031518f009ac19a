"""The observer of a replay: the script runs through `tuned_matmuls.py`."""

import importlib.util
import sys
from typing import Any

from .events import Events, message_of
from .hooks import Call
from .matmuls import MULTIPLIES


class Trial:
    """Counts the calls that multiply, which tell how far the script has come."""

    def __init__(self, events: Events, job: dict[str, Any]) -> None:
        self._events, self._job, self._calls = events, job, 0
        spec: Any = importlib.util.spec_from_file_location("tuned_matmuls", job["tuned_matmuls"])
        self._module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self._module)
        self._module.install()

    def run(self, call: Call) -> Any:
        if MULTIPLIES.search(call.name):
            if self._job["stops"] and self._calls == self._job["calls"]:
                self._events.stop("tried", self._outcome())
            self._calls += 1
        try:
            return call.run()
        except Exception as error:
            self._events.write("op_failed", [call.name, message_of(error)])
            raise
        finally:
            if self._job["may_crash"] and self._calls >= self._job["calls"]:
                self.finish()  # while it can; a later report replaces this one

    def finish(self) -> None:
        self._events.write("tried", self._outcome())

    def _outcome(self) -> dict[str, Any]:
        return {"calls": self._calls, **self._module.report()}
