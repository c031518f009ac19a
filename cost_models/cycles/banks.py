"""DRAM bank conflicts. An interleaved tile's bank is its index modulo the bank count, so the rows of a block, and the
blocks of other cores, can all start on the same few banks.
"""

from typing import NamedTuple

import numpy as np

from cost_models.cycles.arithmetic import Sum, smaller
from cost_models.plans.arrays import Floats, Ints, occurs
from cost_models.plans.distinct import per_distinct


class Conflict(NamedTuple):
    """How far the busiest bank, and the busier of the two columns of banks, is loaded past an even share."""

    bank: Floats
    column: Floats


NO_CONFLICT = Conflict(0.0, 0.0)


def row_period(row_tiles: Ints, banks: int) -> Sum:
    """The rows of a tensor start on every so-many-th bank.

    Rows are taken to be a round number of tiles long, as nearly all layers' are. An odd length does spread the load,
    but crediting that would make a longer row cheaper than a shorter one.
    """
    return smaller(banks & -banks, per_distinct(lambda tiles: 1 << (tiles.bit_length() - 1), row_tiles))


def split_period(per_core_tiles: Ints, banks: int) -> Ints:
    """The cores' shares of a row start on every so-many-th bank."""
    period: Ints = np.gcd(per_core_tiles, banks)
    return period


def conflict(run_tiles: Ints, period: Ints, banks: int) -> Conflict:
    """Runs of that many consecutive tiles, which start on every `period`-th bank, are fetched at one time."""
    bank = -run_tiles % period / run_tiles
    if not occurs(on_one_bank := period == banks):
        return Conflict(bank=bank, column=0.0)
    past_whole_rounds = run_tiles % banks
    return Conflict(bank=bank, column=smaller(past_whole_rounds, banks - past_whole_rounds) * on_one_bank / run_tiles)
