from pathlib import Path
from typing import Any

import click

from autotune.cli.options import column_options, json_option
from autotune.cli.window_options import window_options
from autotune.tables import columns


@click.command(short_help="Refit the model to timings from your card.")
@click.argument("table", type=click.Path(path_type=Path))
@click.option(
    "--out", type=click.Path(path_type=Path), default="calibration.json", metavar="FILE", help="(calibration.json)"
)
@column_options(columns.DEVICE)
@window_options
@click.option("--calibration", type=click.Path(path_type=Path), metavar="FILE", help="Start from these constants.")
@click.option("--seed", type=int, default=0, metavar="N", help="Deals the shapes into folds (0).")
@json_option
def command(
    table: Path, out: Path, cells: dict[str, Any], window: Any, calibration: Path | None, seed: int, as_json: bool
) -> None:
    """Refit the model to the duration_ns column of TABLE (CSV, Parquet or a profiler's CSV).

    Constants that the timings say little about stay as they were. Give the result to any command as --calibration.
    """
    from autotune.api.calibrate import calibrate
    from autotune.cli.output import print_json, show
    from autotune.cli.progress import progress_bar
    from autotune.views.screens.calibrate import calibrate_screen

    with progress_bar("Fitting") as progress:
        calibrated = calibrate(
            table,
            out=out,
            board=cells.get("board"),
            defaults=cells,
            window=window,
            calibration=calibration,
            seed=seed,
            progress=progress,
        )
    if as_json:
        print_json(calibrated.to_json() | {"out": str(out)})
    else:
        show(calibrate_screen(calibrated, out))
