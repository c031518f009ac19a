import click

from autotune.cli.options import json_option


@click.command(short_help="List the known boards, and where their figures are from.")
@click.argument("names", nargs=-1, metavar="[BOARD]...")
@json_option
def command(names: tuple[str, ...], as_json: bool) -> None:
    """List the known boards. Name boards or .toml files to see the source of each figure."""

    from autotune.cli.output import print_json, show
    from autotune.tables.boards import boards
    from autotune.views.screens.boards import boards_screen

    frame = boards(*names)
    if as_json:
        print_json({"boards": frame.to_dicts()})
    else:
        show(boards_screen(frame, with_sources=bool(names)))
