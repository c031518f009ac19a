"""What `explain` shows."""

from collections.abc import Iterator

from autotune.api.explain import Explanation
from autotune.api.samples import sample_cells
from autotune.support.wording import error_share
from autotune.tables.results import result_row
from autotune.views.blocks import Block, Code, Table, Text, noted, table_of
from autotune.views.plans import plan_blocks, workload_heading
from codegen.log_lines import cfg_line
from codegen.ttnn_calls.config import ttnn_snippet
from cost_models.columns import cells_of
from cost_models.evaluation import Evaluation
from cost_models.numerics.formula import error_sources
from cost_models.problem.releases import NEWEST
from cost_models.vocabulary import Family

SPELLED_OUT = "the same plan, but given to ttnn as a config"


def explain_screen(explanation: Explanation, name: str | None, *, with_mlir: bool) -> Iterator[Block]:
    config, nearest, default = explanation.config, explanation.nearest, explanation.default
    yield workload_heading(config.workload, config.board, name)
    yield Text("good" if config.usable else "bad", _verdict(config))
    yield from (Text("bad", f"{each.name}: {each.message}", "Broken") for each in config.verdict.broken)
    yield from (Text("bad", f"{each.name}: {each.message}", "Hazard") for each in config.verdict.hazards)
    yield from (Text("warning", f"{each.name}: {each.message}", "Warning") for each in config.verdict.warnings)
    yield from noted(explanation.notes)
    yield from plan_blocks(
        [
            (label, result_row(each, default) | sample_cells(explanation.on_samples.get(each.case)))
            for label, each in (("config", config), ("nearest", nearest), ("default", default))
            if each
        ]
    )
    yield from (_l1_table(config), _cycle_table(config), _error_table(config))
    if nearest:
        yield from _nearest_blocks(config, nearest)
    elif config.usable:
        yield Code(cfg_line(config.case))
    if with_mlir:
        yield Code(explanation.mlir, "mlir")


def _verdict(config: Evaluation) -> str:
    judge = "the generator" if config.plan.family is Family.CUSTOM else f"ttnn {config.board.ttnn_version or NEWEST}"
    if not config.legal:
        return f"Illegal: {judge} refuses this config."
    if not config.usable:
        return f"Do not run this config, though {judge} accepts it."
    return f"Legal: {judge} accepts this config."


def _l1_table(config: Evaluation) -> Table:
    others = {
        "tensors": config.tensor_bytes,
        "moved from": config.case.copy_bytes,
        "scratch": config.flow.scratch_bytes,
    }
    parts = [(name, f"{tiles:,}", size) for name, (tiles, size) in config.buffers.items()]
    parts += [(name, "", int(size)) for name, size in others.items() if size]
    sums = [("needed", "", config.l1_bytes), ("available", "", config.board.l1_free_bytes)]
    rows = [{"L1 of one core": name, "tiles": tiles, "bytes": f"{size:,}"} for name, tiles, size in parts + sums]
    return table_of(rows, bold=[len(parts)])


def _cycle_table(config: Evaluation) -> Table:
    total = sum(config.estimate.terms.values())
    rows = [
        {"Predicted cycles": name, "cycles": f"{cycles:,.0f}", "share": f"{cycles / total:.0%}"}
        for name, cycles in config.estimate.terms.items()
        if round(cycles)
    ]
    return table_of([*rows, {"Predicted cycles": "total", "cycles": f"{total:,.0f}"}], bold=[len(rows)])


def _error_table(config: Evaluation) -> Table:
    errors = error_sources(config.case) | {f"together (PCC {config.predicted_pcc:.5f})": config.predicted_error}
    rows = [{"Predicted error": source, "alone": error_share(error)} for source, error in errors.items()]
    return table_of(rows, bold=[len(rows) - 1])


def _nearest_blocks(config: Evaluation, nearest: Evaluation) -> Iterator[Block]:
    before, after = cells_of(config.plan), cells_of(nearest.plan)
    changes = ", ".join(f"{name} {before[name]} -> {after[name]}" for name in before if before[name] != after[name])
    yield Text("lead", f"Nearest legal config: {changes or SPELLED_OUT}")
    yield Code(cfg_line(nearest.case) if nearest.plan.family is Family.CUSTOM else ttnn_snippet(nearest.case))
