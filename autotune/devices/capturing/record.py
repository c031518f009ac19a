"""Capturing a script: running it on a mock that suits it, and making a recording of the runner's events."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from autotune.devices.capturing.launch import Launch, launch
from autotune.devices.toolchain.mock.cluster import MESH_OF_CHIPS
from autotune.devices.toolchain.mock.environment import Installation
from autotune.readers.capture.recording import Recording, Script, recording_from
from autotune.tables.boards import board_figures
from cost_models.errors import InputError
from cost_models.problem.hardware import Board
from cost_models.vocabulary import Grid

MAX_OPS = 300_000
CHIPS_OF_BOARD = {"n300": 2, "p300": 2, "galaxy": 32}


def record(
    script: Script,
    ttnn: Installation,
    board: Board,
    *,
    chips: int | None,
    timeout_s: float,
    notify: Callable[[str], None],
    echo: Callable[[str], None] | None,
) -> Recording:
    """Without `chips`, the mock has those of one card, or as many as the script's mesh needs."""
    mocked = chips or CHIPS_OF_BOARD.get(board.name, 1)
    while True:
        run = launch(script, ttnn, board, chips=mocked, job={"max_ops": MAX_OPS}, timeout_s=timeout_s, echo=echo)
        if wanted := run.last("wants_chips"):
            if chips or wanted > max(MESH_OF_CHIPS):
                most = f"--chips is {chips}" if chips else f"the mock has at most {max(MESH_OF_CHIPS)}"
                raise InputError(f"{script.name} opens a mesh of {wanted} chips, but {most}")
            mocked = min(size for size in MESH_OF_CHIPS if size >= wanted)
            notify(f"The script opens a mesh of {wanted} chips. Starting it again on {mocked}.")
        elif run.last("wants_worker_dispatch"):
            board = board.with_overrides(device_grid=Grid(board.grid.x, board.grid.y - 1))
            notify(f"The script asks for worker dispatch, which leaves {board.grid} cores. Starting it again on those.")
        else:
            break
    parts = _gathered(run)
    digests = file_digests(frame["file"] for frame in parts["frames"])
    is_old_fabric = mocked > 1 and ttnn.needs_slow_dispatch and run.problem.startswith("crashed")
    return recording_from(
        {
            "script": vars(script) | {"command": list(script.command), "digests": digests},
            "board": board_figures(board),
            "chips": mocked,
            "ttnn_version": ttnn.version,
            "problem": run.problem + ", as the mock of ttnn before 0.75 does with a fabric" * is_old_fabric,
            "was_stopped": run.was_stopped,
            **parts,
        }
    )


def file_digests(files: Iterable[str]) -> dict[str, str]:
    paths = (Path(file) for file in dict.fromkeys(files))
    return {str(path): hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in paths if path.is_file()}


def _gathered(run: Launch) -> dict[str, Any]:
    listed: dict[str, list[Any]] = {"frame": [], "tensor": [], "op": [], "dram": [0]}
    ops, traces, executions = listed["op"], {}, Counter[int]()
    for kind, value in run.events:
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
            op |= {"is_traced": True, "runs": max(executions[trace], 1)}
    return {
        "frames": listed["frame"],
        "tensors": listed["tensor"],
        "ops": ops,
        "dram_used_bytes": max(listed["dram"]),
    }
