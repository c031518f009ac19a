import re
from pathlib import Path
from typing import Any

import click

from autotune.cli.help import GroupedCommand
from autotune.cli.options import (
    calibration_option,
    column_options,
    gathered,
    json_option,
    measured_option,
    search_options,
    storage_option,
)
from autotune.cli.window_options import window_options
from autotune.readers.huggingface.deployment import Deployment, PhaseKind
from autotune.tables import columns

INTERRUPTED = 130


def _sizes(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> tuple[int, ...]:
    """The sizes of a repeated flag, or of a list such as `128,2048`."""
    parts = [part.strip() for value in values for part in value.split(",")]
    if not all(part.isascii() and part.isdigit() and part[0] != "0" and len(part) < 12 for part in parts):
        raise click.BadParameter("use whole numbers above 0, without thousands marks, such as 128,2048")
    return tuple(map(int, parts))


def _words(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part.strip() for value in values for part in value.split(","))


def _repeats(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, int]:
    pairs = [re.fullmatch(r"\s*(.*\S)\s*=\s*([0-9]{1,9})\s*", value) for value in values]
    repeats = {pair[1]: int(pair[2]) for pair in pairs if pair}
    if len(repeats) < len(values):
        raise click.BadParameter("write each pattern once, with a whole number, such as 'DecoderLayer=32'")
    return repeats


def _model_option(*names: str, meaning: str, **details: Any) -> Any:
    return click.option(*names, help=f"config.json: {meaning}", **details)


_LIST: dict[str, Any] = {"multiple": True, "callback": _sizes, "metavar": "N,N"}
_NUMBER: dict[str, Any] = {"type": int, "metavar": "N"}
_deployment_options = gathered(
    [
        _model_option("--seq-len", "seq_lens", meaning="prompt lengths (2048).", **_LIST),
        _model_option("--decode-batch", "decode_batches", meaning="users (32).", **_LIST),
        _model_option("--image-size", metavar="HxW", meaning="pixels that a vision tower takes."),
        _model_option("--text-len", meaning="tokens of a diffusion prompt (512).", **_NUMBER),
        _model_option(
            "--phase",
            "phases",
            multiple=True,
            callback=_words,
            metavar="A,B",
            meaning=f"only these of {', '.join(PhaseKind)}.",
        ),
        _model_option("--training", is_flag=True, meaning="add each layer's two backward matmuls."),
        _model_option("--tensor-parallel", meaning="chips that share it (1).", **_NUMBER),
        _model_option("--mesh", metavar="RxC", meaning="R chips split heads and MLP widths, and C the hidden size."),
        _model_option("--expert-parallel", meaning="groups of chips that the experts are spread over (1).", **_NUMBER),
        _model_option("--deployment", "rules", metavar="FILE", meaning="a TOML file of columns, by layer and phase."),
        _model_option("--model-type", metavar="TYPE", meaning="read it as this known type."),
    ],
    "deployment",
    lambda flags: Deployment(**flags),
)


@click.command(cls=GroupedCommand, short_help="Tune many: a table, a profile, a capture, a config.json or a grid.")
@click.argument("source", metavar="INPUT", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), required=True, metavar="DIR", help="Where results are saved.")
@click.option("--jobs", type=int, default=1, metavar="N", help="Processes on this machine (1).")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead.")
@click.option("--no-replay", is_flag=True, help="A capture: do not run its script again to check the tuned calls.")
@click.option("--keep", multiple=True, metavar="PATTERN", help="Leave the layers with such names as they are.")
@click.option("--only", multiple=True, metavar="PATTERN", help="Change only the layers with such names.")
@click.option(
    "--repeat",
    multiple=True,
    callback=_repeats,
    metavar="PATTERN=N",
    help="Count N times the calls with such a name, or within such a class, function, file or file:line.",
)
@click.option("--context-len", help="Tokens of context that decode attention reads (2048).", **_NUMBER)
@click.option("--rows-up-to", type=int, metavar="N", help="Make the module serve every number of rows up to N.")
@_deployment_options
@window_options
@measured_option
@search_options
@storage_option
@calibration_option
@column_options(columns.DEVICE, columns.WORKLOAD)
@json_option
def command(
    source: Path,
    out: Path,
    no_replay: bool,
    settings: Any,
    cells: dict[str, Any],
    as_json: bool,
    **options: Any,
) -> None:
    """Tune every distinct matmul of INPUT: a CSV or Parquet table, a profiler's ops_perf_results*.csv, a file of
    `autotune capture`, a Hugging Face config.json or a TOML grid.

    Results are saved as they finish, and the same command resumes, whatever --jobs or --scheduler. Device and workload
    flags fill the cells that INPUT leaves empty. Exits with 1 if some workloads failed, or the replay did.
    """
    from autotune.api.sweep import sweep
    from autotune.cli.output import print_json, say, show
    from autotune.cli.progress import sweep_progress
    from autotune.views.screens.sweep import sweep_screen

    try:
        with sweep_progress(out) as progress:
            result = sweep(
                source,
                out=out,
                defaults=cells,
                replay=not no_replay,
                search=settings,
                progress=progress,
                notify=say,
                **options,
            )
    except KeyboardInterrupt:
        raise click.exceptions.Exit(INTERRUPTED) from None
    if as_json:
        print_json(result.to_json())
    else:
        show(sweep_screen(result))
    if result.failed.height or (result.replay and result.replay.status == "failed"):
        raise click.exceptions.Exit(1)
