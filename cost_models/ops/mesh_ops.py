"""The collective that a device op is, or that it has inside."""

import re

from cost_models.cycles.collectives import Collective, CollectiveKind, Topology
from cost_models.ops.device_op import DeviceOp

_KINDS = {
    r"AllReduce": CollectiveKind.ALL_REDUCE,
    r"ReduceScatter|Matmul_RS": CollectiveKind.REDUCE_SCATTER,
    r"AllToAll": CollectiveKind.ALL_TO_ALL,
    r"(?<!Pre)(?<!Post)AllGather|AllBroadcast": CollectiveKind.ALL_GATHER,
}
USUAL_DEVICES = 4  # along an axis of a mesh, where an op shows neither their number nor a change of size


def collective_of(op: DeviceOp) -> Collective | None:
    """The chips are those that the op names, or else as many as the growth of its tensor shows."""
    kind = next((kind for names, kind in _KINDS.items() if re.search(names, op.name)), None)
    if kind is None:
        return None
    before = op.source.bytes
    devices = max(op.number("ring_size") or _growth(op, kind) or op.number("num_devices") or USUAL_DEVICES, 1)
    if op.short_name == "RMSAllGather":  # it gathers one tile of sums from each chip
        before = op.source.tile_bytes * op.source.tile_rows
    elif "Matmul" in op.name and kind is CollectiveKind.REDUCE_SCATTER and len(op.inputs) > 1:
        before = op.source.tile_rows * op.inputs[1].tile_columns * op.target.tile_bytes
    links = max((0, op.number("num_links") or 0, *op.numbers("axis_num_links")))
    return Collective(
        kind=kind,
        devices=devices,
        full_bytes=before * devices if kind is CollectiveKind.ALL_GATHER else before,
        topology=Topology.RING if re.search(r"(Topology::|topology=)(Ring|Torus)", op.attributes) else Topology.LINEAR,
        links=links or None,
        has_barrier="Async" in op.name and not op.source.is_on_cores,
    )


def _growth(op: DeviceOp, kind: CollectiveKind) -> int | None:
    """The factor by which one side of the tensor grows in a gather, or shrinks in a scatter."""
    if "Broadcast" in op.name:
        return len(op.outputs) if len(op.outputs) > 1 else None
    for output in op.outputs:  # some are scratch buffers
        part, whole = (op.source, output) if kind is CollectiveKind.ALL_GATHER else (output, op.source)
        ratios = [whole.side(-axis) / part.side(-axis) for axis in range(1, 1 + max(len(part.shape), len(whole.shape)))]
        if len(changed := [ratio for ratio in ratios if ratio != 1]) == 1 and changed[0] >= 2:
            return round(changed[0])
    return None
