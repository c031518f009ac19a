"""Which of a capture's calls and weights a patch can reach, and the edits that apply the decisions."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from autotune.devices.capturing.scripts import CapturedSource
from autotune.model.nodes import Model, Node, SourceSpan, Weight
from autotune.model.tuned import Decision
from autotune.tuning.patch.source_file import Edit, NotEditableError, SourceFile, unified_diff
from autotune.tuning.savings import is_change

NO_PATCH = "There is no patch, since only the source of a capture that you made on this machine is read."


class Patcher:
    """Edits the source of a capture that this user has made."""

    def __init__(self, source: CapturedSource, model: Model) -> None:
        self._changed = {path.resolve() for path in source.changed}
        self._file = cache(self._parsed)
        self.folder = source.folder.resolve()  # the one in which the patch applies
        own = {Path(node.site[0].file).resolve() for node in model.nodes if node.workload and not node.why_not_editable}
        if own and not any(file.is_relative_to(self.folder) for file in own):
            self.folder = Path(os.path.commonpath([file.parent for file in own]))
        self._is_elsewhere = self.folder != source.folder.resolve()
        self.model = self._with_limits(model)

    def notes(self, decisions: Sequence[Decision]) -> Iterator[str]:
        if self._is_elsewhere and self.sources(decisions):
            yield f"The script lies outside the folder that it was captured in. Apply the patch in {self.folder}."

    def sources(self, decisions: Sequence[Decision]) -> dict[Path, bytes]:
        """The new content of each file that changes."""
        edits: dict[str, list[Edit]] = defaultdict(list)
        wrapped: dict[SourceSpan, str] = {}
        for decision in decisions:
            for node in routed_nodes(self.model, decision):
                edits[node.site[0].file] += self._file(node.site[0].file).routing(node.site[0], node.function)
                for tensor, _ in decision.pick.storage if decision.pick else ():
                    weight = self.model.weights[(node.weight if tensor == "b" else node.bias) or ""]
                    assert weight.made_at and weight.name
                    wrapped[weight.made_at] = weight.name
        for made_at, name in wrapped.items():
            source = self._file(made_at.file)
            edits[made_at.file] += source.wrapping(made_at, name)
            for span, function in source.readers(made_at):
                with suppress(NotEditableError):
                    edits[span.file] += source.routing(span, function)
        edited = {file: self._file(file).edited(each) for file, each in sorted(edits.items())}
        return {Path(file): content for file, content in edited.items() if content != self._file(file).content}

    def patch(self, decisions: Sequence[Decision]) -> bytes:
        return b"".join(
            unified_diff(path.resolve().relative_to(self.folder).as_posix(), self._file(str(path)).content, content)
            for path, content in self.sources(decisions).items()
        )

    def _parsed(self, file: str) -> SourceFile:
        path = Path(file).resolve()
        if not path.is_relative_to(self.folder):
            raise NotEditableError("its file lies outside the folder where the script was captured")
        if path in self._changed or not path.is_file():
            raise NotEditableError("its file has changed since the capture")
        if not str(path.relative_to(self.folder)).isprintable():
            raise NotEditableError("a patch cannot spell its file's name")
        return SourceFile(path.read_bytes())

    def _with_limits(self, model: Model) -> Model:
        """A weight may be converted only if the patch can wrap it, and can route every call that reads it."""
        why_not_routed = cache(lambda span: self._why_not(span, lambda file, span: file.routing(span, "")))
        reasons = [
            node.why_not_editable or (why_not_routed(node.site[0]) if node.workload else None) for node in model.nodes
        ]
        stuck = {(node.op, node.baseline) for node, reason in zip(model.nodes, reasons, strict=True) if reason}
        nodes = []
        for node, reason in zip(model.nodes, reasons, strict=True):
            if not reason and node.is_traced and node.workload and (node.op, node.baseline) in stuck:
                reason = "an equal call, which may be what warms its trace up, cannot be edited"
            nodes.append(replace(node, why_not_editable=reason) if reason else node)
        unrouted = {key for node in nodes if node.why_not_editable for key in (node.weight, node.bias)}
        why_not_wrapped = cache(lambda span: self._why_not(span, lambda file, span: file.wrapping(span, "")))

        def limited(key: str, weight: Weight) -> Weight:
            if weight.why_fixed:
                return weight
            reason = "a call that reads it cannot be edited" if key in unrouted else why_not_wrapped(weight.made_at)
            return replace(weight, why_fixed=reason)

        weights = {key: limited(key, weight) for key, weight in model.weights.items()}
        return replace(model, nodes=tuple(nodes), weights=weights)

    def _why_not(self, span: SourceSpan | None, edit: Callable[[SourceFile, SourceSpan], object]) -> str:
        if span is None:
            return "its place in the source is not known"
        try:
            edit(self._file(span.file), span)
        except NotEditableError as error:
            return str(error)
        return ""


def without_patch(model: Model) -> Model:
    """The model where there is no source to patch.

    The user makes every edit, as for a profile, so none counts as out of reach.
    """
    if not any(node.why_not_editable for node in model.nodes):
        return model
    return replace(model, nodes=tuple(replace(node, why_not_editable=None) for node in model.nodes))


def routed_nodes(model: Model, decision: Decision) -> list[Node]:
    """The decision's nodes that the patch sends to the module."""
    nodes = (model.nodes[place] for place in decision.calls.nodes)
    changing = (node for node in nodes if decision.is_covered or is_change(node, decision, decision.pick))
    return [node for node in changing if not node.why_not_editable]
