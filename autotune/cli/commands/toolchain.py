from dataclasses import asdict
from typing import Any

import click

from autotune.cli.options import json_option


@click.group(short_help="Install what `verify` needs without a card.")
def command() -> None:
    """TT-Metalium, ttnn and a simulator, in $AUTOTUNE_TOOLCHAIN or your cache folder. `autotune run` needs none."""


@command.command()
@json_option
def install(as_json: bool) -> None:
    """Download and set up what is missing (about 4 GB).

    Needs micromamba, mamba or conda, and CMake, make and a C++ compiler. Safe to interrupt and to repeat.
    """
    from autotune.cli.output import say
    from autotune.devices.toolchain.install import install_toolchain

    _print_status(install_toolchain(progress=say), as_json=as_json)


@command.command()
@json_option
def status(as_json: bool) -> None:
    """Say what is installed, and where. Exit 0 only if it is ready."""
    from autotune.devices.toolchain.install import toolchain_status

    found = toolchain_status()
    _print_status(found, as_json=as_json)
    click.get_current_context().exit(0 if found.ready else 1)


def _print_status(found: Any, *, as_json: bool) -> None:
    from autotune.cli.output import print_json, show
    from autotune.views.screens.toolchain import toolchain_screen

    if as_json:
        print_json({"ready": found.ready, **asdict(found), "folder": str(found.folder)})
    else:
        show(toolchain_screen(found))
