"""What joins a script's matmuls: the other ops, the tensors' lives, and which tensors are weights."""

from bisect import bisect_left
from collections import defaultdict
from pathlib import Path

from autotune.readers.capture.names import Stack
from autotune.readers.capture.recording import Op, Recording
from autotune.readers.links import Link, Links

# The element-wise ops that `tuned_matmuls.py` lets run in the layout of their operands.
ELEMENT_WISE = {"relu", "gelu", "silu", "sigmoid", "tanh", "exp", "neg", "add", "sub", "subtract", "mul", "multiply"}
PLACING_KEYWORDS = {"memory_config", "output_tensor", "sub_core_grids"}
# These ask where a tensor lies, and leave its values alone.
LOOKS = {"memory_config", "is_sharded"}


def tensor_name(number: int) -> str:
    return f"t{number}"


def links_of(recording: Recording, rows: list[int], stacks: list[Stack]) -> Links:
    """`rows` are the places, among the recording's ops, of those that are rows of the table; `stacks` are theirs."""
    ops, weights = recording.ops, _weights(recording, rows)
    operands = {number for place in rows for number in (*ops[place].reads, *ops[place].makes)}
    b_tensors = {call.b for place in rows if (call := ops[place].matmul)}
    lines = [(Path(frame.file).name, frame.line) for frame in recording.frames]
    links = [
        Link(
            op=_short_name(op),
            before_row=bisect_left(rows, place),
            reads=tuple(tensor_name(each) for each in op.reads if each not in weights or _short_name(op) not in LOOKS),
            makes=tuple(tensor_name(each) for each in op.makes if each not in weights),
            passes_layout=_passes_layout(op, recording),
        )
        for place in sorted(set(range(len(ops))) - set(rows))
        if (op := ops[place]).reads or b_tensors.intersection(op.makes)
    ]
    read = {number for op in ops for number in op.reads}
    kept = [number for op in ops if op.reads for number in op.makes if number not in read]
    links += [Link(op="kept", before_row=len(rows), reads=(tensor_name(number),)) for number in kept]
    ends = {number: recording.tensors[number].freed_before_op for number in operands | read | set(kept)}
    return Links(
        ops=tuple(link for link in links if link.reads or link.makes),
        freed_before_row={
            tensor_name(number): len(rows) if end is None else bisect_left(rows, end) for number, end in ends.items()
        },
        weight_copies=dict.fromkeys(map(tensor_name, sorted(weights)), 1),
        sites=tuple(tuple(lines[frame] for frame in stack) for stack in stacks),
        dram_used_bytes=recording.dram_used_bytes,
    )


def _short_name(op: Op) -> str:
    return op.name.rpartition(".")[2]


def _passes_layout(op: Op, recording: Recording) -> bool:
    tensors = {(tensor.shape, tensor.layout) for tensor in map(recording.tensors.__getitem__, (*op.reads, *op.makes))}
    return (
        op.name.removeprefix("ttnn.") in ELEMENT_WISE
        and not PLACING_KEYWORDS.intersection(op.keywords)
        and len(op.makes) == 1
        and len(tensors) == 1
        and tensors.pop()[1] == "tile"
    )


def _weights(recording: Recording, rows: list[int]) -> set[int]:
    """The B tensors that are loaded once, so that converting them costs a running model nothing.

    Not one that a matmul's result went into. Not one that serves a single call of a loop, in which it is made anew.
    """
    ops = recording.ops
    made_at = {number: place for place, op in enumerate(ops) for number in op.makes}
    last_read_at = {number: place for place, op in enumerate(ops) for number in op.reads}
    computed: set[int] = set()
    for op in ops:
        if op.multiplies or computed.intersection(op.reads):
            computed.update(op.makes)
    calls_of_b, calls_of_stack = defaultdict(list), defaultdict(list)
    for place in rows:
        if call := ops[place].matmul:
            calls_of_b[call.b].append(place)
            calls_of_stack[ops[place].stack].append(place)

    def is_made_for_one_call(number: int) -> bool:
        [place, *others], made = calls_of_b[number], made_at.get(number)
        if others or made is None or made < rows[0]:
            return False
        is_in_loop = calls_of_stack[ops[place].stack][0] < made
        return bool(ops[made].reads) or (is_in_loop and recording.tensors[number].freed_before_op is not None)

    def has_live_source(number: int) -> bool:
        """It may be a view of that source, which would lose its buffer when the weight is converted."""
        return number in made_at and any(last_read_at[each] > made_at[number] for each in ops[made_at[number]].reads)

    passing = {ops[places[0]].stack for number, places in calls_of_b.items() if is_made_for_one_call(number)}
    return {
        number
        for number, places in calls_of_b.items()
        if number not in computed and not has_live_source(number)
        if len(places) > 1 or ops[places[0]].stack not in passing
    }
