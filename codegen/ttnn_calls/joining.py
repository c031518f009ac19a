"""The modules of `codegen.runtime`, joined into the text of one file."""

import ast
from collections import defaultdict
from functools import cache
from importlib import resources

_PARTS = (  # each may use the earlier ones as it loads; the table follows them
    *("signatures", "ops", "matching", "counting", "weights", "reporting", "dispatch", "routing", "lookups"),
    "installing",
)
_HEADER = '''"""Tuned ttnn matmuls, exported by autotune. Needs only ttnn. Their times are predicted, not measured.

Use this module's ops in place of ttnn's, with the same arguments:

    w = tuned_matmuls.weight(w, "mlp.up")    # only where the change list says so, as the model loads
    y = tuned_matmuls.linear(x, w, bias=b)

Or route a program with no edit: call `install()` when it starts, or run

    python tuned_matmuls.py [--save-misses FILE.csv] (SCRIPT | -m MODULE) [ARG...]

A call that matches an entry runs the tuned config, and returns what the model's own call would. Any other call runs
as it was written. TUNED_MATMULS=off in the environment turns all of this off, and TUNED_MATMULS=compare runs both
calls and reports how far their values differ. The entries are at the end of this file.
"""'''


def joined_module(table: str) -> str:
    """The whole of tuned_matmuls.py. `table` is the source that takes the place of `codegen.runtime.table`."""
    imports = _merged([statement for name in (*_PARTS, "start") for statement in _part(name)[0]])
    sections = [*(_part(name)[1] for name in _PARTS), f"# ---- The entries ----\n\n{table}", _part("start")[1]]
    return f"{_HEADER}\n\n{imports}\n\n" + "\n\n\n".join(sections) + "\n"


@cache
def _part(name: str) -> tuple[list[ast.Import | ast.ImportFrom], str]:
    """A module's imports, and its code under a heading made of its docstring."""
    source = resources.files("codegen.runtime").joinpath(f"{name}.py").read_text(encoding="utf-8")
    tree = ast.parse(source)
    imports = [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
    title, *about = (ast.get_docstring(tree) or "").splitlines()
    heading = [f"# ---- {title.removesuffix('.')} ----", *(f"# {line}".rstrip() for line in about)]
    code = "\n".join(source.splitlines()[imports[-1].end_lineno :])
    return imports, "\n".join(heading) + "\n" + code


def _merged(imports: list[ast.Import | ast.ImportFrom]) -> str:
    """One statement for each module outside the package, the standard library's first."""
    plain = {ast.unparse(each) for each in imports if isinstance(each, ast.Import)}
    names: dict[str | None, set[str]] = defaultdict(set)
    for each in imports:
        if isinstance(each, ast.ImportFrom) and not (each.module or "").startswith("codegen."):
            names[each.module] |= {alias.name for alias in each.names}
    third_party = {line for line in plain if line.split()[1] in ("numpy", "ttnn")}
    taken = sorted(f"from {module} import {', '.join(sorted(each))}" for module, each in names.items())
    return "\n".join([*sorted(plain - third_party), *taken, "", *sorted(third_party)])
