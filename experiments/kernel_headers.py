"""Compile generated kernels against the headers of each ttnn release, on both chips.

usage: python -m experiments.kernel_headers [PYTHON...]     (the toolchain's; needs `autotune toolchain install`)

Each PYTHON has a ttnn wheel. Its mock device launches a bundle's run_ttnn.py, so ttnn itself chooses the flags,
defines and include paths. The toolchain's compiler then checks every kernel: it instantiates all templates, and makes
no code. The mock of a release before 0.75 builds no kernels, so the toolchain's ttnn launches it again, with the
older wheel's sources and headers. This compiler is older than the wheels' own and rejects a few lines of the vendor's
SFPU headers, so errors within those do not count. The exit code is 0 only if all compile.
"""

import argparse
import shlex
import sys
from pathlib import Path

from autotune.devices.toolchain.locations import Toolchain, find_toolchain
from autotune.devices.toolchain.mock.environment import find_ttnn, mock_environment
from autotune.support.files import write_text
from autotune.support.processes import find_program, workspace
from codegen.bundle import generate
from cost_models.defaults.completion import complete_plan
from cost_models.families import case_of
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload

_SHAPE = {"m": 100, "k": 256, "n": 128}
_BLOCKS = {"grid_x": 2, "grid_y": 2, "in0_block_w": 2}
EXAMPLES: dict[str, tuple[dict[str, object], dict[str, object]]] = {  # between them, every function that kernels call
    "multicast": (
        {"bias": True, "activation": "relu", "transpose_a": True, "packer_l1_acc": False},
        {"family": "mcast_2d"},
    ),
    "chains": ({"activation": "gelu", "fp32_acc": True, "b_dtype": "bfp8"}, {"family": "minimal"}),
    "split": (
        {"m": 32, "k": 1000, "n": 768, "b_memory": "dram_width_sharded", "fp32_acc": True, "bias": True},
        {"family": "custom", "k_splits": 2, "grid_x": 8, "grid_y": 8},
    ),
    "sharded": (
        {"a_memory": "l1_block_sharded", "a_shard_grid": "2x2", "out_memory": "l1_block_sharded"},
        {"family": "mcast_2d"},
    ),
    "throttled": ({"activation": "silu", "transpose_b": True}, {"family": "mcast_2d", "throttle_level": 1}),
}
_CHECKING_COMPILER = """#!/bin/bash
launching={launching} wheel={wheel}
if [[ $PWD == */kernels/* && " $* " == *" -c "* ]]; then
    arguments=("${{@//"$launching"/"$wheel"}}" -I"$launching/runtime/sfpi/include")
    if [[ ! -d $wheel/tt_metal/tt-llk ]]; then  # older wheels keep their headers elsewhere
        arguments=("${{arguments[@]//tt-llk/third_party/tt_llk}}" -I"$wheel/tt_metal")
        for argument in "${{arguments[@]}}"; do
            [[ $argument == */llk_io ]] && arguments+=("${{argument%_io}}_api" "${{argument%_io}}_api/llk_sfpu")
        done
    fi
    said=$({compiler} -fsyntax-only "${{arguments[@]}}" 2>&1)
    status=$?
    if ((status > 1)) || grep "error: " <<<"$said" | grep -Ev '^[^ ]*/ckernel_sfpu_[a-z0-9_]*[.]h:[0-9:]* error'; then
        exit 1
    fi
    echo "$PWD" >>{checked}
fi
exec "${{0%/*}}/placeholder" "$@"
"""


def compile_errors(toolchain: Toolchain, python: Path, board_name: str, example: str) -> str:
    """What the compiler or ttnn said, if that example's kernels do not compile with that Python's ttnn."""
    board, (options, plan) = BOARDS[board_name], EXAMPLES[example]
    workload = Workload(**_SHAPE | options)  # type: ignore[arg-type]
    bundle = generate(case_of(workload, board, complete_plan(workload, board, _BLOCKS | plan)), name=example)
    with workspace() as space:
        for name, text in bundle.files.items():
            write_text(space.folder / "bundle" / name, text)
        wheel = find_ttnn(python)
        for launching in [wheel, find_ttnn(toolchain.ttnn_python)] if wheel.needs_slow_dispatch else [wheel]:
            environment = mock_environment(launching, board, space.folder)
            checked = _check_syntax(space.folder / "mock", wheel.root, toolchain.repairs / "ttnn/runtime/sfpi")
            command = [launching.python, space.folder / "bundle/run_ttnn.py", "--compile-only"]
            finished = space.run(command, environment=environment, timeout_s=600)  # type: ignore[arg-type]
            if not finished.succeeded:
                errors = dict.fromkeys(line for line in finished.output.splitlines() if "error: " in line)
                return "\n".join(errors) or finished.last_lines()
        builds = checked.read_text().splitlines() if checked.exists() else []
    unchecked = [
        kernel.name for kernel in bundle.artifact.kernels if not any(f"/{kernel.name}/" in at for at in builds)
    ]
    return f"the compiler never saw {', '.join(unchecked)}" if unchecked else ""


def _check_syntax(root: Path, wheel: Path, real: Path) -> Path:
    """Put the real compiler before the mock's placeholder. Returns the file that lists what it has checked."""
    mock = root / "runtime/sfpi"
    compiler, checked = mock / "compiler/bin/riscv-tt-elf-g++", mock / "checked"
    (mock / "include").symlink_to(real / "include")
    compiler.rename(compiler.with_name("placeholder"))
    paths = {"compiler": real / "compiler/bin/uncached-g++", "checked": checked, "launching": root, "wheel": wheel}
    compiler.write_text(_CHECKING_COMPILER.format_map({name: shlex.quote(str(path)) for name, path in paths.items()}))
    compiler.chmod(0o755)
    return checked


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pythons", nargs="*", metavar="PYTHON")
    names, toolchain = parser.parse_args().pythons, find_toolchain()
    if toolchain is None:
        parser.error("run `autotune toolchain install` first")
    failures = 0
    for python in [find_program(name, "PYTHON") for name in names] or [toolchain.ttnn_python]:
        for board in ("n150", "p150"):
            for example in EXAMPLES:
                errors = compile_errors(toolchain, python, board, example)
                failures += bool(errors)
                print(f"ttnn {find_ttnn(python).version}, {board}, {example}: {errors or 'compiles'}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
