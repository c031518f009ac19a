import gzip
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from autotune.api.sweep import sweep
from autotune.search.settings import SearchSettings
from autotune.tuning import cluster as dask_back_end
from autotune.tuning import parts
from autotune.tuning.pool import DISTRIBUTION, finished_parts, worker_pool
from cost_models import InputError
from tests.sweep_processes import (
    PATIENCE_S,
    SEARCH,
    assert_same_results,
    has_ended,
    saved_parts,
    started,
    started_sweep,
    wait_until,
)

ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class DaskProcesses:
    """A scheduler and its workers, each a process that runs in an empty folder."""

    def __init__(self, stack, folder, allowed_deaths):
        self.stack, self.folder, self.allowed_deaths = stack, folder, allowed_deaths
        announcement = folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", 0, "--scheduler-file", announcement)
        wait_until(lambda: announcement.exists() and announcement.read_text().endswith("}"))
        self.address = json.loads(announcement.read_text())["address"]

    def start(self, role, *flags):
        options = {"cwd": self.folder, "stderr": subprocess.DEVNULL}
        options["env"] = os.environ | {
            "DASK_TEMPORARY_DIRECTORY": str(self.folder),
            "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": str(self.allowed_deaths),
        }
        return self.stack.enter_context(started("-m", "dask", role, *ON_LOOPBACK, *flags, **options))

    def add_worker(self):
        return self.start("worker", self.address, "--nthreads", 1, "--no-nanny")


@pytest.fixture
def cluster(request, tmp_path):
    (tmp_path / "cluster").mkdir()
    with ExitStack() as stack:
        yield DaskProcesses(stack, tmp_path / "cluster", allowed_deaths=getattr(request, "param", 3))


@pytest.mark.slow
def test_a_worker_killed_midway_is_waited_for_aloud_and_changes_nothing(
    cluster, table, tmp_path, monkeypatch, undisturbed
):
    def kill_the_worker(done, _total):
        if done == 3:
            doomed.kill()

    def add_a_worker(message):
        if message == dask_back_end.WAITING and has_ended(doomed):
            cluster.add_worker()

    doomed = cluster.add_worker()
    monkeypatch.setattr(dask_back_end, "POLL_S", 0.1)
    monkeypatch.setattr(parts, "tune", None)  # so nothing can be tuned in this process
    monkeypatch.chdir(tmp_path)  # the workers run elsewhere, so they could not find a folder named like this
    search = SearchSettings(budget=int(SEARCH[1]))
    sweep(table, out="out", search=search, scheduler=cluster.address, progress=kill_the_worker, notify=add_a_worker)
    assert has_ended(doomed)
    assert_same_results(tmp_path / "out", undisturbed)
    assert not (cluster.folder / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize("cluster", [0], indirect=True)
def test_a_job_that_always_kills_its_worker_is_the_only_one_lost(cluster):
    def work(job):
        if job == 1:
            os._exit(1)
        return b"done"

    cluster.start("worker", cluster.address, "--nthreads", 1)  # with a nanny, which starts it again
    with worker_pool(jobs=1, scheduler=cluster.address, notify=print) as pool:
        results = dict(finished_parts(pool, work, range(3)))
    assert (results[0], results[2]) == (b"done", b"done")
    assert b"worker died" in gzip.decompress(results[1])


@pytest.mark.slow
def test_a_lost_scheduler_is_a_message_and_the_sweep_resumes_without_it(cluster, cli, table, tmp_path, undisturbed):
    cluster.add_worker()
    with started_sweep(table, tmp_path / "out", "--scheduler", cluster.address) as process:
        wait_until(lambda: len(saved_parts(tmp_path / "out")) >= 3)
        cluster.scheduler.kill()
        errors = process.communicate(timeout=PATIENCE_S)[1]
    assert process.returncode == 2 and "lost the Dask scheduler" in errors and "Traceback" not in errors, errors
    assert cli("sweep", table, "--out", tmp_path / "out", *SEARCH).exit_code == 0
    assert_same_results(tmp_path / "out", undisturbed)


@pytest.mark.slow
def test_a_cluster_that_cannot_serve_is_refused(cluster, cli, table, monkeypatch):
    arguments = ("sweep", table, "--out", "out", "--scheduler", cluster.address)
    monkeypatch.setattr(dask_back_end, "WORKER_TIMEOUT_S", 0.2)
    refused = cli(*arguments).stderr
    assert "Waiting for one to join" in refused and "has no worker; start some" in refused
    cluster.scheduler.kill()
    monkeypatch.setattr(dask_back_end, "CONNECT_TIMEOUT_S", 0.2)
    assert "no Dask scheduler answers" in cli(*arguments).stderr
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = cli(*arguments)
    assert result.exit_code == 2 and "pip install 'tensix-autotune[dask]'" in result.stderr


def test_a_worker_of_another_release_is_refused():
    client = SimpleNamespace(
        nthreads=lambda: {"worker": 1}, wait_for_workers=lambda *_, **__: None, run=lambda *_: {"worker": "0.1.0"}
    )
    with pytest.raises(InputError, match=r"tensix-autotune is 0\.1\.0; install"):
        dask_back_end._check_workers(client, "tcp://127.0.0.1:1", DISTRIBUTION, print)
