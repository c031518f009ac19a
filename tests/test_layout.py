"""Conventions that hold across the whole repository."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("autotune", "codegen", "cost_models", "experiments", "harness", "tests")
# These are written as a user, ttnn or an earlier release would write them, with names that are not ours to choose.
IMITATIONS = ("experiments/examples/", "tests/codegen/runtime/numpy_ttnn.py", "tests/samples/")


def sources(*packages):
    for package in packages:
        for path in sorted((ROOT / package).rglob("*.py")):
            name = path.relative_to(ROOT).as_posix()
            if not name.startswith(IMITATIONS):
                yield name, path.read_text(encoding="utf-8")


def test_no_class_name_is_used_twice():
    files = defaultdict(list)
    for name, text in sources(*PACKAGES):
        for class_name in re.findall(r"^class (\w+)", text, re.MULTILINE):
            files[class_name].append(name)
    assert "Workload" in files
    assert {class_name: names for class_name, names in files.items() if len(names) > 1} == {}


@pytest.mark.parametrize(
    ("package", "other"),
    [("tests", "experiments"), ("experiments", "tests"), ("harness", "tests"), ("harness", "experiments")],
)
def test_what_tests_and_experiments_share_is_in_the_harness(package, other):
    an_import = re.compile(rf"^\s*(from|import) {other}\b", re.MULTILINE)
    assert [name for name, text in sources(package) if an_import.search(text)] == []
