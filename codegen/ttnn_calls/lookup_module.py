"""tuned_matmuls.py: the Python module through which a model finds a sweep's winners."""

import hashlib
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from codegen.ttnn_calls.attention import AttentionEntry, attention_entry_fields
from codegen.ttnn_calls.call import DTYPES, config_activation, config_fields, dtype_name, stored_shapes
from codegen.ttnn_calls.joining import joined_module
from codegen.ttnn_calls.memory import memory_config
from codegen.ttnn_calls.python_source import INDENT, call
from codegen.ttnn_calls.spellings import MATMUL, MINIMAL_MATMUL, VARIANT_OPS, spelling_of
from cost_models.defaults.completion import complete_plan
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.families.common.case import Case
from cost_models.legality.verdict import judge, unsafe_releases, usable
from cost_models.plans.layouts import Layout
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import BOARDS, Board
from cost_models.problem.releases import SUPPORTED, runs_of_releases
from cost_models.problem.workload import Workload
from cost_models.vocabulary import TILE_SIDE, Activation, ChipName, Family, Grid, tiles_of

_ARCHITECTURES = {ChipName.WORMHOLE: "ttnn.device.Arch.WORMHOLE_B0", ChipName.BLACKHOLE: "ttnn.device.Arch.BLACKHOLE"}
# Warnings that say nothing to a running model
_ABOUT_THE_INPUT = ("assumed_shards", "unused_shards", "unfused", "assumed_experts")
_LOOPING_FAMILIES = (Family.MCAST_2D, Family.MCAST_1D_IN0, Family.MCAST_1D_IN1)  # whose configs have fuse_batch
_NO_CONFIG = {operation.name: {"kind": f"no {operation.config}"} for operation in (MATMUL, MINIMAL_MATMUL)}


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
    takes_any_batch: bool = False  # it serves any number of batches, where `rows` are those of each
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


class SharedValues:
    """Values that many entries share, such as boards and shards. Each is written once, under a name."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def named(self, stem: str, source: str) -> str:
        if source not in self._names:
            self._names[source] = f"{stem.upper()}_{len(self._names) + 1}"
        return self._names[source]

    def board(self, board: Board) -> str:
        facts = f"({_ARCHITECTURES[board.chip.name]}, {board.grid.x}, {board.grid.y}, {board.dram_banks})"
        return self.named(board.chip.name, facts)

    def memory(self, layout: Layout, *, with_shards: bool = True) -> str:
        source = memory_config(layout, with_shards=with_shards)
        return self.named(layout.memory, source) if "(" in source else source

    def definitions(self) -> str:
        return "\n".join(f"{name} = {source}" for source, name in self._names.items())


def lookup_module(entries: Iterable[Entry | AttentionEntry], *, stamp: Mapping[str, object]) -> str:
    """The module's text. `stamp` says where its figures are from. Names enter it only as string literals."""
    entries, constants = list(entries), SharedValues()
    rows = _literal("[]", (_entry_source(entry, constants) for entry in entries))
    boards = {constants.board(entry.board): entry.board.name for entry in entries if entry.board.name in BOARDS}
    shared = constants.definitions()
    facts = [
        f"ORIGIN = {dict(stamp)!a}",
        f'DIGEST = "{hashlib.sha256((shared + rows).encode()).hexdigest()[:12]}"',
        "RELEASES = " + call("", [repr(str(release)) for release in SUPPORTED], {}),
        shared,
        "BOARDS = {" + ", ".join(f"{board}: {name!a}" for board, name in boards.items()) + "}",
        f"ENTRIES = {rows}",
    ]
    return joined_module("\n\n".join(filter(None, facts)))


def _literal(brackets: str, items: Iterable[str]) -> str:
    return brackets[0] + "\n" + "".join(textwrap.indent(item, INDENT) + ",\n" for item in items) + brackets[1]


def _entry_source(entry: Entry | AttentionEntry, constants: SharedValues) -> str:
    """A `TunedEntry` of the runtime, one field to a line, with those at their defaults left out."""
    fields = {
        "names": ascii(entry.names),
        "board": constants.board(entry.board),
        "predicted_ns": str(round(entry.predicted_ns)),
        **(_matmul_fields(entry, constants) if isinstance(entry, Entry) else attention_entry_fields(entry)),
    }
    optional = {
        "kept": entry.kept,
        "ttnn_version": entry.board.ttnn_version and str(entry.board.ttnn_version),
        "l1_reserved_bytes": entry.board.l1_reserved_bytes,
    }
    fields |= {name: ascii(value) for name, value in optional.items() if value}
    return "TunedEntry" + _literal("()", (f"{name}={value}" for name, value in fields.items()))


