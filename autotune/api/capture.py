"""`autotune capture`, as a function."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from msgspec.structs import replace

from autotune.devices.capturing.launch import DEFAULT_TIMEOUT_S
from autotune.devices.capturing.record import record
from autotune.devices.capturing.runner.kinds import may_be_tuned
from autotune.devices.capturing.scripts import OwnCapture, Script, file_digests, remember, script_here
from autotune.devices.toolchain.mock.environment import find_ttnn
from autotune.model.listing import Unusable
from autotune.readers.capture.files import is_capture, load_recording, save_recording
from autotune.readers.capture.listing import captured_board, captured_rows
from autotune.readers.capture.recording import Recording
from autotune.tables.boards import load_board
from autotune.tables.columns import TENSOR_COLUMNS
from cost_models.errors import InputError
from cost_models.problem.hardware import DEFAULT_BOARD, Board
from cost_models.versions import FORMAT_VERSION
from cost_models.vocabulary import Grid, whole_number


@dataclass(frozen=True, kw_only=True)
class Capture:
    """What was captured, and where it is saved."""

    path: Path
    board: Board
    chips: int
    python: Path
    ttnn_version: str
    calls: pl.DataFrame  # a row of text for each call that can be tuned, in the table's columns
    unusable: tuple[Unusable, ...]
    problem: str  # why the script did not end well; empty if it did
    notes: tuple[str, ...]

    @property
    def layers(self) -> pl.DataFrame:
        """The calls by name, with their number in `count`."""
        if not self.calls.height:
            return self.calls
        others = pl.exclude("name", "count", "l1_reserved_bytes", *TENSOR_COLUMNS)
        return self.calls.group_by("name", maintain_order=True).agg(
            pl.col("count").cast(int).sum(), pl.col("l1_reserved_bytes").cast(int).max(), others.first()
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "out": str(self.path),
            "board": self.board.name,
            "chips": self.chips,
            "python": str(self.python),
            "ttnn_version": self.ttnn_version,
            "complete": not self.problem,
            "calls": self.calls.height,
            "layers": self.layers.to_dicts(),
            "unusable": [each._asdict() for each in self.unusable],
            "notes": list(self.notes),
        }


def capture(
    script: Path | str,
    arguments: Sequence[str] = (),
    *,
    out: Path | str,
    board: Board | Path | str = DEFAULT_BOARD,
    device_grid: Grid | str | None = None,
    chips: int | None = None,
    python: Path | str | None = None,
    is_module: bool = False,
    timeout_s: float = DEFAULT_TIMEOUT_S,
    notify: Callable[[str], None] = lambda message: None,
    echo: Callable[[str], None] | None = None,
) -> Capture:
    """Run a ttnn script, unedited, on a mock of `board`, and save its matmuls and what joins them in `out`.

    With `is_module`, `script` is run as `python -m` would, such as "pytest". `python` has the script's ttnn and torch;
    the default is the toolchain's. `echo` hears what the script prints. A script that fails keeps its calls so far.
    """
    path = _output_path(out)
    mocked = load_board(board).with_overrides(device_grid=device_grid)
    if not timeout_s > 0:
        raise InputError(f"--timeout is {timeout_s}; use a number of seconds above 0")
    if chips is not None:
        whole_number(chips, "chips", 1, 2**10)
    program = script_here(script, arguments, python=python, is_module=is_module)
    ttnn = find_ttnn(Path(program.python), cwd=Path.cwd())
    notify(f"Running {program.name} on a mock {mocked.name}, with ttnn {ttnn.version} from {ttnn.python}")
    recording, run = record(program, ttnn, mocked, chips=chips, timeout_s=timeout_s, notify=notify, echo=echo)
    problem = recording.problem.replace(run.problem, run.problem_in_full, 1)
    notes = list(run.side_effects())
    if not any(may_be_tuned(op.name) for op in recording.ops):
        raise InputError(" ".join([_why_empty(program, problem, is_own_python=python is not None), *notes]))
    listing = captured_rows(replace(recording, problem=problem), {}).listing()
    if _would_lose_more(path, recording, is_interrupted=run.finished is None):
        notes.append(f"The earlier capture in {path} is kept, since this one was cut short.")
        path = _output_path(path.with_suffix(".partial.json"))
    save_recording(path, recording)
    notes += _remember(path, program, recording, run.busy_s)
    return Capture(
        path=path,
        board=captured_board(recording),
        chips=recording.chips,
        python=ttnn.python,
        ttnn_version=recording.ttnn_version,
        calls=listing.table,
        unusable=listing.unusable,
        problem=problem,
        notes=(*listing.notes, *notes),
    )


def _would_lose_more(path: Path, recording: Recording, *, is_interrupted: bool) -> bool:
    """Whether saving would put a part in the place of an earlier capture that has more, or that may have."""
    if not (recording.problem and is_capture(path)):
        return False
    with suppress(InputError):  # a damaged file is no loss
        return is_interrupted or len(load_recording(path).ops) > len(recording.ops)
    return False


def _remember(path: Path, script: Script, recording: Recording, busy_s: float) -> Iterator[str]:
    """Keep how the script is started in the user's cache. Yields a note if that cannot be done."""
    digests = file_digests(frame.file for frame in recording.frames)
    try:
        remember(path, OwnCapture(script=script, digests=digests, busy_s=busy_s))
    except OSError as error:
        yield f"The sweep cannot replay the script, since {error.filename} cannot be written; set XDG_CACHE_HOME."


def _output_path(out: Path | str) -> Path:
    """Checked first, since a large model takes minutes to load."""
    path = Path(out)
    if path.is_dir() or path.suffix.lower() != ".json":
        raise InputError(f"--out is {path}; name a file that ends in .json, such as model.json")
    if path.is_file() and path.stat().st_size and not is_capture(path):
        raise InputError(f"{path} exists and is not a capture; give --out another name, or remove the file")
    return path


def _why_empty(script: Script, problem: str, *, is_own_python: bool) -> str:
    if not problem:
        return (
            f"{script.name} ended without calling ttnn's matmul, linear or minimal_matmul, so nothing was saved; "
            "check its arguments."
        )
    lacks_package = "ModuleNotFoundError" in problem and not is_own_python
    hint = "; give --python the one that has its packages" if lacks_package else ""
    return f"nothing was saved, since before its first matmul {script.name} {problem}{hint}."
