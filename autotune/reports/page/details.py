"""What the page draws of one workload, once it is chosen."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from autotune.reports.blocks import Record
from autotune.reports.config_view import config_blocks, describe
from autotune.reports.configs import BLOCKING, against_first, distinct_configs, knob
from autotune.reports.page.cores import core_map
from autotune.reports.sources import Sources
from autotune.store.folders import Folder
from autotune.tables import columns
from autotune.tables.rows import read_board, read_workload
from cost_models.families import case_of
from cost_models.plans.plan import Plan
from cost_models.problem.hardware import Board
from cost_models.problem.workload import Workload
from cost_models.vocabulary import TILE_SIDE

WORKLOADS_AT_ONCE = 500


def details(sources: Sources, folder: Folder, *, runners_up: int, trials_drawn: int) -> Iterator[dict[str, Any]]:
    """One for each workload of the folder, in the order of their numbers."""
    for winners in folder.winners.iter_slices(WORKLOADS_AT_ONCE):
        wanted = pl.col("workload_id").is_in(winners["workload_id"].to_list())
        candidates = sources.candidates(folder, wanted).rows_by_key("workload_id", named=True)
        searches = _searches(folder.trials(wanted), trials_drawn)
        for workload_id in winners["workload_id"]:
            yield _detail(candidates[workload_id], runners_up) | {"search": searches.get(workload_id)}


def _detail(candidates: Sequence[Record], runners_up: int) -> dict[str, Any]:
    configs = against_first(distinct_configs(candidates, runners_up=runners_up))
    board = read_board(configs[0])
    return {
        "description": describe(configs[0]),
        "blocks": config_blocks(configs),
        "cfgLine": configs[0]["cfg_line"],
        "configs": [_point(config) | _drawn(config, board) for config in configs],
        "front": [_point(row) for row in candidates if row["role"] == "front"],
        "l1FreeBytes": board.l1_free_bytes,
        "roof": _roof(read_workload(configs[0]), board),
    }


def _point(config: Record) -> dict[str, Any]:
    times = {"ns": "predicted_ns", "low": "predicted_low_ns", "high": "predicted_high_ns"}
    return {key: round(config[name]) for key, name in times.items()} | {
        "extrapolated": config["extrapolated"],
        "l1Bytes": config["buffer_bytes"],
        "blocking": [knob(config, name) for name in BLOCKING],
    }


def _drawn(config: Record, board: Board) -> dict[str, Any]:
    workload, plan = read_workload(config), Plan(**{column.name: config[column.name] for column in columns.PLAN})
    traffic = (
        (workload.a_memory, config["a_bytes_moved"]),
        (workload.b_memory, config["b_bytes_moved"]),
        (workload.out_memory, workload.out_bytes),
    )
    return {
        "label": config["config"],
        "isBaseline": config["role"] in ("ran", "default"),
        "terms": {term["name"]: round(term["cycles"]) for term in config["terms"]},
        "flops": 2 * workload.macs,
        "dramBytes": round(sum(moved for memory, moved in traffic if not memory.in_l1)),
        "map": core_map(case_of(workload, board, plan)),
    }


def _roof(workload: Workload, board: Board) -> dict[str, Any]:
    """Peak rates for each nanosecond, from the board's published figures."""
    flops_per_cycle = board.grid.cores * 2 * TILE_SIDE**3 / workload.fidelity.tile_product_cycles
    return {
        "name": str(workload.fidelity),
        "flops": flops_per_cycle * board.clock_mhz / 1000,
        "bytes": board.dram_gb_per_s,
    }


def _searches(trials: pl.DataFrame, drawn: int) -> dict[int, dict[str, Any]]:
    """Every trial that set a record, and an even sample of the others that found a plan."""
    time, tried = pl.col("predicted_ns"), pl.col("tried")
    is_record = time < time.cum_min().shift(fill_value=float("inf"))
    is_sampled = pl.col("trial") % (tried + drawn - 1).floordiv(drawn) == 0
    kept = (
        trials.with_columns(tried=pl.len().over("workload_id"))
        .drop_nulls("predicted_ns")
        .sort("workload_id", "trial")
        .filter(is_record.over("workload_id") | is_sampled)
        .group_by("workload_id")
        .agg(tried.first(), "family", trial=pl.col("trial") + 1, ns=time.round().cast(pl.Int64, strict=False))
    )
    return dict(kept.rows_by_key("workload_id", named=True, unique=True))
