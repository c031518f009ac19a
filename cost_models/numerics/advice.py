"""The warning for settings that give a large error, with the cheapest changes that bring it down."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cost_models.columns import flag_of
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.numerics.arithmetic import blocking_columns
from cost_models.numerics.formula import error_sources, predicted_error
from cost_models.plans.arrays import uniform
from cost_models.plans.blocking import divisors
from cost_models.plans.conditions import Finding
from cost_models.plans.distinct import per_distinct
from cost_models.plans.workloads import single
from cost_models.vocabulary import ChipName, DataFormat, Fidelity

LARGE_ERROR = 0.03  # two or three times that of ttnn's default with bf16 or bfp8 tensors
REMEDY_SHARE = 0.8  # a remedy leaves at most this much of the error
MAX_REMEDIES = 3
MAIN_SHARE = 0.7  # a source is named if it is this large beside the largest

_TENSOR_FORMATS = ("out_dtype", "a_dtype", "b_dtype")
_NUMERICS = (*_TENSOR_FORMATS, "fidelity", "fp32_acc", "packer_l1_acc")
_WIDER = {DataFormat.BFP4: DataFormat.BFP8, DataFormat.BFP8: DataFormat.BF16}


def error_warnings(case: Case) -> tuple[Finding, ...]:
    """The warning of a large error. Numerics that a search chose within the user's bound get none."""
    is_chosen = any(getattr(case.workload, name) != getattr(case.given, name) for name in _NUMERICS)
    if is_chosen or uniform(predicted_error(case) < LARGE_ERROR):
        return ()
    deciding = case.workload.k_tiles, case.plans.in0_block_w, *blocking_columns(case)
    return (Finding("large_error", per_distinct(_advice, case, by=deciding)),)


def _advice(row: Case) -> str:
    case = replace(row, workload=single(row.workload), given=single(row.given))
    error = predicted_error(case)
    sources = error_sources(case)
    main = [name for name, size in sources.items() if size >= MAIN_SHARE * max(sources.values())]
    message = f"the predicted error is {percent(error)}, mostly from {' and '.join(main)}"
    for step, (words, left) in enumerate(_remedies(case)):
        message += f", and with {words} too, {percent(left)}" if step else f"; {words} would make it {percent(left)}"
    return message


def percent(error: Any) -> str:
    """An error to two figures."""
    return f"{error:.0%}" if error >= 0.0995 else f"{100 * error:#.2g}%"


def _remedies(case: Case) -> Iterator[tuple[str, float]]:
    """Changes that lessen the error, each on top of those before it, until the error is no longer large."""
    error = float(predicted_error(case))
    for _ in range(MAX_REMEDIES):
        tried = ((words, changed, float(predicted_error(changed))) for words, changed in _changes(case))
        if error < LARGE_ERROR or not (
            remedy := next((each for each in tried if each[2] <= REMEDY_SHARE * error), None)
        ):
            return
        words, case, error = remedy
        yield words, error


def _changes(case: Case) -> Iterator[tuple[str, Case]]:
    """Changes of the numerics, the cheapest first.

    They cost next to nothing, then some overlap, then cycles, then bytes of every transfer.
    """
    workload, board, plans = case.workload, case.board, case.plans

    def setting(**cells: Any) -> Case:
        return case_of(replace(workload, **cells), board, plans)

    if not workload.packer_l1_acc:
        yield "--packer-l1-acc", setting(packer_l1_acc=True)
    k_blocks = divisors(workload.k_tiles)
    errors = predicted_error(case_of(workload, board, replace(plans, in0_block_w=np.array(k_blocks))))
    best = k_blocks[np.argmin(errors)]
    yield f"an in0_block_w of {best}", case_of(workload, board, replace(plans, in0_block_w=best))
    if not workload.fp32_acc:
        caveat = " (which has an erratum on Wormhole)" if board.chip.name is ChipName.WORMHOLE else ""
        yield f"--fp32-acc{caveat}", setting(fp32_acc=True)
    if workload.fidelity is Fidelity.LOFI:
        yield f"--fidelity {Fidelity.HIFI2}", setting(fidelity=Fidelity.HIFI2)
    for name in _TENSOR_FORMATS:
        if wider := _WIDER.get(getattr(workload, name)):
            yield f"{flag_of(name)} {wider}", setting(**{name: wider})
