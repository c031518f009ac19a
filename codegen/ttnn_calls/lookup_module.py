"""tuned_matmuls.py: the Python module through which a model finds a sweep's winners."""

import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from importlib import resources
from itertools import groupby
from typing import Any

from codegen.ttnn_calls.call import ACTIVATIONS, DTYPES, stored_shapes, ttnn_call
from codegen.ttnn_calls.memory import memory_config
from codegen.ttnn_calls.python_source import INDENT, call
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.legality.verdict import judge, unsafe_releases, usable
from cost_models.plans.layouts import Layout
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import BOARDS, Board
from cost_models.problem.releases import SUPPORTED
from cost_models.problem.workload import Workload
from cost_models.vocabulary import TILE_SIDE, ChipName, Family

_PARTS = ("lookup", "tensors", "patching", "routing", "report")  # the templates, in the module's order
_ARCHITECTURES = {ChipName.WORMHOLE: "ttnn.device.Arch.WORMHOLE_B0", ChipName.BLACKHOLE: "ttnn.device.Arch.BLACKHOLE"}
_ABOUT_THE_INPUT = ("assumed_shards", "unused_shards", "unfused")  # warnings that say nothing to a running model


class OwnConfig(StrEnum):
    """Which calls an entry serves, by the program config or `core_grid` that the model passes."""

    ANY = "any"
    SAME = "same"  # only the one in `Entry.replaces`
    ABSENT = "absent"  # only calls with no program config


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A pick, and the calls that it serves. A call takes the first entry that matches it."""

    names: tuple[str, ...]
    case: Case  # `case.workload` as the matmul takes its tensors, `case.given` as the model has them
    predicted_ns: float
    error: float = 0.0  # the pick's predicted error
    own_error: float = 0.0  # the predicted error of the call that it replaces
    replaces: Case | None = None  # the model's own call
    configs: OwnConfig = OwnConfig.ANY
    weight_names: tuple[str, ...] = ()  # weight() converts B under these names, and only a converted B is served
    rows: range | None = None  # the row counts of A that it serves; by default, those that pad alike
    kept: str = ""  # why the model's own call is left alone, which is no miss
    b_is_weight: bool = True  # if not, B and the bias are copied into the pick's layout at each call
    is_padded: bool = False  # the workload's sizes are padded ones, so any that pad to them match
    activation_follows: bool = False  # a profile shows one after it, which the call itself may have asked for
    program: str = ""  # the launcher of a generated kernel: a module that defines matmul(a, b, bias)

    @property
    def workload(self) -> Workload:
        return self.case.workload

    @property
    def board(self) -> Board:
        return self.case.board

    @property
    def plan(self) -> Plan:
        return self.case.plan


def lookup_module(entries: Iterable[Entry], *, stamp: Mapping[str, object]) -> str:
    """The module's text. `stamp` says where its figures are from. Names enter it only as string literals."""
    entries = list(entries)
    templates = resources.files("codegen").joinpath("templates/python")
    boards = {_board_source(entry.board): repr(entry.board.name) for entry in entries if entry.board.name in BOARDS}
    facts = [
        "# ---- The entries ----",
        f"ORIGIN = {dict(stamp)!a}",
        "RELEASES = " + call("", [repr(str(release)) for release in SUPPORTED], {}),
        "BOARDS = " + _literal("{}", (f"{board}: {name}" for board, name in boards.items())),
        "ACTIVATIONS = " + _literal("{}", (f"'{name}': {source}" for name, source in ACTIVATIONS.items())),
        "ENTRIES = " + _literal("[]", map(_entry_source, entries)),
        f'if __name__ == "__main__":\n{INDENT}_main(sys.argv[1:])\n',
    ]
    parts = [templates.joinpath(f"{part}.py.txt").read_text(encoding="utf-8") for part in _PARTS]
    return "\n\n".join([*parts, *facts])


def _literal(brackets: str, items: Iterable[str]) -> str:
    return brackets[0] + "\n" + "".join(textwrap.indent(item, INDENT) + ",\n" for item in items) + brackets[1]


def _board_source(board: Board) -> str:
    return f"({_ARCHITECTURES[board.chip.name]}, {board.grid.x}, {board.grid.y}, {board.dram_banks})"


