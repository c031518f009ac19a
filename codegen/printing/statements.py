"""A stage's loops and steps as the C++ statements of its kernel's main function."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy

from codegen.ir import steps
from codegen.ir.program import SUMS, CircularBuffer, Stage
from codegen.ir.steps import Dst, Math, StepCondition
from codegen.ir.tiling import Tiling

_BUFFER_CALLS = {
    steps.Reserve: "cb_reserve_back",
    steps.Push: "cb_push_back",
    steps.Wait: "cb_wait_front",
    steps.Pop: "cb_pop_front",
}
_MATH_CALLS = {
    Math.MULTIPLY: "multiply(args, block, subblock, k_block);",
    Math.RELOAD: "reload(subblock);",
    Math.ADD_BIAS: "add_bias(block, subblock);",
    Math.LOAD_INCOMING: "load_incoming(subblock);",
    Math.ACTIVATE: "activate(subblock);",
    Math.TRANSPOSE: "transpose_run();",
}
_UNPACKED = {  # into SrcA and SrcB
    Math.MULTIPLY: "cb_b, cb_left",
    Math.RELOAD: "cb_partials, cb_left",
    Math.ADD_BIAS: "cb_partials, cb_bias",
    Math.LOAD_INCOMING: "cb_incoming, cb_left",
    Math.TRANSPOSE: "cb_a, cb_left",
}
_PLAIN = {
    steps.Land: "noc_async_read_barrier_with_trid(transaction_of(k_block));",
    steps.Gather: "read_a(args, block, k_block);",
    steps.ClearPadding: "clear_k_padding(args, block, k_block);",
    steps.Write: "write_subblock(args, block, subblock);",
    steps.Flush: "noc_async_writes_flushed();",
    steps.Drain: "noc_async_write_barrier();\nnoc_async_atomic_barrier();",
}
_REMARKS = (  # on the first and the last K block, in compute and in a mover
    ("// The first K block starts the sums.", "// The last one completes them."),
    ("// Each K block is asked for while the one before it is on its way.", "// The last one has none after it."),
)
_PASSES = {
    Math.LOAD_INCOMING: "// The packer adds the sums of the later slices of K to this core's.",
    **dict.fromkeys((Math.RELOAD, Math.ADD_BIAS), "// The finishing pass, from the sums to the output."),
}
_CONDITIONS = {
    StepCondition.OWNS_BLOCK: "owns_block(args, block, k_block)",
    StepCondition.NEEDS_NEW_A: "index % a_uses == 0",
}


def main_body(stage: Stage, tiling: Tiling, *, run_tiles: int, shards: Mapping[str, CircularBuffer]) -> str:
    printer = _Printer(stage, tiling, run_tiles, shards)
    out_block = [*printer.k_loop(stage), *printer.lines(stage.after_k)]
    if any("(args, block" in line or "(block" in line for line in out_block):
        out_block.insert(0, "const Block block = out_block(args, index);")
    head = "for (uint32_t index = 0; index < args.core_blocks * out_blocks; ++index)"
    start = ["if (args.core_blocks == 0) return;", *printer.lines(stage.start)] if stage.start else []
    return "\n".join(_indented([*start, *(_scope(head, out_block) if out_block else ()), *printer.lines(stage.finish)]))


class _Printer:
    def __init__(self, stage: Stage, tiling: Tiling, run_tiles: int, shards: Mapping[str, CircularBuffer]) -> None:
        self.stage, self.tiling, self.run_tiles, self.shards = stage, tiling, run_tiles, shards
        self.in_loop = False

    @property
    def names(self) -> dict[str, dict[int, str]]:
        """A size is printed by the name that the kernel has for it, and otherwise as a number."""
        tiling = self.tiling
        if self.in_loop:
            a, out = {self.run_tiles: "run_tiles"}, {tiling.subblock_tiles: "subblock_tiles"}
        else:
            a, out = {tiling.tiles_of("a"): "a_block_tiles"}, {tiling.block_tiles: "block_tiles"}
        return {
            **dict.fromkeys(("a", "a_transposed"), a),
            **dict.fromkeys(("out", "partials", "incoming"), out),
            "b": {tiling.tiles_of("b"): "b_block_tiles", 2 * tiling.tiles_of("b"): "2 * b_block_tiles"},
            "bias": {tiling.tiles_of("bias"): "block_columns"},
            "subblock": {tiling.subblocks: "subblocks"},
            "run": {tiling.tiles_of("a") // self.run_tiles: "a_block_tiles / run_tiles"},
            **{name: {shard.tiles: f"{name}_shard_tiles"} for name, shard in self.shards.items() if name != "out"},
        }

    def k_loop(self, stage: Stage) -> Iterator[str]:
        first, middle, last = map(self.lines, (stage.first_k, stage.middle_k, stage.last_k))
        if stage.first_k == stage.middle_k == stage.last_k:
            yield from _scope("for (uint32_t k_block = 0; k_block < k_blocks; ++k_block)", last) if stage.last_k else ()
            return
        yield "uint32_t k_block = 0;"
        if self.tiling.k_blocks > 1:
            yield from ("", _REMARKS[bool(stage.operand)][0], *first)
        if self.tiling.k_blocks > 2:
            yield from ("", *_scope("for (k_block = 1; k_block < k_blocks - 1; ++k_block)", middle))
        if self.tiling.k_blocks > 1:
            yield from ("", _REMARKS[bool(stage.operand)][1], "k_block = k_blocks - 1;")
        yield from last

    def lines(self, sequence: steps.Steps) -> Iterator[str]:
        for step in sequence:
            if isinstance(step, steps.Repeat):
                yield from self._loop(step)
            elif isinstance(step, steps.When):
                yield from _scope(f"if ({_CONDITIONS[step.condition]})", self.lines(step.body))
            else:
                if sequence is self.stage.after_k and isinstance(step, steps.Prepare) and step.work in _PASSES:
                    yield from ("", _PASSES[step.work])
                yield from self._statement(step).splitlines()

    def _loop(self, loop: steps.Repeat) -> Iterator[str]:
        inner = copy(self)
        inner.in_loop = True
        body = list(inner.lines(loop.body))
        if any("subblock)" in line or "subblock," in line for line in body):
            body.insert(0, "const Block subblock = subblock_of(block, turn);")
        return _scope(f"for (uint32_t turn = 0; turn < {self._size(loop.unit, loop.count)}; ++turn)", body)

    def _statement(self, step: steps.Step) -> str:
        match step:
            case steps.BufferStep(buffer, tiles):
                return f"{_BUFFER_CALLS[type(step)]}(cb_{buffer}, {self._size(buffer, tiles)});"
            case steps.Read(tensor):
                return "read_bias(args, block);" if tensor == "bias" else f"read_{tensor}(args, block, k_block);"
            case steps.Request(ahead):
                return f"request_b(args, block, {'k_block + 1' if ahead else 'k_block'}, index);"
            case steps.Adopt(tensor):
                return f"adopt_{tensor}();"
            case steps.Send(operand):
                return f"send_{operand}({self._sent(operand)});"
            case steps.SignalReady(operand):
                in_turn = operand != SUMS and self.stage.takes_turns
                return f"signal_{operand}_ready({'args, block, k_block' if in_turn else 'args'});"
            case steps.SignalValid(operand):
                return f"signal_{operand}_valid(args);"
            case steps.Await(semaphore, value):
                return f"noc_semaphore_wait(semaphore({semaphore}), {value});"
            case steps.Reset(semaphore):
                return f"noc_semaphore_set(semaphore({semaphore}), 0);"
            case Dst():
                return f"tile_regs_{step.name.lower()}();"
            case Math():
                return _MATH_CALLS[step]
            case steps.Prepare(work, after):
                return f"prepare_{work.name.lower()}({_UNPACKED[after]});"
            case steps.PreparePacker(buffer, accumulate, relu):
                store = "relu" if relu else "overwrite"
                return f"prepare_packer(cb_{buffer}, Store::{'accumulate' if accumulate else store});"
            case steps.Pack(buffer, tiles, in_place):
                size = self._size(buffer, tiles)
                guard = "" if buffer == "a_transposed" else "if (!is_empty(subblock)) "
                return f"{guard}pack(cb_{buffer}, {size}{f', turn * {size}' if in_place else ''});"
        return _PLAIN[type(step)]

    def _sent(self, operand: str) -> str:
        if operand == SUMS:
            return "args, turn"
        if operand in self.shards:
            return "args"
        return "args, block, k_block, index" if self.stage.takes_turns else "args, block, k_block"

    def _size(self, of: str, value: int) -> str:
        return self.names[of].get(value, str(value))


def _scope(head: str, body: Iterable[str]) -> Iterator[str]:
    yield from (f"{head} {{", *_indented(body), "}")


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (line and f"    {line}" for line in lines)
