"""The one layout of runtime arguments, worked out from what each stage's steps need."""

from collections.abc import Iterator

from codegen.ir.places import Core
from codegen.ir.program import SUMS, Program, Site, Stage
from codegen.ir.steps import Send, SignalReady
from codegen.records import Origin, RuntimeArgLayout, Slot, Source
from cost_models.vocabulary import Sharing


def runtime_arg_layout(program: Program) -> RuntimeArgLayout:
    return RuntimeArgLayout(
        {stage.name: tuple(dict.fromkeys(_slots(program, stage))) for stage in program.stages},
        tuple(Slot(f"{tensor.name}_address", Source(Origin.ADDRESS, tensor.name)) for tensor in program.tensors),
    )


def share_names(program: Program) -> tuple[str, ...]:
    """The columns of the site table that say what a core computes."""
    blocks = ("first_core_block", "core_blocks")
    return (*blocks, "first_k", "end_k") if program.plan.k_splits > 1 else blocks


def share(site: Site, name: str) -> int:
    return int({"first_k": site.k_slice.start, "end_k": site.k_slice.stop}.get(name, getattr(site, name, 0)))


def _slots(program: Program, stage: Stage) -> Iterator[Slot]:
    yield from (Slot(name, Source(Origin.SITE, name)) for name in share_names(program))
    if stage.takes_turns:
        yield from _coordinates("core")
    for step in stage.steps:
        match step:
            case SignalReady(operand) if operand == SUMS or not stage.takes_turns:
                yield from _coordinates(f"{operand}_upstream")
            case Send(operand):
                multicasts = operand != SUMS and stage.sharing is Sharing.BROADCAST
                for which in ("first", "last") if multicasts else ("next",):
                    yield from _coordinates(f"{operand}_{which}")


def _coordinates(core: str) -> Iterator[Slot]:
    yield Slot(f"{core}_x", Source(Origin.NOC_X, core))
    yield Slot(f"{core}_y", Source(Origin.NOC_Y, core))


def neighbour_names(layout: RuntimeArgLayout) -> list[str]:
    """The columns of the site table that hold other cores."""
    sources = (slot.source for slots in layout.kernels.values() for slot in slots)
    return sorted({source.of for source in sources if source.origin is Origin.NOC_X} - {"core"})


def neighbour(site: Site, name: str) -> Core:
    """The core in that column of the site's row: itself, if it has no such neighbour."""
    operand, which = name.split("_")
    link = site.links[operand]
    if which == "upstream":
        return link.upstream or site.core
    return link.downstream[which == "last"] if link.downstream else site.core
