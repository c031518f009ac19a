"""What `run` shows: the answer and its call, and then what it was held against."""

from collections.abc import Iterator
from pathlib import Path

from autotune.api.run import EXAMPLE_SOURCE, Result
from autotune.results.run_folder import RESULT_FILE
from autotune.support.units import duration, size
from autotune.support.wording import counted
from autotune.tables.rows import read_row
from autotune.views.blocks import Block, Code, Text, noted, table_of
from autotune.views.figures import Record, maybe_error, speedup
from autotune.views.plans import family_text, numerics_changes, numerics_text, plan_blocks, workload_heading
from autotune.views.risks import release_scope, risk_block
from autotune.views.screens.emit import file_blocks
from cost_models.records import OperandRow
from cost_models.vocabulary import Freedom, Sharing

_BESIDE_THE_WINNER = {"default": "default", "worth_measuring": "to measure", "unmoved": "any layout"}
_SHARING = {
    Sharing.BROADCAST: "one core multicasts each panel to a group of {cores}",
    Sharing.CHAIN: "each panel is passed along {cores} cores",
    Sharing.REPLICATED: "{cores} cores each read their own copy of a panel",
    Sharing.PARTITIONED: "no two cores need the same panel",
}


def run_screen(result: Result, out: Path, *, is_example: bool, with_mlir: bool) -> Iterator[Block]:
    found = result.to_json()
    best = read_row(found["best"])
    if is_example:
        yield Text("aside", f"No --m --k --n, so this is an example: {EXAMPLE_SOURCE}.")
    yield workload_heading(best.given, best.board, result.name)
    yield Text("good", _answer(found["best"]), "Winner:")
    scope = release_scope(best.board.ttnn_version, found["best"]["findings"])
    yield Text("plain", f"{_search_text(found['search'])} It is for {scope}.")
    if result.ttnn_snippet:
        yield Code(result.ttnn_snippet, "python")
    if with_mlir:
        yield Code(result.mlir, "mlir")
    yield from plan_blocks(_compared(found))
    if Freedom.NUMERICS in found["search"]["explore"]:
        yield from _error_front_blocks(found)
    yield from map(risk_block, found["best"]["findings"])
    yield from noted(result.notes)
    yield from map(_sharing, result.operands)
    yield Text("path", result.emission.cfg_line)
    yield from file_blocks(result.emission, out, [RESULT_FILE, "*.parquet"])


def _answer(best: Record) -> str:
    moves = f" and {duration(best['move_ns'])} of moves" if best["move_ns"] else ""
    gain = f", {speedup(best)} as fast as ttnn's default" if best["speedup"] else ""
    needs = f" It needs other numerics: {', '.join(changes)}." if (changes := numerics_changes(best)) else ""
    time = duration(best["predicted_ns"])
    return f"{family_text(best)} on {best['cores']} cores, a predicted {time}{moves}{gain}.{needs}"


def _search_text(search: Record) -> str:
    tried = f"{search['trials']:,} of {counted(search['choices'], 'choice')} tried"
    if search["proven"]:
        return f"Proven best under the model: {tried}, and no other can win."
    return f"The best found: {tried}. A larger --budget may find a better one."


def _compared(found: Record) -> list[tuple[str, Record]]:
    """The winner, the default, the plans that the notes mention, a runner-up, and the best of another family."""
    plans = [("winner", found["best"])]
    for role, label in _BESIDE_THE_WINNER.items():
        if found[role] and (role == "default" or found[role] != found["best"]):
            plans.append((label, found[role]))
    shown = [plan for label, plan in plans if label != "default"]
    runners_up = [plan for plan in found["runners_up"] if plan not in shown][:1]
    families = {plan["family"] for plan in shown + runners_up}
    others = [plan for plan in found["family_bests"] if plan["family"] not in families][:1]
    return plans + [("runner-up", plan) for plan in runners_up] + [("best of", plan) for plan in others]


def _error_front_blocks(found: Record) -> Iterator[Block]:
    front = found["error_front"]
    rows = [
        {
            "": "winner" if plan == found["best"] else "",
            "A/B/C": numerics_text(plan) + ("" if plan["packer_l1_acc"] else " no packer_l1_acc"),
            "K block": str(plan["in0_block_w"]),
            "predicted": duration(plan["predicted_ns"] + plan["move_ns"]),
            "error": maybe_error(plan["predicted_error"]),
            "PCC": f"{plan['predicted_pcc']:.5f}",
        }
        for plan in front
    ]
    yield Text("heading", "Time against error: no plan found is both faster and more exact than one of these")
    yield table_of(rows, words=["A/B/C"], bold=[place for place, row in enumerate(rows) if row[""]])
    yield Text("aside", "Choose with --max-error or --min-pcc. A matmul's error is not a model's accuracy.")


def _sharing(operand: OperandRow) -> Text:
    how = _SHARING[operand.sharing].format(cores=operand.consumers)
    times = "once" if operand.copies == 1 else f"{operand.copies} times"
    source = f"its {size(operand.bytes_per_copy)} are fetched {times}" if operand.copies else "it is sharded in L1"
    return Text("lead", f"{how}; {source}.", f"{operand.name} {operand.sharing}:")
