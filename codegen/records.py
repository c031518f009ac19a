"""The records that describe generated code. Their field names and order are those of the LOGOS spatial compiler."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from codegen.ir.places import Rectangle
from codegen.ir.program import Engine, Phase, Program
from codegen.log_lines import PASS_MARKER
from cost_models.records import Census
from cost_models.vocabulary import Fidelity, Grid, Provenance


@dataclass(frozen=True, kw_only=True)
class ProgramSummary:
    """A spatial program in numbers. Stages, buffers and edges count every core's instance."""

    name: str
    phase: Phase
    tensors: int
    stages: int
    buffers: int
    semaphores: int
    edges: int
    census: Census
    provenance: Provenance

    @classmethod
    def of(cls, program: Program, census: Census) -> Self:
        return cls(
            name=program.name,
            phase=program.phase,
            tensors=len(program.tensors),
            stages=sum(len(site.stages) for site in program.all_sites),
            buffers=len(program.buffers) * len(program.sites),
            semaphores=len(program.semaphores),
            edges=len(program.edges),
            census=census,
            provenance=Provenance.DERIVED,
        )


@dataclass(frozen=True, kw_only=True)
class MovementRole:
    engine: Engine


@dataclass(frozen=True, kw_only=True)
class ComputeRole:
    fidelity: Fidelity
    fp32_acc: bool


@dataclass(frozen=True, kw_only=True)
class Launch:
    noc: int | None  # a compute kernel uses neither
    rectangles: tuple[Rectangle, ...]


@dataclass(frozen=True, kw_only=True)
class Kernel:
    name: str
    role: MovementRole | ComputeRole
    source: str
    launches: tuple[Launch, ...]
    compile_args: tuple[int, ...]


class Origin(StrEnum):
    """Where a launcher finds the value of a runtime argument."""

    ADDRESS = "address"  # of the named tensor
    SITE = "site"  # the named number in the core's row of the site table
    NOC_X = "noc_x"  # of the named core in that row
    NOC_Y = "noc_y"


@dataclass(frozen=True)
class Source:
    origin: Origin
    of: str


@dataclass(frozen=True)
class Slot:
    name: str
    source: Source


@dataclass(frozen=True)
class RuntimeArgLayout:
    """Each kernel's ordered slots, by kernel name. Its reads and both launchers' writes are printed from them."""

    kernels: dict[str, tuple[Slot, ...]]
    common: tuple[Slot, ...] = ()  # the tensors' addresses, which all movement kernels get, and a new call may change


@dataclass(frozen=True, kw_only=True)
class TensixArtifact:
    name: str
    kernels: tuple[Kernel, ...]
    host_cpp: str
    cmake: str
    runtime_arg_layout: RuntimeArgLayout
    oracle_c: str
    census: Census
    dprint_cores: tuple[Grid, ...] | None = None  # cores whose debug prints are on
    pass_marker: str = PASS_MARKER
    cfg_line: str
