"""What `emit` shows, and where `run` says that its code went."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from autotune.api.emission import Emission
from autotune.results.run_folder import BUNDLE_FOLDER, TTNN_FILE
from autotune.views.blocks import Block, Code, Text, noted

NOTABLY_SLOWER = 1.03


def emit_screen(emission: Emission, out: Path, *, with_mlir: bool) -> Iterator[Block]:
    yield from noted(emission.notes)
    yield from (Text("warning", f"{each.name}: {each.message}", "Warning") for each in emission.warnings)
    yield Code(emission.cfg_line)
    if with_mlir:
        yield Code(emission.mlir, "mlir")
    yield from file_blocks(emission, out)


def file_blocks(emission: Emission, out: Path, others: Sequence[str] = ()) -> Iterator[Block]:
    code = {TTNN_FILE: emission.ttnn_config, f"{BUNDLE_FOLDER}/": emission.bundle}
    yield Text("path", f"Files in {out}: {', '.join([*others, *(name for name in code if code[name])])}")
    if emission.earlier:
        yield Text("path", f"What was there before is in {emission.earlier}")
    if emission.bundle:
        command = f"autotune verify {shlex.quote(str(out / BUNDLE_FOLDER))}"
        yield Text("path", f"The bundle passed its static checks. To build and run it: {command}")
        if (ratio := emission.bundle.time_ratio) > NOTABLY_SLOWER:
            yield Text("plain", f"Its kernels are predicted to take {ratio:.2f} times as long as ttnn's.")
    else:
        yield Text("plain", f"There is no bundle: {emission.no_artifact_reason}.")
    if not emission.ttnn_config:
        yield Text("plain", "There is no ttnn config: ttnn cannot run a custom plan.")
