"""A capture as a model: its tunable calls, the device ops between them, and its weights."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from autotune.model.nodes import Model, Node, Weight
from autotune.readers.capture.attention import is_attention
from autotune.readers.capture.cells import matmul_tensors
from autotune.readers.capture.device_ops import device_ops_of
from autotune.readers.capture.files import load_recording
from autotune.readers.capture.listing import CapturedRows, captured_rows, tensor_name
from autotune.readers.capture.phases import call_kind, phase_of
from autotune.readers.capture.recording import CapturedCall, Recording
from autotune.readers.capture.sites import reasons_not_to_edit, span_of
from autotune.readers.capture.weights import WeightFinder
from autotune.readers.rows import nodes_of
from codegen.ttnn_calls.spellings import VARIANT_OPS
from cost_models.errors import InputError
from cost_models.ops.device_op import DeviceOp
from cost_models.plans.plan import Plan
from cost_models.vocabulary import Family, Variant

# ttnn does not show the config that it chooses, but recent releases name the factory that builds it.
FACTORY_OF_FAMILY = {
    Family.MCAST_2D: "Mcast2D",
    Family.MCAST_1D_IN0: "Mcast1D",
    Family.MCAST_1D_IN1: "Mcast1D",
    Family.REUSE: "ReuseOptimized",
    Family.MULTICORE: "MultiCoreProgram",
}
PRICED_WITH_THE_CALL = re.compile("Matmul|Binary|Unary|^ttnn")  # the product, its bias and its activation
PRICED_ALONE = re.compile("SparseMatmul|SDPA|ScaledDotProduct|^ttnn")  # without zeroing its output or scaling its mask


def read_capture(path: Path, cells: Mapping[str, object] | None = None) -> Model:
    """`cells` are the user's flags."""
    recording = load_recording(path)
    captured = captured_rows(recording, cells or {})
    if not captured.rows:
        first = next((f"; the first, at {each.place}: {each.reason}" for each in captured.unusable), "")
        raise InputError(f"no matmul of {path} can be tuned{first}")
    return ModelBuilder(recording, captured).model(cells or {})


