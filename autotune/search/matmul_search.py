"""The search of one matmul's choices under the cost model."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from autotune.search.evaluators import ModelEvaluator
from autotune.search.loop import Progress, search
from autotune.search.matmul_space import MatmulSpace
from autotune.search.objective import Objective
from autotune.search.scoring import Trial
from autotune.search.settings import SearchSettings
from autotune.search.storage import open_storage
from autotune.search.studies import new_study
from autotune.tables.rows import board_cells
from cost_models.columns import cells_of
from cost_models.space.choices import Region
from cost_models.versions import FORMAT_VERSION, digest


@dataclass(frozen=True, kw_only=True)
class Searched:
    """The trials of one search, those of earlier runs included, and how much of its space they settle."""

    trials: tuple[Trial, ...] = ()
    choices: int = 0  # less those that turned out to hold no usable plan
    proven: bool = True  # no untried choice can win
    exhausted: bool = True  # nor change any plan that is shown beside the winner


def search_matmul(
    regions: Sequence[Region],
    objective: Objective,
    settings: SearchSettings,
    *,
    jobs: int = 1,
    storage: Path | str | None = None,
    progress: Progress | None = None,
    faster_than_ns: float = math.inf,
) -> Searched:
    """A study in `storage` goes on where it ended. It keeps only each trial's time, so its choices are scored again."""
    if not regions:
        return Searched()
    space = MatmulSpace(regions, objective, faster_than_ns=faster_than_ns)
    evaluate = ModelEvaluator(space.table, objective, jobs=jobs)
    with open_storage(storage) as opened:
        name = _study_name(regions[0], objective, settings)
        study = new_study(space, settings.sampler, seed=settings.seed, storage=opened, name=name)
        history = search(space, evaluate, study, None if settings.exhaustive else settings.budget, progress)
    numbers = list(dict.fromkeys(history.trials))
    list(evaluate.score([number for number in numbers if number not in evaluate.trials]))
    return Searched(
        trials=tuple(evaluate.trials[number] for number in numbers if evaluate.trials[number].picks),
        choices=len(space) - len(history.dropped),
        proven=history.is_proven,
        exhausted=history.is_exhausted,
    )


def _study_name(region: Region, objective: Objective, settings: SearchSettings) -> str:
    """The name of a search's study.

    It ends in a digest of all that decides a trial's time, so that the same search resumes and no other does.
    """
    given, board = region.given, region.board
    objective_cells = vars(objective) | {
        "calibration": objective.calibration.identity,
        "bound": asdict(objective.bound),
        "own_risks": sorted(objective.own_risks),
    }
    about = [FORMAT_VERSION, cells_of(given), board_cells(board), asdict(region.limits), objective_cells]
    return f"{given.shape} on {board.name}, {settings.sampler_name} seed {settings.seed} {digest(about)[:10]}"
