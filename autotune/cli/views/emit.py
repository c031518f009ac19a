"""Where the code went."""

import shlex
from pathlib import Path

from rich.console import Console

from autotune.api.emit import Emission
from autotune.results.run_folder import BUNDLE_FOLDER, RESULT_FILE, TTNN_FILE
from autotune.support.text import printable

NOTABLY_SLOWER = 1.03


def print_files(console: Console, emission: Emission, out: Path, *, tables: bool = False) -> None:
    written = [RESULT_FILE, "*.parquet"] * tables + [TTNN_FILE] * bool(emission.ttnn_config)
    written += [f"{BUNDLE_FOLDER}/"] * bool(emission.bundle)
    lines = [f"Files in {out}: {', '.join(written)}"]
    if emission.earlier:
        lines.append(f"What was there before is in {emission.earlier}")
    if emission.bundle:
        command = f"autotune verify {shlex.quote(str(out / BUNDLE_FOLDER))}"
        lines.append(f"The bundle passed its static checks. To build and run it: {command}")
        if (ratio := emission.bundle.time_ratio) > NOTABLY_SLOWER:
            lines.append(f"Its kernels are predicted to take {ratio:.2f} times as long as ttnn's.")
    else:
        lines.append(f"There is no bundle: {emission.no_artifact_reason}")
    if not emission.ttnn_config:
        lines.append("There is no ttnn config: ttnn cannot run a custom plan.")
    for line in lines:
        console.print(printable(line), soft_wrap=True)
