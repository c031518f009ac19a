"""Opening the tables and searches that any format stored, as this release would have written them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from autotune.model.nodes import Baseline
from autotune.model.picks import Cost, Job, Pick, PickRole, storage_of
from autotune.model.tuned import Calls, Decision
from autotune.results.layer_table import CHANGE_SCHEMA, CHANGES_FILE, LAYER_SCHEMA, LAYERS_FILE
from autotune.results.op_table import OP_SCHEMA, OPS_FILE
from autotune.results.result_tables import BEST_FILE, CANDIDATES_FILE, TRIALS_FILE
from autotune.tables import columns
from autotune.tables.frames import NESTED_TYPES, frame_of, schema_of
from cost_models.columns import Column, stored
from cost_models.errors import InputError
from cost_models.versions import check_format_version
from cost_models.vocabulary import Family

_OF_A_TABLE = ("workload_id", "role", "provenance", "format_version", "calibration", "seed")
CONFIG_COLUMNS = (
    *(column for column in columns.COLUMNS.values() if column not in (*columns.LABEL, *columns.MEASUREMENT)),
    *(column._replace(default=None) for column in columns.ATTENTION_ONLY.values()),
)
_COLUMNS_OF: Mapping[str, Sequence[Column]] = {LAYERS_FILE: (), TRIALS_FILE: columns.PLAN}

# What a column is where it is missing, if not its default. Format 1 compared predictions only, and paid for no move.
_DERIVED = {
    "move_ns": pl.lit(0),
    "before_ns": pl.coalesce("baseline_ns", "predicted_ns"),
    "after_ns": pl.col("predicted_ns"),
}
# Of a winner's row. Format 1 is known by having no predicted errors.
IGNORES_MOVES = pl.col("predicted_error").is_null()
_WARNING = r"(\w+): (.*?)(?:; (?=\w+: )|$)"  # before format 3, warnings were stored only as joined text


def scan_stored(path: Path) -> pl.LazyFrame:
    """A table of a run or a sweep, with every column that such a table has today."""
    if not path.is_file():
        raise InputError(f"{path} is missing; name a folder that `autotune run` or `autotune sweep` has finished")
    table = pl.scan_parquet(path, glob=False)
    try:
        versions = table.select("format_version").unique().collect().to_series().to_list()
        for version in versions:
            check_format_version(version, path)
        table = migrated(_with_input_set_aside(table, min(versions, default=3)), path.name)
        table.collect_schema()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError(f"{path} is damaged, or autotune did not write it; run the tuning again") from None
    return table


def migrated(table: pl.LazyFrame, file_name: str) -> pl.LazyFrame:
    """The table that is stored under that name, with defaults for the columns that it lacks."""
    wanted = _COLUMNS_OF.get(file_name, CONFIG_COLUMNS)
    defaults = {column.name: stored(column.default) for column in wanted}
    schema = schema_of(wanted) or LAYER_SCHEMA
    present = table.collect_schema()
    table = table.with_columns(
        _DERIVED.get(name, pl.lit(defaults.get(name))).cast(kind).alias(name)
        for name, kind in schema.items()
        if name not in present
    )
    if wanted is CONFIG_COLUMNS:  # in a matmul's row, a column of such a name is the user's own
        own = (
            pl.when(pl.col("m").is_null()).then(name).cast(schema[name], strict=False)
            for name in columns.ATTENTION_ONLY
        )
        table = table.with_columns(own)
    if file_name == LAYERS_FILE and "changed" not in present:
        return table.with_columns(changed=(pl.col("before_ns") != pl.col("after_ns")).cast(pl.Int64))
    if wanted is CONFIG_COLUMNS and "findings" not in present:
        kind = NESTED_TYPES["findings"]
        return table.with_columns(findings=pl.col("warning").fill_null("").map_elements(_findings, return_dtype=kind))
    return table


def _findings(warning: str) -> list[dict[str, Any]]:
    return [{"name": name, "message": message, "is_own": False} for name, message in re.findall(_WARNING, warning)]


def stored_changes(folder: Path) -> pl.DataFrame:
    return _since_format_3(folder / CHANGES_FILE, CHANGE_SCHEMA)


def stored_ops(folder: Path) -> pl.DataFrame:
    return _since_format_3(folder / OPS_FILE, OP_SCHEMA)


def _since_format_3(path: Path, schema: Mapping[str, Any]) -> pl.DataFrame:
    """A table of a sweep that older formats lack, so that theirs is empty."""
    try:
        return pl.read_parquet(path, glob=False).select(*schema) if path.is_file() else pl.DataFrame(schema=schema)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError(f"{path} is damaged, or autotune did not write it; run the tuning again") from None


def migrated_part(stored: dict[str, Any]) -> dict[str, Any]:
    """A saved search. Before format 3 it held table rows, one for each role of each plan."""
    if stored["format_version"] >= 3 or "error" in stored:
        return stored
    rows = migrated(frame_of(stored["candidates"]).lazy(), CANDIDATES_FILE).collect().to_dicts()
    trials = {name: cells for name, cells in stored["trials"].items() if name not in _OF_A_TABLE}
    return {"picks": [vars(_pick(row, PickRole(row["role"]))) for row in rows], "trials": trials}


def _pick(row: Mapping[str, Any], *roles: PickRole) -> Pick:
    return Pick(
        cells={name: cell for name, cell in row.items() if name not in _OF_A_TABLE},
        cost=Cost(row["timed_ns"] or row["predicted_ns"], row["move_ns"] or 0),
        error=row["predicted_error"] or 0,
        l1_bytes=row.get("l1_bytes", 0),
        roles=frozenset(roles),
    )


def decisions_of_tables(folder: Path) -> list[Decision]:
    """The decisions of a run, or of a sweep before format 3: each workload's best plan that ttnn can run."""
    best = scan_stored(folder / BEST_FILE).collect().sort("workload_id")
    if best.is_empty():
        return []
    is_leader = pl.col("role").is_in(["best", "family_best"]) & (pl.col("family") != Family.CUSTOM)
    candidates = scan_stored(folder / CANDIDATES_FILE)
    leaders = candidates.filter(is_leader).unique("workload_id", keep="first", maintain_order=True).collect()
    rows = {row["workload_id"]: row for row in leaders.iter_rows(named=True)}
    own: dict[int, list[Baseline]] = defaultdict(list)
    for row in candidates.filter(pl.col("role").is_in(["ran", "guessed"])).collect().iter_rows(named=True):
        own[row["workload_id"]].append(Baseline(plan=_pick(row).plan, is_guess=row["role"] == "guessed"))
    labels = [row for row in best.iter_rows(named=True) if row["workload_id"] in rows]
    return [_decision(label, rows[label["workload_id"]], own[label["workload_id"]]) for label in labels]


