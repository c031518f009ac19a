"""What happens between a listing's matmuls, for readers that know more than its table can say.

The table's rows stand in the order in which they run, and name their tensors in `a_tensor`, `b_tensor` and
`out_tensor`. A row's `count` is how often it is repeated. Names hold within one `scenario`, except those of weights:
a `b_tensor` that no row and no op makes is one weight wherever its name stands.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

Site = tuple[tuple[str, int], ...]


@dataclass(frozen=True, kw_only=True)
class Link:
    """An op that is not a row. Whatever takes a tensor out of the script is one too, and makes nothing."""

    op: str  # as the user knows it, such as "rms_norm"
    before_row: int  # how many of the table's rows run before it
    reads: tuple[str, ...] = ()
    makes: tuple[str, ...] = ()
    scenario: str | None = None
    # Element-wise, on tiled tensors of one shape, and with no memory config of its own: given them all in any one
    # layout, it makes its result in that layout. Any other op gets its tensors as it had them.
    passes_layout: bool = False


@dataclass(frozen=True, kw_only=True)
class Links:
    """With none of these, a tensor that a row makes and no row reads is taken to leave the script."""

    ops: tuple[Link, ...] = ()  # in the order in which they run
    # For each tensor, how many rows have run when it is freed. One that is not here is freed after its last use.
    freed_before_row: Mapping[str, int] = field(default_factory=dict)
    # How many weights a name stands for. For one that is not here, it is the least `count` of the rows that use it.
    weight_copies: Mapping[str, int] = field(default_factory=dict)
    # Each row's stack of (file, line), innermost first. Equal calls from one site cannot be tuned apart.
    sites: tuple[Site, ...] = ()
    dram_used_bytes: int | None = None  # the most that a captured script held on one chip, with its weights
