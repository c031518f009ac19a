"""A plan as Python to paste or import: the call, between the moves that lead from and to the user's own tensors."""

import textwrap
from typing import NamedTuple

from codegen.ttnn_calls.call import DTYPES as DTYPES
from codegen.ttnn_calls.call import TtnnCall, variant_keywords
from codegen.ttnn_calls.call import ttnn_call as ttnn_call
from codegen.ttnn_calls.memory import DRAM_CONFIG, memory_config
from codegen.ttnn_calls.python_source import INDENT, call
from codegen.ttnn_calls.spellings import VARIANT_OPS
from cost_models.families.common.case import Case
from cost_models.plans.arrays import ceil_div
from cost_models.plans.layouts import Layout, Move
from cost_models.problem.hardware import Board
from cost_models.problem.releases import before
from cost_models.vocabulary import DataFormat, Family, Memory

_TITLES = {"a": "A", "b": "B", "bias": "the bias"}


class _Steps(NamedTuple):
    configs: dict[str, str]  # by the name of their constant
    once: list[str]  # statements that convert the weights, and do nothing to converted ones
    each_call: list[str]  # statements that leave the result in `out`


def ttnn_snippet(case: Case) -> str:
    """Statements that multiply the tensors `a`, `b` and `bias`, as the user has them, into `out`.

    For a variant, whose other tensors a table does not describe, they only make its config.
    """
    if variant := case.workload.variant:
        advice = f"# Pass this to {VARIANT_OPS[variant]}, and leave its other arguments as they are."
        return "\n".join([advice, *(f"{name} = {value}" for name, value in variant_keywords(case).items()), ""])
    steps = _steps(case, ttnn_call(case))
    constants = [f"{name} = {config}" for name, config in steps.configs.items()]
    once = [f"# Once, when the weights are loaded: {_conversions(case)}", *steps.once, "# At each call"]
    return "\n".join([*constants, *(once if steps.once else ()), *steps.each_call]) + "\n"


def ttnn_module(case: Case, *, name: str) -> str:
    """The text of ttnn_config.py: the memory configs that the plan wants, and a function that makes the call."""
    if variant := case.workload.variant:
        title = f'"""The config of a {case.workload.shape} {variant} (MxKxN)."""'
        return f"{title}\n\nimport ttnn\n\nNAME = {name!a}\n\n{ttnn_snippet(case)}"
    workload = case.workload
    board = case.board
    described = ttnn_call(case)
    steps = _steps(case, described)
    inputs = [name for name in workload.tensors if name != "out"]
    device = f"a {board.chip.name} with {board.grid} cores"
    lines = [
        f'"""A {workload.shape} matmul (MxKxN) by {case.plan.family}, for {device}."""',
        "",
        "import ttnn",
        "",
        f"NAME = {name!a}",
        "",
    ]
    for tensor in inputs:
        shape, dtype, config = (getattr(described, f"{tensor}_{part}") for part in ("shape", "dtype", "memory_config"))
        lines += [f"# {tensor}: shape {shape}, {dtype}, tiled", f"{_constant(tensor)} = {config}"]
    if out_config := steps.configs.get(_constant("out")):
        lines += ["# the output, as it was declared", f"{_constant('out')} = {out_config}"]
    body, weights = [*steps.each_call, "return out"], ", ".join(inputs[1:])
    if steps.once:
        purpose = f'"""Call this once, when the weights are loaded: {_conversions(case)}."""'
        lines += _function(f"convert_weights({weights})", [purpose, *steps.once, f"return {weights}"])
        body.insert(0, f"{weights} = convert_weights({weights})  # free once they are converted")
    return "\n".join([*lines, *_function(f"matmul({', '.join(inputs)})", body), ""])


def _function(signature: str, body: list[str]) -> list[str]:
    return ["", "", f"def {signature}:", textwrap.indent("\n".join(body), INDENT)]


def _constant(tensor: str) -> str:
    return f"{tensor.upper()}_MEMORY_CONFIG"


def _steps(case: Case, described: TtnnCall) -> _Steps:
    steps = _Steps({}, [], [])
    operands = {name: name for name in case.workload.tensors}
    moves = {move.tensor.name: move for move in (*_placings(case), *case.moves)}
    for name, move in moves.items():
        steps.configs[_constant(name)] = memory_config(move.target)
        if move.once:
            steps.once.extend(_converted(move, case.board))
        elif name != "out":
            operands[name] = f"{name}_moved"
            steps.each_call.extend(_moved(move, case.board, operands[name]))
    steps.each_call.extend(_product(case, described, operands))
    copies = [operand for name, operand in operands.items() if operand != name]
    steps.each_call.extend(f"ttnn.deallocate({copy}, force=False)  # unless it is the original" for copy in copies)
    if "out" in moves:
        steps.each_call.extend(_moved(moves["out"], case.board, "out"))
    used = "\n".join([*steps.once, *steps.each_call])
    return steps._replace(configs={name: config for name, config in steps.configs.items() if name in used})


