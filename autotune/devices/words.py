"""The words that say how a bundle is run, and how that went. Light, so that `--help` can list them."""

from cost_models.vocabulary import Word

DEFAULT_TIMEOUT_S = 600


class Launcher(Word):
    HOST = "host.cpp"
    TTNN = "run_ttnn.py"


class DeviceChoice(Word):
    AUTO = "auto"
    CARD = "card"
    SIMULATOR = "simulator"


class RunEnding(Word):
    PASSED = "passed"
    COMPILED = "compiled"  # all that --compile-only asks
    FAILED = "failed"  # it ran to its end, and its numbers are wrong or its log does not show that they are right
    BUILD_FAILED = "build_failed"
    CRASHED = "crashed"
    HANG = "hang"
    SIMULATOR_DIED = "simulator_died"
    GRID_MISMATCH = "grid_mismatch"
