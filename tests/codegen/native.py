"""Running parts of a bundle on this machine's own processor."""

import subprocess

from codegen.bundle import generate
from cost_models.defaults.completion import complete_plan
from cost_models.families import case_of
from cost_models.problem.hardware import BOARDS

STANDARD_HEADERS = "algorithm array bit cmath cstdint cstdio cstring map numeric random string sys/mman.h vector"


def case_for(workload, plan=None, board="n150"):
    return case_of(workload, BOARDS[board], complete_plan(workload, BOARDS[board], plan or {}))


def bundle_of(workload, plan=None, board="n150"):
    return generate(case_for(workload, plan, board), name="test")


def host_section(bundle, first, following):
    """The part of host.cpp from one heading to another."""
    text = bundle.artifact.host_cpp
    return text[text.index(f"// ---- {first}") : text.index(f"// ---- {following}")]


def run_cpp(folder, *parts):
    headers = "".join(f"#include <{name}>\n" for name in STANDARD_HEADERS.split())
    (folder / "main.cpp").write_text(headers + "\n".join(parts))
    subprocess.run(["c++", "-std=c++20", "-O1", "-w", "main.cpp"], cwd=folder, check=True)
    return subprocess.check_output([folder / "a.out"], text=True)


def run_oracle(bundle, folder):
    (folder / "oracle.c").write_text(bundle.artifact.oracle_c)
    subprocess.run(["cc", "-O3", "-Wall", "-Werror", "oracle.c", "-lm"], cwd=folder, check=True)
    return subprocess.check_output([folder / "a.out"], text=True)
