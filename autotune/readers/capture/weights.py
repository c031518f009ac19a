"""Which of a script's tensors are weights, and where a patch could have each stored otherwise."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from autotune.model.nodes import Weight
from autotune.readers.capture.cells import MatmulTensors
from autotune.readers.capture.recording import CapturedCall, Recording
from autotune.readers.capture.sites import span_of, why_out_of_reach

Matrix = tuple[int, int]  # all of a tensor's rows, and its columns


class WeightFinder:
    """Follows each B and bias from the call that makes it. `calls` are the matmuls that can be tuned, by place."""

    def __init__(self, recording: Recording, calls: Mapping[int, MatmulTensors], not_editable: set[int]) -> None:
        self._recording, self._ops, self._calls, self._not_editable = recording, recording.ops, calls, not_editable
        self._made_at = {number: place for place, op in enumerate(self._ops) for number in op.makes}
        self._read_at: dict[int, list[int]] = defaultdict(list)
        self._made_by: dict[int, list[int]] = defaultdict(list)  # the tensors that each frame has had as its value
        for place, op in enumerate(self._ops):
            for number in op.reads:
                self._read_at[number].append(place)
            for frame in op.stack[: op.handed_up]:
                self._made_by[frame] += op.makes
        self._inputs = {call.a for call in calls.values()}
        self._first_traced = next((place for place, op in enumerate(self._ops) if op.is_traced), len(self._ops))

    @cached_property
    def numbers(self) -> set[int]:
        """The B and bias tensors that are loaded once, so that converting them would cost a running model nothing."""
        computed: set[int] = set()
        for op in self._ops:
            if op.multiplies or computed.intersection(op.reads):
                computed.update(op.makes)
        operands = {number for call in self._calls.values() for number in (call.b, call.bias) if number is not None}
        return operands - computed - self._made_for_one_call()

    def loading_ops(self) -> set[int]:
        """The places of the calls that only prepare weights."""
        loading, loaded = set(), set(self.numbers)
        for place, op in reversed(list(enumerate(self._ops))):
            if op.makes and loaded.issuperset(op.makes) and not op.is_traced:
                loading.add(place)
                loaded.update(number for number in op.reads if loading.issuperset(self._read_at[number]))
        return loading

    def weights(self, layers: Mapping[int, str]) -> dict[int, Weight]:
        """The weights, by tensor.

        Those that one expression makes share its name. `layers` are the calls' names, by place.
        """
        reasons = {number: self._why_fixed(number) for number in self.numbers}
        free = {number for number, reason in reasons.items() if not reason}
        barred = {frame: self._barred_shapes(made, free) for frame, made in self._made_by.items()}
        firsts = {frame: min(its) for frame, made in self._made_by.items() if (its := free.intersection(made))}
        names = self._names({frame: first for frame, first in firsts.items() if barred[frame] is not None}, layers)
        found = {}
        for number in sorted(self.numbers):
            reason, frames = reasons[number], self._recording.frames
            maker = self._ops[self._made_at[number]] if number in free else None
            makers, shapes = (
                (maker.stack[: maker.handed_up], self._shapes_under_its_name(number)) if maker else ((), ())
            )
            own = [frame for frame in makers if (others := barred[frame]) is not None and others.isdisjoint(shapes)]
            if reached := [frame for frame in own if not why_out_of_reach(frames[frame])]:
                found[number] = Weight(name=names[reached[-1]], made_at=span_of(frames[reached[-1]]))
            else:
                found[number] = Weight(why_fixed=self._why_not_wrapped(maker, own) if maker else reason)
        return found

    def _barred_shapes(self, made: Iterable[int], free: set[int]) -> set[Matrix] | None:
        """The shapes of an expression's values that must stay as they are: `weight` leaves other shapes alone.

        None if it also makes the model's inputs, which may have any shape in another run.
        """
        fixed, first_call = set(made) - free, next(iter(self._calls), 0)
        if any(self._made_at[each] > first_call for each in fixed) or fixed & self._inputs:
            return None
        return set(map(self._matrix, fixed))

    def _shapes_under_its_name(self, number: int) -> set[Matrix]:
        """One name serves a call's B and its bias."""
        calls = [self._calls[place] for place in self._read_at[number]]
        return {self._matrix(each) for call in calls for each in (call.b, call.bias) if each is not None}

    def _matrix(self, number: int) -> Matrix:
        shape = self._recording.specs[self._recording.tensors[number].spec].shape
        return math.prod(shape[:-1]), math.prod(shape[-1:])

    def _names(self, firsts: Mapping[int, int], layers: Mapping[int, str]) -> dict[int, str]:
        """A name for each frame, such as `MLP.w1`, or else that of the first layer to read its first weight."""
        names, uses = {}, Counter[str]()
        for number, first in sorted(firsts.items()):
            frame, first_reader = self._recording.frames[number], self._read_at[first][0]
            own = frame.subject and ".".join(filter(None, (frame.scope.partition(".")[0], frame.subject)))
            name = own or f"{layers[first_reader]}.weight"
            uses[name] += 1
            names[number] = name if uses[name] == 1 else f"{name}#{uses[name]}"
        return names

    def _made_for_one_call(self) -> set[int]:
        """The B tensors that a loop makes anew for each call."""
        places_of_b, first_of_stack = defaultdict(list), dict[object, int]()
        for place, call in self._calls.items():
            places_of_b[call.b].append(place)
            first_of_stack.setdefault(self._ops[place].stack, place)
        once = {number: places[0] for number, places in places_of_b.items() if len(places) == 1}

        def is_passing(number: int) -> bool:
            made = self._made_at.get(number, -1)
            if made < next(iter(self._calls)):
                return False
            is_in_loop = first_of_stack[self._ops[once[number]].stack] < made
            is_freed = self._recording.tensors[number].freed_before_op is not None
            return bool(self._ops[made].reads) or (is_in_loop and is_freed)

        stacks = {self._ops[place].stack for number, place in once.items() if is_passing(number)}
        return {number for number, place in once.items() if self._ops[place].stack in stacks}

    def _why_fixed(self, number: int) -> str:
        """A view is made by a call that reads its tensor, so whatever shares the weight's memory shows here."""
        if number not in self._made_at:
            return "the capture did not see it made"
        made = self._made_at[number]
        if self._ops[made].reads:
            return f"{self._told(self._ops[made])} makes it of another tensor on the device"
        if made >= self._first_traced:
            return "it is made after a trace has been captured"
        for place in self._read_at[number]:
            if place not in self._calls or self._calls[place].a == number:
                return f"{self._told(self._ops[place])} uses it too"
            if place in self._not_editable:
                return f"{self._told(self._ops[place])} uses it, and a patch cannot change that call"
        return ""

    def _why_not_wrapped(self, maker: CapturedCall, wrappable: list[int]) -> str:
        if not maker.handed_up:
            return "the capture shows no expression whose value it is"
        outermost = self._recording.frames[(wrappable or maker.stack[: maker.handed_up])[-1]]
        return why_out_of_reach(outermost) or f"{outermost.place} also makes tensors that must stay as they are"

    def _told(self, op: CapturedCall) -> str:
        return f"{op.name} at {self._recording.frames[op.stack[0]].place}" if op.stack else op.name
