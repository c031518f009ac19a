"""What a script could reach beyond its own Python: ttnn's settings, and other programs."""

import os
import sys
from functools import cache, partial
from pathlib import Path
from typing import Any

from .events import Events


def pin_variables(events: Events, variables: dict[str, str], prefixes: tuple[str, ...]) -> None:
    """Keep the variables with those prefixes as the mock needs them, for ttnn's compiled code.

    The script reads back whatever it sets. But its own runtime root would give the mock another grid, its own cache
    would be filled with placeholders for kernels, and without the mock's variable it would open a real card.
    """
    put, unset = os.putenv, os.unsetenv
    for name in os.environ:
        if name.startswith(prefixes) and name not in variables:
            unset(name)
    for name, value in variables.items():
        put(name, value)

    def unless_pinned(change: Any, given: Any, value: Any = None) -> None:
        name = os.fsdecode(given)
        if not name.startswith(prefixes):
            if value is None:
                change(given)
            else:
                change(given, value)
        elif variables.get(name) != (value and os.fsdecode(value)):
            events.write("pinned", name)

    os.putenv, os.unsetenv = partial(unless_pinned, put), partial(unless_pinned, unset)


def watch_programs(events: Events, site: str) -> None:
    """Name each program that the script starts, and whose files are not diverted. A Python finds `site` as we did."""
    tell = cache(partial(events.write, "program"))

    def audit(event: str, details: tuple[Any, ...]) -> None:
        if event == "os.system":
            tell("sh")
        elif event in ("subprocess.Popen", "os.exec", "os.posix_spawn"):
            program = Path(os.fsdecode(details[0])).name
            words = details[1]
            environment = details[-1]
            finds_site = site in (os.environ if environment is None else environment).get("PYTHONPATH", "")
            if not (program.startswith("python") and finds_site and {"-I", "-E", "-S"}.isdisjoint(words[:3])):
                tell(program)

    sys.addaudithook(audit)
