"""Running a script through a tuned module to see whether the picks still serve it."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import auto
from pathlib import Path
from typing import NamedTuple

import msgspec

from autotune.devices.capturing.record import chips_for
from autotune.devices.capturing.replay import TunedRun, run_tuned
from autotune.devices.capturing.runner.kinds import may_be_tuned, shapes_key
from autotune.devices.capturing.scripts import Script
from autotune.devices.toolchain.mock.cluster import machine_of
from autotune.devices.toolchain.mock.environment import Installation
from autotune.devices.vocabulary import DeviceRequest
from autotune.readers.capture.files import load_recording
from autotune.readers.capture.listing import captured_rows
from autotune.support.listed import listed
from autotune.support.wording import counted
from cost_models.errors import InputError
from cost_models.problem.hardware import Board
from cost_models.vocabulary import DeviceKind, Word

NAMES_SHOWN = 5
_REASONS_OF_UNSEEN = ("it was not tuned", "the module does not route")  # as the module and the runner word them


class ScriptFacts(msgspec.Struct, frozen=True, kw_only=True):
    """What a sweep's folder keeps of its capture, for a later check."""

    chips: int | None = None
    untunable: frozenset[str] = frozenset()  # the shapes_key of each call that was seen, and that no pick can serve
    has_failed: bool = False  # as a script that checks its values does on the mock
    last_call: int | None = None  # where a script that never ends was stopped


def script_facts(capture: Path) -> ScriptFacts:
    recording = load_recording(capture)
    rows = captured_rows(recording, {}).rows
    calls = {place: op for place, op in enumerate(recording.ops) if may_be_tuned(op.name)}
    return ScriptFacts(
        chips=recording.chips,
        untunable=frozenset(
            shapes_key([recording.specs[recording.tensors[number].spec].shape for number in op.reads])
            for place, op in calls.items()
            if place not in rows
        ),
        has_failed=bool(recording.problem) and not recording.was_stopped,
        last_call=len(calls) if recording.was_stopped else None,
    )


class ModuleEntry(NamedTuple):
    """An entry of the module, as the script's own process saw it."""

    names: list[str]
    is_expected: bool  # it is a pick for a call that the sweep saw
    tolerance: float

    @property
    def name(self) -> str:
        return self.names[0] if self.names else "a layer with no name"


class TroubleKind(Word):
    """What kind of thing makes a check fail."""

    MISSED = auto()  # a call that was tuned, and that its entry did not serve
    UNSEEN = auto()  # a call that the sweep never saw
    REFUSED = auto()
    UNPATCHED = auto()
    VALUES = auto()
    SCRIPT = auto()


class Trouble(NamedTuple):
    """One reason why a check fails."""

    kind: TroubleKind
    message: str


class ValueComparison(NamedTuple):
    """The largest difference between a layer's tuned call and the model's own, as a share of the latter's norm."""

    name: str
    difference: float
    tolerance: float  # the sum of both predicted errors


def run_for_check(
    script: Script,
    ttnn: Installation,
    board: Board,
    module: Path,
    *,
    request: DeviceRequest,
    facts: ScriptFacts,
    timeout_s: float,
    notify: Callable[[str], None],
    echo: Callable[[str], None] | None,
) -> TunedRun:
    """Run the script through the module. On the mock, one that opens a larger mesh starts again with more chips."""
    is_mock = request.kind is DeviceKind.MOCK
    chips = (facts.chips or machine_of(board)[1]) if is_mock else 1
    while True:
        tuned = run_tuned(
            script,
            ttnn,
            board,
            module,
            chips=chips,
            request=request,
            last_call=facts.last_call,
            timeout_s=timeout_s,
            echo=echo,
        )
        if tuned.run.last("wants_worker_dispatch"):
            raise InputError(f"{script.name} asks for worker dispatch, and was not tuned for that; capture it again")
        if not (wanted := tuned.run.last("wants_chips")):
            return tuned
        if not is_mock:
            raise InputError(f"{script.name} opens a mesh of {wanted} chips, and a simulator has one; use the mock")
        chips = chips_for(wanted, script, board, notify)


