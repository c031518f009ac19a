"""How older releases of ttnn build a program, or choose one, differently from the newest.

Each was dated by giving the same calls to every release's mock device. What a release refuses is a rule instead.
"""

from typing import NamedTuple

from cost_models.problem.hardware import Board
from cost_models.problem.releases import Releases, before, since


class Change(NamedTuple):
    releases: Releases  # those that behave in the older way
    description: str

    def holds_on(self, board: Board) -> bool:
        return board.release in self.releases


LOOPED_B_IS_DOUBLED = Change(
    before("0.71.2"), "`mcast_1d_in0` double-buffers a B of one K block whenever it loops over batches."
)
SHARD_IS_NEVER_REREAD = Change(
    before("0.76.0"), "`mcast_1d_in1` copies a height-sharded A only when there are several K blocks."
)
SENDERS_KEEP_A_FLAG = Change(before("0.80.0"), "A width- or block-sharded A that is multicast takes 64 bytes more.")
GATHER_IS_A_BUFFER = Change(
    since("0.79.0", before="0.80.0"),
    "`dram_sharded` gathers a wide K block in a circular buffer, not in scratch space.",
)
TWO_BLOCKS_ARE_RELOADED = Change(
    before("0.81.1"),
    "`packer_l1_acc` takes effect only with three K blocks or more in `reuse`, and in `mcast_2d` and `mcast_1d_in1` "
    "without a bias.",
)
NARROW_BLOCKS_SHARE_OUT = Change(
    before("0.81.1"), "Partial sums share a sharded output's memory even with several columns of out blocks."
)
SPARSE_PARTIALS_ARE_NARROW = Change(
    before("0.80.0"), "`sparse_matmul` gives its partial sums tiles of the output's size, whatever their format."
)
DEFAULT_IGNORES_ONE_A = Change(before("0.74.0"), "The default makes no provision for one A against a batch of B.")
DEFAULT_PREFERS_LINES = Change(
    before("0.75.0"), "The default for tensors in DRAM is 1D whenever its largest block covers all of M or all of N."
)
DEFAULT_PREFERS_CORE_GRID = Change(
    before("0.77.0"), "The default ignores A's shards when it is given `core_grid`, or when there is only one shard."
)
DEFAULT_OVERSIZES_BLOCKS = Change(
    before("0.78.0"),
    "The 2D default for tensors outside DRAM has square blocks even beyond the output's edge, 1x2 subblocks, and "
    "never fuses the batch.",
)
