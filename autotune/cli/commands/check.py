from pathlib import Path
from typing import Any

import click

from autotune.cli.commands.verify import simulator_option
from autotune.cli.options import json_option
from autotune.cli.signals import treat_sigterm_as_interrupt


class CheckCommand(click.Command):
    """Tells our flags from the script's."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.ignore_unknown_options = "-m" in args  # pytest refuses those that it does not know either
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            raise click.UsageError(f"{error.format_message()} The script's own arguments go after --", ctx) from None


@click.command(cls=CheckCommand, short_help="Check that a sweep's picks still serve a script.")
@click.argument("folder", type=click.Path(path_type=Path), metavar="DIR")
@click.argument("words", nargs=-1, metavar="SCRIPT [-- ARG...]", type=click.UNPROCESSED)
@click.option("-m", "modules", multiple=True, metavar="MODULE", help="Run a module, such as pytest, and no SCRIPT.")
@click.option("--python", metavar="PATH", help="The Python that has your ttnn and torch (the toolchain's).")
@click.option("--device", metavar="mock|simulator|card", help="The last two also compare values (mock).")
@simulator_option
@click.option("--board", metavar="NAME", help="Which of the sweep's boards, if it has several.")
@click.option("--timeout", "timeout_s", type=float, default=3600, metavar="SECONDS", help="Stop the script (3600).")
@json_option
def command(folder: Path, words: tuple[str, ...], modules: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Run SCRIPT, patched or not, through the tuned_matmuls.py in DIR, the --out folder of a sweep.

    Exits with 1 if a tuned call misses or is refused, if the script has matmuls that the sweep never saw, or if a
    tuned call's values differ from those of the model's own by more than the sum of both predicted errors.
    """
    from autotune.api.check import check
    from autotune.cli.output import print_json, say, show
    from autotune.views.screens.check import check_screen

    if len(modules) > 1:
        raise click.UsageError("-m is given twice; put the module's own flags after --")
    if not (script := (*modules, *words)):
        raise click.UsageError("give the sweep's folder and then a script, or -m and a module such as pytest")

    treat_sigterm_as_interrupt()
    checked = check(folder, script[0], script[1:], is_module=bool(modules), notify=say, echo=say, **options)
    if as_json:
        print_json(checked.to_json())
    else:
        show(check_screen(checked))
    click.get_current_context().exit(0 if checked.passed else 1)
