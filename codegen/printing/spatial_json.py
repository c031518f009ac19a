"""spatial.json: the workload, board and plan that a bundle was generated from, and its census."""

import json
from dataclasses import asdict, fields

from codegen.ir.program import Program
from codegen.log_lines import cfg_line
from cost_models.columns import cells_of, stored
from cost_models.errors import InputError
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import BOARD_OF_CHIP, Board
from cost_models.problem.workload import Workload
from cost_models.versions import FORMAT_VERSION, parse_stored
from cost_models.vocabulary import ChipName


def spatial_json(program: Program, *, program_hash: str) -> str:
    board = program.board
    figures = {column.name: stored(getattr(board, column.name)) for column in fields(board) if column.compare}
    document = {
        "format_version": FORMAT_VERSION,
        "name": program.name,
        "workload": cells_of(program.workload),
        "board": figures | {"chip": board.chip.name},
        "plan": cells_of(program.plan),
        "census": asdict(program.census),
        "program_hash": program_hash,
        "cfg_line": cfg_line(program.case),
    }
    return json.dumps(document, indent=2) + "\n"


def read_spatial(text: str) -> tuple[Workload, Board, Plan]:
    document = parse_stored(text, "spatial.json", remedy="emit the bundle again")
    try:
        figures = dict(document["board"])
        chip = BOARD_OF_CHIP[ChipName.parse(figures["chip"], "chip")].chip
        figures.update(chip=chip, name=str(figures["name"]), sources=())
        return Workload(**document["workload"]), Board(**figures), Plan(**document["plan"])
    except InputError:
        raise
    except (ValueError, TypeError, KeyError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"spatial.json is damaged ({cause}); emit the bundle again") from None
