"""Configs against the first of them: which knobs differ, and which cycle terms that moves."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

import polars as pl

from autotune.search.objective import NEAR_TIE
from autotune.support.units import duration, size
from autotune.support.wording import error_share
from autotune.tables import columns
from autotune.tables.frames import per_call
from autotune.views.figures import Record, some
from autotune.views.layers import BASELINE_ROLES

BLOCKING = {
    "family": ("family",),
    "grid": ("grid_x", "grid_y"),
    "per_core": ("per_core_m", "per_core_n"),
    "out_block": ("out_block_h", "out_block_w"),
    "in0_block_w": ("in0_block_w",),
    "subblock": ("subblock_h", "subblock_w"),
    "q_chunk": ("q_chunk",),
    "k_chunk": ("k_chunk",),
}
_PAIRED = {name for names in BLOCKING.values() for name in names}
_SINGLE = [each.name for each in (*columns.PLAN, *columns.WORKLOAD, *columns.DEVICE) if each.name not in _PAIRED]
KNOBS = BLOCKING | {name: (name,) for name in (*_SINGLE, "calibration") if name != "chip"}
_VALUES = {name: itemgetter(*names) for name, names in KNOBS.items()}
_FOLLOW = {"family": ("a_sharing", "b_sharing", "buffer_depth"), "board": ("device_grid", "clock_mhz")}

_LABELS = {
    "best": "winner",
    "ran": "ran",
    "guessed": "guessed",
    "default": "default",
    "runner_up": "runner-up",
    "family_best": "best {family}",
    "worth_measuring": "worth measuring",
    "past_bound": "with a looser error bound",
    "on_newest": "on the newest ttnn",
    "with_di_dt": "with di_dt allowed",
    "unmoved": "with free layouts",
}
FRONT_LABELS = {"error_front": "error front", "front": "L1 front"}
_identity = itemgetter(
    "predicted_ns", *(column.name for column in (*columns.PLAN, *columns.ATTENTION_PLAN, *columns.WORKLOAD))
)
_NOTABLE_SHARE = 0.002  # of the first config's time
_TERMS_NAMED = 3


def with_measurements(candidates: pl.DataFrame, layers: pl.DataFrame) -> pl.DataFrame:
    """Give each baseline its `users`, the layers that have it, and the mean `measured_ns` of those that ran it.

    A config that no layer is known to have run has the role `guessed`.
    """
    is_default = pl.col("baseline") == "default"
    keys = ["workload_id", "is_default", "predicted_ns"]
    used = layers.group_by("workload_id", is_default=is_default, predicted_ns="baseline_ns").agg(
        measured_ns=per_call("measured_ns"),
        users=pl.coalesce("name", "place").drop_nulls().unique(maintain_order=True),
        is_guess=(pl.col("baseline") == "guessed").all(),
    )
    return (
        candidates.with_columns(
            is_default=pl.when(pl.col("role").is_in(BASELINE_ROLES)).then(pl.col("role") == "default")
        )
        .join(used, on=keys, how="left", maintain_order="left")
        .with_columns(role=pl.when("is_guess").then(pl.lit("guessed")).otherwise("role"))
        .drop("is_default", "is_guess")
    )


def distinct_configs(
    candidates: Iterable[Record], *, runners_up: int, with_fronts: bool = False
) -> list[dict[str, Any]]:
    """One workload's plans, each once under its first role: winner, what ran, default, runners-up, and the rest."""
    by_role = defaultdict(list)
    for row in candidates:
        by_role[row["role"]].append(row)
    configs: dict[tuple[Any, ...], dict[str, Any]] = {}
    for role, label in (_LABELS | FRONT_LABELS if with_fronts else _LABELS).items():
        rows = by_role[role][: runners_up if role == "runner_up" else None]
        for place, row in enumerate(rows, start=1):
            name = label.format(family=row["family"])
            if len(rows) > 1 and role != "family_best":
                name += f" in {some(row['users'], 1)}" if row["users"] else f" {place}"
            known = configs.setdefault(_identity(row), {"config": name, "roles": [], **row})
            known["roles"].append(role)
            if known["role"] != role and role in BASELINE_ROLES:
                known["config"] += f" = {name}"
                known["measured_ns"] = known["measured_ns"] or row["measured_ns"]
    return list(configs.values())


def against_first(configs: Sequence[Record]) -> list[dict[str, Any]]:
    """Each config with `time_ratio`, `differs` and `why`."""
    first = configs[0]
    return [
        {
            **config,
            "time_ratio": whole_ns(config) / whole_ns(first),
            "differs": None if config is first else differences(first, config, with_second_op=True),
            "why": None if config is first else causes(first, config),
        }
        for config in configs
    ]


