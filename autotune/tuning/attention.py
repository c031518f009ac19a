"""What a sweep does differently for attention: its search, its line of the change list, and its entry in the module."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from autotune.model.nodes import Model
from autotune.model.picks import Job, Pick
from autotune.model.tuned import Decision
from autotune.results.parts import Part
from autotune.search.attention_search import tune_attention
from autotune.search.settings import SearchSettings
from autotune.support.listed import listed
from autotune.tables import columns
from autotune.tables.attention import read_attention_case
from codegen.ttnn_calls.attention import AttentionEntry, attention_config, attention_snippet
from cost_models.columns import flag_of
from cost_models.cycles.calibration import Calibration
from cost_models.problem.workload import Workload

_FOR_MATMULS = ("target", "families", "explore", "max_error", "min_pcc", "max_subblock_tiles", "throttle_level")


def idle_flag_notes(model: Model, settings: SearchSettings, defaults: Mapping[str, object]) -> Iterator[str]:
    """Names the flags that only a matmul heeds, if the model has none."""
    if any(isinstance(node.workload, Workload) for node in model.nodes):
        return
    own_names = {each.name for each in columns.ATTENTION}
    usual = SearchSettings()
    idle = [name for name in _FOR_MATMULS if getattr(settings, name) != getattr(usual, name)]
    idle += [each.name for each in columns.WORKLOAD if each.name in defaults and each.name not in own_names]
    if idle:
        yield f"The input has attention and no matmul, so these changed nothing: {listed(map(flag_of, idle))}."


def attention_part(job: Job, settings: SearchSettings, calibration: Calibration, storage: Path | str | None) -> Part:
    picks, baseline, trials, proven = tune_attention(job, settings, calibration, storage=storage)
    return Part(picks=picks, baselines=(picks.index(baseline),), trials=trials, proven=proven)


def attention_change(job: Job, pick: Pick) -> tuple[list[dict[str, str]], str]:
    """The settings that differ, in ttnn's own keywords, and the code. A call with no config has ttnn's defaults."""
    case = read_attention_case(pick.cells)
    before, after = attention_config(job.own_attention), attention_config(case)
    changed = [name for name in after if before[name] != after[name]]
    settings = [{"name": name, "old": str(before[name]), "new": str(after[name])} for name in changed]
    return settings, attention_snippet(case)


def attention_entries(decision: Decision) -> Iterator[AttentionEntry]:
    """One entry, unless the search failed."""
    if decision.shown and not decision.error:
        own = decision.calls.job.own_attention
        yield AttentionEntry(
            names=decision.calls.names,
            case=read_attention_case(decision.pick.cells) if decision.pick else own,
            replaces=own,
            predicted_ns=decision.shown.predicted_ns,
            kept="" if decision.pick else decision.kept or "",
        )
