"""The plan that each row ends up with, and the tuned module's entries."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from autotune.graph.routes import Route
from autotune.results.parts import Part, saved_part
from autotune.results.result_tables import detail_cells, result_row
from autotune.search.tuning import evaluate_default
from autotune.tables.rows import read_row
from autotune.tuning.jobs import Work
from autotune.tuning.parts import configs_that_ran, pick_figures
from codegen.bundle import standalone_launcher, why_no_bundle
from codegen.ttnn_calls.lookup_module import Entry
from cost_models.cycles.calibration import Calibration
from cost_models.errors import InputError
from cost_models.evaluation import Evaluation, evaluate
from cost_models.families import case_of
from cost_models.plans.plan import Plan
from cost_models.vocabulary import Family

PARTS_IN_MEMORY = 64


@dataclass(frozen=True, kw_only=True)
class Decision:
    """With nothing set, a row takes its search's winner."""

    option: int | None = None  # among those that its search saved
    route: Route | None = None
    alone: Route | None = None  # if it were tuned by itself
    fallback: str | None = None  # what went wrong with a better plan
    is_as_it_was: bool = False


class Results:
    """The saved parts, each also as it is with another of its options for a winner."""

    def __init__(self, folder: Path, work: Work, calibration: Calibration) -> None:
        self.folder, self.work, self.calibration = folder, work, calibration
        self.part = lru_cache(PARTS_IN_MEMORY)(self._part)
        self.figures = cache(self._figures)
        self._evaluated = cache(self._evaluation)
        self._baselines = cache(self._baselines_of)
        self.entries = cache(self._entries)

    def picked(self, job: int, option: int | None) -> Part:
        part = self.part(job)
        if option is None:
            return part
        pick = self._evaluated(job, option)
        row = result_row(pick, self._baselines(job)[-1])
        winner, *others = part["candidates"]
        if any(winner[name] != cell for name, cell in part["options"][option]["cells"].items()):
            others.insert(0, winner | {"role": "runner_up"})
        return {**part, "best": part["best"] | row, "candidates": [winner | row | detail_cells(pick), *others]}

    def _part(self, job: int) -> Part:
        part = saved_part(self.folder, self.work.jobs[job].key)
        if part is None:
            raise InputError(f"a result was removed from {self.folder} while the sweep ran; repeat the command")
        return part

    def _figures(self, job: int, option: int | None) -> dict[str, Any]:
        """Those of `pick_figures` with the pick's times, or the search's error."""
        part = self.part(job)
        if "error" in part:
            return {"error": part["error"]}
        if option is None:
            return part["pick"] | {name: part["best"][name] for name in ("predicted_ns", "move_ns", "timed_ns")}
        pick = self._evaluated(job, option)
        times = {"predicted_ns": pick.predicted_ns, "move_ns": pick.move_ns, "timed_ns": pick.measured_ns}
        return pick_figures(pick, self._baselines(job)) | times

    def _evaluation(self, job: int, option: int) -> Evaluation:
        saved = self.part(job)["options"][option]
        row = read_row(saved["cells"])
        case = case_of(row.workload, row.board, Plan(**row.plan_cells), row.given)
        return replace(evaluate(case, self.calibration), measured_ns=saved["measured_ns"])

    def _baselines_of(self, at: int) -> list[Evaluation | None]:
        job = self.work.jobs[at]
        default = evaluate_default(job.workload, job.board, self.calibration)
        timed_ns = next((row["timed_ns"] for row in self.part(at)["candidates"] if row["role"] == "default"), None)
        return [*configs_that_ran(job, self.calibration), default and replace(default, measured_ns=timed_ns)]

    def _entries(self, job: int, option: int | None) -> list[Entry]:
        """A generated kernel is followed by ttnn's best for the same weight, for where it cannot run."""
        part = self.part(job)
        if option is None:
            return [each for cells in part.get("for_module", ()) for each in _entry(cells, cells["predicted_ns"])]
        options = part["options"]
        stand_ins = (
            at
            for at, each in enumerate(options[:-1])
            if each["cells"]["family"] != Family.CUSTOM and _form(each) == _form(options[option])
        )
        is_generated = options[option]["cells"]["family"] == Family.CUSTOM
        chosen = [option, *list(stand_ins)[:1]] if is_generated else [option]
        return [each for at in chosen for each in _entry(options[at]["cells"], self._evaluated(job, at).predicted_ns)]


def _form(saved: Mapping[str, Any]) -> object:
    return saved["layouts"][1], saved["cells"]["b_dtype"]


def _entry(cells: Mapping[str, Any], predicted_ns: float) -> list[Entry]:
    """Nothing, for a plan of our own family that has no bundle."""
    row = read_row(cells)
    plan = Plan(**row.plan_cells)
    case = case_of(row.workload, row.board, plan, row.given)
    entry = Entry(names=(), case=case, predicted_ns=predicted_ns)
    if plan.family is not Family.CUSTOM:
        return [entry]
    return [] if why_no_bundle(case) else [replace(entry, program=standalone_launcher(case))]


def module_entries(results: Results, decisions: Mapping[int, Decision]) -> list[tuple[Entry, Sequence[int]]]:
    """Each entry with the rows that it serves."""
    served: dict[tuple[int, int | None, str], list[int]] = defaultdict(list)
    uses = results.work.uses
    for row, use in enumerate(uses):
        if use.job is not None:
            decision = decisions.get(row, Decision())
            unused = f"it is left as it was: {decision.fallback}" * decision.is_as_it_was
            served[use.job, 0 if unused else decision.option, unused].append(row)
    entries: list[tuple[Entry, Sequence[int]]] = []
    for (job, option, unused), rows in served.items():
        own = [uses[row] for row in rows]
        for entry in results.entries(job, option):
            named = replace(
                entry,
                names=tuple(dict.fromkeys(use.name for use in own if use.name)),
                is_padded=any(use.is_padded for use in own),
                activation_follows=any(use.activation_follows for use in own),
                b_is_weight=all(use.b_is_weight for use in own),
                kept=unused,
            )
            entries.append((named, rows))
    return entries
