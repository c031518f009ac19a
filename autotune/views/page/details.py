"""What the page draws of one workload, once it is chosen."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import polars as pl

from autotune.results.folders import Folder
from autotune.support.units import duration, size
from autotune.support.wording import error_share
from autotune.tables import columns
from autotune.tables.rows import read_board
from autotune.views.config_view import answer_blocks, config_blocks, knob_blocks
from autotune.views.configs import FRONT_LABELS, against_first, blocking, distinct_configs, knob, second_op, whole_ns
from autotune.views.figures import Record, maybe_error, predicted, ranged
from autotune.views.kinds import kind_of
from autotune.views.layers import BASELINE_ROLES
from autotune.views.page.cores import core_map
from autotune.views.plans import numerics_changes
from autotune.views.risks import release_scope
from autotune.views.sources import Sources
from cost_models.problem.hardware import Board
from cost_models.vocabulary import TILE_SIDE, Fidelity, Memory

_MATMUL_COLUMNS = (*columns.DEVICE, columns.BOARD_DEFINITION, *columns.WORKLOAD, columns.GIVEN, *columns.PLAN)
_CASE_COLUMNS = (*(column.name for column in _MATMUL_COLUMNS), *columns.ATTENTION_ONLY)
_DEFAULT_REMARK = "# ttnn's own plan, spelled out. Its time here is with no config, and so with a second op.\n"
WORKLOADS_AT_ONCE = 500
WORKLOADS_WITH_KNOBS = 40
WORKLOADS_WITH_FRONTS = 200  # those that save most; the others show only the configs that are compared


def details(sources: Sources, folder: Folder, *, runners_up: int, trials_drawn: int) -> Iterator[dict[str, Any]]:
    """One for each workload of the folder, in the order of their numbers."""
    for winners in folder.winners.iter_slices(WORKLOADS_AT_ONCE):
        wanted = pl.col("workload_id").is_in(winners["workload_id"].to_list())
        candidates = sources.candidates(folder, wanted).rows_by_key("workload_id", named=True)
        trials = folder.trials(wanted)
        searches = _searches(trials, trials_drawn)
        for number, workload_id in winners.select("number", "workload_id").iter_rows():
            with_fronts = number <= WORKLOADS_WITH_FRONTS
            configs = distinct_configs(candidates[workload_id], runners_up=runners_up, with_fronts=with_fronts)
            knobs = []
            if number <= WORKLOADS_WITH_KNOBS:
                knobs = knob_blocks(trials.filter(workload_id=workload_id), candidates[workload_id])
            yield _detail(configs) | {"search": searches.get(workload_id), "knobs": knobs}


def _detail(configs: Sequence[Record]) -> dict[str, Any]:
    board = read_board(configs[0])
    compared = against_first([config for config in configs if config["role"] not in FRONT_LABELS])
    return {
        "description": kind_of(configs[0]).describe(configs[0]),
        "answer": list(answer_blocks(compared)),
        "blocks": config_blocks(compared),
        "configs": list(map(_config, configs)),
        "l1FreeBytes": board.l1_free_bytes,
        "roof": _roof(Fidelity.parse(configs[0]["fidelity"], "fidelity"), board),
    }


def _config(config: Record) -> dict[str, Any]:
    drawn = _drawn(tuple(config[name] for name in _CASE_COLUMNS))
    times = {"ns": "predicted_ns", "low": "predicted_low_ns", "high": "predicted_high_ns", "moveNs": "move_ns"}
    time = predicted(whole_ns(config), config["extrapolated"])
    error = config["predicted_error"] and f"error {maybe_error(config['predicted_error'])}"
    traffic = (
        (config["a_memory"], config["a_bytes_moved"]),
        (config["b_memory"], config["b_bytes_moved"]),
        (config["out_memory"], drawn.out_bytes),
    )
    return {key: round(config[name] or 0) for key, name in times.items()} | {
        "label": config["config"],
        "roles": config["roles"],
        "isCompared": config["role"] not in FRONT_LABELS,
        "isBaseline": config["role"] in BASELINE_ROLES,
        "time": time,
        "summary": ", ".join(filter(None, [time, kind_of(config).summarise(config), error])),
        "l1Bytes": config["buffer_bytes"],
        "error": config["predicted_error"],
        "blocking": ", ".join(f"{name} {knob(config, name)}" for name in blocking(config) if name != "family"),
        "terms": {term["name"]: round(term["cycles"]) for term in config["terms"]},
        "flops": drawn.flops,
        "dramBytes": round(sum(moved for memory, moved in traffic if moved and not Memory(memory).in_l1)),
        "facts": [(subject, *lines) for subject, lines in _facts(config, drawn).items() if lines],
        "call": _offered_call(config, drawn),
        "command": drawn.command,
        "cfgLine": config["cfg_line"],
        "map": drawn.cores,
    }


class _Drawn(NamedTuple):
    """What follows from a config's inputs alone. It is judged anew, since its call is for use today."""

    call: str
    command: str
    faults: list[str]
    cores: dict[str, Any] | None = None
    flops: int | None = None
    out_bytes: int | None = None


@lru_cache(maxsize=1024)
def _drawn(cells: tuple[object, ...]) -> _Drawn:
    config = dict(zip(_CASE_COLUMNS, cells, strict=True))
    verdict, code, command, case = kind_of(config).offer(config)
    faults = [finding.message for finding in (*verdict.broken, *verdict.hazards)]
    if case is None:
        return _Drawn(code, command, faults)
    return _Drawn(code, command, faults, core_map(case), 2 * case.workload.macs, case.workload.out_bytes)


def _offered_call(config: Record, drawn: _Drawn) -> str:
    """The call to copy. A config that must not run has none."""
    if drawn.faults:
        return ""
    return _DEFAULT_REMARK + drawn.call if config["role"] == "default" and second_op(config) != "fused" else drawn.call


def _facts(config: Record, drawn: _Drawn) -> dict[str, list[str]]:
    moves = f", and {duration(config['move_ns'])} of moves" if config["move_ns"] else ""
    reason = f": {config['evidence_reason']}" if config["evidence_reason"] else ""
    error = (
        config["predicted_error"]
        and f"{error_share(config['predicted_error'])}, a PCC of {config['predicted_pcc']:.5f}"
    )
    return {
        "Do not run it": drawn.faults,
        "Predicted time": [ranged(config, "predicted") + moves],
        "Needs": [", ".join(changes)] if (changes := numerics_changes(config)) else [],
        "Evidence": [f"{config['evidence']}{reason}"] if config["evidence"] else [],
        "Predicted error": [error] if error else [],
        "For": [] if drawn.faults else [release_scope(read_board(config).ttnn_version, config["findings"])],
        "L1 buffers": [size(config["buffer_bytes"])],
        "Warnings": [f"{each['name']}: {each['message']}" for each in config["findings"] if not each["is_own"]],
    }


def _roof(fidelity: Fidelity, board: Board) -> dict[str, Any]:
    """Peak rates for each nanosecond, from the board's published figures."""
    flops_per_cycle = board.grid.cores * 2 * TILE_SIDE**3 / fidelity.tile_product_cycles
    return {
        "name": str(fidelity),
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
        .agg(
            tried.first(),
            pl.col("family").fill_null("trial"),
            trial=pl.col("trial") + 1,
            ns=time.round().cast(pl.Int64, strict=False),
        )
    )
    return dict(kept.rows_by_key("workload_id", named=True, unique=True))
