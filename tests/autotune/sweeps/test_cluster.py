import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from autotune.sweeps import workers
from tests.sweep_processes import (
    PATIENCE_S,
    SEARCH,
    assert_same_results,
    saved_parts,
    started,
    started_sweep,
    wait_until,
)

ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    """A scheduler and its workers, each a process that runs in an empty folder."""

    def __init__(self, stack, folder):
        self.stack, self.folder = stack, folder
        announcement = folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", 0, "--scheduler-file", announcement)
        wait_until(lambda: announcement.exists() and announcement.read_text().endswith("}"))
        self.address = json.loads(announcement.read_text())["address"]

    def start(self, role, *flags):
        options = {"cwd": self.folder, "stderr": subprocess.DEVNULL}
        options["env"] = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)}
        return self.stack.enter_context(started("-m", "dask", role, *ON_LOOPBACK, *flags, **options))

    def add_worker(self):
        return self.start("worker", self.address, "--nthreads", 1, "--no-nanny")


@pytest.fixture
def cluster(tmp_path):
    (tmp_path / "cluster").mkdir()
    with ExitStack() as stack:
        yield Cluster(stack, tmp_path / "cluster")


def test_a_worker_killed_midway_changes_nothing(cluster, table, tmp_path, undisturbed):
    doomed = cluster.add_worker()
    # The folder is named relative to where the sweep runs, so a worker that touched it would miss it.
    with started_sweep(table, "out", "--scheduler", cluster.address, cwd=tmp_path) as sweep:
        wait_until(lambda: len(saved_parts(tmp_path / "out")) >= 3)
        doomed.kill()
        assert len(saved_parts(tmp_path / "out")) < 24
        cluster.add_worker()
        errors = sweep.communicate(timeout=PATIENCE_S)[1]
    assert sweep.returncode == 0, errors
    assert_same_results(tmp_path / "out", undisturbed)
    assert not (cluster.folder / "out").exists()


def test_a_lost_scheduler_is_a_message_and_the_sweep_resumes_without_it(cluster, cli, table, tmp_path, undisturbed):
    cluster.add_worker()
    with started_sweep(table, tmp_path / "out", "--scheduler", cluster.address) as sweep:
        wait_until(lambda: len(saved_parts(tmp_path / "out")) >= 3)
        cluster.scheduler.kill()
        errors = sweep.communicate(timeout=PATIENCE_S)[1]
    assert sweep.returncode == 2 and "lost the Dask scheduler" in errors and "Traceback" not in errors, errors
    assert cli("sweep", table, "--out", tmp_path / "out", *SEARCH).exit_code == 0
    assert_same_results(tmp_path / "out", undisturbed)


def test_a_cluster_that_cannot_serve_is_refused(cluster, cli, table, monkeypatch):
    arguments = ("sweep", table, "--out", "out", "--scheduler", cluster.address)
    monkeypatch.setattr(workers, "WORKER_TIMEOUT_S", 0.2)
    assert "has no worker" in cli(*arguments).stderr
    cluster.scheduler.kill()
    monkeypatch.setattr(workers, "CONNECT_TIMEOUT_S", 0.2)
    assert "no Dask scheduler answers" in cli(*arguments).stderr
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = cli(*arguments)
    assert result.exit_code == 2 and "pip install 'tensix-autotune[dask]'" in result.stderr
