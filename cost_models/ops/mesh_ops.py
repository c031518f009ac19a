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
    sizes = [tensor.bytes for tensor in op.outputs or op.inputs]
    growth = round(max(sum(sizes) if "Broadcast" in op.name else max(sizes), before) / min(*sizes, before))
    devices = op.number("ring_size", "num_devices", "ring_devices") or (growth if growth > 1 else USUAL_DEVICES)
    devices = max(devices, 1)
    if op.short_name == "RMSAllGather":  # it gathers one tile of sums from each chip
        before = op.source.tile_bytes * op.source.tile_rows
    elif "Matmul" in op.name and kind is CollectiveKind.REDUCE_SCATTER and len(op.inputs) > 1:
        before = op.source.tile_rows * op.inputs[1].tile_columns * op.target.tile_bytes
    links = max((op.number("num_links") or 0, *op.numbers("axis_num_links")))
    return Collective(
        kind=kind,
        devices=devices,
        full_bytes=before * devices if kind is CollectiveKind.ALL_GATHER else before,
        topology=Topology.RING if re.search(r"Topology::(Ring|Torus)", op.attributes) else Topology.LINEAR,
        links=links or None,
        has_barrier="Async" in op.name and not op.source.is_on_cores,
    )
