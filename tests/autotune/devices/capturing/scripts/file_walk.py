"""Makes seeded random uses of Python's file functions in the current folder, and prints what each gives.

usage: file_walk.py SEED [RUNNER SCRATCH], where the last two divert them.
"""

import glob
import io
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

NAMES = ["a", "b", "link", "folder", "folder/a", "folder/deep", "folder/deep/b", "way/a", "new", "new/a"]


def write(mode):
    def use(path, _):
        with Path(path).open(mode) as file:
            return file.write(f"{random.random():.3}")

    return use


def save_atomically(path, _):
    descriptor, name = tempfile.mkstemp(dir=Path(path).parent)
    try:
        os.write(descriptor, b"whole")
        Path(name).replace(path)
    finally:
        os.close(descriptor)
        Path(name).unlink(missing_ok=True)


USES = [
    *map(write, ("w", "a", "x", "r+")),
    save_atomically,
    lambda path, _: io.FileIO(path, "w").write(b"raw"),
    lambda path, _: Path(path).read_text(),
    lambda path, _: (Path(path).is_file(), Path(path).is_dir(), Path(path).is_symlink(), os.access(path, os.R_OK)),
    lambda path, _: sorted(each.name for each in Path(path).iterdir()),
    lambda path, _: Path(path).mkdir(),
    lambda path, _: Path(path).unlink(),
    lambda path, _: Path(path).rmdir(),
    lambda path, _: Path(path).touch(),
    lambda path, _: (Path(path).chmod(0o750), Path(path).is_file() and Path(path).stat().st_mode),
    lambda path, _: os.truncate(path, 2),
    lambda path, _: shutil.rmtree(path),
    lambda path, _: Path(path).symlink_to("a"),
    lambda path, other: Path(path).replace(other).name,
    lambda path, other: shutil.copy2(path, other),
    lambda *_: sorted(glob.glob("*/*")),  # noqa: PTH207
]

if len(sys.argv) > 2:
    sys.path.insert(0, sys.argv[2])
    from runner.diversion import divert
    from runner.overlay import Overlay

    divert(Overlay(sys.argv[3], lambda path: None))

start = Path.cwd()
for folder in sorted(start.iterdir()):
    os.chdir(folder)
    random.seed(sys.argv[1] + folder.name)
    for _ in range(25):
        use, names = random.choice(USES), random.choices(NAMES, k=2)
        try:
            outcome = use(*names)
        except OSError:
            outcome = "refused"
        print(folder.name, USES.index(use), names, outcome)
    print([(top, sorted(folders), sorted(files)) for top, folders, files in sorted(os.walk("."))])
