"""Hold attention's verdicts and buffer bytes against the mock device of each release of ttnn.

usage: python -m experiments.attention.rules [--configs N] [--record] [PYTHON...]

Each PYTHON has another release of ttnn; the toolchain's is always among them. `--record` keeps a part of the answers
for the tests.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

import click
import polars as pl

from autotune.devices.toolchain.locations import find_toolchain
from autotune.devices.toolchain.mock.environment import find_ttnn, mock_environment
from autotune.support.processes import workspace
from cost_models.attention.call import Attention, AttentionPlan
from cost_models.attention.case import AttentionCase
from cost_models.attention.rules import judge
from cost_models.columns import cells_of
from cost_models.problem.hardware import BOARDS, Board
from cost_models.problem.releases import Release, before
from experiments.pages import ROOT

RECORD = ROOT / "tests/cost_models/attention/releases.csv"
RECORDED_CALLS = 120  # for each board
TIMEOUT_S = 3600
NEAR_FULL = 0.9  # of the free L1: a config that fills this much is really launched
LAX_MOCKS = before("0.75.0")
UNCHECKED = {"fits_l1", "grid_fits_device"}  # on those mocks, which leave out checks that a card's runtime makes
CHUNK_TILES = (1, 1, 2, 2, 3, 4, 4, 4, 5, 6, 7, 8, 8, 9, 10, 12, 16, 24)


def random_call(random: Random, plan: AttentionPlan) -> Attention:
    """Mostly a call that ttnn takes, and now and then one with a fault."""

    def seldom() -> bool:
        return random.random() < 0.02

    def dtype() -> str:
        return "fp32" if seldom() else random.choice(("bf16", "bf16", "bfp8", "bfp4"))

    kv_heads = random.choice((1, 2, 4))
    q_len = random.choice((128, 256, 512, 1024, 2048, 32 * random.randint(1, 40), random.randint(1, 1500)))
    cells: dict[str, Any] = {
        "batch": random.choice((1, 1, 2, 3, 8)),
        "heads": kv_heads * random.choice((1, 2, 4, 8)) + seldom(),
        "kv_heads": kv_heads,
        "q_len": q_len,
        "head_dim": 80 if seldom() else random.choice((32, 64, 64, 96, 128, 128, 160, 256, 512)),
        "q_dtype": dtype(),
        "kv_dtype": dtype(),
        "fp32_acc": random.random() < 0.35,
    }
    if q_len <= 512:
        places = ("dram_interleaved", "dram_interleaved", "l1_interleaved")
        cells |= {name: random.choice(places) for name in ("q_memory", "kv_memory", "out_memory")}
    if random.random() < 0.15:
        step = 32 if random.random() < 0.2 else plan.q_chunk * plan.k_chunk // 32
        start, page = step * random.randint(0, 2), random.choice((32, 64, 128))
        pages = -(-(start + q_len) // page)
        pages = random.choice((pages, pages + 3, -(-pages // 8) * 8, -(-pages // 8) * 8, max(pages - 1, 1)))
        return Attention(**cells, chunk_start=start, page=page, pages=pages, start_is_tensor=random.random() < 0.3)
    causal = random.random() < 0.5
    return Attention(
        **cells,
        causal=causal,
        kv_len=q_len if causal and not seldom() else random.choice((q_len, q_len, 512, random.randint(1, 2000))),
        window=random.choice((64, 100, 1024)) if random.random() < 0.15 else None,
        mask_dtype=dtype() if seldom() or (not causal and random.random() < 0.35) else None,  # type: ignore[arg-type]
        sink=random.random() < 0.12,
    )


def random_case(random: Random, board: Board) -> AttentionCase:
    x, y = board.grid if random.random() < 0.6 else (random.randint(1, side + 1) for side in board.grid)
    q_chunk, k_chunk = (32 * random.choice(CHUNK_TILES) + 16 * (random.random() < 0.01) for _ in "qk")
    plan = AttentionPlan(grid_x=x, grid_y=y, q_chunk=q_chunk, k_chunk=k_chunk)
    return AttentionCase.of(random_call(random, plan), board, None if random.random() < 0.05 else plan)


def case_cells(case: AttentionCase) -> dict[str, Any]:
    return cells_of(case.workload) | cells_of(case.plan) | {"is_default": int(case.is_default)}


def needs_launch(case: AttentionCase) -> bool:
    """A launch builds the kernels, which is slow. It only adds the checks of L1 and of the grid's sides."""
    is_near_full = case.buffer_bytes + case.tensor_bytes > NEAR_FULL * case.board.l1_free_bytes
    return bool(is_near_full or case.plan.grid_x > case.board.grid.x or case.plan.grid_y > case.board.grid.y)


def mock_answers(python: Path, cases: Sequence[AttentionCase]) -> list[int | None]:
    """The buffer bytes of each case, or None where ttnn refuses it."""
    with workspace() as space:
        calls, answers = space.folder / "calls.json", space.folder / "answers.json"
        calls.write_text(json.dumps([case_cells(case) | {"is_launched": needs_launch(case)} for case in cases]))
        environment = mock_environment(find_ttnn(python), cases[0].board, space.folder)
        command = [python, Path(__file__).with_name("on_mock.py"), calls, answers]
        finished = space.run(command, environment=environment, timeout_s=TIMEOUT_S)
        if finished.exit_code:
            raise click.ClickException(f"{python} failed: {finished.last_lines()}")
        found: list[int | None] = json.loads(answers.read_text())
        return found


def agrees(case: AttentionCase, answer: int | None) -> bool:
    broken = {finding.name for finding in judge(case).broken}
    if not broken or (broken <= UNCHECKED and case.has(LAX_MOCKS) and answer):
        return bool(answer == case.buffer_bytes)
    return answer is None


@click.command(help=__doc__)
@click.argument("pythons", nargs=-1, type=Path)
@click.option("--configs", default=1000, help="For each release, half on each chip.")
@click.option("--record", is_flag=True)
def main(pythons: tuple[Path, ...], configs: int, record: bool) -> None:
    toolchain = find_toolchain()
    if toolchain is None:
        raise click.ClickException("needs the vendor toolchain: run `autotune toolchain install`")
    releases = {Release.parse(find_ttnn(each).version, "ttnn"): each for each in (*pythons, toolchain.ttnn_python)}
    rows, differences = [], 0
    for board in (BOARDS["n150"], BOARDS["p150"]):
        random = Random(f"attention {board.name}")
        drawn = [random_case(random, board) for _ in range(configs // 2)]
        recorded = [{"board": board.name, **case_cells(case)} for case in drawn]
        for release, python in sorted(releases.items()):
            cases = [case.on(release) for case in drawn]
            answers = mock_answers(python, cases)
            wrong = [(case, answer) for case, answer in zip(cases, answers, strict=True) if not agrees(case, answer)]
            print(f"{board.name}, ttnn {release}: {answers.count(None)} of {len(cases)} refused, {len(wrong)} differ")
            for case, answer in wrong[:5]:
                print(f"  ttnn: {answer}; model: {judge(case).broken or case.buffer_bytes}; {case_cells(case)}")
            differences += len(wrong)
            for row, answer in zip(recorded, answers, strict=True):
                row[str(release)] = answer
        rows += recorded[:RECORDED_CALLS]
    if record:
        pl.DataFrame(rows, infer_schema_length=None).write_csv(RECORD)
    if differences:
        raise click.ClickException(f"{differences} answers differ from the model's")


if __name__ == "__main__":
    main()
