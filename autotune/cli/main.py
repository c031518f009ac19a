"""The `autotune` entry point: finds the commands and turns errors into messages and exit codes."""

import errno
import importlib
import pkgutil
from typing import Any

import click

from autotune.cli import commands
from autotune.support.garbage import collect_seldom
from autotune.support.text import printable
from cost_models.errors import InputError


class Refusal(click.ClickException):
    """Bad input, or a file that cannot be used."""

    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__("\n".join(map(printable, message.split("\n"))))


class Commands(click.Group):
    """Loads a command's module only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise Refusal(str(error)) from None
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            raise Refusal(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="tensix-autotune")
def main() -> None:
    """Tune matmuls for Tenstorrent chips in seconds, with no card.

    Start with: autotune run --budget 500
    """
    collect_seldom()
