from typing import Any

import click

from autotune.cli.config_options import config_options
from autotune.cli.options import calibration_option, json_option, sample_options


@click.command(short_help="Judge one config: broken rules, L1, cycles and the nearest legal one.")
@config_options
@sample_options
@calibration_option
@json_option
def command(row: Any, as_json: bool, **inputs: Any) -> None:
    """Judge one config: its broken rules, L1 by buffer, cycles by term, error by source, and the nearest legal config.

    CONFIG is a pasted ttnn config or cfg line, or - to read it from standard input. Flags override it. With no plan,
    ttnn's default is explained. Exits with 1 if the config is illegal or a hazard.
    """
    from autotune.api.explain import explain_case
    from autotune.cli.output import console, print_json
    from autotune.cli.views.explain import show

    explanation = explain_case(row.case(), **inputs)
    if as_json:
        print_json(explanation.to_json())
    else:
        show(console(), explanation, row.name)
    click.get_current_context().exit(0 if explanation.config.usable else 1)
