"""The spatial program: what every core holds, does and exchanges. All sizes are in tiles unless named otherwise."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from codegen.ir.places import Core, Rectangle, Tensor
from codegen.ir.steps import Read, Repeat, Request, Step, StepCondition, Steps, When, Write
from codegen.ir.tiling import Tiling
from cost_models.families.common.case import Case
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.records import Census
from cost_models.vocabulary import DataFormat, Grid, Sharing

OPERANDS = ("a", "b")
SUMS = "sums"  # passed from core to core like an operand, from one slice of K to the one before it


def semaphores(operand: str) -> tuple[str, str]:
    """`ready` counts the cores downstream that have room for a block, and `valid` says that the block has landed."""
    return f"{operand}_ready", f"{operand}_valid"


class Phase(StrEnum):
    PLACED = "Placed"
    VERIFIED = "Verified"


class Engine(StrEnum):
    RISCV_0 = "RISCV_0"
    RISCV_1 = "RISCV_1"
    COMPUTE = "compute"


@dataclass(frozen=True, kw_only=True)
class CircularBuffer:
    """A circular buffer, at the same address on every site."""

    name: str
    index: int
    format: DataFormat
    tiles: int
    shares: str | None = None  # the buffer whose memory it uses
    is_shard: bool = False  # its memory is the core's shard of the tensor of the same name

    @property
    def own_bytes(self) -> int:
        return 0 if self.shares or self.is_shard else self.tiles * self.format.tile_bytes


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

    @cached_property
    def takes_turns(self) -> bool:
        """Whether A's blocks come from the owners of its shards, each in its turn."""
        return any(isinstance(step, When) and step.condition is StepCondition.OWNS_BLOCK for step in self.last_k)


def flat(steps: Steps) -> Iterator[Step]:
    for step in steps:
        yield from flat(step.body) if isinstance(step, Repeat | When) else (step,)


@dataclass(frozen=True, kw_only=True)
class Link:
    """A site's neighbours for one operand, or for the sums."""

    upstream: Core | None = None
    downstream: Rectangle | None = None


