"""What `toolchain install` and `toolchain status` show."""

from collections.abc import Iterator

from autotune.devices.toolchain.install import ToolchainStatus
from autotune.views.blocks import Block, Text


def toolchain_screen(status: ToolchainStatus) -> Iterator[Block]:
    yield Text("path", f"Toolchain in {status.folder}")
    for title, installed in status.parts.items():
        yield Text("plain", f"  {title}: installed") if installed else Text("warning", f"  {title}: not installed")
    yield from (Text("bad", problem, "problem") for problem in status.problems)
    if status.ready:
        yield Text("good", "Ready for `autotune verify`.")
    elif not all(status.parts.values()):
        yield Text("plain", "Run `autotune toolchain install`.")
