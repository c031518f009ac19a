"""Fixtures for tests that need the vendor toolchain."""

import pytest

from autotune.devices.toolchain.locations import find_toolchain
from autotune.devices.toolchain.mock.environment import find_ttnn, mock_environment
from autotune.support.processes import workspace
from cost_models.problem.hardware import known_board


@pytest.fixture(scope="session")
def toolchain():
    found = find_toolchain()
    if found is None:
        pytest.skip("needs the vendor toolchain: run `autotune toolchain install`")
    return found


@pytest.fixture(scope="session")
def run_on_mock(toolchain):
    """Runs a script in the real ttnn's Python and returns what it printed. An exit code other than 0 fails the test.

    The script opens device 0 itself, a mock with the grid and DRAM banks of `board` (a Board or a name). `python`
    may have another release of ttnn.
    """

    def run(board, script_text, *, timeout_s=600, python=None, chips=None):
        board = known_board(board) if isinstance(board, str) else board
        with workspace() as space, (space.folder / "stderr").open("w+b") as log:
            script = space.folder / "script.py"
            script.write_text(script_text, encoding="utf-8")
            ttnn = find_ttnn(python or toolchain.ttnn_python)
            environment = mock_environment(ttnn, board, space.folder, chips=chips)
            process = space.start([ttnn.python, script], environment=environment, log=log, piped=True)
            printed = process.communicate(timeout=timeout_s)[0].decode()
            log.seek(0)
            assert process.returncode == 0, f"{printed[-2000:]}\n{log.read().decode(errors='replace')[-4000:]}"
        return printed

    return run
