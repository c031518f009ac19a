"""What changed in ttnn's attention between the supported releases, as their kernels and mock devices show."""

from itertools import pairwise

from cost_models.problem.releases import SUPPORTED, before, since

SMALL_CAUSAL_MASK = since("0.69.0")  # two tiles in place of a mask for each chunk
SMALL_OUTPUT_BUFFER = since("0.70.1")  # the streaming kernel keeps two rows of subblocks
STREAMS_ONLY_PLAIN_CALLS = before("0.71.2")  # not causal ones, and only with certain subblocks
DEALS_HEADS_FIRST = before("0.72.0")  # cores are shared among batch entries, then heads, then Q chunks
STREAMS_EVERY_CALL = since("0.73.1")  # also with a mask, a sink or a window
FP32_SCORES = since("0.76.0")  # with fp32 sums; and the streaming kernel keeps one tile for a sink
CAUSAL_FORWARDING = since("0.81.1")

_FIRST_RELEASES = {
    each.since or each.before
    for each in (
        SMALL_CAUSAL_MASK,
        SMALL_OUTPUT_BUFFER,
        STREAMS_ONLY_PLAIN_CALLS,
        DEALS_HEADS_FIRST,
        STREAMS_EVERY_CALL,
        FP32_SCORES,
        CAUSAL_FORWARDING,
    )
}
# The last release before each change, and the newest. Each has the least free L1 of those that build its program.
DISTINCT_RELEASES = (
    *(release for release, following in pairwise(SUPPORTED) if following in _FIRST_RELEASES),
    SUPPORTED[-1],
)
