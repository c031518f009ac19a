"""Routing the ops of a program that was not edited, in its child processes too."""

import inspect
import os
import runpy
import sys
from pathlib import Path
from typing import Any

from codegen.runtime.counting import TALLY, at_exit, shared_folder
from codegen.runtime.ops import TTNN_OPS
from codegen.runtime.reporting import misses_file, report_lines, save_misses
from codegen.runtime.routing import routed_function
from codegen.runtime.weights import MODE

_USAGE = "usage: python tuned_matmuls.py [--save-misses FILE.csv] (SCRIPT | -m MODULE) [ARG...]"
_replaced: dict[str, Any] = {}  # the functions that install() took out of ttnn's ops


def install(save_misses: str | Path | None = None) -> None:
    """Route ttnn's own matmul ops, `@` and earlier imports included, here and in Python processes started from here.

    At exit the misses go to the CSV file `save_misses`, which `autotune sweep` reads.
    """
    if save_misses is not None:
        table = misses_file(save_misses)  # now, so that a long run does not end with nowhere to put them
        at_exit(lambda: _save_at_exit(table))
    if _replaced or MODE == "off":
        return
    for name, op in TTNN_OPS.items():
        _replaced[name] = _put_inside(op, routed_function(name))
    hook = shared_folder() / "sitecustomize.py"
    if not hook.exists():
        start = f"_route_child({Path(__file__).stem!a}, {str(Path(__file__).resolve())!a}, {str(hook.parent)!a})"
        hook.parent.mkdir(mode=0o700, exist_ok=True)
        hook.write_text(f"{inspect.getsource(_route_child)}\n\n{start}\n", encoding="utf-8")
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (str(hook.parent), os.environ.get("PYTHONPATH"))))


def uninstall() -> None:
    """Undo `install()`."""
    for name in list(_replaced):
        _put_inside(TTNN_OPS[name], _replaced.pop(name))
    (shared_folder() / "sitecustomize.py").unlink(missing_ok=True)


def _put_inside(op: Any, function: Any) -> Any:
    """Returns the function that was there. ttnn's slow mode keeps wrappers around that, which are made again."""
    former, op.function, op._slow_operation = op.function, function, None
    op.__post_init__()
    return former


def _route_child(name: str, path: str, hook_folder: str) -> None:
    """A child's sitecustomize: it installs the module once the child has imported ttnn, and not before."""
    import importlib.machinery
    import importlib.util
    import sys

    class ChildFinder:
        def find_spec(self, wanted: str, *_: object) -> "Any":
            if wanted not in ("ttnn", name):
                return None
            others = (
                finder.find_spec(wanted, None) for finder in sys.meta_path if type(finder).__name__ != "ChildFinder"
            )
            own = importlib.util.spec_from_file_location(name, path)
            spec: Any = own if wanted == name else next(filter(None, others), None)
            if spec is not None:
                run = spec.loader.exec_module

                def run_and_route(module: "Any") -> None:
                    run(module)
                    if wanted == name:
                        module.install()
                    else:
                        importlib.import_module(name)

                spec.loader.exec_module = run_and_route
            return spec

    sys.meta_path.insert(0, ChildFinder())
    later = sys.path[sys.path.index(hook_folder) + 1 :]
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if hidden and hidden.loader:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))


def _save_at_exit(table: Path) -> None:
    try:
        save_misses(table)
    except (OSError, ValueError) as error:
        print(f"tuned_matmuls: cannot save the misses: {error}", file=sys.stderr)


def print_report() -> None:
    """A program that only looks calls up has nothing to report."""
    if _replaced or TALLY.totals(children=True):
        print(*report_lines(), sep="\n", file=sys.stderr)


def launch_script(arguments: list[str]) -> None:
    """Run a script or a module as Python itself would, after `install()`."""
    if arguments[:1] in ([], ["-h"], ["--help"]):
        print(_USAGE, file=sys.stderr)
        return
    table = None
    if arguments[0].startswith("--save-misses="):
        arguments = [*arguments[0].split("=", 1), *arguments[1:]]
    if arguments[0] == "--save-misses" and len(arguments) > 1:
        _, table, *arguments = arguments
    is_module = arguments[:1] == ["-m"]
    sys.argv = arguments[1:] if is_module else arguments
    try:
        if not sys.argv or sys.argv[0].startswith("-"):
            raise ValueError("name a script, or a module after -m")
        if not is_module and not Path(sys.argv[0]).exists():
            raise ValueError(f"there is no script {sys.argv[0]}")
        install(save_misses=table)
    except (OSError, ValueError) as error:
        print(f"tuned_matmuls: {error}\n{_USAGE}", file=sys.stderr)
        sys.exit(2)
    sys.modules[Path(__file__).stem] = sys.modules[__name__]  # for a script that imports this module too
    sys.path[0] = str(Path.cwd() if is_module else Path(sys.argv[0]).resolve().parent)
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")
