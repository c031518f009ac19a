"""The one layout of runtime arguments, worked out from what each stage's steps need."""

from collections.abc import Iterator

from codegen.ir.program import Core, Program, Site, Stage
from codegen.ir.steps import Read, Send, SignalReady, Write
from codegen.records import Origin, RuntimeArgLayout, Slot, Source
from cost_models.vocabulary import Sharing


def runtime_arg_layout(program: Program) -> RuntimeArgLayout:
    return RuntimeArgLayout({stage.name: tuple(dict.fromkeys(_slots(stage))) for stage in program.stages})


def _slots(stage: Stage) -> Iterator[Slot]:
    yield from (Slot(name, Source(Origin.SITE, name)) for name in ("first_core_block", "core_blocks"))
    for step in stage.steps:
        match step:
            case Read(tensor):
                yield Slot(f"{tensor}_address", Source(Origin.ADDRESS, tensor))
            case Write():
                yield Slot("out_address", Source(Origin.ADDRESS, "out"))
            case SignalReady(operand):
                yield from _coordinates(operand, "upstream")
            case Send(operand):
                for neighbour in ("first", "last") if stage.sharing is Sharing.BROADCAST else ("next",):
                    yield from _coordinates(operand, neighbour)


def _coordinates(operand: str, neighbour: str) -> Iterator[Slot]:
    yield Slot(f"{neighbour}_x", Source(Origin.NOC_X, f"{operand}_{neighbour}"))
    yield Slot(f"{neighbour}_y", Source(Origin.NOC_Y, f"{operand}_{neighbour}"))


def neighbour_names(layout: RuntimeArgLayout) -> list[str]:
    """The columns of the site table that hold cores."""
    sources = (slot.source for slots in layout.kernels.values() for slot in slots)
    return sorted({source.of for source in sources if source.origin is Origin.NOC_X})


def neighbour(site: Site, name: str) -> Core:
    """The core in that column of the site's row: itself, if it has no such neighbour."""
    operand, which = name.split("_")
    link = site.links[operand]
    if which == "upstream":
        return link.upstream or site.core
    return link.downstream[which == "last"] if link.downstream else site.core
