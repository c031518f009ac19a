"""Runs a captured script as its user would, with the mock in place of a card."""

from pathlib import Path

from autotune.devices.capturing.scripts import own_capture
from autotune.devices.toolchain.mock.environment import find_ttnn, mock_environment
from autotune.readers.capture.files import load_recording
from autotune.readers.capture.listing import captured_board
from autotune.support.processes import workspace

SCRIPTS = Path(__file__).resolve().parents[1] / "experiments/examples/scripts"


def on_mock(capture: Path, tuned: Path | None = None, *more_arguments: str) -> str:
    """What `python tuned/tuned_matmuls.py SCRIPT` prints, or the script alone, with the mock in place of a card."""
    recording = load_recording(capture)
    script, module = own_capture(capture).script, [tuned.absolute() / "tuned_matmuls.py"] if tuned else []
    ttnn = find_ttnn(Path(script.python))
    with workspace() as space:
        environment = mock_environment(ttnn, captured_board(recording), space.folder, chips=recording.chips)
        command = [ttnn.python, *module, *script.command, *more_arguments]
        finished = space.run(command, environment=environment, timeout_s=3600, cwd=Path(script.folder))
    if not finished.succeeded:
        raise RuntimeError(finished.output[-4000:])
    return finished.output
