from pathlib import Path
from typing import Any

import click

from autotune.cli.options import calibration_option, column_options, json_option
from autotune.cli.window_options import window_options
from autotune.tables import columns


@click.command(short_help="Add legality and a predicted time to every row of a table.")
@click.argument("table", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), required=True, metavar="FILE", help="A .csv or .parquet file.")
@column_options(columns.DEVICE)
@window_options
@calibration_option
@json_option
def command(
    table: Path, out: Path, cells: dict[str, Any], window: Any, calibration: Path | None, as_json: bool
) -> None:
    """Add the result columns to every row of TABLE (CSV, Parquet or a profiler's CSV), in order.

    A row with family auto, or with no plan, gets ttnn's default in its plan columns. A row with an op, a height and a
    width, and no m, k or n, is a move or an element-wise op, and gets its time. The device's flags serve the rows
    that leave those cells empty.
    """
    from autotune.api.predict import predict
    from autotune.cli.output import print_json, say, show
    from autotune.cli.progress import progress_bar
    from autotune.readers.inputs import load_listing, naming_cells
    from autotune.support.files import refuse_overwriting
    from autotune.tables.files import check_table_suffix, write_table
    from autotune.views.blocks import Text

    check_table_suffix(out)
    refuse_overwriting(out, table)
    cells |= naming_cells(cells.get("board"))
    listing = load_listing(table, cells=cells, window=window)
    for note in (*listing.notes, *(f"Left out {each.place}, {each.name}: {each.reason}" for each in listing.unusable)):
        say(note)
    with progress_bar("Predicting") as progress:
        frame = predict(listing, defaults=cells, calibration=calibration, progress=progress)
    write_table(frame, out)
    counts = {
        "rows": frame.height,
        "illegal": int((frame["legal"] == 0).sum()),
        "hazards": frame["hazard"].count(),
        "weak_evidence": int((frame["extrapolated"] == 1).sum()),
        "without_a_time": frame["predicted_ns"].null_count(),
    }
    if as_json:
        print_json(counts | {"out": str(out)})
    else:
        summary = (
            "{rows:,} rows predicted: {illegal:,} illegal, {hazards:,} hazards, {weak_evidence:,} with weak evidence, "
            "{without_a_time:,} without a time."
        )
        show([Text("path", f"{summary.format(**counts)} Written to {out}")])
