"""A config as a request to the runner, and the runner's answer as an outcome."""

import statistics
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from autotune.measurement.trials import Status, TrialOutcome
from codegen.printing.self_check import Check
from codegen.ttnn_calls.config import ttnn_call
from cost_models.families.common.case import Case
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation

MAX_CALLS_PER_REPLAY = 100  # one synchronisation then adds about 0.2 µs to each
MACS_PER_REPLAY = 2**40  # some tens of milliseconds
INEXACT_PCC_FLOOR = 0.99


def calls_per_replay(workload: Workload) -> int:
    """The same for every config of a workload, so that all carry the same overhead."""
    return max(1, min(MAX_CALLS_PER_REPLAY, MACS_PER_REPLAY // workload.macs))


def pcc_floor(workload: Workload) -> float:
    """The sums of our inputs are rounded, so the higher floor of an exact fp32 output does not apply."""
    return min(Check.of(workload).pcc_floor, INEXACT_PCC_FLOOR)


def request_for(case: Case, *, is_default: bool, seed: int, trial: int, repeats: int) -> dict[str, Any]:
    """The call that `ttnn_config.py` would hold. ttnn's default is called with no config, as a user would call it."""
    workload, call = case.workload, ttnn_call(case)
    keywords = dict(call.keywords)
    if is_default:
        keywords.pop("program_config", None)
        if workload.activation is not Activation.NONE:
            keywords["activation"] = f'"{workload.activation}"'
    draws = {"a": ([seed, 0, trial], 0), "b": ([seed, 1], workload.k), "bias": ([seed, 2], 0)}
    inputs = {
        name: {field: getattr(call, f"{name}_{field}") for field in ("shape", "dtype", "memory_config")}
        | {"seed": seeds, "summed": summed}
        for name, (seeds, summed) in draws.items()
        if name != "bias" or workload.bias
    }
    return {
        "op": call.op,
        "keywords": keywords,
        "bias_keyword": call.bias_keyword,
        "inputs": inputs,
        "transpose_a": workload.transpose_a,
        "transpose_b": workload.transpose_b,
        "activation": workload.activation,
        "pcc_floor": pcc_floor(workload),
        "calls": calls_per_replay(workload),
        "repeats": repeats,
    }


def outcome_of(answer: Mapping[str, Any]) -> TrialOutcome:
    untimed = TrialOutcome(status=Status(answer["status"]), detail=answer.get("detail"), pcc=answer.get("pcc"))
    if not (samples_ns := answer.get("samples_ns")):
        return untimed
    low_ns, median_ns, high_ns = statistics.quantiles(samples_ns, n=4, method="inclusive")
    return replace(untimed, duration_ns=median_ns, spread_ns=high_ns - low_ns, repeats=len(samples_ns))