def _matmul_fields(entry: Entry, constants: SharedValues) -> dict[str, str]:
    folding = _folding_plan(entry)
    case = replace(entry.case, plans=case_of(entry.workload, entry.board, folding).plans) if folding else entry.case
    layouts: dict[str, Layout] = case.layouts._asdict()
    declared = {move.tensor.name: move.target if move.tensor.name == "out" else move.source for move in case.moves}
    tuned = _signature_source(case.workload, case.plan, layouts, constants)
    given = _signature_source(case.given, case.plan, layouts | declared, constants)
    fields = {
        **({} if given == tuned else {"given": given}),
        "tuned": tuned,
        **_call_fields(entry, case),
    }
    if configs := _own_configs(entry):
        fields["own_configs"] = _literal("()", map(_config_source, configs))
    if not entry.b_is_weight or ("b" in declared and layouts["b"].memory.in_l1):  # a weight must not stay in L1
        fields["b_is_weight"] = "False"
    optional: dict[str, object] = {
        "weight_names": () if "b_is_weight" in fields else entry.weight_names,
        "rows": None if entry.program else entry.rows,  # a generated kernel has its rows of tiles built in
        "folds_batch": folding is not None,
        "takes_any_batch": entry.takes_any_batch,
        "is_padded": entry.is_padded and _also_serves_padded(entry),
        "activation_follows": entry.activation_follows,
    }
    if "op" in fields or "kernel" in fields:
        warnings = (f"{name}: {message}" for name, message in judge(case).warnings if name not in _ABOUT_THE_INPUT)
        optional["tolerance"] = float(f"{entry.error + entry.own_error:.3g}")
        optional |= {"unsafe": runs_of_releases(unsafe_releases(case)), "warnings": tuple(warnings)}
    return fields | {name: ascii(value) for name, value in optional.items() if value}


def _call_fields(entry: Entry, case: Case) -> dict[str, str]:
    """The fields that say what runs."""
    if entry.kept and (case.plan.family is Family.CUSTOM or not usable(case)):
        return {}
    if entry.program:
        lines = "\n".join(map(ascii, entry.program.splitlines(keepends=True)))
        return {"kernel": f"(\n{textwrap.indent(lines, INDENT)}\n)"}
    spelling = spelling_of(case.plan.family)
    plain_op = spelling.operation.name_with_bias if case.workload.bias else spelling.operation.name
    fields = {"op": ascii(VARIANT_OPS[case.workload.variant] if case.workload.variant else plain_op)}
    if config := _config(case):
        fields["config"] = _config_source(config)
    if case.is_default:
        return fields
    if entry.activation_follows and case.workload.activation is Activation.NONE:  # where one would go
        case = replace(case, workload=replace(case.workload, activation=Activation.RELU))
    return fields | ({} if config_activation(case, spelling) is Activation.NONE else {"fuses_activation": "True"})


def _config(case: Case) -> dict[str, object]:
    """The program config's class and fields, in plain values. The runtime fills in the activation."""
    if case.is_default:
        return {"kind": "core_grid", "x": case.core_grid.x, "y": case.core_grid.y} if case.core_grid else {}
    spelling = spelling_of(case.plan.family)
    fields = config_fields(case, spelling)
    for name, value in fields.items():
        if isinstance(value, Grid | Activation):
            fields[name] = (int(value.x), int(value.y)) if isinstance(value, Grid) else None
    return {"kind": spelling.config_class, **fields} if fields else {}


def _config_source(config: Mapping[str, object]) -> str:
    return call("dict", [], {name: ascii(value) for name, value in config.items()})


