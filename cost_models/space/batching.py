"""Scoring many small batches of plans in few calls, since a call costs as much as a few thousand plans."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from cost_models.cycles.calibration import Calibration
from cost_models.evaluation import score
from cost_models.families import case_of
from cost_models.plans.batch import Plans
from cost_models.plans.plan import SETTING_COLUMNS, SIZE_COLUMNS
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.space.choices import BATCH_PLANS

Label = TypeVar("Label")

_SMALL_BATCH_PLANS = 8000  # a larger one gains more from its scalar columns than from sharing a call
_JOINED = tuple(name for name in SIZE_COLUMNS if name != "in0_block_w")
_SETTINGS = ("family", *SETTING_COLUMNS)


def scored_together(
    batches: Iterable[tuple[Label, Workload, Plans]], board: Board, calibration: Calibration
) -> Iterator[tuple[Label, Plans, NDArray[np.float64]]]:
    """`score` of each batch from `Choice.plans`, under its label, in some fixed order."""
    waiting: dict[tuple[Workload, object], list[tuple[Label, Plans]]] = {}
    for label, workload, plans in batches:
        if plans.size > _SMALL_BATCH_PLANS or not workload.is_interleaved:  # shards are laid out for one grid at a time
            yield label, plans, score(case_of(workload, board, plans), calibration)
            continue
        key = workload, (np.asarray(plans.in0_block_w).tobytes(), *(getattr(plans, name) for name in _SETTINGS))
        waiting.setdefault(key, []).append((label, plans))
        if sum(plans.size for _, plans in waiting[key]) >= BATCH_PLANS:
            yield from _scored_as_one(waiting.pop(key), workload, board, calibration)
    for (workload, _), group in waiting.items():
        yield from _scored_as_one(group, workload, board, calibration)


def _scored_as_one(
    group: list[tuple[Label, Plans]], workload: Workload, board: Board, calibration: Calibration
) -> Iterator[tuple[Label, Plans, NDArray[np.float64]]]:
    ends = np.cumsum([plans.shape[1] for _, plans in group]).tolist()
    spans = list(map(slice, [0, *ends], ends))
    columns = np.empty((len(_JOINED), ends[-1]), dtype=np.int64)
    for (_, plans), span in zip(group, spans, strict=True):
        for column, name in zip(columns, _JOINED, strict=True):
            column[span] = getattr(plans, name)
    joined = replace(group[0][1], **dict(zip(_JOINED, columns, strict=True)))
    times = score(case_of(workload, board, joined), calibration).reshape(joined.shape)
    for (label, plans), span in zip(group, spans, strict=True):
        yield label, plans, times[:, span].ravel()
