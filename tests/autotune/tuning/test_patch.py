"""The patch: the smallest edits, which `git apply` takes, and which leave formatting and comments alone."""

import ast
import subprocess
from pathlib import Path

import pytest

import autotune
from autotune.model.nodes import SourceSpan
from autotune.tuning.patch.source_file import NotEditableError, SourceFile, unified_diff

IMPORTS = "import ttnn\n"
PATCHED_IMPORTS = "import ttnn\nimport tuned_matmuls\n"


def patched(source):
    """With each `@` and each call of `linear` or `mm` routed, and each call of `load` wrapped."""
    file, edits = SourceFile(source.encode()), []
    for node in ast.walk(ast.parse(source.removeprefix("\ufeff"))):
        if isinstance(node, ast.Call | ast.BinOp | ast.AugAssign):
            span = SourceSpan("", node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)
            name = ast.unparse(node.func) if isinstance(node, ast.Call) else type(node.op).__name__
            if name == "load":
                edits += file.wrapping(span, 'w"')
            elif name in ("MatMult", "ttnn.linear", "mm", "mm if a else b"):
                edits += file.routing(span, "linear")
    return file.edited(edits).decode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y = ttnn.linear( x,\n  w )  # keep\n", "y = tuned_matmuls.linear( x,\n  w )  # keep\n"),
        ("é = 'é'; y = mm(x, w)\n", "é = 'é'; y = tuned_matmuls.linear(x, w)\n"),
        ("y = (a + b) @ w\n", "y = tuned_matmuls.matmul((a + b), w)\n"),
        ("y = a @ b @ c\n", "y = tuned_matmuls.matmul(tuned_matmuls.matmul(a, b), c)\n"),
        ("y = a@(b@c)\n", "y = tuned_matmuls.matmul(a,(tuned_matmuls.matmul(b,c)))\n"),
        ("y = (a  # me@home\n     @ w)\n", "y = (tuned_matmuls.matmul(a,  # me@home\n     w))\n"),
        ("y = ((a  # :)\n) @ w)\n", "y = (tuned_matmuls.matmul((a  # :)\n), w))\n"),
        ("self.é[0] @= v @ w\n", "self.é[0] = tuned_matmuls.matmul(self.é[0], tuned_matmuls.matmul(v, w))\n"),
        ("w = tuned_matmuls.weight(load(), 'old')\n", 'w = tuned_matmuls.weight(load(), "w\\"")\n'),
        ("y = x @ load()\n", 'y = tuned_matmuls.matmul(x, tuned_matmuls.weight(load(), "w\\""))\n'),
        ("y = mm(x, w) @ v\n", "y = tuned_matmuls.matmul(tuned_matmuls.linear(x, w), v)\n"),
    ],
)
def test_edits(before, after):
    assert patched(IMPORTS + before) == PATCHED_IMPORTS + after
    ast.parse(after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import os\nos.environ['A'] = '1'\nimport ttnn\nimport z\n", "import ttnn\nimport tuned_matmuls\nimport z\n"),
        ('"""Doc."""\nfrom __future__ import annotations\n', "annotations\nimport tuned_matmuls\n"),
        ('#!/usr/bin/env python\n"""Doc."""\n', '"""Doc."""\nimport tuned_matmuls\n'),
        (
            "try:\n    import ttnn\nexcept ImportError:\n    raise\n",
            "    import tuned_matmuls\nexcept ImportError:\n    raise\n",
        ),
        ("if TYPE_CHECKING:\n    import ttnn\n", "    import ttnn\nimport tuned_matmuls\n"),
        ("import os; import ttnn; ", "import os; import ttnn; import tuned_matmuls; "),
        ("\ufeffimport ttnn\r\n", "\ufeffimport ttnn\r\nimport tuned_matmuls\r\n"),
        ("import tuned_matmuls\n", "import tuned_matmuls\n"),
    ],
)
def test_the_module_is_imported_once_and_no_earlier_than_ttnn(before, after):
    text = patched(before + "y = a @ b\n")
    assert text.endswith(after + "y = tuned_matmuls.matmul(a, b)\n") and text.count("import tuned_matmuls") == 1


def test_a_function_that_imports_ttnn_itself_imports_the_module_too():
    """A server's front end must not load ttnn before it starts its engine."""
    text = patched("import os\ndef engine():\n\timport ttnn  # late\n\treturn a @ b\n")
    assert text == (
        "import os\ndef engine():\n\timport ttnn  # late\n\timport tuned_matmuls\n\treturn tuned_matmuls.matmul(a, b)\n"
    )
    assert patched(text + "\tc @ d\n") == text + "\ttuned_matmuls.matmul(c, d)\n"


