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
    from autotune.cli.output import console
    from autotune.cli.views.toolchain import print_status
    from autotune.devices.toolchain.install import install_toolchain

    print_status(install_toolchain(progress=console(stderr=True).print), as_json=as_json)


@command.command()
@json_option
def status(as_json: bool) -> None:
    """Say what is installed, and where. Exit 0 only if it is ready."""
    from autotune.cli.views.toolchain import print_status
    from autotune.devices.toolchain.install import toolchain_status

    found = toolchain_status()
    print_status(found, as_json=as_json)
    click.get_current_context().exit(0 if found.ready else 1)