def _entry_source(entry: Entry) -> str:
    board, folding = entry.board, _folding_plan(entry)
    case = case_of(entry.workload, board, folding or entry.plan, entry.case.given)
    layouts: dict[str, Layout] = case.layouts._asdict()
    declared = {move.tensor.name: move.target if move.tensor.name == "out" else move.source for move in case.moves}
    tuned, given = (
        _matmul_source(case.workload, case.plan, layouts),
        _matmul_source(case.given, case.plan, layouts | declared),
    )
    build, bias_keyword = _call_source(case, entry.program)
    required = {
        "names": ascii(entry.names),
        "board": _board_source(board),
        "predicted_ns": round(entry.predicted_ns),
        "tuned": tuned,
        "build": f"lambda: {build}",
    }
    optional = {
        "bias_keyword": bias_keyword,
        "ttnn_version": board.ttnn_version and str(board.ttnn_version),
        "unsafe": _unsafe_ranges(case),
        "unused": entry.kept,
        "warnings": tuple(
            f"{name}: {message}" for name, message in judge(case).warnings if name not in _ABOUT_THE_INPUT
        ),
        "l1_reserved_bytes": board.l1_reserved_bytes,
        "is_padded": entry.is_padded and _also_serves_padded(entry),
        "is_generated": bool(entry.program),
        "folds_batch": folding is not None,
        "activation_follows": entry.activation_follows,
    }
    fields = required | ({} if given == tuned else {"given": given})
    fields |= {name: ascii(value) for name, value in optional.items() if value}
    return call("Entry", [], fields | ({} if entry.b_is_weight else {"b_is_weight": False}))


def _call_source(case: Case, program: str) -> tuple[str, str | None]:
    if program:
        lines = "\n".join(map(ascii, program.splitlines(keepends=True)))
        return f"_generated(\n{textwrap.indent(lines, INDENT)}\n)", "bias" if case.workload.bias else None
    described = ttnn_call(case)
    return call("Call", [described.op, call("dict", [], described.keywords)], {}), described.bias_keyword


def _matmul_source(workload: Workload, plan: Plan, layouts: Mapping[str, Layout]) -> str:
    inputs = {
        name: call("Input", [shape, DTYPES[workload.tensors[name].dtype], memory_config(layouts[name])], {})
        for name, shape in stored_shapes(workload).items()
    }
    switches = {name: getattr(workload, name) for name in ("math_approx", "fp32_acc", "packer_l1_acc")}
    throttle = {"throttle_level": plan.throttle_level} if plan.throttle_level else {}
    fields = {
        "bias": inputs.get("bias"),
        "dtype": DTYPES[workload.out_dtype],
        "memory_config": memory_config(layouts["out"], with_shards=False),
        "compute": call("Compute", [f"'{workload.fidelity}'"], switches | throttle),
        "activation": f"'{workload.activation}'",
        **{name: True for name in ("transpose_a", "transpose_b") if getattr(workload, name)},
    }
    return call("Matmul", [], inputs | fields)


def _folding_plan(entry: Entry) -> Plan | None:
    """The plan in the form that serves A's rows however they are split into batches, if it has one."""
    workload, plan = entry.workload, replace(entry.plan, fuse_batch=True)
    if workload.b_batched or workload.transpose_a or plan.family is Family.MULTICORE:
        return None
    if entry.program:  # it addresses tiles by their numbers, which do not depend on the split
        return entry.plan
    rows = workload.batch * workload.m_tiles
    splits = ({"batch": 1, "m": rows * TILE_SIDE}, {"batch": rows, "m": TILE_SIDE})
    is_same_program = entry.plan.fuse_batch or workload.batch == 1
    return plan if is_same_program and all(_also_serves(entry, plan, **split) for split in splits) else None


def _also_serves_padded(entry: Entry) -> bool:
    """A generated kernel has K's own padding built in."""
    return not entry.program and _also_serves(entry, entry.plan, k=max(entry.workload.k - 1, 1))


def _also_serves(entry: Entry, plan: Plan, **sizes: Any) -> bool:
    try:
        other, given = [replace(each, **sizes) for each in (entry.workload, entry.case.given)]
    except InputError:  # beyond the limits of a workload
        return False
    return bool(usable(case_of(other, entry.board, plan, given)))


def _unsafe_ranges(case: Case) -> tuple[tuple[str, str, str], ...]:
    """The first and last release of each run that is unsafe for one reason, and that reason."""
    runs = [(reason, list(run)) for reason, run in groupby(SUPPORTED, key=unsafe_releases(case).get)]
    return tuple((str(run[0]), str(run[-1]), reason) for reason, run in runs if reason)
