"""Holds the verdicts and buffer bytes of attention, and of the variants of matmul, against ttnn's mock device.

usage: python -m experiments.attention.mock [--configs N] [--variants N] [--record] [PYTHON...]

Each PYTHON has another release of ttnn; the toolchain's is always among them. --record keeps some of the answers for
attention, which the tests then hold the model to.
"""

from pathlib import Path
from random import Random

import click
import polars as pl

from autotune.devices.toolchain.locations import find_toolchain
from autotune.devices.toolchain.mock.environment import find_ttnn
from cost_models.attention import rules
from cost_models.columns import cells_of
from cost_models.legality import verdict
from cost_models.problem.hardware import BOARDS
from cost_models.problem.releases import Release
from harness.attention_calls import RECORD, agrees, answer_of, attention_call, random_attention
from harness.mock_ttnn import run_calls
from harness.variant_calls import random_variant, variant_call

RECORDED_CALLS = 120  # for each board


def compared(title, python, cases, call_of, judge):
    """The mock's answers, and how many of them differ from the model's."""
    if not cases:
        return [], 0
    outcomes = run_calls(python, cases[0].board, [call_of(case) for case in cases])
    answers = [answer_of(outcome) for outcome in outcomes]
    wrong = [
        (case, each) for case, each in zip(cases, outcomes, strict=True) if not agrees(case, answer_of(each), judge)
    ]
    print(f"{title}: {answers.count(None)} of {len(cases)} refused, {len(wrong)} differ", flush=True)
    for case, outcome in wrong[:3]:
        cells = {name: cell for name, cell in (cells_of(case.workload) | cells_of(case.plan)).items() if cell}
        print(f"  ttnn: {outcome.refusal or outcome.buffer_bytes}\n  model: {judge(case).broken or case.buffer_bytes}")
        print(f"  {cells}")
    return answers, len(wrong)


@click.command(help=__doc__)
@click.argument("pythons", nargs=-1, type=Path)
@click.option("--configs", default=1000, help="Of attention, for each release; half on each chip.")
@click.option("--variants", default=200, help="The same for the variants.")
@click.option("--record", is_flag=True)
def main(pythons, configs, variants, record):
    toolchain = find_toolchain()
    if toolchain is None:
        raise click.ClickException("needs the vendor toolchain: run `autotune toolchain install`")
    releases = {Release.parse(find_ttnn(each).version, "ttnn"): each for each in (*pythons, toolchain.ttnn_python)}
    rows, differences = [], 0
    for board in (BOARDS["n150"], BOARDS["p150"]):
        random = Random(f"attention {board.name}")
        attention = [random_attention(random, board) for _ in range(configs // 2)]
        matmuls = [random_variant(random, board) for _ in range(variants // 2)]
        recorded = [
            {"board": board.name, **cells_of(case.workload), **({} if case.is_default else cells_of(case.plan))}
            for case in attention
        ]
        for release, python in sorted(releases.items()):
            where = f"{board.name}, ttnn {release}"
            cases = [case.on(release) for case in attention]
            answers, wrong = compared(f"Attention on {where}", python, cases, attention_call, rules.judge)
            cases = [case.on(release) for case in matmuls]
            differences += wrong + compared(f"Variants on {where}", python, cases, variant_call, verdict.judge)[1]
            for row, answer in zip(recorded, answers, strict=True):
                row[str(release)] = answer
        rows += recorded[:RECORDED_CALLS]
    if record:
        pl.DataFrame(rows, infer_schema_length=None).write_csv(RECORD)
    if differences:
        raise click.ClickException(f"{differences} answers differ from the model's")


if __name__ == "__main__":
    main()
