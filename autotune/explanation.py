"""`explain`: what the model says of one config."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from autotune.calibration import load_calibration
from autotune.configs import PlanSource, resolve_plan
from autotune.hardware import load_board
from autotune.results import result_row
from autotune.tuning import evaluate_default
from cost_models.calibration import Calibration
from cost_models.evaluation import Evaluation, evaluate
from cost_models.formats import FORMAT_VERSION
from cost_models.hardware import DEFAULT_BOARD, Board
from cost_models.nearest import nearest_usable
from cost_models.workload import Workload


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
    config = evaluate(workload, board, resolve_plan(workload, board, plan), calibration)
    nearest = None if config.usable else nearest_usable(workload, board, config.plan, calibration)
    return Explanation(
        config=config,
        default=evaluate_default(workload, board, calibration),
        nearest=evaluate(workload, board, nearest, calibration) if nearest else None,
    )