@dataclass(frozen=True, kw_only=True)
class Site:
    """A core with kernels."""

    core: Core
    first_core_block: int
    core_blocks: int
    k_slice: range  # the tiles of K that it multiplies
    stages: tuple[Stage, ...] = ()  # A's mover and, on a working core, B's mover and compute
    nocs: tuple[int | None, ...] = ()  # of each stage
    links: Mapping[str, Link] = field(default_factory=dict)  # by operand, and for the sums

    @property
    def finishes(self) -> bool:
        """Whether its sums are the output's, rather than passed on."""
        return self.links[SUMS].downstream is None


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
    sites: tuple[Site, ...]  # the working cores
    owners: tuple[Site, ...] = ()  # cores that only send their shards of A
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

    def tensor(self, name: str) -> Tensor:
        return next(tensor for tensor in self.tensors if tensor.name == name)

    @property
    def all_sites(self) -> tuple[Site, ...]:
        return self.sites + self.owners

    @property
    def shards(self) -> dict[str, CircularBuffer]:
        """The buffers that are backed by a tensor."""
        return {buffer.name: buffer for buffer in self.buffers if buffer.is_shard}

    @property
    def is_beside_banks(self) -> bool:
        return self.sites[0].core.rank is not None

    @property
    def stages(self) -> tuple[Stage, ...]:
        """The distinct ones."""
        return tuple(sorted({stage for site in self.all_sites for stage in site.stages}, key=lambda stage: stage.name))

    @property
    def extent(self) -> Grid:
        """The smallest device that holds it."""
        return Grid(self.area.last.x + 1, self.area.last.y + 1)

    @cached_property
    def area(self) -> Rectangle:
        """All cores that it may touch."""
        corner = Core(self.plan.grid_x - 1, self.plan.grid_y - 1)
        cores = [corner] if self.is_beside_banks else [site.core for site in self.sites]
        return Rectangle.around([Core(0, 0), *cores, *(core for tensor in self.tensors for core in tensor.shard_cores)])

    @cached_property
    def site_at(self) -> dict[Core, Site]:
        return {site.core: site for site in self.sites}

    def reached(self, rectangle: Rectangle) -> list[Site]:
        """The working cores in it. Those beside the banks may be anywhere in the area."""
        if self.is_beside_banks and rectangle == self.area:
            return list(self.sites)
        return [self.site_at[core] for core in rectangle.cores if core in self.site_at]

    def owner(self, site: Site, k_block: int) -> Core:
        """The core whose turn it is to send that K block of the site's A."""
        rows, _ = self.tiling.span_of(site.first_core_block)
        return self.tensor("a").holder(rows.start, k_block * self.tiling.block_depth)

    def holds(self, site: Site, name: str) -> bool:
        """Whether all that the site takes of a tensor, or gives to it, lies in the site's own shard."""
        tensor = self.tensor(name)
        workload = self.workload
        tiling = self.tiling
        if not tensor.shard_cores or {"a": workload.transpose_a, "b": workload.transpose_b}.get(name):
            return False
        last_block = site.first_core_block + (site.core_blocks - 1) * tiling.core_block_stride
        (top, left), (bottom, right) = tiling.span_of(site.first_core_block), tiling.span_of(last_block)
        batches = (top[0] // workload.m_tiles, bottom[-1] // workload.m_tiles) if workload.b_batched else (0, 0)
        rows, columns, k = (top[0], bottom[-1]), (left[0], right[-1]), (site.k_slice[0], site.k_slice[-1])
        corners = {
            "a": (rows if workload.a_batched else (0, workload.m_tiles - 1), k),
            "b": ((batches[0] * tiling.k_tiles + k[0], batches[1] * tiling.k_tiles + k[1]), columns),
            "bias": ((0, 0), columns),
            "out": (rows, columns),
        }[name]
        return all(tensor.holder(*corner) == site.core for corner in zip(*corners, strict=True))

    def fills_shard(self, site: Site) -> bool:
        """Whether the site's output, packed tile after tile from the start of its shard, lands in the right places."""
        layout, tiling = self.tensor("out").layout, self.tiling
        rows, _ = tiling.span_of(site.first_core_block)
        same_shape = (layout.height, layout.width) == (tiling.core_rows * site.core_blocks, tiling.core_columns)
        return same_shape and tiling.packs_by_rows and rows.start % layout.height == 0 and self.holds(site, "out")

    @property
    def buffer_bytes(self) -> int:
        return sum(buffer.own_bytes for buffer in self.buffers)

    @property
    def edges(self) -> list[Edge]:
        """The edges to and from memory, between cores, and through each buffer from one stage to another."""
        edges = [Edge(buffer.name, site.core, site.core) for site in self.sites for buffer in self.buffers]
        for site in self.sites:
            edges += [Edge(name, link.upstream, site.core) for name, link in site.links.items() if link.upstream]
            steps = {step for stage in site.stages[:2] for step in stage.steps if isinstance(step, Read | Write)}
            edges += [Edge(step.tensor, None, site.core) for step in steps if isinstance(step, Read)]
            if Request() in site.stages[1].steps:
                edges.append(Edge("b", None, site.core))
            edges += [Edge("out", site.core, None) for step in steps if isinstance(step, Write)]
        return edges

    @property
    def census(self) -> Census:
        templates = sum(buffer.own_bytes > 0 for buffer in self.buffers)
        return Census(
            buffer_templates=templates,
            fifos=templates * len(self.sites),
            semaphores=len(self.semaphores),
            barrier_semaphores=0,
            mcast_groups=sum(group.sharing is Sharing.BROADCAST for group in self.groups),
            kernels=len(self.stages),
            sites=len(self.sites),
        )
