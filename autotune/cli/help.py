"""The help of a command that has many flags, with the flags grouped by purpose."""

from collections.abc import Iterable

import click

from autotune.tables import columns
from cost_models.columns import Column, Role, columns_of, flag_of
from cost_models.problem.workload import Workload

OTHERS = "Other options"


def _flags(group: Iterable[Column]) -> str:
    return " ".join(flag_of(column.name) for column in group)


PURPOSES = {
    "Input and output": "--from --row --name --out --json --mlir --ledger --no-replay --rows-up-to",
    "The matmul": _flags(columns_of(Workload, Role.SHAPE)),
    "Formats and numerics": _flags(columns_of(Workload, Role.NUMERICS)),
    "Where the tensors lie": _flags(columns_of(Workload, Role.PLACEMENT)),
    "The board": _flags(columns.DEVICE),
    "The device that times": "--python --device --device-id --simulator --replay --timeout --repeats --reset-command",
    "What may change": "--explore --target --families --keep --only",
    "The bound on error": "--max-error --min-pcc --a-sample --b-sample",
    "Risks": "--allow --risk --max-cores --max-subblock-tiles --throttle-level",
    "The search": "--budget --exhaustive --sampler --seed --storage --jobs --scheduler",
    "Timings from your card": "--measured --calibration",
    "The config": _flags(column for column in columns.PLAN if column.role is not Role.GUARD),
    "The whole model": "--context-len --repeat",
    "A model from its config.json": (
        "--seq-len --decode-batch --image-size --text-len --phase --training --tensor-parallel --mesh "
        "--expert-parallel --deployment --model-type"
    ),
    "A part of a profile": "--start-signpost --end-signpost --ignore-signposts",
}


class GroupedCommand(click.Command):
    """A command whose help has a section for each purpose."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        purpose_of = {flag: purpose for purpose, flags in PURPOSES.items() for flag in flags.split()}
        sections: dict[str, list[tuple[str, str]]] = {purpose: [] for purpose in (*PURPOSES, OTHERS)}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                sections[purpose_of.get(parameter.opts[0], OTHERS)].append(record)
        for purpose, records in sections.items():
            if records:
                with formatter.section(purpose):
                    formatter.write_dl(records)
