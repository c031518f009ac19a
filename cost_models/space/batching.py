"""Joining many small batches of plans into few cases, since a case costs as much as a few thousand plans."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from cost_models.families.common.case import Case
from cost_models.plans.arrays import scalar_if_uniform
from cost_models.plans.batch import Plans
from cost_models.plans.plan import SETTING_COLUMNS, SIZE_COLUMNS
from cost_models.plans.sharding import a_is_sharded
from cost_models.space.choice import BATCH_PLANS, Choice

Spans: TypeAlias = list[tuple[int, slice]]  # a choice's place in the list, and its part of a batch's second axis

_SMALL_BATCH_PLANS = 8000  # a larger one gains more from its scalar columns than from sharing a case
# Only `custom` plans differ in the depth of their buffers, and their model never branches on it
_JOINED = (*(name for name in SIZE_COLUMNS if name != "in0_block_w"), "buffer_depth")
_SHARED = tuple(name for name in SETTING_COLUMNS if name not in _JOINED)


def joined_cases(choices: Sequence[Choice]) -> Iterator[tuple[Case, Spans]]:
    """Every plan of the choices, which are for one given workload and board, in some fixed order."""
    waiting: dict[tuple[object, ...], list[tuple[int, Plans]]] = {}
    for place, choice in enumerate(choices):
        for plans in choice.plans():
            if plans.size > _SMALL_BATCH_PLANS:
                yield choice.case(plans), [(place, slice(0, plans.shape[1]))]
                continue
            settings = (getattr(plans, name) for name in _SHARED)
            a_layout = a_is_sharded(choice.workload) and choice.case(plans).a_layout  # which may follow the grid
            key = choice.workload, a_layout, plans.family, np.asarray(plans.in0_block_w).tobytes(), *settings
            waiting.setdefault(key, []).append((place, plans))
            if sum(plans.size for _, plans in waiting[key]) >= BATCH_PLANS:
                yield _joined(waiting.pop(key), choices)
    yield from (_joined(group, choices) for group in waiting.values())


def _joined(group: list[tuple[int, Plans]], choices: Sequence[Choice]) -> tuple[Case, Spans]:
    places, batches = zip(*group, strict=True)
    ends = np.cumsum([plans.shape[1] for plans in batches]).tolist()
    spans, joined = list(map(slice, [0, *ends], ends)), batches[0]
    if len(batches) > 1:
        columns = np.empty((len(_JOINED), ends[-1]), dtype=np.int64)
        for plans, span in zip(batches, spans, strict=True):
            for column, name in zip(columns, _JOINED, strict=True):
                column[span] = getattr(plans, name)
        cells: dict[str, Any] = dict(zip(_JOINED, columns, strict=True))
        cells["buffer_depth"] = scalar_if_uniform(cells["buffer_depth"])
        joined = replace(joined, **cells)
    return choices[places[0]].case(joined), list(zip(places, spans, strict=True))
