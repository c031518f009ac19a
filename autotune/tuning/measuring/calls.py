"""A config as a request to the runner, and the runner's answer as an outcome."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from autotune.tuning.measuring.trials import Status, TrialOutcome
from codegen.printing.self_check import exact_products, pcc_floor
from codegen.ttnn_calls.config import ttnn_call
from cost_models.families.common.case import Case
from cost_models.numerics.arithmetic import arithmetic_of
from cost_models.numerics.formula import storing, summing_exact_products
from cost_models.numerics.moments import packing
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Activation

MAX_CALLS_PER_TRACE = 100  # one synchronisation then adds about 0.2 µs to each
MACS_PER_TRACE = 2**40  # some tens of milliseconds
MAX_DENSE_ERROR = 0.05  # a plan that rounds more than this is checked on sums too short to be rounded
ERROR_MARGIN = 2.5  # whole numbers meet more ties than normal ones, and so drift up to twice as far
TILE_ERRORS = (0.1, 0.75)  # the least allows for the SFPU's approximations; the most still finds a tile of zeros


class Tolerance(NamedTuple):
    """How a plan is checked. No format rounds the inputs, so only its sums and its output are allowed for."""

    pcc_floor: float
    tile_error: float  # as a share of the output's size
    products_per_sum: int | None  # that are not zero, on average; None for inputs with three bits and few zeros


def calls_per_trace(workload: Workload) -> int:
    """The calls in one trace. It is the same for every config of a workload, so that all carry the same overhead."""
    return max(1, min(MAX_CALLS_PER_TRACE, MACS_PER_TRACE // workload.macs))


def tolerance(case: Case) -> Tolerance:
    """A tolerance wide enough for a plan with a large error would pass a wrong program too, so it gets other inputs."""
    arithmetic, products = arithmetic_of(case), None
    predicted = summing_exact_products(arithmetic).times(storing(arithmetic))
    if predicted.error > MAX_DENSE_ERROR:
        store = packing(arithmetic.out, fp32_acc=arithmetic.fp32_acc)
        predicted = store.repeated(1 + len(case.second_ops))[0]
        products = exact_products(arithmetic.partials)
    least, most = TILE_ERRORS
    return Tolerance(pcc_floor(predicted), min(max(ERROR_MARGIN * predicted.error, least), most), products)


def request_for(case: Case, *, seed: int, trial: int, repeats: int) -> dict[str, Any]:
    """The call that `ttnn_config.py` would hold. ttnn's default is called with no config, as a user would call it."""
    workload, call = case.workload, ttnn_call(case)
    keywords = dict(call.keywords)
    if case.is_default:
        keywords.pop("program_config", None)
        if workload.activation is not Activation.NONE:
            keywords["activation"] = f'"{workload.activation}"'
    allowed = tolerance(case)
    share = allowed.products_per_sum and min(1.0, math.sqrt(allowed.products_per_sum / workload.k))
    draws = {"a": ([seed, 0, trial], 0, share), "b": ([seed, 1], workload.k, share), "bias": ([seed, 2], 0, None)}
    inputs = {
        name: {field: getattr(call, f"{name}_{field}") for field in ("shape", "dtype", "memory_config")}
        | {"seed": seeds, "summed": summed, "share": nonzero}
        for name, (seeds, summed, nonzero) in draws.items()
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
        "pcc_floor": allowed.pcc_floor,
        "tile_error": allowed.tile_error,
        "calls": calls_per_trace(workload),
        "repeats": repeats,
    }


def outcome_of(answer: Mapping[str, Any]) -> TrialOutcome:
    untimed = TrialOutcome(status=Status(answer["status"]), detail=answer.get("detail"), pcc=answer.get("pcc"))
    if not (samples_ns := answer.get("samples_ns")):
        return untimed
    low_ns, median_ns, high_ns = statistics.quantiles(samples_ns, n=4, method="inclusive")
    return replace(untimed, duration_ns=median_ns, spread_ns=high_ns - low_ns, repeats=len(samples_ns))
