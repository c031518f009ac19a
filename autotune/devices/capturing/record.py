"""Capturing a script: running it on a mock that suits it, and making a recording of the runner's events."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec

from autotune.devices.capturing.launch import Event, ScriptRun, launch
from autotune.devices.capturing.scripts import Script
from autotune.devices.toolchain.mock.cluster import N150, machine_of, other_machines
from autotune.devices.toolchain.mock.environment import Installation
from autotune.readers.capture.recording import Recording
from autotune.support.processes import Ending
from autotune.tables.boards import board_figures
from cost_models.errors import InputError
from cost_models.problem.hardware import Board
from cost_models.vocabulary import Grid

MAX_OPS = 300_000
UNTUNED = {"TUNED_MATMULS": "off"}  # a script that has been patched then makes its own calls


def record(
    script: Script,
    ttnn: Installation,
    board: Board,
    *,
    chips: int | None,
    timeout_s: float,
    notify: Callable[[str], None],
    echo: Callable[[str], None] | None,
) -> tuple[Recording, ScriptRun]:
    """Run the script and record its ops.

    Without `chips`, the mock has the board's usual number, or as many as the script's mesh needs.
    """
    mocked = chips or machine_of(board)[1]
    job = {"max_ops": MAX_OPS}
    while True:
        run = launch(script, ttnn, board, chips=mocked, job=job, variables=UNTUNED, timeout_s=timeout_s, echo=echo)
        if wanted := run.last("wants_chips"):
            if chips:
                raise InputError(f"{script.name} opens a mesh of {wanted} chips, but --chips is {chips}")
            mocked = chips_for(wanted, script, board, notify)
        elif run.last("wants_worker_dispatch"):
            board = board.with_overrides(device_grid=Grid(board.grid.x, board.grid.y - 1))
            notify(f"The script asks for worker dispatch, which leaves {board.grid} cores. Starting it again on those.")
        elif seen := run.last("other_machine"):
            raise InputError(
                f"ttnn {ttnn.version} opened a {seen['cluster_type']} with {seen['grid']} cores for {script.name}, "
                f"which is not a {board.name} with {board.grid}; name that machine with --board and --device-grid"
            )
        else:
            break
    problem = run.problem
    if mocked > 1 and ttnn.needs_slow_dispatch and problem.startswith("crashed"):
        problem += ", as the mock of ttnn before 0.75 does with a fabric"
    if run.finished and run.finished.ending is Ending.TIMED_OUT and problem:
        problem += ", which --timeout raises"
    busiest, *others = sorted(run.processes or [[]], key=_multiplications, reverse=True)
    parts = {
        "board": board_figures(board),
        "chips": mocked,
        "ttnn_version": ttnn.version,
        "problem": problem,
        "was_stopped": run.was_stopped,
        "other_processes": sum(bool(_multiplications(events)) for events in others),
    }
    return msgspec.convert(parts | _gathered(busiest), Recording), run


def chips_for(wanted: int, script: Script, board: Board, notify: Callable[[str], None]) -> int:
    """The smallest machine of the board's cards that holds the script's mesh."""
    card, _ = machine_of(board)
    chips = min((size for size in card.cluster_types if size >= wanted), default=None)
    if chips is None:
        raise InputError(
            f"{script.name} opens a mesh of {wanted} chips, and ttnn knows no {board.name} machine that has as many; "
            f"give {other_machines(wanted) or 'it a smaller mesh'}"
        )
    machine = f"{chips} separate n150 cards" if card is N150 else f"a {card.cluster_types[chips]}"
    hint = f" For another machine, give {other_machines(chips)}." if card is N150 else ""
    notify(f"The script opens a mesh of {wanted} chips. Starting it again on {machine}.{hint}")
    return chips


def _multiplications(events: list[Event]) -> int:
    return sum(kind == "op" and ("multiplies" in value or "chip" in value) for kind, value in events)


def _gathered(events: list[Event]) -> dict[str, Any]:
    listed: dict[str, list[Any]] = {kind: [] for kind in ("frame", "spec", "tensor", "device_op", "form", "op")}
    ops = listed["op"]
    traces = {}
    executions: Counter[int] = Counter()
    for kind, value in events:
        if kind in listed:
            listed[kind].append(value)
        elif kind == "freed":
            listed["tensor"][value].setdefault("freed_before_op", len(ops))
        elif kind == "trace_began":
            traces[value] = slice(len(ops), None)
        elif kind == "trace_ended":
            traces[value] = slice(traces[value].start, len(ops))
        elif kind == "trace_executed":
            executions[value] += 1
    for trace, span in traces.items():
        for op in ops[span]:
            op |= {"trace": trace, "runs": max(executions[trace], 1)}
    dram_used_bytes = max((value for kind, value in events if kind == "dram"), default=0)
    return {f"{kind}s": parts for kind, parts in listed.items()} | {"dram_used_bytes": dram_used_bytes}
