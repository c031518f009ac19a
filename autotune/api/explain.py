"""`explain`: what the model says of one config."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from autotune.api.configs import Config, PlanSource, resolve_config
from autotune.api.samples import accuracy_on, sample_cells
from autotune.readers.samples import SampleSource, read_samples
from autotune.results.calibration_files import load_calibration
from autotune.search.advice import changes
from autotune.tables.boards import load_board
from autotune.tables.results import result_row
from codegen.ttnn_calls.mlir import mlir_attributes
from cost_models.cycles.calibration import Calibration
from cost_models.evaluation import Evaluation, evaluate, evaluate_default
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.numerics.formula import error_sources
from cost_models.numerics.samples import Accuracy
from cost_models.problem.hardware import DEFAULT_BOARD, Board
from cost_models.problem.workload import Workload
from cost_models.space.limits import Limits
from cost_models.space.nearest import nearest_usable
from cost_models.space.why_empty import remedies
from cost_models.versions import FORMAT_VERSION


@dataclass(frozen=True, kw_only=True)
class Explanation:
    config: Evaluation
    default: Evaluation | None
    nearest: Evaluation | None  # only for a config that is illegal or a hazard
    notes: tuple[str, ...] = ()
    on_samples: Mapping[Case, Accuracy] = field(default_factory=dict)

    @property
    def mlir(self) -> str:
        """The config in tt-mlir's form, or the nearest legal one if it must not run."""
        return mlir_attributes((self.nearest or self.config).case)

    def to_json(self) -> dict[str, Any]:
        config = self.config
        return {
            "format_version": FORMAT_VERSION,
            "config": result_row(config, self.default) | sample_cells(self.on_samples.get(config.case)),
            **asdict(config.verdict),
            "buffers": {name: {"tiles": tiles, "bytes": size} for name, (tiles, size) in config.buffers.items()},
            "tensor_bytes": config.tensor_bytes,
            "l1_needed_bytes": config.l1_bytes,
            "l1_free_bytes": config.board.l1_free_bytes,
            "cycles": dict(config.estimate.terms),
            "error_sources": error_sources(config.case),
            "layouts": {name: str(getattr(config.case.layouts, name)) for name in config.workload.tensors},
            "notes": list(self.notes),
            "nearest": result_row(self.nearest, self.default) if self.nearest else None,
        }


def explain(
    workload: Workload,
    plan: PlanSource = None,
    *,
    board: Board | Path | str = DEFAULT_BOARD,
    calibration: Calibration | Path | str | None = None,
    a_sample: SampleSource | None = None,
    b_sample: SampleSource | None = None,
) -> Explanation:
    """Judge `plan`: a Plan, plan columns, a pasted ttnn config or a cfg line. None explains ttnn's default."""
    config = resolve_config(workload, load_board(board), plan)
    return explain_config(config, calibration=calibration, a_sample=a_sample, b_sample=b_sample)


def explain_config(
    given: Config,
    *,
    calibration: Calibration | Path | str | None = None,
    a_sample: SampleSource | None = None,
    b_sample: SampleSource | None = None,
) -> Explanation:
    case = given.case
    calibration = load_calibration(calibration)
    samples = read_samples(case.workload, a_sample, b_sample)
    config = evaluate(case, calibration)
    default = evaluate_default(case.given, case.board, calibration)
    nearest = None
    notes = [*given.notes, *changes(config), *(samples.notes if samples else ())]
    if not config.usable and (plan := nearest_usable(case, calibration)):
        nearest = evaluate(case_of(case.workload, case.board, plan, case.given), calibration)
    elif not config.usable:
        ways = remedies(case.workload, case.board, Limits()) or ["free some L1"]
        notes.append(f"No config runs this workload as it is placed: {'; '.join(ways)}.")
    on_samples = accuracy_on(samples, (config, nearest, default))
    return Explanation(config=config, default=default, nearest=nearest, notes=tuple(notes), on_samples=on_samples)
