"""A run that format 1 or 2 stored opens whole."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import autotune
from cost_models import OperandRow

SAMPLE = Path(__file__).resolve().parents[2] / "samples/v1/run"
RESULT = json.loads((SAMPLE / "result.json").read_text())


def test_its_row_gives_the_same_plan(cli):
    config = json.loads(cli("explain", "--from", SAMPLE, "--json").stdout)["config"]
    assert (config["m"], config["k"], config["n"], config["cfg_line"]) == (64, 64, 96, RESULT["best"]["cfg_line"])


@pytest.mark.parametrize("folder", [SAMPLE, SAMPLE.parents[1] / "v2/run"], ids=["format 1", "format 2"])
def test_a_report_shows_the_stored_times(folder):
    stored = json.loads((folder / "result.json").read_text())["best"]
    assert stored["predicted_ns"] in autotune.report(folder).table["predicted_ns"].to_list()


def test_its_operand_rows_read_back():
    assert [OperandRow.from_json(row).bytes_per_copy for row in RESULT["operands"]] == [4 * 2048, 6 * 2048]


@pytest.mark.parametrize(
    "arguments",
    [
        ("explain", "--from", "run"),
        ("emit", "--from", "run/best.parquet"),
        ("report", "run"),
        ("predict", "run/best.parquet", "--out", "predicted.csv"),
    ],
)
def test_a_newer_format_is_refused_by_its_version(cli, arguments):
    shutil.copytree(SAMPLE, "run")
    pl.read_parquet(SAMPLE / "best.parquet").with_columns(format_version=99).write_parquet("run/best.parquet")
    refused = cli(*arguments)
    assert refused.exit_code == 2
    assert "format version 99" in refused.stderr
