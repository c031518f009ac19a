from pathlib import Path
from typing import Any

import click

from autotune.cli.options import json_option


class CaptureCommand(click.Command):
    """Tells our flags from the script's."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ours, theirs = (args[: args.index("--")], args[args.index("--") :]) if "--" in args else (args, [])
        if not any(word.partition("=")[0] == "--out" for word in ours):  # then our flags follow the script's
            takes_value = {name: not getattr(flag, "is_flag", True) for flag in self.params for name in flag.opts}
            while length := _length_of_last_flag(theirs, takes_value):
                ours, theirs = [*ours, *theirs[-length:]], theirs[:-length]
        ctx.ignore_unknown_options = "-m" in ours  # pytest refuses those that it does not know either
        try:
            return super().parse_args(ctx, [*ours, *theirs])
        except click.NoSuchOption as error:
            raise click.UsageError(f"{error.format_message()} The script's own arguments go after --", ctx) from None


def _length_of_last_flag(words: list[str], takes_value: dict[str, bool]) -> int:
    """How many of the last words are one of our long flags."""
    if len(words) > 2 and words[-2].startswith("--") and takes_value.get(words[-2]):
        return 2
    return int(len(words) > 1 and words[-1].startswith("--") and words[-1].partition("=")[0] in takes_value)


@click.command(cls=CaptureCommand, short_help="Record the matmuls of a ttnn script, on a mock device.")
@click.argument("words", nargs=-1, metavar="SCRIPT [-- ARG...]", type=click.UNPROCESSED)
@click.option("-m", "modules", multiple=True, metavar="MODULE", help="Run a module, such as pytest, and no SCRIPT.")
@click.option("--out", type=click.Path(path_type=Path), required=True, metavar="FILE.json", help="Where it is saved.")
@click.option("--board", default="n150", metavar="NAME", help="The board to mock, or a TOML file (n150).")
@click.option("--device-grid", metavar="XxY", help="Its grid of cores, if not the board's usual one.")
@click.option("--chips", type=int, metavar="N", help="Chips in the machine (the board's, or what the script opens).")
@click.option("--python", metavar="PATH", help="The Python that has your ttnn and torch (the toolchain's).")
@click.option("--timeout", "timeout_s", type=float, default=3600, metavar="SECONDS", help="Stop the script (3600).")
@json_option
def command(words: tuple[str, ...], modules: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Run SCRIPT, unedited, on a mock of the board, and save its matmuls and all other ops.

    The script's own arguments follow --. `autotune sweep FILE.json` then tunes the calls. The mock computes nothing,
    so every value that the script reads back is zero, and the files that it writes go to a scratch folder. Exits with 1
    if the script failed; its calls so far are saved.
    """
    from autotune.api.capture import capture
    from autotune.cli.output import print_json, say, show
    from autotune.views.screens.capture import capture_screen

    if len(modules) > 1:
        raise click.UsageError("-m is given twice; put the module's own flags after --")
    if not (command := (*modules, *words)):
        raise click.UsageError("give a script, or -m and a module such as pytest")

    captured = capture(command[0], command[1:], is_module=bool(modules), notify=say, echo=say, **options)
    if as_json:
        print_json(captured.to_json())
    else:
        show(capture_screen(captured))
    click.get_current_context().exit(1 if captured.problem else 0)
