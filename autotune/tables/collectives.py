"""Rows that describe a collective."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from autotune.tables.cells import parse_bounded_cells
from autotune.tables.rows import RowTiming, read_board, read_timing
from cost_models.columns import Column
from cost_models.cycles import Strength
from cost_models.cycles.calibration import Calibration
from cost_models.cycles.collectives import (
    DEFAULT_PAYLOAD_BYTES,
    Collective,
    CollectiveKind,
    Topology,
    exchange_of,
)
from cost_models.cycles.pipeline import timed_ns
from cost_models.errors import InputError
from cost_models.ops.pricing import COLLECTIVE_WIDTH, collective_ns
from cost_models.problem.hardware import Board
from cost_models.vocabulary import ChipName, Memory

MOST_TIMED_DEVICES = 8
MOST_TIMED_LINKS = 2
UNTIMED_WIDTH = 0.5

COLLECTIVE = (
    Column("op", CollectiveKind, "Makes the row a collective."),
    Column("devices", int, "The chips along the axis.", bounds=(2, 4096)),
    Column("topology", Topology, "linear (the default) or ring."),
    Column("full_bytes", int, "Bytes of the whole tensor, as a gather leaves it on each chip.", bounds=(1, 2**50)),
    Column("links", int, "Links between two chips (1 on Wormhole, 4 on its Galaxy, 2 on Blackhole).", bounds=(1, 16)),
    Column("payload_bytes", int, f"The fabric's packet size ({DEFAULT_PAYLOAD_BYTES}).", bounds=(32, 2**20)),
    Column("in_memory", Memory, "Where the input lies. On L1 shards, an async kernel needs no barrier."),
    Column("out_dtype", str, "The tensor's format, which may be any: only its bytes count."),
    Column("kernel", str, "Its name in ttnn. An async one pays for a barrier; any other is priced as the plain op."),
)


class CollectiveRow(NamedTuple):
    """What the row of a collective says."""

    collective: Collective
    board: Board
    timed: RowTiming


def read_collective(cells: Mapping[str, object]) -> CollectiveRow:
    given = parse_bounded_cells(COLLECTIVE, cells)
    if missing := [name for name in ("devices", "full_bytes") if name not in given]:
        raise InputError(f"no value for {' or '.join(missing)}; a collective needs its chips and its tensor's bytes")
    kind, kernel = given.pop("op"), given.pop("kernel", "").lower()
    given.pop("out_dtype", None)
    memory = given.pop("in_memory", Memory.DRAM_INTERLEAVED)
    has_barrier = (
        "async" in kernel and kind is not CollectiveKind.ALL_TO_ALL and not (memory.is_sharded and memory.in_l1)
    )
    return CollectiveRow(Collective(kind=kind, has_barrier=has_barrier, **given), _board(cells), read_timing(cells))


def _board(cells: Mapping[str, object]) -> Board:
    """A Galaxy is built of either chip, and the board of that name is Wormhole's."""
    board, chip = (str(cells.get(name) or "").strip().lower() for name in ("board", "chip"))
    return read_board({**cells, "board": None} if (board, chip) == ("galaxy", ChipName.BLACKHOLE) else cells)


def collective_results(row: CollectiveRow, calibration: Calibration) -> dict[str, Any]:
    constants = calibration.constants[row.board.chip.name]
    kernel_ns = collective_ns(row.collective, row.board, constants)
    predicted_ns = float(timed_ns(kernel_ns, row.timed.timer, constants))
    links = exchange_of(row.collective, row.board).links
    is_timed = row.collective.devices <= MOST_TIMED_DEVICES and links <= MOST_TIMED_LINKS
    spread = math.exp(COLLECTIVE_WIDTH if is_timed else UNTIMED_WIDTH)
    return {
        "predicted_ns": predicted_ns,
        "predicted_low_ns": predicted_ns / spread,
        "predicted_high_ns": predicted_ns * spread,
        "bottleneck": "links",
        "extrapolated": int(not is_timed),
        "evidence": str(Strength.FAIR if is_timed else Strength.WEAK),
        "evidence_reason": f"timed alone, on up to {MOST_TIMED_DEVICES} chips and {MOST_TIMED_LINKS} links",
    }
