"""What `toolchain install` and `toolchain status` show."""

from dataclasses import asdict

from rich.text import Text

from autotune.cli.output import console, print_json
from autotune.devices.toolchain.install import ToolchainStatus
from autotune.support.text import printable


def print_status(status: ToolchainStatus, *, as_json: bool) -> None:
    if as_json:
        print_json({"ready": status.ready, **asdict(status), "folder": str(status.folder)})
        return
    out = console()
    out.print(printable(f"Toolchain in {status.folder}"), soft_wrap=True)
    for title, installed in status.parts.items():
        out.print(Text.assemble(f"  {title}: ", ("installed", "green") if installed else ("not installed", "yellow")))
    for problem in status.problems:
        out.print(Text.assemble(("problem ", "red"), printable(problem)))
    if status.ready:
        out.print("Ready for `autotune verify`.")
    elif not all(status.parts.values()):
        out.print("Run `autotune toolchain install`.")
