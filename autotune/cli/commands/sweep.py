from pathlib import Path
from typing import Any

import click

from autotune.cli.options import calibration_option, column_options, json_option, search_options
from autotune.tables import columns

INTERRUPTED = 130


def _sizes(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> tuple[int, ...]:
    """From a repeated flag, or from `128,2048`."""
    parts = [part.strip() for value in values for part in value.split(",")]
    if not all(part.isascii() and part.isdigit() and part[0] != "0" and len(part) < 12 for part in parts):
        raise click.BadParameter("use whole numbers above 0, without thousands marks, such as 128,2048")
    return tuple(map(int, parts))


@click.command(short_help="Tune many: a table, a profile, a model's config.json or a TOML grid.")
@click.argument("source", metavar="INPUT", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), required=True, metavar="DIR", help="Where results are saved.")
@click.option("--jobs", type=int, default=1, metavar="N", help="Processes on this machine (1).")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead.")
@click.option("--seq-len", multiple=True, callback=_sizes, metavar="N,N", help="config.json: prompt lengths (2048).")
@click.option("--decode-batch", multiple=True, callback=_sizes, metavar="N,N", help="config.json: users (32).")
@click.option("--tensor-parallel", type=int, default=1, metavar="N", help="config.json: chips that share it (1).")
@search_options
@calibration_option
@column_options(columns.DEVICE, columns.WORKLOAD)
@json_option
def command(
    source: Path,
    out: Path,
    jobs: int,
    scheduler: str | None,
    seq_len: tuple[int, ...],
    decode_batch: tuple[int, ...],
    tensor_parallel: int,
    settings: Any,
    calibration: Path | None,
    cells: dict[str, Any],
    as_json: bool,
) -> None:
    """Tune every distinct matmul of INPUT: a CSV or Parquet table, a profiler's ops_perf_results*.csv, a Hugging Face
    config.json or a TOML grid.

    Results are saved as they finish, and the same command resumes, whatever --jobs or --scheduler. Device and workload
    flags fill the cells that INPUT leaves empty. Exits with 1 if some workloads failed.
    """
    from autotune.api.sweep import sweep
    from autotune.cli.output import console, print_json
    from autotune.cli.views.sweep import SweepProgress, show
    from autotune.readers.huggingface.model_config import Deployment

    try:
        with SweepProgress(out) as progress:
            result = sweep(
                source,
                out=out,
                defaults=cells,
                deployment=Deployment(seq_lens=seq_len, decode_batches=decode_batch, tensor_parallel=tensor_parallel),
                search=settings,
                calibration=calibration,
                jobs=jobs,
                scheduler=scheduler,
                progress=progress.update,
                notify=progress.say,
            )
    except KeyboardInterrupt:
        raise click.exceptions.Exit(INTERRUPTED) from None
    if as_json:
        print_json(result.to_json())
    else:
        show(console(), result)
    if result.failed.height:
        raise click.exceptions.Exit(1)