@pytest.mark.parametrize(
    "source",
    ["def f(mm): mm(x, x)", "async def f(mm): mm(x, x)", "(mm if a else b)(x, x)", "slots[next(i)] @= w"],
)
def test_an_edit_that_could_change_the_meaning_is_refused(source):
    with pytest.raises(NotEditableError):
        patched(source)


def test_the_readers_of_an_attribute_are_those_of_its_class():
    source = """\
class A:
    def __init__(self): self.w = load()
    def short(self, x): return ttnn.linear(x, self.w), ttnn.linear(x, self.v)
    def long(self, x): return x @ self.w, x + self.w
class B:
    def short(self, x): return ttnn.linear(x, self.w)
"""
    readers = SourceFile(source.encode()).readers(SourceSpan("", 2, 33, 2, 39))
    assert [(span.line, function) for span, function in readers] == [(3, "linear"), (4, "matmul")]


@pytest.mark.parametrize("ending", ["\n", "\r\n", ""])
def test_git_applies_it_below_the_top_of_a_repository(tmp_path, ending):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (folder := tmp_path / "models").mkdir()
    old = f"import ttnn{ending or chr(10)}y = a @ b{ending}"
    (folder / "my model.py").write_bytes(old.encode())
    diff = unified_diff("my model.py", old.encode(), patched(old).encode())
    subprocess.run(["git", "apply"], input=diff, cwd=folder, check=True, capture_output=True)
    assert (folder / "my model.py").read_bytes() == patched(old).encode()


SCRIPT = """\
import functools
import sys

import torch
import ttnn
from ttnn import linear as dense

sys.path.append("lib/site-packages")
import installed

device = ttnn.open_device(device_id=0)


def upload(*shape):
    return ttnn.from_torch(torch.zeros(shape), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)


w_down = upload(14336, 2048)
w_viewed = upload(14336, 4096)
view = ttnn.reshape(w_viewed, (1, 14336, 4096))
x, y, z = upload(32, 14336), upload(32, 14336), upload(1024, 1024)
for _ in range(3):
    down = dense(x, w_down)  # an alias
    viewed = y
    viewed @= w_viewed
inner = installed.square(z)
activated = functools.partial(ttnn.linear, activation="silu")
wrapped = activated(z, z)
if "--long" in sys.argv:
    ttnn.matmul(upload(64, 14336), w_down), ttnn.matmul(z, z)
"""


@pytest.mark.slow
def test_a_capture_is_patched_where_it_can_be_and_only_that_is_counted(toolchain, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lib/site-packages").mkdir(parents=True)
    Path("lib/site-packages/installed.py").write_text("import ttnn\ndef square(x):\n    return ttnn.matmul(x, x)\n")
    Path("model.py").write_text(SCRIPT)
    autotune.capture("model.py", board="p150", out="model.json")
    result = autotune.sweep("model.json", search=autotune.SearchSettings(explore="placement", budget=150), out="tuned")
    assert (result.replay.status, result.replay.misses) == ("passed", 0) and Path("model.py").read_text() == SCRIPT

    subprocess.run(["git", "apply", "tuned/changes.patch"], check=True)
    assert [line for line in Path("model.py").read_text().splitlines() if line not in SCRIPT.splitlines()] == [
        "import tuned_matmuls",
        'w_down = tuned_matmuls.weight(upload(14336, 2048), "w_down")',
        "    down = tuned_matmuls.linear(x, w_down)  # an alias",
        "    viewed = tuned_matmuls.matmul(viewed, w_viewed)",
        "    tuned_matmuls.matmul(upload(64, 14336), w_down), ttnn.matmul(z, z)",  # never captured, but it reads w_down
    ]
    by_hand = result.changes.filter(status="by_hand")["by_hand"].to_list()
    assert len(by_hand) == 2 and any("installed package" in each for each in by_hand)
    counted = result.changes.filter(status="changed")["saved_ns"].sum()
    assert result.totals["saved_ns"].item() == pytest.approx(counted)
    assert result.layers["changed"].to_list() == [1] * 6 + [0, 0]
    assert all((result.layers["alone_ns"] < result.layers["before_ns"])[6:])

    monkeypatch.setattr("autotune.api.sweep.captured_source", lambda capture: None)  # as for someone else's capture
    foreign = autotune.sweep("model.json", out="foreign", replay=False)
    assert set(foreign.changes["status"]) == {"changed"} and foreign.layers["changed"].min() == 1
