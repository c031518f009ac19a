"""`explain`: what the model says of one config."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from autotune.api.configs import PlanSource, resolve_plan
from autotune.search.tuning import evaluate_default
from autotune.store.calibration_files import load_calibration
from autotune.store.result_tables import result_row
from autotune.tables.boards import load_board
from cost_models.cycles.calibration import Calibration
from cost_models.evaluation import Evaluation, evaluate
from cost_models.families import case_of
from cost_models.problem.hardware import DEFAULT_BOARD, Board
from cost_models.problem.workload import Workload
from cost_models.space.nearest import nearest_usable
from cost_models.versions import FORMAT_VERSION


@dataclass(frozen=True, kw_only=True)
class Explanation:
    config: Evaluation
    default: Evaluation | None
    nearest: Evaluation | None  # only for a config that is illegal or a hazard

    def to_json(self) -> dict[str, Any]:
        config = self.config
        return {
            "format_version": FORMAT_VERSION,
            "config": result_row(config, self.default),
            **asdict(config.verdict),
            "buffers": {name: {"tiles": tiles, "bytes": size} for name, (tiles, size) in config.buffers.items()},
            "tensor_bytes": config.tensor_bytes,
            "l1_needed_bytes": config.l1_bytes,
            "l1_free_bytes": config.board.l1_free_bytes,
            "cycles": dict(config.estimate.terms),
            "nearest": result_row(self.nearest, self.default) if self.nearest else None,
        }


def explain(
    workload: Workload,
    plan: PlanSource = None,
    *,
    board: Board | Path | str = DEFAULT_BOARD,
    calibration: Calibration | Path | str | None = None,
) -> Explanation:
    """Judge `plan`: a Plan, plan columns, a pasted ttnn config or a cfg line. None explains ttnn's default."""
    board, calibration = load_board(board), load_calibration(calibration)
    config = evaluate(case_of(workload, board, resolve_plan(workload, board, plan)), calibration)
    nearest = None if config.usable else nearest_usable(config.case, calibration)
    return Explanation(
        config=config,
        default=evaluate_default(workload, board, calibration),
        nearest=evaluate(case_of(workload, board, nearest), calibration) if nearest else None,
    )
