"""The predicted time of any device op, or else a bound on what it may take."""

import math
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from cost_models.attention.estimates import estimate_attention, estimate_decode
from cost_models.cycles.arithmetic import contending
from cost_models.cycles.calibration import Calibration
from cost_models.cycles.collectives import Collective, exchange_ns, exchange_of
from cost_models.cycles.constants import Constants
from cost_models.cycles.evidence import MOVE_WIDTH
from cost_models.cycles.passes import Pass
from cost_models.cycles.pipeline import device_ns
from cost_models.errors import InputError
from cost_models.ops.attention_ops import decode_call, is_plain_attention, prefill_case
from cost_models.ops.device_op import DeviceOp, OpTensor
from cost_models.ops.kernels import OpClass, is_decode_attention, kernel_named, runs_beside_others
from cost_models.ops.mesh_ops import collective_of
from cost_models.ops.rough_matmuls import rough_matmul_ns
from cost_models.ops.tile_ops import copy
from cost_models.ops.waste import Waste, waste_of
from cost_models.problem.hardware import Board
from cost_models.vocabulary import Fidelity

DEFAULT_CONTEXT_LEN = 2048

# How far a time may lie from its prediction, nine times in ten, as a logarithm
UNTIMED_KERNEL_WIDTH = 0.9
ROUGH_MATMUL_WIDTH = 0.7
COLLECTIVE_WIDTH = 0.25
WAITING_WIDTH = 0.7  # upwards, in a model: a collective's time includes the wait for the slowest chip

# An op that is not priced is taken to need at most so many times a copy of its tensors
UNKNOWN_OP_COPIES = 10
OWN_KERNEL_COPIES = 40  # a `generic_op` is written for speed where the work is heavy
LEAST_MATH_SHARE = 0.2  # of the peak rate, that a convolution is taken to reach


class OpPrice(NamedTuple):
    """One call of an op. If it is not priced, it takes from `low_ns` to `high_ns` all the same."""

    op_class: OpClass
    predicted_ns: float | None
    low_ns: float
    high_ns: float
    waste: Waste | None = None


@lru_cache(maxsize=8192)
def price_op(op: DeviceOp, board: Board, calibration: Calibration, context_len: int = DEFAULT_CONTEXT_LEN) -> OpPrice:
    """The price of an op, from its name, its tensors and its attributes alone."""
    kernel = kernel_named(op.short_name)
    constants = calibration.constants[board.chip.name]
    if runs_beside_others(op):
        return OpPrice(kernel.op_class, 0.0, 0.0, 0.0)
    if not (op.inputs or op.outputs):
        return OpPrice(kernel.op_class, None, 0.0, math.inf)
    if kernel.op_class is OpClass.ATTENTION:
        with suppress(InputError):  # its tensors are not those of any attention that we know
            return _attention_price(op, board, calibration, context_len)
    collective = collective_of(op)
    exchanging_ns = collective_ns(collective, board, constants) if collective else 0.0
    if kernel.op_class is OpClass.COLLECTIVE:
        return _spread(kernel.op_class, exchanging_ns, COLLECTIVE_WIDTH, above=WAITING_WIDTH)
    if kernel.op_class is OpClass.MATMUL and (multiplying_ns := rough_matmul_ns(op, board)):
        return _spread(kernel.op_class, float(contending(multiplying_ns, exchanging_ns)), ROUGH_MATMUL_WIDTH)
    if kernel.rule:
        work = kernel.rule(op, board)
        passing_ns = float(device_ns(work, constants))
        price = _spread(
            kernel.op_class, passing_ns + exchanging_ns, MOVE_WIDTH if kernel.is_timed else UNTIMED_KERNEL_WIDTH
        )
        return price._replace(waste=waste_of(op, work, _copy_ns(op.source, board, constants) / passing_ns, board))
    return OpPrice(kernel.op_class, None, 0.0, _bound_ns(op, kernel.op_class, board, constants))


def _attention_price(op: DeviceOp, board: Board, calibration: Calibration, context_len: int) -> OpPrice:
    if is_decode_attention(op):
        found = estimate_decode(decode_call(op, board, context_len), board, calibration)
    else:
        found = estimate_attention(prefill_case(op, board), calibration)
    if op.is_set("use_mla") or not (is_decode_attention(op) or is_plain_attention(op)):
        return _spread(OpClass.ATTENTION, found.predicted_ns, UNTIMED_KERNEL_WIDTH)
    return OpPrice(OpClass.ATTENTION, found.predicted_ns, found.low_ns, found.high_ns)


def work_of_op(op: DeviceOp, board: Board) -> Pass | None:
    """What a small op asks of the chip, for fitting. None for the other ops."""
    rule = kernel_named(op.short_name).rule
    return rule(op, board) if rule else None


def collective_ns(collective: Collective, board: Board, constants: Constants) -> float:
    return float(exchange_ns(exchange_of(collective, board), constants))


def _spread(op_class: OpClass, time_ns: float, width: float, *, above: float | None = None) -> OpPrice:
    return OpPrice(op_class, time_ns, time_ns * math.exp(-width), time_ns * math.exp(above or width))


def _copy_ns(tensor: OpTensor, board: Board, constants: Constants) -> float:
    """The time of copying that many bytes, in tiles, where the tensor lies."""
    tiles = math.ceil(tensor.bytes / tensor.tile_bytes)
    packed = OpTensor(shape=(tiles, 1, 1), dtype=tensor.dtype, memory=tensor.memory)
    return float(device_ns(copy(DeviceOp(name="Copy", inputs=(packed,)), board), constants))


def _bound_ns(op: DeviceOp, op_class: OpClass, board: Board, constants: Constants) -> float:
    """A generous guess, which serves only to tell whether the op may be a large part of a model."""
    copies = OWN_KERNEL_COPIES if op.short_name == "Generic" or op_class is OpClass.ATTENTION else UNKNOWN_OP_COPIES
    bound_ns = copies * max(_copy_ns(tensor, board, constants) for tensor in (*op.inputs, *op.outputs))
    if "Conv" in op.name and len(op.inputs) > 1:  # every row of the output meets the whole weight
        cycles = op.target.tile_rows * op.inputs[1].tiles * Fidelity.HIFI2.tile_product_cycles / board.grid.cores
        bound_ns += cycles / LEAST_MATH_SHARE * 1000 / board.clock_mhz
    return bound_ns
