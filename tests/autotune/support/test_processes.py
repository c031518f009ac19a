import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from autotune.support import processes
from autotune.support.processes import Ending, workspace
from autotune.support.reaper import marked_processes

# Starts a child as the vendor's driver starts a simulator: in a session of its own.
DETACHES = "import subprocess; subprocess.Popen(['sleep', '300'], start_new_session=True); print('up', flush=True)"
SLEEPS = "; import time; time.sleep(300)"


def test_a_run_gives_both_streams_and_the_exit_code():
    with workspace() as space:
        finished = space.run(["sh", "-c", r"echo one; printf 'two\377\n' >&2; exit 3"], timeout_s=60)
    assert (finished.ending, finished.exit_code, finished.output) == (Ending.EXITED, 3, "one\ntwo\ufffd\n")
    assert not space.folder.exists()


def test_a_detached_descendant_ends_with_the_run():
    with workspace() as space:
        assert space.run([sys.executable, "-c", DETACHES], timeout_s=60).succeeded
        assert marked_processes(space.folder) == []


@pytest.mark.slow
def test_a_run_ends_at_its_limit_and_keeps_its_output():
    with workspace() as space:
        finished = space.run(["sh", "-c", "echo up; sleep 300"], timeout_s=1)
        assert marked_processes(space.folder) == []
    assert (finished.ending, finished.exit_code, finished.output) == (Ending.TIMED_OUT, None, "up\n")


def test_a_run_can_be_abandoned():
    with workspace() as space:
        sign = space.folder / "sign"
        finished = space.run(["sh", "-c", "touch sign; sleep 300"], timeout_s=60, abandon_if=sign.exists)
    assert finished.ending is Ending.ABANDONED


def test_endless_output_is_cut_off(monkeypatch):
    monkeypatch.setattr(processes, "MAX_OUTPUT_BYTES", 1000)
    with workspace() as space:
        finished = space.run(["sh", "-c", "while echo more; do :; done"], timeout_s=60)
    assert (finished.ending, len(finished.output)) == (Ending.FLOODED, 1000)


def test_a_long_lived_process_answers_until_it_is_ended_and_other_workspaces_go_on():
    with workspace() as space, workspace() as other, (space.folder / "log").open("wb") as log:
        runner, bystander = (each.start(["cat"], log=log, piped=True) for each in (space, other))
        runner.stdin.write(b"hello\n")
        runner.stdin.flush()
        assert runner.stdout.readline() == b"hello\n"
        space.end_processes()
        assert runner.wait(10) == -signal.SIGKILL
        assert bystander.communicate(b"still here", timeout=10)[0] == b"still here"


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_an_owner_that_is_signalled(signal_number):
    script = (
        "import signal, sys; from autotune.support.processes import workspace\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "with workspace() as space:\n"
        f"    child = space.start([sys.executable, '-c', {DETACHES + SLEEPS!r}], log=sys.stderr, piped=True)\n"
        "    child.stdout.readline(); print(space.folder, flush=True); child.wait()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as owner:
        folder = Path(owner.stdout.readline().strip())
        assert len(marked_processes(folder)) == 2
        owner.send_signal(signal_number)
    deadline = time.monotonic() + 30
    while folder.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not folder.exists()
    assert marked_processes(folder) == []
