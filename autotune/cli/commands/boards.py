import click

from autotune.cli.options import json_option


@click.command(short_help="List the known boards, and where their figures are from.")
@click.argument("names", nargs=-1, metavar="[BOARD]...")
@json_option
def command(names: tuple[str, ...], as_json: bool) -> None:
    """List the known boards. Name boards or .toml files to see the source of each figure."""

    from autotune.cli.output import console, plain_table, print_json
    from autotune.support.text import printable
    from autotune.tables.boards import boards

    frame = boards(*names)
    if as_json:
        print_json({"boards": frame.to_dicts()})
        return
    figures = frame.drop("sources", "l1_reserved_bytes")
    table = plain_table(*(name.replace("_", "\n", 1) for name in figures.columns))
    for row in figures.iter_rows():
        table.add_row(*(f"{cell:,.10g}" if isinstance(cell, int | float) else printable(cell) for cell in row))
    console().print(table)
    for name, sources in frame.select("name", "sources").iter_rows() if names else ():
        for figure, source in sources.items():
            console().print(printable(f"{name} {figure}: {source}"))
    if not names:
        console().print("\nEach is one chip. `autotune boards n150` gives the source of each figure.")