def _decision(label: Mapping[str, Any], row: Mapping[str, Any], baselines: Sequence[Baseline]) -> Decision:
    """Format 1 throttled only a workload's winner."""
    pick = _pick({**row, "throttle_level": max(row["throttle_level"], label["throttle_level"] or 0)}, PickRole.BEST)
    case = pick.case
    names = tuple(filter(None, label.get("names") or [label["name"]]))
    pick = replace(pick, storage=storage_of(case))
    calls = Calls(
        job=Job(workload=case.given, board=case.board, baselines=tuple(baselines) or (None,)),
        nodes=(),
        names=names,
        count=label["count"],
        weight_names=names or (case.given.shape,),
        is_padded=str(label.get("padded_shape")) == "1",
    )
    return Decision(calls=calls, pick=pick, unedited=None if pick.storage else pick)


def _with_input_set_aside(table: pl.LazyFrame, version: int) -> pl.LazyFrame:
    """Earlier formats passed the input's unknown columns through, and some of their names are ours by now."""
    names = table.collect_schema().names()
    if version == 1:
        passed = names[names.index("measured_ns") + 1 :] if "measured_ns" in names else []
        ours = {*LAYER_SCHEMA, *columns.COLUMNS, "findings"} - {"scenario", "baseline", *columns.TENSOR_COLUMNS}
    else:
        passed = names
        ours = {"changed", "kept", "fed_by", "move_times", "findings"} if version == 2 else set()
    return table.rename({name: f"input_{name}" for name in passed if name in ours})
