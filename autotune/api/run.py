"""`run`: tune one matmul, and store the answer with its code."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from optuna.samplers import BaseSampler

from autotune.api.emission import Emission, code_for
from autotune.api.samples import accuracy_on, sample_cells, within_bound_on
from autotune.model.picks import Job, Pick, PickRole
from autotune.readers.samples import SampleSource, read_samples
from autotune.results import result_tables
from autotune.results.calibration_files import load_calibration
from autotune.results.run_folder import RESULT_FILE, check_folder, publish
from autotune.search.advice import notes
from autotune.search.loop import Progress
from autotune.search.settings import SearchSettings
from autotune.search.tuning import Tuning, tune
from autotune.support.units import duration
from autotune.tables.boards import load_board
from autotune.tables.frames import frame_of, parquet_bytes
from autotune.tables.idle import idle_notes
from autotune.tables.timed import TimedPlan
from codegen.ttnn_calls.config import ttnn_module, ttnn_snippet
from codegen.ttnn_calls.mlir import mlir_attributes, why_no_mlir
from cost_models.columns import cells_of
from cost_models.cycles.calibration import Calibration
from cost_models.families.common.case import Case
from cost_models.numerics.samples import Accuracy
from cost_models.problem.hardware import DEFAULT_BOARD, Board
from cost_models.problem.releases import NEWEST
from cost_models.problem.workload import Workload
from cost_models.records import GemmResidency, GemmWorkload, OperandRow, operand_rows
from cost_models.vocabulary import DataFormat

EXAMPLE = Workload(m=2048, k=4096, n=14336, b_dtype=DataFormat.BFP8)
EXAMPLE_SOURCE = "Llama-3.1-8B's MLP up projection, for a prompt of 2,048 tokens"
SAMPLED_RUNNERS_UP = 2


@dataclass(frozen=True, kw_only=True)
class Result:
    """What `run` found. Every time in it is predicted."""

    name: str | None
    tuning: Tuning
    workload: GemmWorkload
    residency: GemmResidency
    operands: tuple[OperandRow, ...]
    emission: Emission
    notes: tuple[str, ...] = ()
    on_samples: Mapping[Case, Accuracy] = field(default_factory=dict)  # of the leading plans

    @property
    def best(self) -> pl.DataFrame:
        """The winner, as one table row."""
        return result_tables.winners_frame(
            {0: self.tuning.best}, {0: self.tuning.searched.proven}, self._stamp, name=self.name
        )

    @property
    def candidates(self) -> pl.DataFrame:
        """The winner, ttnn's default, the runners-up, each family's best, and the fronts against L1 and error."""
        return frame_of(list(result_tables.candidate_rows(0, self.tuning.best, self.tuning.picks, self._stamp)))

    @property
    def trials(self) -> pl.DataFrame:
        return result_tables.trials_frame({0: result_tables.trial_columns(self.tuning)}, self._stamp)

    @property
    def ttnn_snippet(self) -> str | None:
        """A complete ttnn call: the winner's or, where only the bundle can run that, the fastest that ttnn can."""
        chosen = self.tuning.best_for_ttnn
        return ttnn_snippet(chosen.case) if chosen else None

    @property
    def mlir(self) -> str:
        """The best plan that tt-mlir has a config for, as its attributes."""
        best = self.tuning.best
        chosen = next((each for each in self.tuning.family_bests if not why_no_mlir(each.case)), best)
        remark = f"// The best plan that tt-mlir can state, at a predicted {duration(chosen.total_ns)}.\n"
        return ("" if chosen is best else remark) + mlir_attributes(chosen.case)

    def to_json(self) -> dict[str, Any]:
        """The contents of result.json."""
        tuning = self.tuning
        return self._stamp | {
            "best": self._row(tuning.best),
            "default": self._row(tuning.default),
            "runners_up": [self._row(each) for each in tuning.having(PickRole.RUNNER_UP)],
            "family_bests": [self._row(each) for each in tuning.family_bests],
            "error_front": [self._row(each) for each in tuning.having(PickRole.ERROR_FRONT)],
            **{str(role): self._row(tuning.first(role)) for role in result_tables.SIDE_ROLES},
            "notes": list(self.notes),
            "workload": asdict(self.workload),
            "residency": asdict(self.residency),
            "operands": [asdict(row) for row in self.operands],
            **self.emission.to_json(),
            "ttnn_snippet": self.ttnn_snippet,
            "search": {
                "trials": len(tuning.searched.trials),
                "choices": tuning.searched.choices,
                "plans_scored": sum(trial.plans_scored for trial in tuning.searched.trials),
                "exhausted": tuning.searched.exhausted,
                "proven": tuning.searched.proven,
                **tuning.settings.to_json(),
            },
        }

    @property
    def _stamp(self) -> dict[str, Any]:
        return result_tables.stamp_of(self.tuning.calibration, self.tuning.settings.seed)

    def _row(self, pick: Pick | None) -> dict[str, Any] | None:
        if pick is None:
            return None
        on_samples = sample_cells(self.on_samples.get(self.tuning.evaluations[pick].case))
        return {"name": self.name, "count": 1} | result_tables.pick_row(pick) | on_samples


