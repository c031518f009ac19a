"""spatial.json: the workload, board and plan that a bundle was generated from, and its census."""

import json
from dataclasses import asdict, fields
from typing import Any

from codegen.ir.program import Program
from codegen.log_lines import cfg_line
from cost_models.errors import InputError
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import BOARD_OF_CHIP, Board
from cost_models.problem.workload import Workload
from cost_models.versions import FORMAT_VERSION, check_format_version
from cost_models.vocabulary import ChipName, Grid


def spatial_json(program: Program, *, program_hash: str) -> str:
    board = program.board
    figures = {column.name: getattr(board, column.name) for column in fields(board) if column.compare}
    document = {
        "format_version": FORMAT_VERSION,
        "name": program.name,
        "workload": _cells(asdict(program.workload)),
        "board": _cells(figures | {"chip": board.chip.name}),
        "plan": _cells(asdict(program.plan)),
        "census": asdict(program.census),
        "program_hash": program_hash,
        "cfg_line": cfg_line(program.workload, board, program.plan),
    }
    return json.dumps(document, indent=2) + "\n"


def _cells(values: dict[str, Any]) -> dict[str, Any]:
    """As in tables: switches are 0 or 1, and grids are text."""
    spellings: dict[type, type] = {bool: int, Grid: str}
    return {name: spellings[type(cell)](cell) if type(cell) in spellings else cell for name, cell in values.items()}


def read_spatial(text: str) -> tuple[Workload, Board, Plan]:
    try:
        document = dict(json.loads(text))
        check_format_version(document.get("format_version"), "spatial.json")
        figures = dict(document["board"])
        chip = BOARD_OF_CHIP[ChipName.parse(figures["chip"], "chip")].chip
        figures.update(chip=chip, name=str(figures["name"]), sources=())
        return Workload(**document["workload"]), Board(**figures), Plan(**document["plan"])
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"spatial.json is damaged ({cause}); emit the bundle again") from None
