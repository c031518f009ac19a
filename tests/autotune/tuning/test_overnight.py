import errno
import gzip
import os
import resource
import shutil
import signal

import pytest

from autotune.results.sweeps import read_sweep
from autotune.tuning import parts
from autotune.tuning.pool import finished_parts, worker_pool
from cost_models.errors import InputError
from tests.sweep_processes import (
    PATIENCE_S,
    SEARCH,
    assert_same_results,
    has_ended,
    saved_parts,
    started_sweep,
    wait_until,
    write_workloads,
)


@pytest.fixture
def resumes(cli, table, undisturbed):
    def check(folder):
        before = saved_parts(folder)
        result = cli("sweep", table, "--out", folder, *SEARCH)
        assert result.exit_code == 0, result.output
        assert f"{len(before)} already saved" in result.stderr
        assert saved_parts(folder).items() >= before.items()
        assert not list(folder.rglob(".partial-*"))
        assert_same_results(folder, undisturbed)

    return check


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c(table, tmp_path, resumes, jobs):
    with started_sweep(table, tmp_path / "out", "--jobs", jobs) as process:
        wait_until(lambda: len(saved_parts(tmp_path / "out")) >= 3)
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=PATIENCE_S)[1]
    assert process.returncode == 130
    assert errors.splitlines()[-1].endswith("the same command resumes."), errors
    assert "Traceback" not in errors and "Warning" not in errors
    resumes(tmp_path / "out")


@pytest.mark.slow
def test_a_folder_in_use_is_refused_and_kill_9_leaves_no_worker_or_lock(cli, table, tmp_path, resumes):
    folder = tmp_path / "out"
    with started_sweep(table, folder, "--jobs", 2) as process:
        wait_until(lambda: len(saved_parts(folder)) >= 3)
        process.suspend()
        second = cli("sweep", table, "--out", folder, *SEARCH)
        workers = process.children(recursive=True)
        process.kill()
        process.wait()
    assert second.exit_code == 2 and "in use by another sweep" in second.stderr
    assert len(workers) >= 2
    wait_until(lambda: all(map(has_ended, workers)))
    with pytest.raises(InputError, match="has not finished"):
        read_sweep(folder)
    resumes(folder)


@pytest.mark.slow
def test_a_killed_worker_costs_nothing_and_two_jobs_give_the_same_tables(table, tmp_path, undisturbed):
    with started_sweep(table, tmp_path / "out", "--jobs", 2) as process:
        wait_until(lambda: len(saved_parts(tmp_path / "out")) >= 3)
        next(child for child in process.children() if "popen_loky" in " ".join(child.cmdline())).kill()
        errors = process.communicate(timeout=PATIENCE_S)[1]
    assert process.returncode == 0, errors
    assert_same_results(tmp_path / "out", undisturbed)


@pytest.mark.slow
def test_a_job_that_always_kills_its_worker_is_the_only_one_lost():
    def work(job):
        if job == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        return b"done"

    with worker_pool(jobs=2, scheduler=None, notify=print) as pool:
        results = list(finished_parts(pool, work, range(7)))
    assert sorted(job for job, part in results if part == b"done") == [0, 1, 3, 4, 5, 6]
    assert b"worker died" in gzip.decompress(dict(results)[2])


@pytest.mark.slow
def test_a_disk_that_fills_during_the_search(cli, table, tmp_path, monkeypatch, recwarn, resumes):
    def fsync(_descriptor):
        if len(saved_parts(tmp_path / "out")) >= 20:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        result = cli("sweep", table, "--out", tmp_path / "out", "--jobs", 2, *SEARCH)
    assert result.exit_code == 2 and not [each for each in recwarn if "joblib" in each.filename]
    assert "No space left" in result.stderr and "20 of 24 workloads saved" in result.stderr
    resumes(tmp_path / "out")


@pytest.mark.slow
def test_tables_that_cannot_be_written_leave_the_earlier_ones_whole(table, tmp_path, undisturbed, resumes):
    folder = shutil.copytree(undisturbed, tmp_path / "out")
    with started_sweep(
        table, folder, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))
    ) as run:
        errors = run.communicate(timeout=PATIENCE_S)[1]
    assert run.returncode == 2 and "File too large" in errors and "Traceback" not in errors
    assert_same_results(folder, undisturbed)
    resumes(folder)


def test_a_damaged_part_is_tuned_again(cli, table, tmp_path, undisturbed):
    folder = shutil.copytree(undisturbed, tmp_path / "out")
    part = min(folder.glob("parts/*"))
    part.write_bytes(part.read_bytes()[:100])
    assert "23 already saved" in cli("sweep", table, "--out", folder, *SEARCH).stderr
    assert_same_results(folder, undisturbed)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (("--budget", 7), "budget was 6 and is now 7"),
        (("--seed", 1, "--families", "reuse"), "seed was 0 and is now 1; families was unset and is now reuse"),
        (("--b-dtype", "bfp8"), "24 of its workloads, from layers.csv, are not in this input"),
    ],
)
def test_other_settings_are_refused_with_the_reason(cli, table, tmp_path, undisturbed, flags, reason):
    folder = shutil.copytree(undisturbed, tmp_path / "out")
    result = cli("sweep", table, "--out", folder, *SEARCH, *flags)
    assert result.exit_code == 2 and reason in result.stderr
    assert (folder / "sweep.json").read_text() == (undisturbed / "sweep.json").read_text()


def test_a_longer_input_reuses_what_is_saved(cli, tmp_path, undisturbed):
    folder = shutil.copytree(undisturbed, tmp_path / "out")
    result = cli("sweep", write_workloads(tmp_path / "more.csv", 25), "--out", folder, *SEARCH)
    assert "25 distinct workloads; 24 already saved" in result.stderr
    assert read_sweep(folder).best.height == 25


@pytest.mark.parametrize(("name", "reason"), [("result.json", "autotune run"), ("best.parquet", "would be lost")])
def test_a_folder_of_other_results_is_left_alone(cli, table, tmp_path, name, reason):
    (tmp_path / name).write_text("mine")
    result = cli("sweep", table, "--out", tmp_path)
    assert result.exit_code == 2 and reason in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.slow
def test_a_crash_is_recorded_and_tried_again_next_time(cli, tmp_path, monkeypatch):
    real_tune = parts.tune
    arguments = ("sweep", write_workloads(tmp_path / "three.csv", 3), "--out", "out", *SEARCH)
    with monkeypatch.context() as patch:
        patch.setattr(
            parts, "tune", lambda *given, **named: real_tune(*given, **named) if given[0].workload.m != 64 else 1 / 0
        )
        result = cli(*arguments)
    assert result.exit_code == 1 and "line 3 (layer_1): unexpected ZeroDivisionError" in result.stdout
    result = cli(*arguments)
    assert result.exit_code == 0 and "2 already saved" in result.stderr