def _own_configs(entry: Entry) -> list[Mapping[str, object]]:
    """The configs of the model's calls that the entry serves. None at all stands for any."""
    own = entry.replaces
    if entry.configs is OwnConfig.ANY:
        return []
    if entry.configs is OwnConfig.ABSENT or own is None:
        return list(_NO_CONFIG.values())
    if own.is_default:
        return [_config(own) or _NO_CONFIG[MATMUL.name]]
    spelling = spelling_of(own.plan.family)
    config = {"kind": spelling.config_class, **{name: spelling.defaults[name] for name in spelling.recent}}
    is_minimal_default = own.plan.family is Family.MINIMAL and own.plan == complete_plan(
        own.workload, own.board, {"family": Family.MINIMAL, "throttle_level": own.plan.throttle_level}
    )
    return [config | _config(own), *([_NO_CONFIG[MINIMAL_MATMUL.name]] if is_minimal_default else [])]


def _signature_source(workload: Workload, plan: Plan, layouts: Mapping[str, Layout], constants: SharedValues) -> str:
    tensors = {
        role: call("Operand", [shape, DTYPES[workload.tensors[role].dtype], constants.memory(layouts[role])], {})
        for role, shape in stored_shapes(workload).items()
    }
    switches = {name: getattr(workload, name) for name in ("math_approx", "fp32_acc", "packer_l1_acc")}
    throttle = {"throttle_level": plan.throttle_level} if plan.throttle_level else {}
    fields = {
        "tensors": call("dict", [], tensors),
        "dtype": DTYPES[workload.out_dtype],
        "memory_config": constants.memory(layouts["out"], with_shards=False),
        "compute": constants.named(
            workload.fidelity, call("ComputeSettings", [f"'{workload.fidelity}'"], switches | throttle)
        ),
    }
    if workload.activation is not Activation.NONE:
        fields["activation"] = f"'{workload.activation}'"
    options = {
        "transpose_a": workload.transpose_a,
        "transpose_b": workload.transpose_b,
        "is_input_a_sparse": workload.a_sparse,
        "chunks": workload.out_chunks,
        "addcmul_input_tensor2": workload.addcmul and dtype_name(workload.gate_dtype),
    }
    if set_options := [(name, value) for name, value in options.items() if value]:
        fields["options"] = f"frozenset({set_options})"
    return call("CallSignature", [f"'{workload.variant or 'matmul'}'"], fields)


def _folding_plan(entry: Entry) -> Plan | None:
    """The plan in the form that serves A's rows however they are split into batches, if it has one."""
    workload, plan = entry.workload, replace(entry.plan, fuse_batch=True)
    if entry.kept or entry.takes_any_batch:
        return None
    if workload.b_batched or workload.transpose_a or plan.family is Family.MULTICORE:
        return None
    if entry.program:  # it addresses tiles by their numbers, which do not depend on the split
        return entry.plan
    if not (entry.plan.fuse_batch or workload.batch == 1):
        return None
    ends = {workload.m} if entry.rows is None else {entry.rows[0], entry.rows[-1]}
    row_tiles = [workload.batch * tiles_of(m) for m in ends]
    splits = [(1, rows * TILE_SIDE) for rows in row_tiles] + [(rows, TILE_SIDE) for rows in row_tiles]
    return plan if all(_also_serves(entry, plan, batch=batch, m=m) for batch, m in splits) else None


def looping_over_batches(entry: Entry) -> Entry | None:
    """The entry of a range of rows, with its plan run once for each of A's batches, if the plan can do that."""
    workload, plan = entry.workload, replace(entry.plan, fuse_batch=False)
    grows_in_l1 = workload.a_memory.in_l1 or workload.out_memory.in_l1
    if not entry.rows or entry.program or grows_in_l1 or plan.family not in _LOOPING_FAMILIES:
        return None
    if not all(_also_serves(entry, plan, batch=2, m=m) for m in (entry.rows[0], entry.rows[-1])):
        return None
    return replace(entry, case=case_of(workload, entry.board, plan, entry.case.given), takes_any_batch=True)


def _also_serves_padded(entry: Entry) -> bool:
    """A generated kernel has K's own padding built in."""
    return not entry.program and _also_serves(entry, entry.plan, k=max(entry.workload.k - 1, 1))


def _also_serves(entry: Entry, plan: Plan, **sizes: Any) -> bool:
    try:
        other, given = [replace(each, **sizes) for each in (entry.workload, entry.case.given)]
    except InputError:  # beyond the limits of a workload
        return False
    return bool(usable(case_of(other, entry.board, plan, given)))
