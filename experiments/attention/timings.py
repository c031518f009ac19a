"""The public timings of attention, as samples that the solver can fit."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from autotune.tables.attention import read_attention_case, read_decode_row
from autotune.tables.rows import read_timing
from cost_models.attention.call import Attention
from cost_models.attention.case import AttentionCase
from cost_models.attention.constants import AttentionConstants
from cost_models.attention.cycles import kernel_ns, mask_scaling_ns
from cost_models.attention.decode import DecodeAttention, DecodeWork, decode_kernel_ns, decode_work
from cost_models.attention.estimates import host_timed_ns
from cost_models.attention.evidence import sizes_of, traits_of
from cost_models.attention.work import AttentionWork, work_of
from cost_models.cycles.calibration import SHIPPED
from cost_models.cycles.pipeline import Timer
from cost_models.fitting.samples import Timed, numbers_in
from cost_models.plans.arrays import Floats
from cost_models.problem.hardware import Board
from cost_models.vocabulary import ChipName

HOST = SHIPPED.constants[ChipName.BLACKHOLE]  # every timing that counts its synchronisations is of that chip


@dataclass(frozen=True, kw_only=True)
class AttentionTiming(Timed):
    """A time of prefill attention, with its case, or of decode attention."""

    call: Attention | DecodeAttention
    board: Board
    case: AttentionCase | None
    group: str  # one call under several configs
    is_default: bool  # its chunks were not recorded

    @property
    def shape(self) -> tuple[str]:
        return (self.group,)

    @property
    def contest(self) -> object:
        return self.group

    @cached_property
    def work(self) -> AttentionWork | DecodeWork:
        if isinstance(self.call, DecodeAttention):
            return decode_work(self.call, self.board)
        assert self.case
        return work_of(self.case)

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        return numbers_in((self.work, self.timer))

    @property
    def traits(self) -> list[str]:
        return traits_of(self.call, self.board)

    @property
    def sizes(self) -> dict[str, Any]:
        return sizes_of(self.case) if self.case else {"head_dim": self.call.head_dim}

    @staticmethod
    def price(work: AttentionWork | DecodeWork, timer: Timer, constants: AttentionConstants) -> Floats:
        if isinstance(work, DecodeWork):
            return host_timed_ns(decode_kernel_ns(work, constants), timer, constants, HOST)
        device_ns = kernel_ns(work, constants) + timer.on_host * mask_scaling_ns(work, constants)
        return host_timed_ns(device_ns, timer, constants, HOST)


def read_timings(path: Path) -> list[AttentionTiming]:
    return [_timing(cells) for cells in pl.read_csv(path, infer_schema=False).iter_rows(named=True)]


def _timing(cells: dict[str, Any]) -> AttentionTiming:
    timing, calls_per_sync, duration_ns = read_timing(cells)
    assert duration_ns
    case = read_attention_case(cells) if cells["op"] == Attention.OP else None
    call, board = (case.workload, case.board) if case else read_decode_row(cells)[:2]
    return AttentionTiming(
        call=call,
        board=board,
        case=case,
        group=cells["group_id"],
        is_default=cells["k_chunk"] is None,
        source=cells["source_id"],
        duration_ns=duration_ns,
        timing=timing,
        calls_per_sync=calls_per_sync,
    )
