from pathlib import Path
from typing import Any

import click

from autotune.cli.options import column_options, json_option
from autotune.results.ledger import DEFAULT_LEDGER
from autotune.tables import columns

ledger_option = click.option(
    "--ledger",
    type=click.Path(path_type=Path),
    default=DEFAULT_LEDGER,
    envvar="AUTOTUNE_LEDGER",
    metavar="FILE",
    help=f"The ledger ($AUTOTUNE_LEDGER, else {DEFAULT_LEDGER}).",
)


@click.group(short_help="Add, show and re-check the records of real runs.")
def command() -> None:
    """The append-only record of runs that passed. Each row is parsed from a log; `autotune verify` adds its own."""


@command.command()
@click.argument("log", type=click.Path(path_type=Path))
@click.option("--bundle", type=click.Path(path_type=Path), metavar="DIR", help="The program that ran, for its hash.")
@click.option("--command", "repeat", metavar="TEXT", help="The command that repeats the run.")
@click.option("--device", metavar="card|simulator", help="What executed it, if the log does not say.")
@column_options([columns.COLUMNS["chip"]], columns.WORKLOAD)
@ledger_option
@json_option
def add(
    log: Path,
    bundle: Path | None,
    repeat: str | None,
    device: str | None,
    cells: dict[str, Any],
    ledger: Path,
    as_json: bool,
) -> None:
    """Add the run in LOG, ours or LOGOS's, if it passed.

    Flags give what the log leaves open (LOGOS's do not print the shape). One that the log contradicts refuses the run.
    """
    from autotune.cli.output import print_json, show
    from autotune.results.ledger.logs import MAX_LOG_BYTES
    from autotune.results.ledger.records import record_run
    from autotune.support.files import read_text
    from autotune.views.blocks import Text

    text = read_text(log, max_bytes=MAX_LOG_BYTES)
    row = record_run(text, ledger=ledger, asked=cells | {"device": device}, bundle=bundle, command=repeat)
    if as_json:
        print_json(row)
    else:
        run = f"{row['shape']} (MxNxK) {row['strategy']} on a {row['chip']} {row['device']}"
        show([Text("path", f"Recorded {run} in {ledger}.")])


@command.command("show")
@ledger_option
@json_option
def list_rows(ledger: Path, as_json: bool) -> None:
    """List the rows. Times are compared only between runs of one workload with the same knobs."""
    from autotune.cli.output import print_json, show
    from autotune.results.ledger.records import read_ledger
    from autotune.views.screens.ledger import rows_screen

    rows = read_ledger(ledger)
    if as_json:
        print_json({"rows": rows.to_dicts()})
    else:
        show(rows_screen(rows))


@command.command()
@ledger_option
@json_option
def check(ledger: Path, as_json: bool) -> None:
    """Parse each row's excerpt again, and check its hash and its bundle's. Exit 1 if any row is wrong."""
    from autotune.cli.output import print_json, show
    from autotune.results.ledger.audit import check_ledger
    from autotune.views.screens.ledger import audit_screen

    checked = check_ledger(ledger)
    if as_json:
        print_json(checked.to_json())
    else:
        show(audit_screen(checked))
    click.get_current_context().exit(0 if checked.passed else 1)
