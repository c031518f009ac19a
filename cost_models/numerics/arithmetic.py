"""The roundings that a plan puts its numbers through. Both the formula and the emulator read this description."""

from typing import NamedTuple

import numpy as np

from cost_models.families.common.case import Case
from cost_models.numerics.rounding import Values, converted, packed
from cost_models.plans.arrays import Figure
from cost_models.problem.releases import Release
from cost_models.problem.workload import Workload
from cost_models.vocabulary import DataFormat, Fidelity

WHOLE_FP32_RELOADS_SINCE = Release(0, 77, 0)  # tt-metal #50250, which 0.68.0's kernel lacks and 0.77.0's has


class Conversions(NamedTuple):
    """How A or B comes to the matrix unit."""

    uploaded: tuple[DataFormat, ...]  # each conversion on the host, in order
    typecast: DataFormat | None = None  # a conversion on the device, which the packer rounds
    is_transposed: bool = False  # it is stored turned, so a block float's exponents are shared the other way
    is_repacked: bool = False  # the kernel turns its tiles in DST, and packs them again

    def rounded(self, values: Values) -> Values:
        """`values` are laid out as they are multiplied."""
        values = self._turned(values)
        for data_format in self.uploaded:
            values = converted(values, data_format)
        values = self._turned(packed(values, self.typecast) if self.typecast else values)
        return packed(values, self.typecast or self.uploaded[-1]) if self.is_repacked else values

    def _turned(self, values: Values) -> Values:
        return np.swapaxes(values, -1, -2) if self.is_transposed else values


class Arithmetic(NamedTuple):
    """Plans that differ only in their grid and their out blocks have the same one, and so give the same bits."""

    a: Conversions
    b: Conversions
    fidelity: Fidelity
    fp32_acc: bool
    k_tiles: int
    k_splits: int  # parts of K that different cores sum
    k_block: int  # tiles that are summed in DST before the packer takes the sums
    packer_adds: bool  # to the partial sums in L1; otherwise each K block reloads them into DST
    partials: DataFormat
    reloads_last: bool  # the last K block is summed in DST on top of all the others, though the packer added those
    cuts_reloads: bool  # a reload goes through a source register, which holds no fp32
    has_last_pass: bool  # the finished sums go from the partials' buffer through DST once more
    has_bias: bool  # added in that pass, or else by a second op
    out: DataFormat

    @property
    def core_k_tiles(self) -> int:
        return -(-self.k_tiles // self.k_splits)

    @property
    def stores(self) -> tuple[DataFormat, ...]:
        """The finished sums are packed to each of these in turn. A bias is added before the last."""
        if self.has_last_pass:
            return self.partials, self.out
        return (self.out, self.out) if self.has_bias else (self.out,)

    def blocked(self, k_block: int, packer_adds: int, partial_tile_bytes: int) -> "Arithmetic":
        """This arithmetic with one plan's cells of `blocking_columns`."""
        partials = DataFormat.with_tile_bytes(partial_tile_bytes)
        return self._replace(k_block=int(k_block), packer_adds=bool(packer_adds), partials=partials)


def blocking_columns(case: Case) -> tuple[Figure, Figure, Figure]:
    """All in which the arithmetic of one batch's plans can differ."""
    flow = case.flow
    k_block = case.workload.k_tiles if flow.sums_stay_in_dst else case.plans.in0_block_w
    return k_block, flow.l1_accumulation, flow.partial_tile_bytes


def arithmetic_of(case: Case) -> Arithmetic:
    """The arithmetic of a single plan."""
    return unblocked_arithmetic(case).blocked(*blocking_columns(case))


def unblocked_arithmetic(case: Case) -> Arithmetic:
    """What all of a batch's plans have in common."""
    flow = case.flow
    release = case.board.ttnn_version
    plain = plain_arithmetic(case.workload, case.given)
    passes_through_dst = flow.fuses_bias or flow.copies_out
    return plain._replace(
        k_splits=case.plans.k_splits,
        reloads_last=not (passes_through_dst or flow.adds_to_the_end),
        cuts_reloads=plain.fp32_acc and release is not None and release < WHOLE_FP32_RELOADS_SINCE,
        has_last_pass=passes_through_dst or (flow.adds_to_the_end and plain.partials is not plain.out),
    )


def plain_arithmetic(workload: Workload, given: Workload) -> Arithmetic:
    """The arithmetic of summing all of K in DST.

    A weight is converted from its `given` format on the host, and once.
    """
    a = _operand(given.a_dtype, workload.a_dtype, is_weight=False)
    b = _operand(given.b_dtype, workload.b_dtype, is_weight=not workload.b_batched)
    return Arithmetic(
        a=a._replace(is_transposed=True, is_repacked=True) if workload.transpose_a else a,
        b=b._replace(is_transposed=True) if workload.transpose_b else b,
        fidelity=workload.fidelity,
        fp32_acc=workload.fp32_acc,
        k_tiles=workload.k_tiles,
        k_splits=1,
        k_block=workload.k_tiles,
        packer_adds=False,
        partials=DataFormat.FP32 if workload.fp32_acc else DataFormat.BF16,
        reloads_last=True,
        cuts_reloads=False,
        has_last_pass=False,
        has_bias=workload.bias,
        out=workload.out_dtype,
    )


def _operand(given: DataFormat, used: DataFormat, *, is_weight: bool) -> Conversions:
    if given is used:
        return Conversions((given,))
    return Conversions((given, used)) if is_weight else Conversions((given,), typecast=used)
