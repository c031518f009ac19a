"""A few plans of one workload, a row each, as `run`, `explain` and `measure` show them."""

from collections.abc import Iterator, Sequence

from autotune.support.units import duration, size
from autotune.support.wording import RANGE_LEGEND, WEAK_LEGEND
from autotune.views.blocks import Block, Text, table_of
from autotune.views.figures import Record, maybe_duration, maybe_error, predicted, ratio
from cost_models.columns import Role, columns_of, names_of
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation, Family, Memory

_SHORT_MEMORY = dict(zip(Memory, ("DRAM", "L1", "L1h", "L1w", "L1b", "DRAMw"), strict=True))
_SWITCHES = [column for column in columns_of(Workload) if column.kind is bool]
_PLACEMENT, _NUMERICS = "A/B/C in", "numerics"


def describe(workload: Workload, board: Board) -> str:
    """The workload and the board, with the options that differ from plain."""
    options = [f"{workload.a_dtype} x {workload.b_dtype} -> {workload.out_dtype}", str(workload.fidelity)]
    for switch in _SWITCHES:
        if getattr(workload, switch.name) != switch.default:
            options.append(f"no {switch.name}" if switch.default else switch.name)
    if workload.activation is not Activation.NONE:
        options.append(str(workload.activation))
    places = {"A": workload.a_memory, "B": workload.b_memory, "C": workload.out_memory}
    options += [f"{tensor} {memory}" for tensor, memory in places.items() if memory is not Memory.DRAM_INTERLEAVED]
    return f"{workload.shape} (MxKxN) on {board.name} ({board.grid}): {', '.join(options)}"


def workload_heading(workload: Workload, board: Board, name: str | None) -> Text:
    return Text("lead", f"{name}: {describe(workload, board)}" if name else describe(workload, board))


def plan_blocks(plans: Sequence[tuple[str, Record]]) -> Iterator[Block]:
    """Labelled result rows as a table, and then how sure the first one's time is."""
    rows = [{"": label} | _cells(plan) for label, plan in plans]
    alike = [title for title in (_PLACEMENT, _NUMERICS) if len({row[title] for row in rows}) == 1]
    yield table_of(
        [row | dict.fromkeys(alike, "") for row in rows],
        words=["family", _PLACEMENT, _NUMERICS, "bottleneck"],
        spare=["sub", "buffers", "bottleneck", "util", "per core"],
        bold=[0],
    )
    label, first = plans[0]
    span = f"{duration(first['predicted_low_ns'])} to {duration(first['predicted_high_ns'])}"
    reason = f": {first['evidence_reason'].rstrip('.')}" if first["evidence_reason"] else ""
    evidence = f"Evidence is {first['evidence']}{reason}."
    yield Text("aside", f"Predicted, not measured: the {label} takes {span}. {RANGE_LEGEND} {evidence}")
    if any(plan["extrapolated"] for _, plan in plans):
        yield Text("aside", WEAK_LEGEND)


def family_text(plan: Record) -> str:
    """A plan's family, with the knobs that make it another kind of program."""
    parts = [str(plan["family"])]
    if plan["family"] == Family.CUSTOM:
        parts += [f"{plan['buffer_depth']} deep", f"A {plan['a_sharing']}", f"B {plan['b_sharing']}"]
    if plan["workers_per_bank"] > 1:
        parts.append(f"{plan['workers_per_bank']} to a bank")
    if plan["k_splits"] > 1:
        parts.append(f"K in {plan['k_splits']}")
    return ", ".join(parts)


def numerics_text(plan: Record) -> str:
    sums = " fp32 sums" if plan["fp32_acc"] else ""
    return f"{plan['a_dtype']}/{plan['b_dtype']}/{plan['out_dtype']} {plan['fidelity']}{sums}"


def numerics_changes(plan: Record) -> list[str]:
    """The formats and other numerics in which a plan differs from what the user gave."""
    given = dict(pair.split("=", 1) for pair in (plan["given"] or "").split() if "=" in pair)
    return [f"{name} {given[name]} -> {plan[name]}" for name in names_of(Workload, Role.NUMERICS) if name in given]


def blocking_cells(plan: Record) -> dict[str, str]:
    return {
        "family": family_text(plan),
        "grid": f"{plan['grid_x']}x{plan['grid_y']}{'T' if plan['transpose_mcast'] else ''}",
        "per core": f"{plan['per_core_m']}x{plan['per_core_n']}",
        "block MxKxN": f"{plan['out_block_h']}x{plan['in0_block_w']}x{plan['out_block_w']}",
        "sub": f"{plan['subblock_h']}x{plan['subblock_w']}",
    }


def _cells(plan: Record) -> dict[str, str]:
    return blocking_cells(plan) | {
        "predicted": predicted(plan["predicted_ns"], plan["extrapolated"]),
        "+moves": maybe_duration(plan["move_ns"] or None),
        "measured": maybe_duration(plan["timed_ns"]),
        "speed-up": ratio(plan["speedup"]),
        "error": maybe_error(plan["predicted_error"]),
        "on your samples": maybe_error(plan.get("sample_error")),
        _PLACEMENT: "/".join(_SHORT_MEMORY[Memory(plan[f"{tensor}_memory"])] for tensor in ("a", "b", "out")),
        _NUMERICS: numerics_text(plan),
        "util": f"{plan['utilisation']:.0%}",
        "buffers": size(plan["buffer_bytes"]),
        "bottleneck": plan["bottleneck"],
    }
