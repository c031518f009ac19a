from typing import Any

import click

from autotune.cli.config_options import ConfigCommand, config_options, mlir_option
from autotune.cli.options import calibration_option, json_option, sample_options


@click.command(cls=ConfigCommand, short_help="Judge one config: broken rules, L1, cycles and the nearest legal one.")
@config_options
@sample_options
@calibration_option
@mlir_option
@json_option
def command(config: Any, mlir: bool, as_json: bool, **inputs: Any) -> None:
    """Judge one config: its broken rules, L1 by buffer, cycles by term, error by source, and the nearest legal config.

    CONFIG is pasted text, or - to read it from standard input: a ttnn call or config (Python, C++, tt-mlir or a log),
    a cfg line, or ttnn's message that buffers do not fit L1. Flags override it, and give its variables' values.
    With no plan, ttnn's default is explained. Exits with 1 if the config is illegal or a hazard.
    """
    from autotune.api.explain import explain_config
    from autotune.cli.output import print_json, show
    from autotune.views.screens.explain import explain_screen

    explanation = explain_config(config, **inputs)
    if as_json:
        print_json(explanation.to_json() | ({"mlir": explanation.mlir} if mlir else {}))
    else:
        show(explain_screen(explanation, config.name, with_mlir=mlir))
    click.get_current_context().exit(0 if explanation.config.usable else 1)
