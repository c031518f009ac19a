"""A program's circular buffers: those that the cost model counts, and the shards that serve as buffers."""

from dataclasses import replace

from codegen.ir.program import OPERANDS, CircularBuffer, Program
from cost_models.legality.residency import room_for_buffers
from cost_models.plans.dataflow import Dataflow
from cost_models.vocabulary import DataFormat

NAMES = ("a", "b", "bias", "a_transposed", "out", "partials", "incoming", "a_gathered")  # in the order of indices
_MODEL_NAMES = {"in0": "a", "in1": "b", "in0_transposed": "a_transposed"}


def buffers_of(program: Program, flow: Dataflow, *, in_turn: bool) -> tuple[CircularBuffer, ...]:
    """All that its stages might use, given its sites and their links."""
    workload, tiling = program.workload, program.tiling
    counted = {_MODEL_NAMES.get(buffer.name, buffer.name): buffer for buffer in program.case.buffers if buffer.tiles}
    a_tiles = tiling.tiles_of("a")
    formats = {tensor.name: tensor.format for tensor in program.tensors}
    tiles = {
        "a": (tiling.k_blocks if tiling.a_uses > 1 else int(flow.a.depth)) * a_tiles,
        "b": int(flow.b.depth) * tiling.tiles_of("b"),
        "bias": workload.bias * tiling.tiles_of("bias"),
        "a_transposed": workload.transpose_a * a_tiles * (int(flow.a.depth) if "a_transposed" in counted else 1),
        "out": int(counted["out"].tiles) if "out" in counted else tiling.block_tiles,
        "partials": tiling.block_tiles,
        "incoming": (flow.k_splits > 1) * tiling.block_tiles,
        "a_gathered": a_tiles if in_turn and program.tensor("a").layout.width % tiling.block_depth else 0,
    }
    sums = DataFormat.with_tile_bytes(int(flow.partial_tile_bytes))
    if has_no_sums := program.case.flow.sums_stay_in_dst:  # ttnn has no buffer for them
        sums = DataFormat.FP32 if workload.fp32_acc else DataFormat.BF16
    formats |= {"a_transposed": formats["a"], "a_gathered": formats["a"], "partials": sums, "incoming": sums}
    buffers = {
        name: CircularBuffer(name=name, index=index, format=formats[name], tiles=tiles[name])
        for index, name in enumerate(NAMES)
        if tiles[name]
    }
    for tensor in program.tensors:
        if _is_in_place(program, flow, tensor.name, is_counted=tensor.name in counted):
            buffers[tensor.name] = replace(buffers[tensor.name], tiles=int(tensor.layout.tiles), is_shard=True)
    out = buffers["out"]
    holds_results = out.is_shard and (out.tiles > tiling.block_tiles or flow.k_splits > 1)
    if "partials" not in counted and sums is out.format and not (holds_results or has_no_sums):
        buffers["partials"] = replace(buffers["partials"], tiles=out.tiles, shares="out")
    return tuple(buffers.values())


def _is_in_place(program: Program, flow: Dataflow, name: str, *, is_counted: bool) -> bool:
    """A shard that is multicast lands in the tensor's own addresses, which no other tensor has on any core."""
    if name == "out":
        return not is_counted and all(program.fills_shard(site) for site in program.sites if site.finishes)
    if name == "bias":
        return not is_counted and all(program.holds(site, name) for site in program.sites)
    feed = flow.a if name == "a" else flow.b
    owners = set(program.tensor(name).shard_cores)
    if not feed.in_place or (feed.is_passed_on and is_counted):
        return False
    return all(
        site.core not in owners if site.links[name].upstream else program.holds(site, name) for site in program.sites
    )


def fitted(program: Program) -> Program:
    """Where work that ttnn leaves to a second op would overflow L1, the inputs' buffers give up a block each."""
    for name in ("a_transposed", *OPERANDS):
        if program.buffer_bytes > room_for_buffers(program.case):
            block = program.tiling.tiles_of(name[0])
            buffers = (
                replace(buffer, tiles=max(buffer.tiles - block, block))
                if buffer.name == name and not (buffer.is_shard or (name == "a" and program.tiling.a_uses > 1))
                else buffer
                for buffer in program.buffers
            )
            program = replace(program, buffers=tuple(buffers))
    return program
