"""Real `autotune sweep` processes, for the tests that stop them."""

import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import polars as pl
import psutil
from polars.testing import assert_frame_equal

TABLES = ("best.parquet", "layers.parquet", "candidates.parquet", "trials.parquet")
SEARCH = ("--budget", "6")
PATIENCE_S = 120


def write_workloads(path, count):
    path.write_text("name,m,k,n\n" + "".join(f"layer_{at},{32 * (at + 1)},256,512\n" for at in range(count)))
    return path


@contextmanager
def started(*arguments, **options):
    """Python with these arguments, in a process group of its own. It and its descendants end with the block."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | options
    with psutil.Popen([sys.executable, *map(str, arguments)], start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in (*process.children(recursive=True), process):
                    with suppress(psutil.NoSuchProcess):
                        each.kill()


def started_sweep(table, folder, *flags, **options):
    program = "from autotune.cli.main import main; main()"
    # Under a limit on the size of files, Python would leave cut-off bytecode that breaks every later import.
    return started("-B", "-c", program, "sweep", table, "--out", folder, *SEARCH, *flags, **options)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def saved_parts(folder):
    """Each part's inode and time, which change if it is written again."""
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.glob("parts/*.gz")}


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_same_results(folder, reference):
    for name in TABLES:
        assert_frame_equal(pl.read_parquet(folder / name), pl.read_parquet(reference / name), check_exact=True)
    assert (folder / "tuned_matmuls.py").read_text() == (reference / "tuned_matmuls.py").read_text()
