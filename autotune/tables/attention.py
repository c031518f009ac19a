"""Rows that describe attention, for prefill or for decode."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, replace
from typing import Any, NamedTuple, TypeVar

from autotune.tables.cells import parse_cell, parse_cells
from autotune.tables.columns import ATTENTION, ATTENTION_PLAN
from autotune.tables.results import common_detail_cells, common_result_cells, estimate_cells
from autotune.tables.rows import board_cells, read_board, read_timing
from cost_models.attention.call import Attention, AttentionPlan
from cost_models.attention.case import AttentionCase
from cost_models.attention.decode import DecodeAttention, decode_work
from cost_models.attention.estimates import estimate_decode
from cost_models.attention.evaluation import AttentionEvaluation
from cost_models.columns import Column, cells_of, columns_of
from cost_models.cycles.calibration import Calibration
from cost_models.cycles.pipeline import Timer
from cost_models.errors import InputError
from cost_models.problem.hardware import Board

ATTENTION_ROW = (*ATTENTION, *ATTENTION_PLAN)
DECODE = columns_of(DecodeAttention)

Call = TypeVar("Call", Attention, DecodeAttention)


class AttentionRow(NamedTuple):
    """What a row of prefill attention says."""

    case: AttentionCase
    timer: Timer


class DecodeRow(NamedTuple):
    """What a row of decode attention says."""

    call: DecodeAttention
    board: Board
    timer: Timer


def _read_call(kind: type[Call], cells: Mapping[str, object]) -> Call:
    values = parse_cells(columns_of(kind), cells)
    if values.get("window") == 0:  # as ttnn takes it
        del values["window"]
    needed = [each.name for each in fields(kind) if each.default is MISSING]
    if missing := [name for name in needed if name not in values]:
        raise InputError(f"no value for {', '.join(missing)}; a row of {kind.OP} needs {', '.join(needed)}")
    return kind(**values)


def read_attention(cells: Mapping[str, object]) -> Attention:
    return _read_call(Attention, cells)


def read_attention_case(cells: Mapping[str, object]) -> AttentionCase:
    """A row with no cell of a plan is a call with no config. In any other, ttnn's defaults fill the gaps."""
    board, given = read_board(cells), parse_cells(ATTENTION_PLAN, cells)
    plan = replace(AttentionPlan.default(board), **given) if given else None
    return AttentionCase.of(read_attention(cells), board, plan)


def attention_cells(call: Attention) -> dict[str, Any]:
    return {"op": Attention.OP, **cells_of(call)}


def attention_case_cells(case: AttentionCase) -> dict[str, Any]:
    """Device, call and plan, for `read_attention_case` to read again."""
    return board_cells(case.board) | attention_cells(case.workload) | cells_of(case.plan)


def attention_pick_cells(evaluation: AttentionEvaluation, default: AttentionEvaluation | None) -> dict[str, Any]:
    """A whole row of a sweep's tables. A pick moves and converts no tensor."""
    untouched = {"move_times": [], "b_bytes_saved": 0} | dict.fromkeys(("moves", "a_bytes_moved", "b_bytes_moved"))
    results = common_result_cells(evaluation, default) | common_detail_cells(evaluation)
    return attention_case_cells(evaluation.case) | results | untouched


def read_attention_row(cells: Mapping[str, object]) -> AttentionRow:
    return AttentionRow(read_attention_case(cells), read_timing(cells).timer)


def attention_results(row: AttentionRow, calibration: Calibration) -> dict[str, Any]:
    evaluation = AttentionEvaluation(case=row.case, calibration=calibration, timer=row.timer)
    default = replace(evaluation, case=AttentionCase.of(row.case.workload, row.case.board))
    return cells_of(row.case.plan) | common_result_cells(evaluation, default if default.legal else None)


def read_decode_row(cells: Mapping[str, object]) -> DecodeRow:
    if (q_len := parse_cell(Column("q_len", int, ""), cells.get("q_len"))) not in (None, 1):
        raise InputError(f"q_len is {q_len}, but decode takes one token of each user; use op {Attention.OP}, or batch")
    return DecodeRow(_read_call(DecodeAttention, cells), read_board(cells), read_timing(cells).timer)


def decode_results(row: DecodeRow, calibration: Calibration) -> dict[str, Any]:
    cores = int(decode_work(row.call, row.board).cores)
    return estimate_cells(estimate_decode(row.call, row.board, calibration, row.timer)) | {"cores": cores}
