"""The spatial program: what every core holds, does and exchanges. All sizes are in tiles unless named otherwise."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from codegen.ir.steps import Read, Repeat, Step, Steps, Write
from cost_models.families.common.case import Case
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.records import Census
from cost_models.vocabulary import DataFormat, Grid, Sharing

OPERANDS = ("a", "b")


class Phase(StrEnum):
    PLACED = "Placed"
    VERIFIED = "Verified"


class Engine(StrEnum):
    RISCV_0 = "RISCV_0"
    RISCV_1 = "RISCV_1"
    COMPUTE = "compute"


class Core(NamedTuple):
    """Logical coordinates."""

    x: int
    y: int


class Rectangle(NamedTuple):
    """Both corners are inside."""

    first: Core
    last: Core

    @property
    def cores(self) -> list[Core]:
        return [Core(x, y) for y in range(self.first.y, self.last.y + 1) for x in range(self.first.x, self.last.x + 1)]


@dataclass(frozen=True, kw_only=True)
class Tensor:
    """An interleaved tensor."""

    name: str
    format: DataFormat
    in_l1: bool
    shape: tuple[int, int, int]  # batches, rows and columns as it is stored, in elements


@dataclass(frozen=True, kw_only=True)
class CircularBuffer:
    """A circular buffer, at the same address on every site."""

    name: str
    index: int
    format: DataFormat
    tiles: int
    shares: str | None = None  # the buffer whose memory it uses

    @property
    def own_bytes(self) -> int:
        return 0 if self.shares else self.tiles * self.format.tile_bytes


@dataclass(frozen=True, kw_only=True)
class Tiling:
    """The output is `batches` sheets, each cut into core blocks, those into out blocks, and those into subblocks.

    Core blocks are numbered row by row, sheet after sheet. Blocks at an edge keep their size and are part filled.
    """

    batches: int
    sheet_rows: int
    sheet_columns: int
    core_blocks_down: int
    core_blocks_across: int
    core_rows: int
    core_columns: int
    block_rows: int
    block_columns: int
    subblock_rows: int
    subblock_columns: int
    out_blocks_down: int
    out_blocks_across: int
    k_tiles: int
    block_depth: int  # K tiles in a K block
    k_blocks: int
    core_block_stride: int  # from one of a site's core blocks to its next

    @property
    def core_blocks(self) -> int:
        return self.batches * self.core_blocks_down * self.core_blocks_across

    @property
    def block_tiles(self) -> int:
        return self.block_rows * self.block_columns

    @property
    def subblock_tiles(self) -> int:
        return self.subblock_rows * self.subblock_columns

    @property
    def subblocks(self) -> int:
        return self.block_tiles // self.subblock_tiles

    def tiles_of(self, tensor: str) -> int:
        """Tiles in one block of an input."""
        depth = self.block_depth
        return {"a": self.block_rows * depth, "b": depth * self.block_columns, "bias": self.block_columns}[tensor]


@dataclass(frozen=True, kw_only=True, eq=False)
class Stage:
    """One kernel. All stages walk the same loops, and differ in the steps that they take at each point:

    start
    for each out block of the site:
        for each K block: first_k, then middle_k, and last_k for the last or only one
        after_k
    finish
    """

    name: str
    engine: Engine
    operand: str | None = None  # the one that it moves
    sharing: Sharing | None = None
    start: Steps = ()
    first_k: Steps
    middle_k: Steps
    last_k: Steps
    after_k: Steps = ()
    finish: Steps = ()

    @cached_property
    def steps(self) -> Steps:
        """Every step that it has, those inside loops too."""
        return tuple(flat(self.start + self.first_k + self.middle_k + self.last_k + self.after_k + self.finish))


def flat(steps: Steps) -> Iterator[Step]:
    for step in steps:
        yield from flat(step.body) if isinstance(step, Repeat) else (step,)


@dataclass(frozen=True, kw_only=True)
class Link:
    """A site's neighbours for one operand."""

    upstream: Core | None = None
    downstream: Rectangle | None = None


@dataclass(frozen=True, kw_only=True)
class Site:
    """A working core."""

    core: Core
    first_core_block: int
    core_blocks: int
    stages: tuple[Stage, ...]  # A's mover, B's mover, compute
    nocs: tuple[int | None, ...]  # of each stage
    links: Mapping[str, Link]  # by operand


@dataclass(frozen=True, kw_only=True)
class Group:
    """Cores that share one fetch of an operand: a multicast group, or a chain in order. The first one reads."""

    operand: str
    sharing: Sharing
    members: tuple[Core, ...]


class Edge(NamedTuple):
    """Tiles flow from a tensor, or from an operand's buffer on a core, into a buffer or tensor."""

    name: str
    source: Core | None  # None is memory
    target: Core | None


@dataclass(frozen=True, kw_only=True)
class Program:
    name: str
    phase: Phase
    case: Case
    tiling: Tiling
    tensors: tuple[Tensor, ...]
    buffers: tuple[CircularBuffer, ...]
    semaphores: tuple[str, ...]
    sites: tuple[Site, ...]
    groups: tuple[Group, ...]

    @property
    def workload(self) -> Workload:
        return self.case.workload

    @property
    def board(self) -> Board:
        return self.case.board

    @property
    def plan(self) -> Plan:
        return self.case.plan

    @property
    def stages(self) -> tuple[Stage, ...]:
        """The distinct ones."""
        return tuple(sorted({stage for site in self.sites for stage in site.stages}, key=lambda stage: stage.name))

    @property
    def extent(self) -> Grid:
        """The smallest device that holds it."""
        return Grid(max(site.core.x for site in self.sites) + 1, max(site.core.y for site in self.sites) + 1)

    @property
    def buffer_bytes(self) -> int:
        return sum(buffer.own_bytes for buffer in self.buffers)

    @property
    def edges(self) -> list[Edge]:
        """Those to and from memory, between cores, and through each buffer from one stage to another."""
        edges = [Edge(buffer.name, site.core, site.core) for site in self.sites for buffer in self.buffers]
        for site in self.sites:
            edges += [Edge(name, link.upstream, site.core) for name, link in site.links.items() if link.upstream]
            steps = {step for stage in site.stages[:2] for step in stage.steps if isinstance(step, Read | Write)}
            edges += [Edge(step.tensor, None, site.core) for step in steps if isinstance(step, Read)]
            edges += [Edge("out", site.core, None) for step in steps if isinstance(step, Write)]
        return edges

    @property
    def census(self) -> Census:
        templates = sum(not buffer.shares for buffer in self.buffers)
        return Census(
            buffer_templates=templates,
            fifos=templates * len(self.sites),
            semaphores=len(self.semaphores),
            barrier_semaphores=0,
            mcast_groups=sum(group.sharing is Sharing.BROADCAST for group in self.groups),
            kernels=len(self.stages),
            sites=len(self.sites),
        )
