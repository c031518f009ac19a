"""A stage's loops and steps as the C++ statements of its kernel's main function."""

from collections.abc import Iterable, Iterator

from codegen.ir import steps
from codegen.ir.program import Stage, Tiling
from codegen.ir.steps import Dst, Math

_BUFFER_CALLS = {
    steps.Reserve: "cb_reserve_back",
    steps.Push: "cb_push_back",
    steps.Wait: "cb_wait_front",
    steps.Pop: "cb_pop_front",
}
_MATH_CALLS = {
    Math.MULTIPLY: "multiply(block, subblock, k_block);",
    Math.RELOAD: "reload(subblock);",
    Math.ADD_BIAS: "add_bias(subblock);",
    Math.ACTIVATE: "activate(subblock);",
    Math.TRANSPOSE: "transpose_run();",
}
_UNPACKED = {  # into SrcA and SrcB
    Math.MULTIPLY: "cb_b, cb_left",
    Math.RELOAD: "cb_partials, cb_left",
    Math.ADD_BIAS: "cb_partials, cb_bias",
    Math.TRANSPOSE: "cb_a, cb_left",
}
_PLAIN = {
    steps.Send: "send(args, block, k_block);",
    steps.Write: "write_subblock(args, block, subblock);",
    steps.Flush: "noc_async_writes_flushed();",
    steps.Drain: "noc_async_write_barrier();\nnoc_async_atomic_barrier();",
    steps.SignalReady: "signal_ready(args);",
    steps.SignalValid: "signal_valid(args);",
}


def main_body(stage: Stage, tiling: Tiling, *, run_tiles: int) -> str:
    printer = _Printer(tiling, run_tiles)
    out_block = [*printer.k_loop(stage), *printer.lines(stage.after_k)]
    if any(isinstance(step, steps.Read | steps.Send | steps.Write | Math) for step in stage.steps):
        out_block.insert(0, "const Block block = out_block(args, index);")
    loop = _scope("for (uint32_t index = 0; index < args.core_blocks * out_blocks; ++index)", out_block)
    return "\n".join(_indented([*printer.lines(stage.start), *loop, *printer.lines(stage.finish)]))


class _Printer:
    def __init__(self, tiling: Tiling, run_tiles: int, *, in_loop: bool = False) -> None:
        self.tiling, self.run_tiles = tiling, run_tiles
        if in_loop:
            a, out = {run_tiles: "run_tiles"}, {tiling.subblock_tiles: "subblock_tiles"}
        else:
            a, out = {tiling.tiles_of("a"): "a_block_tiles"}, {tiling.block_tiles: "block_tiles"}
        # A size is printed by the name that the kernel has for it, and otherwise as a number.
        self.names = {
            "a": a,
            "a_transposed": a,
            "b": {tiling.tiles_of("b"): "b_block_tiles"},
            "bias": {tiling.tiles_of("bias"): "block_columns"},
            "out": out,
            "partials": out,
            "subblock": {tiling.subblocks: "subblocks"},
            "run": {tiling.tiles_of("a") // run_tiles: "a_block_tiles / run_tiles"},
        }

    def k_loop(self, stage: Stage) -> Iterator[str]:
        first, middle, last = map(self.lines, (stage.first_k, stage.middle_k, stage.last_k))
        if stage.first_k == stage.middle_k == stage.last_k:
            yield from _scope("for (uint32_t k_block = 0; k_block < k_blocks; ++k_block)", last)
            return
        yield "uint32_t k_block = 0;"
        if self.tiling.k_blocks > 1:
            yield from ("", "// The first K block starts the sums.", *first)
        if self.tiling.k_blocks > 2:
            yield from ("", *_scope("for (k_block = 1; k_block < k_blocks - 1; ++k_block)", middle))
        if self.tiling.k_blocks > 1:
            yield from ("", "// The last one completes them.", "k_block = k_blocks - 1;")
        yield from last
        if stage.after_k:
            yield from ("", "// The finishing pass, from the sums to the output.")

    def lines(self, sequence: steps.Steps) -> Iterator[str]:
        for step in sequence:
            yield from self._loop(step) if isinstance(step, steps.Repeat) else self._statement(step).splitlines()

    def _loop(self, loop: steps.Repeat) -> Iterator[str]:
        head = ["const Block subblock = subblock_of(block, turn);"] if loop.unit == "subblock" else []
        count = self._size(loop.unit, loop.count)
        body = _Printer(self.tiling, self.run_tiles, in_loop=True).lines(loop.body)
        return _scope(f"for (uint32_t turn = 0; turn < {count}; ++turn)", [*head, *body])

    def _statement(self, step: steps.Step) -> str:
        match step:
            case steps.BufferStep(buffer, tiles):
                return f"{_BUFFER_CALLS[type(step)]}(cb_{buffer}, {self._size(buffer, tiles)});"
            case steps.Read(tensor):
                return "read_bias(args, block);" if tensor == "bias" else f"read_{tensor}(args, block, k_block);"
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
                store = "accumulate" if accumulate else "relu" if relu else "overwrite"
                return f"prepare_packer(cb_{buffer}, Store::{store});"
            case steps.Pack(buffer, tiles, in_place):
                size = self._size(buffer, tiles)
                guard = "" if buffer == "a_transposed" else "if (!is_empty(subblock)) "
                return f"{guard}pack(cb_{buffer}, {size}{f', turn * {size}' if in_place else ''});"
        return _PLAIN[type(step)]

    def _size(self, of: str, value: int) -> str:
        return self.names[of].get(value, str(value))


def _scope(head: str, body: Iterable[str]) -> Iterator[str]:
    yield from (f"{head} {{", *_indented(body), "}")


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (line and f"    {line}" for line in lines)
