"""The records that describe a plan's workload, residency and operands. Their names and fields are those of LOGOS."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from cost_models.cycles import sharing_effects
from cost_models.cycles.calibration import Calibration
from cost_models.errors import InputError
from cost_models.evaluation import Evaluation
from cost_models.plans.dataflow import Feed
from cost_models.problem.workload import Workload
from cost_models.vocabulary import TILE_SIDE, Provenance, Sharing


@dataclass(frozen=True, kw_only=True)
class Census:
    buffer_templates: int  # distinct buffers with memory of their own, before placement
    fifos: int  # their instances on all cores
    semaphores: int
    barrier_semaphores: int
    mcast_groups: int
    kernels: int  # distinct sources
    sites: int


@dataclass(frozen=True)
class Tiles:
    rows_t: int
    cols_t: int
    k_tiles: int


@dataclass(frozen=True, kw_only=True)
class GemmWorkload:
    kind: str
    m: int
    n: int
    k: int
    macs: int
    tile: tuple[int, int]
    tiles: Tiles
    source: str
    provenance: Provenance

    @classmethod
    def of(cls, workload: Workload, *, source: str) -> Self:
        formats = dict.fromkeys((workload.a_dtype, workload.b_dtype))
        return cls(
            kind="_".join((*formats, "gemm")),
            m=workload.m,
            n=workload.n,
            k=workload.k,
            macs=workload.macs,
            tile=(TILE_SIDE, TILE_SIDE),
            tiles=Tiles(workload.m_tiles, workload.n_tiles, workload.k_tiles),
            source=source,
            provenance=Provenance.DERIVED,
        )


@dataclass(frozen=True, kw_only=True)
class GemmResidency:
    """Whether the tensors could live on the chip. A PCU is one Tensix core."""

    working_set_bytes: int
    sram_bytes: int
    sram_fit: bool
    local_mem_bytes_per_pcu: int
    fits_one_pcu: bool
    buffer_bytes_on_mesh: int
    sites_used: int
    sites_available: int
    provenance: Provenance

    @classmethod
    def of(cls, evaluation: Evaluation) -> Self:
        workload, board = evaluation.workload, evaluation.board
        working_set_bytes = workload.a_bytes + workload.b_bytes + workload.out_bytes
        sram_bytes = board.l1_bytes * board.grid.cores
        return cls(
            working_set_bytes=working_set_bytes,
            sram_bytes=sram_bytes,
            sram_fit=working_set_bytes <= sram_bytes,
            local_mem_bytes_per_pcu=board.l1_bytes,
            fits_one_pcu=working_set_bytes <= board.l1_bytes,
            buffer_bytes_on_mesh=evaluation.buffer_bytes * evaluation.cores,
            sites_used=evaluation.cores,
            sites_available=board.grid.cores,
            provenance=Provenance.DERIVED,
        )


@dataclass(frozen=True, kw_only=True)
class OperandRow:
    """How A or B reaches the cores, and what that is predicted to save and cost against every core reading its own."""

    name: str
    sharing: Sharing
    consumers: int
    bytes_per_copy: int
    copies: int
    bytes_moved: int
    dram_cycles_saved: int
    fabric_cycles_added: int
    why: str

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        """A row from an entry of `operands` in result.json."""
        try:
            return cls(**{**fields, "sharing": Sharing.parse(fields["sharing"], "sharing")})
        except (KeyError, TypeError):
            raise InputError(f"an operand row needs exactly the fields {', '.join(cls.__annotations__)}") from None


def operand_rows(evaluation: Evaluation, calibration: Calibration) -> tuple[OperandRow, ...]:
    effects = sharing_effects(evaluation.case, calibration)
    feeds = {"A": evaluation.flow.a, "B": evaluation.flow.b}
    return tuple(_operand_row(name, feed, *map(round, effects[name])) for name, feed in feeds.items())


def _operand_row(name: str, feed: Feed, saved_cycles: int, added_cycles: int) -> OperandRow:
    consumers, copies = int(feed.consumers), int(feed.copies)
    sharing = feed.sharing if consumers > 1 else Sharing.PARTITIONED
    source = "its shard's owner" if feed.in_place else "one"
    why = {
        Sharing.BROADCAST: f"{consumers} cores need each panel, so {source} multicasts it",
        Sharing.CHAIN: f"{consumers} cores need each panel, so one reads it and each passes it on",
        Sharing.REPLICATED: f"{consumers} cores need each panel, and each reads its own copy, waiting for no other",
        Sharing.PARTITIONED: "Each panel has one consumer, so there is nothing to share",
    }[sharing]
    if feed.in_place:
        why += "; it is already sharded in L1"
    elif sharing in (Sharing.BROADCAST, Sharing.CHAIN):
        why += f": a predicted {saved_cycles:,} DRAM cycles saved for {added_cycles:,} on the NoC"
    if copies:
        why += f"; its {feed.bytes_per_copy:,} bytes are fetched {'once' if copies == 1 else f'{copies} times'}"
    return OperandRow(
        name=name,
        sharing=sharing,
        consumers=consumers,
        bytes_per_copy=feed.bytes_per_copy,
        copies=copies,
        bytes_moved=feed.bytes_per_copy * copies,
        dram_cycles_saved=saved_cycles,
        fabric_cycles_added=added_cycles,
        why=f"{why}.",
    )
