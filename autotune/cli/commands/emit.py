from pathlib import Path
from typing import Any

import click

from autotune.cli.config_options import ConfigCommand, config_options, mlir_option
from autotune.cli.options import calibration_option, json_option


@click.command(cls=ConfigCommand, short_help="Write the ttnn config and Tensix program of any plan.")
@config_options
@click.option("--out", type=click.Path(path_type=Path), default="generated", metavar="DIR", help="(generated)")
@calibration_option
@mlir_option
@json_option
def command(config: Any, mlir: bool, out: Path, calibration: Path | None, as_json: bool) -> None:
    """Write the ttnn config and the bundle of a plan given as flags, as text, or as a row of a result.

    CONFIG is pasted text, or - to read it from standard input: a ttnn call or config (Python, C++, tt-mlir or a log),
    a cfg line, or ttnn's message that buffers do not fit L1. Flags override it, and give its variables' values.
    """
    from autotune.api.emit import emit_config
    from autotune.cli.output import print_json, show
    from autotune.views.screens.emit import emit_screen
    from cost_models.versions import FORMAT_VERSION

    emission = emit_config(config, out=out, calibration=calibration)
    if as_json:
        files = [str(out / name) for name in emission.files]
        extras = {"files": files, "notes": list(emission.notes), "warnings": emission.warnings} | (
            {"mlir": emission.mlir} if mlir else {}
        )
        print_json({"format_version": FORMAT_VERSION, "cfg_line": emission.cfg_line, **emission.to_json(), **extras})
    else:
        show(emit_screen(emission, out, with_mlir=mlir))