def _placings(case: Case) -> list[Move]:
    """Where the user did not say which cores hold the shards, the plan assumed it. A tensor that lies so stays.

    ttnn does not check this: on other cores than the config counts on, it multiplies wrong data.
    """
    layouts: dict[str, Layout] = case.layouts._asdict()
    weight = None if case.given.b_batched else "b"
    return [
        Move(tensor=tensor, source=layouts[name], target=layouts[name], dtype=tensor.dtype, once=name == weight)
        for name, tensor in case.given.tensors.items()
        if name != "out" and tensor.memory.is_sharded and not tensor.shard_grid
        if name == weight or tensor.memory.in_l1
    ]


def _conversions(case: Case) -> str:
    changes = [
        f"{_TITLES[move.tensor.name]} becomes {move.dtype}"
        if move.dtype is not move.tensor.dtype
        else f"{_TITLES[move.tensor.name]} goes to {move.target.memory}"
        for move in case.moves
        if move.once
    ]
    return ", and ".join(changes) or "B takes the shards that the plan needs"


def _converted(move: Move, board: Board) -> list[str]:
    """A weight's format changes on the host, which rounds where the device would truncate."""
    name = move.tensor.name
    if move.dtype is move.tensor.dtype:
        return [f"if {name}.memory_config() != {_constant(name)}:", f"{INDENT}{name} = {_placed(move, board, name)}"]
    dtype = DTYPES[move.dtype]
    return [
        f"if {name}.dtype != {dtype} or {name}.memory_config() != {_constant(name)}:",
        f"{INDENT}rounded = ttnn.to_dtype(ttnn.from_device({name}), {dtype})",
        f"{INDENT}{name} = ttnn.to_device(rounded, {name}.device(), memory_config={_constant(name)})",
    ]


def _moved(move: Move, board: Board, result: str) -> list[str]:
    name = move.tensor.name
    if move.dtype is move.tensor.dtype:
        return [f"{result} = {_placed(move, board, name)}"]
    cast = [f"{result} = ttnn.typecast({name}, {DTYPES[move.dtype]})"]
    return [*cast, f"{result} = {_placed(move, board, result)}"] if move.source.differs_from(move.target) else cast


def _placed(move: Move, board: Board, tensor: str) -> str:
    """Older releases cannot move DRAM shards on the device, and newer ones need room in L1 for it."""
    config = _constant(move.tensor.name)
    if Memory.DRAM_WIDTH_SHARDED in (move.source.memory, move.target.memory):
        return f"ttnn.to_device(ttnn.from_device({tensor}), {tensor}.device(), memory_config={config})"
    if board.may_run(before("0.69.0")) and _reshards_to_spare_cores(move):  # those releases cannot in one step
        tensor = f"ttnn.to_memory_config({tensor}, {DRAM_CONFIG})"
    return f"ttnn.to_memory_config({tensor}, {config})"


def _reshards_to_spare_cores(move: Move) -> bool:
    target, tensor = move.target, move.tensor
    if target.memory is not Memory.L1_BLOCK_SHARDED or not move.source.memory.is_sharded or move.source == target:
        return False
    return bool(ceil_div(tensor.rows, target.height) * ceil_div(tensor.columns, target.width) < target.cores)


def _product(case: Case, described: TtnnCall, operands: dict[str, str]) -> list[str]:
    keywords = dict(described.keywords)
    factors = [operands["a"], operands["b"]]
    remarks = []
    if case.plan.family is Family.MULTICORE:
        remarks = ["# ttnn has no Python config for its multicore fallback, so this leaves the choice to ttnn"]
    if not (case.workload.b_batched and "bias" in case.second_ops):
        bias = {described.bias_keyword: operands["bias"]} if described.bias_keyword else {}
        return [*remarks, "out = " + call(described.op, factors, bias | keywords)]
    # What ttnn.linear does within, on the releases where it takes a bias with a batched B at all
    activation, added = keywords.pop("activation", None), operands["bias"]
    if case.workload.bias_dtype is DataFormat.BFP4:  # the oldest releases cannot add that; bf16 holds it exactly
        added = f"ttnn.typecast({added}, ttnn.bfloat16)"
    return [
        *remarks,
        "out = " + call("ttnn.matmul", factors, keywords),
        f"out = ttnn.add(out, {added}, memory_config=out.memory_config())",
        *([f"out = ttnn.unary_chain(out, [{activation}])"] if activation else []),
    ]
