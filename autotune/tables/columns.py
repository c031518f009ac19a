"""Every column of the table vocabulary, once. Flags, cell parsing and schemas all come from here."""

from typing import NamedTuple

from cost_models.vocabulary import (
    Activation,
    ChipName,
    DataFormat,
    Family,
    Fidelity,
    Grid,
    Memory,
    Orientation,
    Sharing,
    Timing,
)


class Column(NamedTuple):
    name: str
    kind: type  # int, float, bool, str, Grid or a Word
    meaning: str


LABEL = (
    Column("name", str, "A label, such as the layer's name."),
    Column("count", int, "Calls per model run (1)."),
)
DEVICE = (
    Column("board", str, "n150 (the default), n300, galaxy, p100a, p150, p300, or a .toml file."),
    Column("chip", ChipName, "In place of a board: wormhole means n150, blackhole p150."),
    Column("device_grid", Grid, "The device's compute grid, if it is not the board's usual one."),
    Column("clock_mhz", float, "The core clock, if it is not the board's usual one."),
    Column("l1_reserved_bytes", int, "L1 on each core that other tensors hold (0)."),
)
BOARD_DEFINITION = Column("board_definition", str, "The figures of a user's own board, so that a result stands alone.")
WORKLOAD = (
    Column("m", int, "Rows of A and C, in elements."),
    Column("k", int, "Columns of A and rows of B."),
    Column("n", int, "Columns of B and C."),
    Column("batch", int, "Batches of A (1)."),
    Column("b_batched", bool, "B has a matrix for each batch."),
    Column("a_dtype", DataFormat, "Format of A (bf16)."),
    Column("b_dtype", DataFormat, "Format of B (bf16)."),
    Column("out_dtype", DataFormat, "Format of C (bf16)."),
    Column("fidelity", Fidelity, "Math fidelity (HiFi2)."),
    Column("fp32_acc", bool, "Accumulate in fp32 in DST."),
    Column("packer_l1_acc", bool, "Let the packer accumulate in L1 (on)."),
    Column("math_approx", bool, "Approximate SFPU math."),
    Column("bias", bool, "Add a bias row."),
    Column("bias_dtype", DataFormat, "Format of the bias (bf16)."),
    Column("activation", Activation, "Fused activation (none)."),
    Column("transpose_a", bool, "A is stored as K x M."),
    Column("transpose_b", bool, "B is stored as N x K."),
    Column("a_memory", Memory, "Where A lives (dram_interleaved)."),
    Column("b_memory", Memory, "Where B lives (dram_interleaved)."),
    Column("out_memory", Memory, "Where C lives (dram_interleaved)."),
    Column("a_shard_cores", int, "Cores that hold a sharded A."),
    Column("a_shard_grid", Grid, "The grid that holds a sharded A."),
    Column("a_shard_orientation", Orientation, "Order of A's shards (row_major)."),
)
PLAN = (
    Column("family", Family, "Dataflow family; auto is ttnn's default."),
    Column("grid_x", int, "Width of the config's grid; with auto, of the caller's core_grid."),
    Column("grid_y", int, "Height of that grid."),
    Column("in0_block_w", int, "K block, in tiles."),
    Column("per_core_m", int, "Tile rows of C on each core."),
    Column("per_core_n", int, "Tile columns of C on each core."),
    Column("out_block_h", int, "Out block height in tiles (minimal: the M block)."),
    Column("out_block_w", int, "Out block width in tiles (minimal: the N block)."),
    Column("subblock_h", int, "Subblock height in tiles."),
    Column("subblock_w", int, "Subblock width in tiles."),
    Column("transpose_mcast", bool, "Lay M along x and N along y."),
    Column("fuse_batch", bool, "Fold the batch into M."),
    Column("workers_per_bank", int, "dram_sharded: cores for each DRAM bank (1)."),
    Column("throttle_level", int, "Compute throttle, 0 to 5 (0)."),
    Column("a_sharing", Sharing, "How A reaches its cores; free in the custom family."),
    Column("b_sharing", Sharing, "How B reaches its cores; free in the custom family."),
    Column("buffer_depth", int, "Blocks in each input buffer; free in the custom family."),
)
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
    Column("predicted_low_ns", float, "Lower end of its interval."),
    Column("predicted_high_ns", float, "Upper end of its interval."),
    Column("extrapolated", bool, "Few or no timings of this chip and family back the prediction."),
    Column("utilisation", float, "Predicted share of the board's peak math rate."),
    Column("bottleneck", str, "What is predicted to limit it."),
    Column("default_ns", float, "Predicted time of ttnn's default."),
    Column("speedup", float, "default_ns / predicted_ns: a prediction."),
    Column("cfg_line", str, "The plan as a ledger cfg line."),
)

INPUT = (*LABEL, *DEVICE, BOARD_DEFINITION, *WORKLOAD, *PLAN, *MEASUREMENT)
COLUMNS = {column.name: column for column in (*INPUT, *RESULT)}
