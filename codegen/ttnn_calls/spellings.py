"""How ttnn spells each family's config. The printer and the parser of pasted text both read this table."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from cost_models.errors import InputError
from cost_models.vocabulary import Family, Variant

GRID = "grid"  # in place of a column: grid_x and grid_y together
ACTIVATION = "activation"


@dataclass(frozen=True, kw_only=True)
class Operation:
    """A ttnn function, and its keywords for what a matmul may have."""

    name: str
    name_with_bias: str
    config: str
    bias: str
    activation: str


MATMUL = Operation(
    name="ttnn.matmul", name_with_bias="ttnn.linear", config="program_config", bias="bias", activation="activation"
)
MINIMAL_MATMUL = Operation(
    name="ttnn.experimental.minimal_matmul",
    name_with_bias="ttnn.experimental.minimal_matmul",
    config="config",
    bias="bias_tensor",
    activation="fused_activation",
)
VARIANT_OPS = {
    Variant.SPARSE: "ttnn.sparse_matmul",
    Variant.SPLIT: "ttnn.experimental.minimal_matmul_split",
    Variant.ADDCMUL: "ttnn.experimental.dit_minimal_matmul_addcmul_fused",
}


@dataclass(frozen=True, kw_only=True)
class Spelling:
    config_class: str
    columns: Mapping[str, str]  # by the class's keyword; none if Python cannot build the class
    marks: Mapping[str, bool] = field(default_factory=dict)  # what tells it from another family of the same class
    defaults: Mapping[str, object] = field(default_factory=dict)  # what ttnn takes for a keyword that is left out
    recent: tuple[str, ...] = ()  # keywords that older releases lack, and so are left out when at their default
    operation: Operation = MATMUL


_GRID = {"compute_with_storage_grid_size": GRID}
_SPLIT = {"in0_block_w": "in0_block_w", "per_core_M": "per_core_m", "per_core_N": "per_core_n"}
_BLOCK = {"out_block_h": "out_block_h", "out_block_w": "out_block_w"}
_SUBBLOCK = {"out_subblock_h": "subblock_h", "out_subblock_w": "subblock_w"}
_MULTICAST = _GRID | _SPLIT | _BLOCK | _SUBBLOCK
_FUSED = {"fuse_batch": "fuse_batch", "fused_activation": ACTIVATION}
_MINIMAL = {
    "M_block_size": "out_block_h",
    "K_block_size": "in0_block_w",
    "N_block_size": "out_block_w",
    "subblock_h": "subblock_h",
    "subblock_w": "subblock_w",
}

SPELLINGS = {
    Family.MCAST_2D: Spelling(
        config_class="MatmulMultiCoreReuseMultiCastProgramConfig",
        columns=_MULTICAST | {"transpose_mcast": "transpose_mcast"} | _FUSED,
        defaults={"fuse_batch": True},
    ),
    Family.MCAST_1D_IN0: Spelling(
        config_class="MatmulMultiCoreReuseMultiCast1DProgramConfig",
        columns=_MULTICAST | _FUSED,
        marks={"mcast_in0": True},
    ),
    Family.MCAST_1D_IN1: Spelling(
        config_class="MatmulMultiCoreReuseMultiCast1DProgramConfig",
        columns=_MULTICAST | _FUSED,
        marks={"mcast_in0": False},
    ),
    Family.REUSE: Spelling(config_class="MatmulMultiCoreReuseProgramConfig", columns=_GRID | _SPLIT | _SUBBLOCK),
    Family.DRAM_SHARDED: Spelling(
        config_class="MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig",
        columns=_SPLIT | {"fused_activation": ACTIVATION, "num_workers_per_dram_bank": "workers_per_bank"},
        defaults={"num_workers_per_dram_bank": 1},
        recent=("num_workers_per_dram_bank",),
    ),
    Family.MINIMAL: Spelling(
        config_class="MinimalMatmulConfig",
        columns=_GRID | _MINIMAL,
        defaults=dict.fromkeys(_MINIMAL, 1),
        operation=MINIMAL_MATMUL,
    ),
    Family.MULTICORE: Spelling(config_class="MatmulMultiCoreProgramConfig", columns={}),
}

COMPUTE_SWITCHES = {  # keyword: (the workload's column, what ttnn takes if it is left out)
    "math_approx_mode": ("math_approx", True),
    "fp32_dest_acc_en": ("fp32_acc", False),
    "packer_l1_acc": ("packer_l1_acc", False),
}
COLUMN_OF_KEYWORD = {
    **{keyword: column for spelling in SPELLINGS.values() for keyword, column in spelling.columns.items()},
    **{keyword: column for keyword, (column, _) in COMPUTE_SWITCHES.items()},
    "math_fidelity": "fidelity",
}


def spelling_of(family: Family) -> Spelling:
    if family not in SPELLINGS:
        raise InputError(f"ttnn cannot run a plan of family {family}; use its bundle, or search with --target ttnn")
    return SPELLINGS[family]
