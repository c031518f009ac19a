from pathlib import Path
from typing import Any

import click

from autotune.cli.config_options import mlir_option
from autotune.cli.help import GroupedCommand
from autotune.cli.options import (
    calibration_option,
    column_options,
    json_option,
    measured_option,
    sample_options,
    search_options,
    storage_option,
)
from autotune.tables import columns
from cost_models.columns import cells_of
from cost_models.problem.releases import NEWEST


@click.command(cls=GroupedCommand, short_help="Tune one matmul, and generate its ttnn config and Tensix program.")
@column_options(columns.WORKLOAD, columns.DEVICE, columns.LABEL[:1])
@search_options
@storage_option
@measured_option
@sample_options
@click.option("--jobs", type=int, default=1, metavar="N", help="Processes that score trials (1).")
@calibration_option
@click.option(
    "--out", type=click.Path(path_type=Path), default="autotune-results", metavar="DIR", help="(autotune-results)"
)
@mlir_option
@json_option
def command(
    cells: dict[str, Any],
    settings: Any,
    jobs: int,
    calibration: Path | None,
    out: Path,
    mlir: bool,
    as_json: bool,
    **inputs: Any,
) -> None:
    """Tune one matmul, C[M, N] = A[M, K] @ B[K, N]. With no shape, it tunes an example from Llama-3.1-8B.

    Every time shown is predicted. An earlier result in --out is kept under earlier/.
    """
    from autotune.api.run import EXAMPLE, run
    from autotune.cli.output import print_json, show
    from autotune.cli.progress import progress_bar
    from autotune.tables.rows import read_row
    from autotune.views.screens.run import run_screen

    is_example = not cells.keys() & set("mkn")
    row = read_row(cells_of(EXAMPLE) | {"ttnn_version": NEWEST} | cells if is_example else cells)
    with progress_bar("Searching") as progress:
        result = run(
            row.workload,
            board=row.board,
            search=settings,
            calibration=calibration,
            jobs=jobs,
            name=row.name,
            out=out,
            progress=progress,
            **inputs,
        )
    if as_json:
        print_json(result.to_json() | ({"mlir": result.mlir} if mlir else {}))
    else:
        show(run_screen(result, out, is_example=is_example, with_mlir=mlir))