@dataclass(frozen=True)
class CheckedRun:
    """What a run shows of the picks."""

    tuned: TunedRun
    facts: ScriptFacts
    kind: DeviceKind
    changed: frozenset[str]  # the layers whose every call a patch changes

    @property
    def entries(self) -> list[ModuleEntry]:
        return [ModuleEntry(*each) for each in self.tuned.run.last("entries") or ()]

    @property
    def is_patched(self) -> bool:
        """Whether the script calls the module's own functions, and so needs no launcher."""
        return bool(self.tuned.run.last("patched"))

    @property
    def kept(self) -> int:
        """The calls that ran as they were written, as the sweep had decided or had found that they must."""
        untuned = (key for key, *_ in self.tuned.run.all("untuned"))
        return sum(calls for _, calls in self.tuned.run.all("kept")) + sum(
            key in self.facts.untunable for key in untuned
        )

    @property
    def misses(self) -> Counter[tuple[str, str]]:
        """The calls that the folder should have served, or has never seen, by place and reason."""
        untuned = self.tuned.run.all("untuned")
        return Counter((place, reason) for key, place, reason in untuned if key not in self.facts.untunable)

    def comparisons(self) -> list[ValueComparison]:
        entries = self.entries
        largest: dict[int, float] = {}
        for place, value, _ in self.tuned.run.all("difference"):
            largest[place] = max(value, largest.get(place, 0))
        return [ValueComparison(entries[at].name, value, entries[at].tolerance) for at, value in largest.items()]

    def troubles(self) -> Iterator[Trouble]:
        entries, failures = self.entries, self.tuned.failures
        for place, message in failures.items():
            yield Trouble(TroubleKind.REFUSED, f"ttnn refused the tuned call of {entries[place].name}: {message}")
        for (line, reason), calls in self.misses.most_common():
            if reason not in failures.values():
                kind = TroubleKind.UNSEEN if reason.startswith(_REASONS_OF_UNSEEN) else TroubleKind.MISSED
                yield Trouble(kind, f"{counted(calls, 'call')} at {line}: {reason}")
        yield from self._unpatched()
        for name, difference, tolerance in self.comparisons():
            if not difference <= tolerance:
                message = f"{name} differs from the model's own call by {difference:.2%}, past {tolerance:.2%}"
                yield Trouble(TroubleKind.VALUES, message)
        yield from (Trouble(TroubleKind.SCRIPT, message) for message in self._script_troubles())

    def _unpatched(self) -> Iterator[Trouble]:
        """We route every call. Where a patched script runs by itself, one that still names ttnn's op is not routed."""
        if not self.is_patched or self.tuned.run.last("installs_itself"):
            return
        entries = self.entries
        for place, entry, has_converted in sorted({tuple(each) for each in self.tuned.run.all("direct")}, key=str):
            if has_converted:
                yield Trouble(
                    TroubleKind.UNPATCHED, f"the call at {place} gives ttnn's own op a weight that weight() converted"
                )
            elif entries[entry].is_expected and self.changed.issuperset(entries[entry].names):
                yield Trouble(TroubleKind.UNPATCHED, f"the call at {place} is tuned, but still goes to ttnn's own op")

    def _script_troubles(self) -> Iterator[str]:
        run = self.tuned.run
        fails_as_before = self.facts.has_failed and self.kind is DeviceKind.MOCK and not self.idle_layers()
        if run.problem and not run.last("reached_last_call") and not fails_as_before:
            yield f"the script {run.problem_in_full}"
        elif not run.last("call"):
            yield "the script ended without a matmul, so nothing was checked"
        elif not (self.tuned.hits or self.misses) and self.idle_layers():
            yield "the script made none of the tuned calls, so nothing was checked"
        elif self.tuned.hits and self.kind is not DeviceKind.MOCK and not self.comparisons():
            yield "every tuned call gave only zeros, so no values were compared; give the script real or random ones"

    def idle_layers(self) -> list[str]:
        """The tuned layers of which no call was made."""
        entries = self.entries
        ran = [*self.tuned.hits, *self.tuned.failures, *(place for place, _ in self.tuned.run.all("kept"))]
        seen = {name for place in ran for name in entries[place].names}
        return list(dict.fromkeys(each.name for each in entries if each.is_expected and seen.isdisjoint(each.names)))

    def notes(self, module: Path) -> Iterator[str]:
        entries = self.entries
        if self.tuned.hits and (idle := self.idle_layers()):
            yield f"The script made no call of {counted(len(idle), 'tuned layer')}: {listed(idle, most=NAMES_SHOWN)}."
        compared = {each.name for each in self.comparisons()}
        if compared and (zeros := [entries[at].name for at in self.tuned.hits if entries[at].name not in compared]):
            yield f"These gave only zeros, so their values were not compared: {listed(zeros, most=NAMES_SHOWN)}."
        outcomes = {(name, outcome) for name, outcome, _ in self.tuned.run.all("weight")}
        for name, outcome in sorted(outcomes):
            if (name, "converted") not in outcomes:  # one line may also make tensors of other shapes
                yield f"The weight {name} was {outcome}."
        if copies := sum(calls for (calls,) in self.tuned.run.all("copy")):
            yield f"{counted(copies, 'call')} needed a converted weight copied back into its old layout, which is slow."
        if copy := self.tuned.run.last("patched"):
            if copy["file"] is None:
                yield f"The script imports {module.name}, which is not on its path; copy {module} there."
            elif not copy["is_same"]:
                yield f"{copy['file']} differs from {module}, which is what was checked; copy that over it."
        yield from self.tuned.run.side_effects()
