"""Flags that several commands share. Every table column is a flag, read by the same code as its cell."""

from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from cost_models.columns import Column, flag_of
from cost_models.problem.releases import Release
from cost_models.vocabulary import Family, Freedom, Grid, ShardShape, Target, Word

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
calibration_option = click.option(
    "--calibration", type=click.Path(path_type=Path), metavar="FILE", help="Constants from `autotune calibrate`."
)
storage_option = click.option(
    "--storage", metavar="FILE|URL", help="Keep the studies in this Optuna journal or database, and resume from it."
)
measured_option = click.option(
    "--measured",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="A folder of `measure`, a table of timings or a ledger. Its plans compete at their measured times.",
)


def sample_options(command: Command) -> Command:
    for tensor in "BA":
        meaning = f"Real values of {tensor}, to emulate the error on: a .npy file, or FILE.safetensors:TENSOR."
        command = click.option(f"--{tensor.lower()}-sample", metavar="FILE", help=meaning)(command)
    return command


def _flag(column: Column) -> Decorator:
    flag = flag_of(column.name)
    if column.kind is bool:
        return click.option(f"{flag}/--no-{flag[2:]}", default=None, help=column.meaning)
    if issubclass(column.kind, Word):
        return click.option(flag, metavar="WORD", help=f"{column.meaning} One of: {', '.join(column.kind)}.")
    return click.option(
        flag,
        metavar={Grid: "XxY", ShardShape: "HxW", Release: "X.Y.Z", str: "TEXT"}.get(column.kind, "N"),
        help=column.meaning,
    )


def gathered(options: list[Decorator], into: str, build: Callable[[dict[str, Any]], Any]) -> Decorator:
    """Add `options` to a command, which receives those that were given as the one argument `into`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gather(**arguments: Any) -> Any:
            flags = {name: arguments.pop(name) for name in names}
            return command(
                **arguments, **{into: build({name: flags[name] for name in flags if flags[name] is not None})}
            )

        decorated: Command = gather
        known = len(getattr(decorated, "__click_params__", ()))
        for option in reversed(options):
            decorated = option(decorated)
        names = [parameter.name for parameter in vars(decorated)["__click_params__"][known:]]
        return decorated

    return decorate


def column_options(*groups: Iterable[Column]) -> Decorator:
    """A flag for each column. The command receives `cells`: the flags that were given, as a table row."""
    return gathered([_flag(column) for group in groups for column in group], "cells", dict)


def _search_settings(flags: dict[str, Any]) -> Any:
    from autotune.search.settings import SearchSettings

    return SearchSettings(**flags)


_SEARCHED = ", ".join(family for family in Family if family not in (Family.AUTO, Family.MULTICORE))
_GUARD = "For cards that hang under load"
_SPACE_FLAGS = [
    click.option("--budget", type=int, metavar="N", help="Trials; each scores every blocking of one choice (500)."),
    click.option("--exhaustive", is_flag=True, help="Try every choice, whatever the budget."),
    click.option("--target", metavar="|".join(Target), help="What ttnn can run (the default), or all we can emit."),
    click.option("--explore", multiple=True, metavar="A,B", help=f"Also choose these: {', '.join(Freedom)}."),
    click.option("--risk", type=float, metavar="X", help="Weight of the charge for thin evidence (1); 0 is none."),
]
_LIMIT_FLAGS = [
    click.option("--families", multiple=True, metavar="A,B", help=f"Search only these: {_SEARCHED}."),
    click.option("--max-error", type=float, metavar="X", help="Such as 0.02. Else 1.5 times the present error."),
    click.option("--min-pcc", type=float, metavar="X", help="The same bound as a correlation, such as 0.999."),
    click.option("--allow", multiple=True, metavar="A,B", help="Let a pick add these risks, such as di_dt."),
    click.option("--max-cores", type=int, metavar="N", help=f"{_GUARD}: the most that compute."),
    click.option("--max-subblock-tiles", type=int, metavar="N", help=f"{_GUARD}: the largest subblock."),
    click.option("--throttle-level", type=int, metavar="N", help=f"{_GUARD}: 0 to 5 (0)."),
]
_SAMPLING_FLAGS = [
    click.option("--sampler", metavar="NAME", help="guided (the default), or Optuna's tpe, nsga2 or random."),
    click.option("--seed", type=int, metavar="N", help="Seed of all that is random (0)."),
]
search_options = gathered([*_SPACE_FLAGS, *_LIMIT_FLAGS, *_SAMPLING_FLAGS], "settings", _search_settings)
device_search_options = gathered([*_LIMIT_FLAGS, *_SAMPLING_FLAGS], "settings", _search_settings)