def run(
    workload: Workload = EXAMPLE,
    *,
    board: Board | Path | str = DEFAULT_BOARD,
    search: SearchSettings | None = None,
    sampler: BaseSampler | str | None = None,
    storage: Path | str | None = None,
    calibration: Calibration | Path | str | None = None,
    measured: Sequence[pl.DataFrame | Path | str] = (),
    a_sample: SampleSource | None = None,
    b_sample: SampleSource | None = None,
    jobs: int = 1,
    name: str | None = None,
    out: Path | str | None = None,
    progress: Progress | None = None,
) -> Result:
    """Tune `workload`, and store the result in `out` if that is given. The answer does not depend on `jobs`.

    Plans that `measured` (folders of `measure`, tables of timings, ledgers) has timed compete at their measured times.
    With samples of A or B, the error of the leading plans is emulated on those too, and must keep the user's bound.
    """
    if out is not None:
        check_folder(Path(out))
    settings = (search or SearchSettings()).with_sampler(sampler)
    board = load_board(board)
    calibration = load_calibration(calibration)
    if workload is EXAMPLE and not board.ttnn_version:
        board = board.with_overrides(ttnn_version=NEWEST)
    remarks = list(idle_notes(cells_of(workload), workload))
    samples = read_samples(workload, a_sample, b_sample)
    timed = timed_plans(measured, calibration, remarks.append)
    job = Job(workload=workload, board=board)
    tuned = partial(tune, job, calibration=calibration, timed=timed, storage=storage, jobs=jobs, progress=progress)
    tuning = within_bound_on(samples, tuned, settings) if samples else tuned(settings)
    remarks += [*notes(tuning), *(samples.notes if samples else ())]
    if measured and not tuning.timed_plans:
        remarks.append(f"None of the {len(timed):,} timings of --measured is of this workload, board and release.")
    leading = [tuning.best, tuning.default, *tuning.having(PickRole.RUNNER_UP)[:SAMPLED_RUNNERS_UP]]
    leading += tuning.having(PickRole.ERROR_FRONT) if settings.limits().frees_numerics else []
    best = tuning.evaluations[tuning.best]
    result = Result(
        name=name,
        tuning=tuning,
        workload=GemmWorkload.of(
            workload, source=EXAMPLE_SOURCE if workload == EXAMPLE else name or "given by the user"
        ),
        residency=GemmResidency.of(best),
        operands=operand_rows(best, calibration),
        emission=_emission(tuning, name),
        notes=tuple(remarks),
        on_samples=accuracy_on(samples, (tuning.evaluations[each] if each else None for each in leading)),
    )
    if out is None:
        return result
    return replace(result, emission=replace(result.emission, earlier=publish(Path(out), _files(result))))


def timed_plans(
    sources: Sequence[pl.DataFrame | Path | str], calibration: Calibration, notify: Callable[[str], None] | None = None
) -> tuple[TimedPlan, ...]:
    if not sources:
        return ()
    from autotune.tuning.measuring.timed import read_timed_plans  # which loads far more than a plain run needs

    return read_timed_plans(sources, calibration, notify)


def _emission(tuning: Tuning, name: str | None) -> Emission:
    emission = code_for(tuning.best.case, tuning.calibration, name=name)
    if emission.ttnn_config is None and (chosen := tuning.best_for_ttnn):
        label = f"{name or tuning.job.workload.shape}: the best plan that ttnn can run; the bundle holds the winner"
        return replace(emission, ttnn_config=ttnn_module(chosen.case, name=label))
    return emission


def _files(result: Result) -> dict[str, bytes]:
    return result.emission.files | {
        RESULT_FILE: f"{json.dumps(result.to_json(), indent=2, allow_nan=False)}\n".encode(),
        result_tables.BEST_FILE: parquet_bytes(result.best),
        result_tables.CANDIDATES_FILE: parquet_bytes(result.candidates),
        result_tables.TRIALS_FILE: parquet_bytes(result.trials),
    }
