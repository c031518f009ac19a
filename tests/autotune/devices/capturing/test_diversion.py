"""A script whose writes are diverted sees what it would have seen, and changes nothing."""

import subprocess
import sys
from pathlib import Path

from autotune.devices import capturing

WALK = Path(__file__).with_name("scripts") / "file_walk.py"
FOLDERS = 40


def users_files(root):
    for number in range(FOLDERS):
        top = root / str(number)
        (top / "folder/deep").mkdir(parents=True)
        for name in ("a", "folder/a", "folder/deep/b"):
            (top / name).write_text(name)
        (top / "link").symlink_to("folder/a")
        (top / "way").symlink_to("folder")
    return root


def state(root):
    return {path: (path.lstat().st_mode, path.lstat().st_ctime_ns) for path in root.rglob("*")}


def test_random_uses_of_files_give_the_same_diverted_and_leave_no_trace(tmp_path):
    def walk(root, *diversion):
        command = [sys.executable, "-B", WALK, "seed", *diversion]
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout.splitlines()

    plain, kept, scratch = users_files(tmp_path / "plain"), users_files(tmp_path / "kept"), tmp_path / "scratch"
    scratch.mkdir()
    before = state(kept)
    expected = walk(plain)
    assert walk(kept, Path(capturing.__file__).parent, scratch) == expected
    assert state(kept) == before
    assert sum("refused" not in line for line in expected) > len(expected) / 2