class ModelBuilder:
    """Each phase is a scenario, and holds one pass: the warm-up of a trace and the loading of weights are left out."""

    def __init__(self, recording: Recording, captured: CapturedRows) -> None:
        self._recording, self._captured = recording, captured
        self._spans = [span_of(frame) for frame in recording.frames]
        self._known_device_ops: dict[object, tuple[DeviceOp, ...]] = {}
        self._has_traces = any(op.is_traced for op in recording.ops)
        reasons = reasons_not_to_edit(recording)
        self._not_editable = {
            place: reason
            for place in captured.rows
            if (reason := reasons.get(next(iter(recording.ops[place].stack), None)))
        }
        self._matmuls = {
            place: matmul_tensors(op, recording) for place in captured.rows if (op := recording.ops[place]).multiplies
        }
        finder = WeightFinder(recording, self._matmuls, set(self._not_editable))
        self._weights: dict[int, Weight] = finder.weights(captured.names)
        self._left_out = captured.warm_ups.places | finder.loading_ops()

    def model(self, flags: Mapping[str, object]) -> Model:
        rows = self._rows_of_one_pass()
        listing = self._captured._replace(rows=rows).listing()
        nodes, notes = nodes_of(listing, flags)
        tunable = dict(zip(rows, nodes, strict=True))
        return Model(
            listing=listing,
            nodes=tuple(self._nodes(tunable)),
            weights={tensor_name(number): weight for number, weight in self._weights.items()},
            notes=tuple(notes),
            is_captured=True,
            dram_used_bytes=self._recording.dram_used_bytes,
        )

    def _rows_of_one_pass(self) -> dict[int, dict[str, object]]:
        """A traced call runs the same pick as its warm-up, so it reserves the most L1 that either sees."""
        ops, rows, warm_ups = self._recording.ops, self._captured.rows, self._captured.warm_ups
        warm_l1: dict[object, int] = defaultdict(int)
        for place in warm_ups.places.intersection(rows):
            key = call_kind(ops[place], self._recording), ops[place].stack
            warm_l1[key] = max(warm_l1[key], rows[place]["l1_reserved_bytes"])
        found = {}
        for place, row in rows.items():
            if place not in warm_ups.places:
                warm = warm_l1[call_kind(ops[place], self._recording), warm_ups.named_by.get(place)]
                phase = phase_of(place, ops[place], warm_ups, has_traces=self._has_traces)
                reserved = max(row["l1_reserved_bytes"], warm)
                found[place] = row | {"count": 1, "scenario": phase, "l1_reserved_bytes": reserved}
        return found

    def _nodes(self, tunable: Mapping[int, Node]) -> Iterator[Node]:
        ops = self._recording.ops
        first_traced = next((place for place, op in enumerate(ops) if op.is_traced), 0)
        is_all_traced = all(ops[place].is_traced for place in tunable)  # then what comes before the traces is set-up
        for place, op in enumerate(ops):
            if place in tunable:
                yield from self._around(place, self._tunable_node(place, tunable[place]))
            elif op.reads and place not in self._left_out and not (is_all_traced and place < first_traced):
                yield from self._other_nodes(place, self._device_ops(op))

    def _device_ops(self, op: CapturedCall) -> tuple[DeviceOp, ...]:
        kind = call_kind(op, self._recording)
        if kind not in self._known_device_ops:
            self._known_device_ops[kind] = device_ops_of(op, self._recording)
        return self._known_device_ops[kind]

    def _other_nodes(self, place: int, device_ops: Sequence[DeviceOp]) -> Iterator[Node]:
        """A node for each device op. The last joins the call's tensors, and a view has one for that alone."""
        op = self._recording.ops[place]
        node = self._placed(Node(op=None, board=self._captured.board, name=self._name(place)), place)
        yield from (replace(node, op=each) for each in device_ops[:-1])
        if device_ops or op.makes:
            reads, makes = (tuple(map(tensor_name, numbers)) for numbers in (op.reads, op.makes))
            yield replace(node, op=device_ops[-1] if device_ops else None, reads=reads, makes=makes)

    def _around(self, place: int, node: Node) -> Iterator[Node]:
        """A tunable call's node, after those of the device ops that ttnn adds and that its own price leaves out."""
        op = self._recording.ops[place]
        is_alone = is_attention(op) or op.name == VARIANT_OPS[Variant.SPARSE]
        for each in self._device_ops(op):
            if not (PRICED_ALONE if is_alone else PRICED_WITH_THE_CALL).search(each.name):
                yield self._placed(Node(op=each, board=self._captured.board, name=node.name), place)
        yield node

    def _name(self, place: int) -> str:
        """Such as `Attention.decode.rms_norm`."""
        op = self._recording.ops[place]
        scope = next(filter(None, (self._recording.frames[number].scope for number in op.stack)), "")
        return self._captured.names.get(place) or ".".join(filter(None, (scope, op.name.rpartition(".")[2])))

    def _placed(self, node: Node, at: int) -> Node:
        op = self._recording.ops[at]
        site = tuple(self._spans[number] for number in op.stack)
        phase = phase_of(at, op, self._captured.warm_ups, has_traces=self._has_traces)
        place = node.place or (str(site[0]) if site else "")
        node = replace(node, scopes=tuple(self._recording.frames[number].scope for number in op.stack))
        return replace(node, site=site, place=place, scenario=phase, is_traced=op.is_traced, passes=op.runs)

    def _tunable_node(self, place: int, node: Node) -> Node:
        op, tensors = self._recording.ops[place], self._matmuls.get(place)
        operands = (tensors.b, tensors.bias) if tensors else (None, None)
        weight, bias = (tensor_name(each) if each is not None and each in self._weights else None for each in operands)
        if baseline := node.baseline:
            is_guess = (
                isinstance(baseline.plan, Plan)
                and baseline.is_default
                and not self._ran_family(op, baseline.plan.family)
            )
            node = replace(node, baseline=replace(baseline, is_guess=is_guess, has_run=True))
        node = replace(self._placed(node, place), function=op.name.rpartition(".")[2])
        return replace(node, weight=weight, bias=bias, why_not_editable=self._not_editable.get(place))

    def _ran_family(self, op: CapturedCall, family: Family) -> bool:
        """Whether nothing that ttnn showed contradicts our model of its default, which is exact wherever tested."""
        device_ops = (self._recording.device_ops[number] for number in self._recording.form_of(op).device_ops)
        factories = [each.factory for each in device_ops if "Matmul" in each.factory]
        return all(FACTORY_OF_FAMILY.get(family, "") in factory for factory in factories)
