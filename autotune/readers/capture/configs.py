"""The table cells that a captured matmul's keywords and configs stand for."""

from collections.abc import Mapping
from typing import Any

from autotune.readers.capture.recording import Argument, CallForm
from codegen.ttnn_calls.spellings import ACTIVATION, COMPUTE_SWITCHES, GRID, MINIMAL_MATMUL, SPELLINGS, Operation
from cost_models.errors import InputError
from cost_models.vocabulary import Activation, Family

TRANSPOSES = ("transpose_a", "transpose_b")
SEEN_IN_THE_RESULT = ("memory_config", "dtype", "output_tile", "compute_kernel_config")
# The first two matter only with `gather_in0`, which is not modelled.
IMMATERIAL_FIELDS = ("hop_cores", "num_global_cb_receivers", "type")


def config_cells(keywords: Mapping[str, Argument], operation: Operation) -> dict[str, Any]:
    """`keywords` are a call's, without its operands. Any that would change what runs, and is not modelled, is named."""
    given = {name: value for name, value in keywords.items() if value is not False and name not in SEEN_IN_THE_RESULT}
    cells: dict[str, Any] = {"family": Family.MINIMAL if operation is MINIMAL_MATMUL else Family.AUTO}
    cells |= {name: given.pop(name) for name in TRANSPOSES if name in given}
    config, core_grid, activation = (
        given.pop(name, None) for name in (operation.config, "core_grid", operation.activation)
    )
    if given:
        raise InputError(f"its argument {min(given)} is not modelled")
    if config is not None:
        cells |= _program_cells(config)
    elif core_grid is not None:
        cells |= grid_cells(core_grid)
    if activation is not None:
        if ACTIVATION in cells:
            raise InputError("an activation both in the program config and in the call is not modelled")
        is_fused = core_grid is not None or operation is MINIMAL_MATMUL  # otherwise ttnn runs it as an op of its own
        cells[ACTIVATION if is_fused else "separate_activation"] = _activation(activation)
    return cells


def compute_cells(form: CallForm) -> dict[str, Any]:
    """The numerics that ttnn resolved, and the throttle, whether the call or the environment set it."""
    compute = form.compute
    if not compute:
        raise InputError("ttnn ran no kernel of its own for it")
    if compute.get("dst_full_sync_en"):
        raise InputError("dst_full_sync_en is not modelled")
    cells = {column: compute.get(keyword, default) for keyword, (column, default) in COMPUTE_SWITCHES.items()}
    level = str(compute.get("throttle_level", "")).removeprefix("LEVEL_")
    throttle_level = max(form.throttle_level, int(level) if level in tuple("12345") else 0)
    return cells | {"fidelity": compute.get("math_fidelity"), "throttle_level": throttle_level or None}


def _program_cells(config: Argument) -> dict[str, Any]:
    fields = dict(config) if isinstance(config, dict) else {}
    for family, spelling in SPELLINGS.items():
        if spelling.config_class == fields.get("type") and spelling.marks.items() <= _marks(fields):
            cells: dict[str, Any] = {"family": family}
            break
    else:
        raise InputError(f"{fields.get('type', 'its config')} is not modelled")
    for keyword, value in fields.items():
        column = spelling.columns.get(keyword)
        if column == GRID:
            cells |= grid_cells(value)
        elif column is not None:
            cells[column] = _activation(value) if column == ACTIVATION else value
        elif value and keyword not in (*spelling.marks, *IMMATERIAL_FIELDS):
            raise InputError(f"{keyword} in its config is not modelled")
    return cells


def _marks(fields: Mapping[str, Argument]) -> set[tuple[str, bool]]:
    return {(name, bool(value)) for name, value in fields.items()}


def grid_cells(grid: Argument) -> dict[str, Any]:
    if not isinstance(grid, dict):
        raise InputError("its grid is not a rectangle of cores")
    return {"grid_x": grid.get("x"), "grid_y": grid.get("y")}


def _activation(given: Argument) -> Activation:
    """The activation named by "relu", by ttnn's constant, or by that with parameters."""
    if isinstance(given, dict):
        function, parameters = given.get("op_type"), given.get("params")
    else:
        function, *parameters = given if isinstance(given, list) and given else [given]
    return Activation.of_unary_op(str(function), has_parameter=isinstance(parameters, list) and any(parameters))
