from pathlib import Path
from typing import Any

import click

from autotune.cli.commands.ledger import ledger_option
from autotune.cli.commands.verify import simulator_option
from autotune.cli.help import GroupedCommand
from autotune.cli.options import calibration_option, column_options, device_search_options, json_option
from autotune.cli.signals import treat_sigterm_as_interrupt
from autotune.devices.bench.settings import MAX_DEFAULT_BUDGET, TRIALS_PER_WORKLOAD, DeviceSettings
from autotune.tables import columns
from cost_models.columns import flag_of
from cost_models.errors import InputError
from cost_models.vocabulary import DeviceKind

_BUDGET_HELP = (
    f"Trials in all ({TRIALS_PER_WORKLOAD} a workload, up to {MAX_DEFAULT_BUDGET}); with --replay, for each group."
)
DEFAULT_FOLDER = Path("autotune-measured")


@click.command(cls=GroupedCommand, short_help="Tune with a card in the loop, or with recorded timings.")
@click.argument("result", required=False, type=click.Path(path_type=Path))
@click.option("--python", metavar="PATH", help="The Python that has your own ttnn.")
@click.option("--device", "kind", metavar="|".join(DeviceKind), help="The simulator and the mock give no times.")
@simulator_option
@click.option("--device-id", type=int, metavar="N", help="The chip to open (0).")
@click.option("--replay", type=click.Path(path_type=Path), metavar="TABLE", help="Answer from recorded timings.")
@click.option("--budget", type=int, metavar="N", help=_BUDGET_HELP)
@click.option(
    "--timeout", "timeout_s", type=float, metavar="SECONDS", help=f"For a trial ({DeviceSettings.timeout_s})."
)
@click.option("--repeats", type=int, metavar="N", help=f"Timed runs of a config's trace ({DeviceSettings.repeats}).")
@click.option("--reset-command", metavar="TEXT", help="Run after a hang or a crash. Without it, no card is reset.")
@click.option("--storage", metavar="FILE|URL", help="Optuna's journal or database (study.journal in --out).")
@click.option("--out", type=click.Path(path_type=Path), help=f"A folder ({DEFAULT_FOLDER}); with --replay, a table.")
@device_search_options
@column_options(columns.WORKLOAD, columns.DEVICE, columns.LABEL[:1])
@calibration_option
@ledger_option
@json_option
def command(
    result: Path | None,
    cells: dict[str, Any],
    settings: Any,
    replay: Path | None,
    budget: int | None,
    storage: str | None,
    out: Path | None,
    calibration: Path | None,
    ledger: Path,
    as_json: bool,
    **flags: Any,
) -> None:
    """Time a few configs of one matmul, or of the RESULT folder of a run or sweep, and keep the fastest.

    After the model's first pick and ttnn's default, each config is chosen by the model as corrected by the timings so
    far. The same command resumes, and several cards can share one --storage.
    """
    from autotune.api.measure import measure
    from autotune.cli.output import print_json, show
    from autotune.cli.progress import progress_bar
    from autotune.views.screens.measure import measure_screen

    treat_sigterm_as_interrupt()
    given = {name: value for name, value in flags.items() if value is not None}
    with progress_bar("Searching" if replay else "Measuring") as progress:
        measurement = measure(
            **_source(result, replay, cells),
            device=DeviceSettings(**given) if given else None,
            replay=replay,
            budget=budget,
            search=settings,
            calibration=calibration,
            storage=storage,
            out=out or (None if replay else DEFAULT_FOLDER),
            ledger=ledger,
            progress=progress,
        )
    if as_json:
        print_json(measurement.to_json())
    else:
        show(measure_screen(measurement, ledger))
    click.get_current_context().exit(0 if measurement.passed else 1)


def _source(result: Path | None, replay: Path | None, cells: dict[str, Any]) -> dict[str, Any]:
    from autotune.tables.rows import read_row

    if cells and not (result or replay):
        row = read_row(cells)
        return {"source": row.workload, "board": row.board, "name": row.name}
    if extra := [name for name in cells if name != "board"]:
        raise InputError(f"{result or replay} already says what to measure; drop {flag_of(extra[0])}")
    return {"source": result, "board": cells.get("board")}
