from pathlib import Path

import click

from autotune.cli.options import json_option


@click.command(short_help="Compare configs, or runs with each other, and see where a model's time goes.")
@click.argument("folders", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="DIR...")
@click.option("--workload", metavar="NAME|N", help="Show this one's configs: a layer's name, or a number from 1.")
@click.option("--top", type=int, metavar="N", help="Rows of each list (15), or runners-up of a workload (2).")
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE", help="A .html, .md, .csv or .parquet file.")
@json_option
def command(folders: tuple[Path, ...], workload: str | None, top: int | None, out: Path | None, as_json: bool) -> None:
    """Report on the --out folders of `autotune run` and `autotune sweep`.

    One workload shows its top configs side by side, and a sweep its totals and where the time goes. More folders are
    held against the first. A .html file is one page with charts, which works offline.
    """
    from autotune.api.report import report
    from autotune.cli.output import print_json, show
    from autotune.views.blocks import Text

    result = report(*folders, workload=workload, top=top, out=out)
    if as_json:
        print_json(result.to_json() | {"out": out and str(out)})
    else:
        show([*result.blocks, Text("path", f"Written to {out}")] if out else result.blocks)
