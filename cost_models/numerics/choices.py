"""The numerics that `--explore numerics` tries: those that may be faster or more accurate than all the rest."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from cost_models.numerics.arithmetic import plain_arithmetic
from cost_models.numerics.formula import moments_of
from cost_models.numerics.moments import Moments
from cost_models.problem.workload import Workload
from cost_models.vocabulary import DataFormat, Fidelity

WORTHWHILE = 0.98  # a slower setting must bring the error down to this share


def numerics_to_explore(workload: Workload, *, activations: bool = False) -> tuple[Workload, ...]:
    """The workload itself comes first. No tensor is widened, since that brings back none of its bits."""
    found = (
        each
        for a, b, out in product(*_formats(workload, activations))
        for each in _settings(replace(workload, a_dtype=a, b_dtype=b, out_dtype=out), workload)
    )
    return tuple(dict.fromkeys((workload, *found)))


def _formats(workload: Workload, activations: bool) -> tuple[list[DataFormat], ...]:
    """The formats to try for A, B and the output.

    The device converts an activation, and it cuts to bfp4 where the host would round.
    """
    narrowest = DataFormat.BFP8 if activations else DataFormat.FP32
    limits = narrowest, narrowest if workload.b_batched else DataFormat.BFP4, narrowest
    return tuple(
        [given, *(each for each in DataFormat if limit.tile_bytes <= each.tile_bytes < given.tile_bytes)]
        for given, limit in zip((workload.a_dtype, workload.b_dtype, workload.out_dtype), limits, strict=True)
    )


def _settings(workload: Workload, given: Workload) -> Iterator[Workload]:
    for fp32_acc in (False, True):
        least = float("inf")
        for fidelity in Fidelity:
            setting = replace(workload, fidelity=fidelity, fp32_acc=fp32_acc, packer_l1_acc=True)
            error = min(_errors(setting, given))
            if error > WORTHWHILE * least:
                continue
            least = error
            if fp32_acc and error > WORTHWHILE * max(_errors(replace(setting, fp32_acc=False), given)):
                continue
            yield setting
            if workload.out_dtype.is_block_float and not fp32_acc:  # the partial sums then take no L1 of their own
                yield replace(setting, packer_l1_acc=False)


def _errors(workload: Workload, given: Workload) -> list[float]:
    return [each.error for each in over_k_blocks(workload, given)]


def over_k_blocks(workload: Workload, given: Workload) -> list[Moments]:
    """What these numerics give with K blocks from one tile to all of K, and the packer adding."""
    plain = plain_arithmetic(workload, given)._replace(packer_adds=True)
    return [moments_of(plain._replace(k_block=2**power)) for power in range(workload.k_tiles.bit_length() + 1)]
