"""What each term of the predicted cycles means. The order gives each its colour on every page."""

TERMS = {
    "math": "the matrix unit multiplying, at its peak rate",
    "unpack": "the matrix unit idle, while tiles are brought to it from L1",
    "pack and reload": "partial sums leaving DST for L1, and coming back",
    "waiting for DRAM": "the math idle, because all cores together read faster than DRAM can serve",
    "waiting for A": "the math idle, while A is read and passed between cores",
    "waiting for B": "the same for B",
    "output write": "writing the output, where no math hides it",
    "pipeline fill": "fetching the first blocks, before any math can start",
    "launch": "starting and ending the kernels",
    "clock droop": "math lost to a clock that sags under load",
    "activation": "computing the fused activation",
    "reduction": "adding up the sums of K's slices, from core to core",
    "second op": "a bias or an activation that ttnn runs as an op of its own",
    "softmax": "attention's maxima, exponentials and sums",
    "between chunks": "rescaling attention's running output, from one chunk of K to the next",
    "waiting for inputs": "the math idle, while Q, K and V are read",
}
