"""The device ops that a captured call expanded to."""

from autotune.readers.capture.recording import Argument, CapturedCall, CapturedSpec, Recording
from cost_models.ops.device_op import UNPACKS_BROADCASTS, DeviceOp, OpTensor, nearest_memory


def device_ops_of(call: CapturedCall, recording: Recording) -> tuple[DeviceOp, ...]:
    """A call's device ops, in the order in which they ran.

    A recording that has none at all knows only that a call made a tensor.
    """
    if not recording.device_ops:
        return (DeviceOp(name=call.name),) if call.reads and call.makes else ()
    facts = {"num_devices": recording.chips, "paged_attention": "paged" in call.name, UNPACKS_BROADCASTS: "TILE"}
    named = _printed(recording.form_of(call).keywords | facts)
    return tuple(
        DeviceOp(
            name=op.name,
            inputs=tuple(_tensor(recording.specs[spec]) for spec in op.inputs),
            outputs=tuple(_tensor(recording.specs[spec]) for spec in op.outputs),
            attributes=f"{op.attributes}; {named}",
        )
        for op in (recording.device_ops[place] for place in recording.form_of(call).device_ops)
    )


def _printed(argument: Argument) -> str:
    """Much as the profiler prints it. A captured op's own attributes have no names, and hide their configs."""
    if isinstance(argument, dict):
        return f"({'; '.join(f'{name}={_printed(each)}' for name, each in argument.items() if name != 'type')})"
    return f"{{{'; '.join(map(_printed, argument))}}}" if isinstance(argument, list) else str(argument)


def _tensor(spec: CapturedSpec) -> OpTensor:
    return OpTensor(
        shape=spec.shape,
        dtype=spec.dtype,
        is_tiled=spec.layout == "tile",
        memory=nearest_memory(spec.memory),
        shard_cores=spec.shards.core_count if spec.shards else None,
        shard_shape=spec.shards.shape if spec.shards else None,
    )
