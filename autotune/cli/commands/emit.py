from pathlib import Path
from typing import Any

import click

from autotune.cli.config_options import config_options
from autotune.cli.options import json_option


@click.command(short_help="Write the ttnn config and Tensix program of any plan.")
@config_options
@click.option("--out", type=click.Path(path_type=Path), default="generated", metavar="DIR", help="(generated)")
@json_option
def command(row: Any, out: Path, as_json: bool) -> None:
    """Write the ttnn config and the bundle of a plan given as flags, as text, or as a row of a result.

    CONFIG is a pasted ttnn config or cfg line, or - to read it from standard input. Flags override it.
    """
    from autotune.api.emit import emit_case
    from autotune.cli.output import console, print_json
    from autotune.cli.views.emit import print_files
    from autotune.cli.views.plans import print_verbatim
    from cost_models.versions import FORMAT_VERSION

    emission = emit_case(row.case(), name=row.name, out=out)
    if as_json:
        files = [str(out / name) for name in emission.files]
        print_json(
            {"format_version": FORMAT_VERSION, "cfg_line": emission.cfg_line, **emission.to_json(), "files": files}
        )
    else:
        print_verbatim(console(), emission.cfg_line)
        print_files(console(), emission, out)