def whole_ns(config: Record) -> float:
    """A call with its moves."""
    return float(config["predicted_ns"] + (config["move_ns"] or 0))


def blocking(config: Record) -> list[str]:
    """The main knobs that a config's kind of op has."""
    return [name for name, (column, *_) in BLOCKING.items() if config[column] is not None]


def knob(config: Record, name: str) -> str:
    return "x".join(_knob_text(config[column]) for column in KNOBS[name])


def _knob_text(value: object) -> str:
    if value is None:
        return "none"
    return f"{value:g}" if isinstance(value, float) else str(value)


def differing(first: Record, other: Record) -> list[str]:
    return [name for name, values in _VALUES.items() if values(first) != values(other)]


def second_op(config: Record) -> str:
    """Where the bias or the activation runs. A call with no config can differ from its own plan in this alone."""
    return "a second op" if term_ns(config).get("second op") else "fused"


def second_op_name(config: Record) -> str:
    names = ["bias" if config["bias"] else None, None if config["activation"] == "none" else config["activation"]]
    return " or ".join(filter(None, names))


def differences(first: Record, other: Record, *, with_second_op: bool = False) -> str:
    """The knobs that differ, less those that another board or one of ttnn's families brings with it."""
    names = differing(first, other)
    leaders = [name for name in _FOLLOW if name in names and "custom" not in (first[name], other[name])]
    implied = {follower for name in leaders for follower in _FOLLOW[name]}
    found = [f"{name} {knob(first, name)} -> {knob(other, name)}" for name in names if name not in implied]
    if with_second_op and second_op(first) != second_op(other):
        found.append(f"{second_op_name(first)} {second_op(first)} -> {second_op(other)}")
    return ", ".join(found)


def term_ns(config: Record) -> dict[str, float]:
    """The cycle terms as times, which compare across clocks."""
    return {term["name"]: term["cycles"] * 1000 / config["clock_mhz"] for term in config["terms"]}


def causes(first: Record, other: Record) -> str:
    """The terms that move most, and the changes in cores and traffic behind them."""
    before, after = term_ns(first), term_ns(other)
    moves = {name: after.get(name, 0) - before.get(name, 0) for name in before | after}
    notable = [name for name in moves if abs(moves[name]) >= _NOTABLE_SHARE * first["predicted_ns"]]
    largest = sorted(notable, key=lambda name: -abs(moves[name]))[:_TERMS_NAMED]
    parts = [", ".join(f"{name} {'+' if moves[name] > 0 else ''}{duration(moves[name])}" for name in largest)]
    if other["cores"] != first["cores"]:
        parts.append(f"cores {first['cores']} -> {other['cores']}")
    for operand in "AB":
        old, new = (config[f"{operand.lower()}_bytes_moved"] for config in (first, other))
        if old and new and old != new:
            parts.append(f"fetches {new / old:,.3g}x the bytes of {operand}")
    return "; ".join([parts[0] or f"no term moves by {_NOTABLE_SHARE:.1%} of the time", *parts[1:]])


def drawbacks(winner: Record, other: Record) -> str:
    """What counts against a config that is predicted to be faster than the winner."""

    def width(config: Record) -> float:
        return float(config["predicted_high_ns"] / config["predicted_ns"])

    risks = {each["name"] for each in other["findings"]} - {each["name"] for each in winner["findings"]}
    error, least_error = (config["predicted_error"] or 0 for config in (other, winner))
    is_near_tie = whole_ns(winner) <= NEAR_TIE * whole_ns(other)
    found = {
        "it is illegal or a hazard": other["reason"] or other["hazard"],
        "older releases of ttnn do not run it safely": "on_newest" in other["roles"],
        f"it adds the warning {', '.join(sorted(risks))}": risks,
        f"its error is {error_share(error)} against {error_share(least_error)}": (
            error_share(error) != error_share(least_error)
            and error > least_error
            and (is_near_tie or other["role"] in ("past_bound", "error_front"))
        ),
        f"its time is less sure: up to {width(other) - 1:.0%} more, against {width(winner) - 1:.0%}": (
            round(width(other), 2) > round(width(winner), 2)
        ),
        f"it needs {size(other['buffer_bytes'])} of L1 against {size(winner['buffer_bytes'])}": (
            is_near_tie and other["buffer_bytes"] > winner["buffer_bytes"]
        ),
        "it needs the weight stored otherwise, and all calls of one weight share its layout": any(
            other[name] != winner[name] for name in ("b_memory", "b_dtype")
        ),
    }
    reasons = "; ".join(text for text, holds in found.items() if holds)
    if is_near_tie:
        return f"times within {NEAR_TIE - 1:.0%} count as a tie" + (f", and {reasons}" if reasons else "")
    return reasons or "it lies outside the limits that were set, or does not gain enough to replace what runs now"
