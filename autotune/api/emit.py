"""`emit`: a plan, as a ttnn config and a Tensix bundle."""

from dataclasses import replace
from pathlib import Path

from autotune.api.configs import Config, PlanSource, resolve_config
from autotune.api.emission import Emission, code_for
from autotune.results.calibration_files import load_calibration
from autotune.results.run_folder import RESULT_FILE, check_folder, publish
from autotune.tables.boards import load_board
from cost_models.cycles.calibration import Calibration
from cost_models.errors import InputError
from cost_models.legality.verdict import judge
from cost_models.numerics.advice import error_warnings
from cost_models.problem.hardware import DEFAULT_BOARD, Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Family


def emit(
    workload: Workload,
    plan: PlanSource = None,
    *,
    board: Board | Path | str = DEFAULT_BOARD,
    name: str | None = None,
    out: Path | str | None = None,
    calibration: Calibration | Path | str | None = None,
) -> Emission:
    """Generate the code for `plan` (by default, ttnn's own choice), and write it to `out` if that is given."""
    config = resolve_config(workload, load_board(board), plan)._replace(name=name)
    return emit_config(config, out=out, calibration=calibration)


def emit_config(
    config: Config, *, out: Path | str | None, calibration: Calibration | Path | str | None = None
) -> Emission:
    case = config.case
    if case.plan.family is not Family.MULTICORE:  # the code spells out even ttnn's own choice
        case = replace(case, is_default=False, core_grid=None)
    verdict = judge(case)
    if faults := (*verdict.broken, *verdict.hazards):
        causes = "; ".join(fault.message for fault in faults)
        raise InputError(f"this plan must not run: {causes}. `autotune explain` offers the nearest one that may")
    warnings = (*verdict.warnings, *error_warnings(case))
    emission = replace(
        code_for(case, load_calibration(calibration), name=config.name), notes=config.notes, warnings=warnings
    )
    if out is None:
        return emission
    check_folder(Path(out))
    if Path(out, RESULT_FILE).exists():
        raise InputError(f"{out} holds a run, whose code belongs to its own winner; give --out another folder")
    return replace(emission, earlier=publish(Path(out), emission.files))
