"""A kernel that does not compile. ttnn then prints all that the compiler said, three times over."""

import re
from collections.abc import Callable
from dataclasses import dataclass

_LOG_START = re.compile(r"\| .*\b(?:compile failure|link failure|build failed)\b")  # in a line of ttnn's logger
_KERNEL = re.compile(r"Failed to generate binaries for (\S+)")
_ERROR = re.compile(r"[^/\s]+:\d+:\d+: (?:fatal )?error: .*")


@dataclass
class EchoUntilBuildFails:
    """Passes a script's lines on until the compiler's log begins."""

    echo: Callable[[str], None]
    has_failed: bool = False

    def __call__(self, line: str) -> None:
        if self.has_failed:
            return
        self.has_failed = _LOG_START.search(line) is not None
        self.echo("A kernel did not compile. The rest of the script's output is left out." if self.has_failed else line)


def build_failure(message: str, output: str) -> str:
    """The kernel and the compiler's first error, if an exception's message is that of a failed build."""
    if not (kernel := _KERNEL.search(message)):
        return ""
    error = _ERROR.search(output)
    return f"the kernel {kernel[1]} does not compile" + (f" ({error[0]})" if error else "")
