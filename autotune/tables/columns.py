"""Every column of the table vocabulary, once. Flags, cell parsing and schemas all come from here."""

from cost_models.attention.call import Attention, AttentionPlan
from cost_models.columns import Column, columns_of
from cost_models.plans.plan import Plan
from cost_models.problem.releases import Release
from cost_models.problem.workload import Workload
from cost_models.vocabulary import ChipName, Grid, Timing

LABEL = (
    Column("name", str, "A label, such as the layer's name."),
    Column("count", int, "Calls per model run (1)."),
)
TENSOR_COLUMNS = ("a_tensor", "b_tensor", "out_tensor")  # names that join rows into a model
DEVICE = (
    Column("board", str, "n150 (the default), p150, another that `autotune boards` lists, or a .toml file."),
    Column("chip", ChipName, "In place of a board: wormhole means n150, blackhole p150."),
    Column("device_grid", Grid, "The device's compute grid, if it is not the board's usual one."),
    Column("clock_mhz", float, "The core clock, if it is not the board's usual one."),
    Column("l1_reserved_bytes", int, "L1 on each core that other tensors hold (0)."),
    Column("ttnn_version", Release, "Your release of ttnn. Empty: picks suit every supported one."),
)
BOARD_DEFINITION = Column("board_definition", str, "The figures of a user's own board, so that a result stands alone.")
GIVEN = Column("given", str, "What your own tensors have, where the pick moves or converts them: column=value pairs.")
WORKLOAD = columns_of(Workload)
PLAN = columns_of(Plan)
ATTENTION = columns_of(Attention)
ATTENTION_PLAN = columns_of(AttentionPlan)
MEASUREMENT = (
    Column("duration_ns", float, "A measured time."),
    Column("timing", Timing, "How it was taken (device_kernel)."),
    Column("calls_per_sync", int, "Calls between two synchronisations of a host timing."),
)
RESULT = (
    Column("legal", bool, "ttnn accepts the config (custom: our generator does)."),
    Column("reason", str, "The rules that it breaks."),
    Column("hazard", str, "Why ttnn's acceptance hides a known hang or wrong result."),
    Column("warning", str, "Intermittent faults, and risks in the numerics."),
    Column("buffer_bytes", int, "Circular buffers per core, without those backed by a tensor."),
    Column("cores", int, "Cores that compute."),
    Column("predicted_ns", float, "Predicted time, with the overhead of the row's timing method."),
    Column("predicted_low_ns", float, "Lower end of its 90% interval."),
    Column("predicted_high_ns", float, "Upper end of that interval."),
    Column("extrapolated", bool, "Few or no timings are near this plan: its evidence is weak."),
    Column("evidence", str, "How well real timings back the prediction: strong, fair or weak."),
    Column("evidence_reason", str, "What those timings lack, or how near they are."),
    Column("move_ns", float, "Moves that the pick adds to one call: not in predicted_ns, but in every saving."),
    Column("timed_ns", float, "The plan's kernel time on a card, where --measured gave one."),
    Column("predicted_error", float, "Norm of the error over that of the exact product, for standard-normal inputs."),
    Column("predicted_pcc", float, "Correlation of the output with that exact product."),
    Column("utilisation", float, "Predicted share of the board's peak math rate."),
    Column("bottleneck", str, "What is predicted to limit it."),
    Column("default_ns", float, "Predicted time of ttnn's default."),
    Column("speedup", float, "default_ns / (predicted_ns + move_ns): a prediction, unless both were timed."),
    Column("speedup_low", float, "Lower end of its 90% range; at 1 or less, the gain may be nothing."),
    Column("speedup_high", float, "Upper end of that range."),
    Column("cfg_line", str, "The plan as a ledger cfg line."),
)

INPUT = (*LABEL, *DEVICE, BOARD_DEFINITION, *WORKLOAD, GIVEN, *PLAN, *MEASUREMENT)
COLUMNS = {column.name: column for column in (*INPUT, *RESULT)}
# What a sweep's tables have besides. An input of matmuls may use these names for columns of its own.
ATTENTION_ONLY = {
    column.name: column
    for column in (Column("op", str, "attention, or empty for a matmul."), *ATTENTION, *ATTENTION_PLAN)
    if column.name not in COLUMNS
}
