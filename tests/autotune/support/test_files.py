"""What `--out` may name, and what a failure leaves."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from autotune.support.files import read_text, scratch_folder, write_text
from cost_models.errors import InputError


@pytest.fixture
def predict(cli):
    Path("t.csv").write_text("m,k,n\n32,64,64\n")
    return lambda out: cli("predict", "t.csv", "--out", out)


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_is_written_through(predict, exists):
    if exists:
        Path("real.csv").write_text("old")
    Path("link.csv").symlink_to("real.csv")
    assert predict("link.csv").exit_code == 0
    assert Path("link.csv").is_symlink() and "predicted_ns" in Path("real.csv").read_text()


def test_a_file_keeps_its_mode(predict):
    Path("mine.csv").touch(0o600)
    assert predict("mine.csv").exit_code == 0
    assert stat.S_IMODE(Path("mine.csv").stat().st_mode) == 0o600 and Path("mine.csv").stat().st_size


def test_a_pipe_is_written_through(predict):
    os.mkfifo("pipe.csv")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(Path("pipe.csv").read_text)
        assert predict("pipe.csv").exit_code == 0
    assert "predicted_ns" in received.result() and Path("pipe.csv").is_fifo()


@pytest.mark.slow
@pytest.mark.parametrize("command", [("run", "--m", 32, "--k", 64, "--n", 64), ("sweep", "t.csv")])
def test_a_folder_may_be_a_link_and_its_files_keep_their_modes(cli, predict, command):
    Path("real").mkdir()
    Path("link").symlink_to("real")
    assert cli(*command, "--budget", 2, "--out", "link").exit_code == 0
    Path("real/best.parquet").chmod(0o600)
    Path("real/.partial-killed").mkdir()
    assert cli(*command, "--budget", 2, *("--seed", 1) * (command[0] == "run"), "--out", "link").exit_code == 0
    assert Path("link").is_symlink() and stat.S_IMODE(Path("real/best.parquet").stat().st_mode) == 0o600
    assert not list(Path("real").rglob(".partial-*"))


def test_the_scratch_folder_of_a_live_writer_is_left_alone(tmp_path):
    with scratch_folder(tmp_path) as first:
        write_text(tmp_path / "other", "text")
        assert first.is_dir()


@pytest.mark.parametrize(
    "command",
    [("predict", "t.csv"), ("run", "--m", 32, "--k", 64, "--n", 64, "--budget", 2), ("sweep", "t.csv", "--budget", 2)],
)
def test_a_full_disk_is_named_with_the_path(cli, predict, monkeypatch, command):
    def fsync(_descriptor):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(os, "fsync", fsync)
    result = cli(*command, "--out", "result.csv")
    assert result.exit_code == 2 and "No space left" in result.stderr and "result.csv" in result.stderr
    assert ".partial-" not in result.stderr and not list(Path().rglob(".partial-*"))


def test_a_large_file_is_refused_by_its_size(cli):
    with Path("huge.csv").open("wb") as file:
        file.truncate(2**40)  # sparse, and more than could ever be read
    with pytest.raises(InputError, match="larger than the limit"):
        read_text(Path("huge.csv"), max_bytes=2**39)
    result = cli("sweep", "huge.csv", "--out", "out")
    assert result.exit_code == 2 and "limit" in result.stderr
