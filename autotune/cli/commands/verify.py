from pathlib import Path
from typing import Any

import click

from autotune.cli.commands.ledger import ledger_option
from autotune.cli.options import json_option
from autotune.cli.signals import treat_sigterm_as_interrupt
from autotune.devices.vocabulary import DEFAULT_TIMEOUT_S, Launcher

simulator_option = click.option(
    "--simulator", metavar="LIBRARY", help="Your ttsim library for the chip, in place of the installed simulator."
)


@click.command(short_help="Build a bundle and run it on a card or the simulator.")
@click.argument("bundle", type=click.Path(path_type=Path))
@click.option("--launcher", metavar="|".join(Launcher), help="Through TT-Metalium (the default) or through ttnn.")
@click.option("--python", metavar="PATH", help=f"The Python that has your own ttnn; implies {Launcher.TTNN}.")
@click.option("--device", default="auto", metavar="auto|card|simulator", help="auto: your card, if you have one.")
@simulator_option
@click.option("--scaled-down", is_flag=True, help="Run a small plan of the same structure in its place.")
@click.option("--compile-only", is_flag=True, help="Build the host and the kernels at full size, and run nothing.")
@click.option(
    "--timeout", "timeout_s", type=float, default=DEFAULT_TIMEOUT_S, metavar="SECONDS", help=f"({DEFAULT_TIMEOUT_S})"
)
@click.option("--seed", type=int, default=0, metavar="N", help="Seed of the random inputs (0).")
@click.option("--log", type=click.Path(path_type=Path, dir_okay=False), help="Save all that the run printed.")
@ledger_option
@json_option
def command(bundle: Path, log: Path | None, as_json: bool, **options: Any) -> None:
    """Build and run the files in BUNDLE, a bundle folder or the result folder that holds one.

    Uses your own TT-Metalium and card if you have them, else the simulator from `autotune toolchain install`.
    A pass is added to the ledger. Exit 0 only on a pass.
    """
    from autotune.api.verify import verify
    from autotune.cli.output import print_json, say, show
    from autotune.support.files import write_text
    from autotune.views.screens.verify import verify_screen

    treat_sigterm_as_interrupt()
    verification = verify(bundle, progress=say, **options)
    if as_json:
        print_json(verification.to_json())
    else:
        show(verify_screen(verification))
    if log:
        write_text(log, verification.log)
    click.get_current_context().exit(0 if verification.passed else 1)
