import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import autotune
from cost_models import InputError, OperandRow, Workload

SMALL = ["--m", 256, "--k", 256, "--n", 512, "--budget", 20]
HOSTILE = "=a\"b'c ../*/ <script>[bold]x[/bold] \x1b[31m\nimport os"


def snapshot(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_example_fills_one_screen_and_the_folder(cli):
    shown = cli("run", "--budget", 500)
    assert shown.exit_code == 0
    for part in ("example", "winner", "default", "runner-up", "Predicted", "LOGOS_MM_CFG", "ttnn.", "autotune verify"):
        assert part in shown.stdout
    assert "Proven best under the model" in shown.stdout
    assert len(shown.stdout.splitlines()) < 40
    assert {"result.json", "best.parquet", "trials.parquet", "ttnn_config.py", "bundle/host.cpp"} <= set(
        snapshot("autotune-results")
    )


def test_json_the_file_and_the_python_function_agree(cli):
    printed = json.loads(cli("run", *SMALL, "--json", "--out", "out").stdout)
    result = autotune.run(Workload(m=256, k=256, n=512), search=autotune.SearchSettings(budget=20))
    assert printed == json.loads(Path("out/result.json").read_text()) == json.loads(json.dumps(result.to_json()))
    assert pl.read_parquet("out/best.parquet").equals(result.best)
    assert pl.read_parquet("out/trials.parquet").height == printed["search"]["trials"] == 20
    assert [OperandRow.from_json(row) for row in printed["operands"]] == list(result.operands)
    assert printed["artifact"]["cfg_line"] == printed["best"]["cfg_line"]
    assert printed["program"]["phase"] == "Verified"


def test_the_records_keep_their_fields_and_add_up(cli):
    result = json.loads(
        cli("run", "--m", 100, "--k", 70, "--n", 300, "--batch", 3, "--b-dtype", "bfp8", "--json").stdout
    )
    assert list(result["workload"]) == ["kind", "m", "n", "k", "macs", "tile", "tiles", "source", "provenance"]
    assert result["workload"]["macs"] == 3 * 100 * 70 * 300
    assert result["workload"]["tiles"] == {"rows_t": 4, "cols_t": 10, "k_tiles": 3}
    residency = result["residency"]
    assert residency["working_set_bytes"] == 3 * 4 * 3 * 2048 + 3 * 10 * 1088 + 3 * 4 * 10 * 2048
    assert (residency["sram_fit"], residency["fits_one_pcu"], residency["sites_available"]) == (True, True, 64)
    assert residency["sites_used"] == result["program"]["census"]["sites"]
    assert [row["bytes_per_copy"] for row in result["operands"]] == [3 * 4 * 3 * 2048, 3 * 10 * 1088]
    assert all(row["bytes_moved"] == row["bytes_per_copy"] * row["copies"] > 0 for row in result["operands"])


def test_a_sharded_workload_gets_a_config_and_a_bundle(cli):
    flags = ["--m", 2048, "--k", 128, "--n", 128, "--a-memory", "l1_height_sharded", "--a-shard-cores", 32]
    result = json.loads(cli("run", *flags, "--json", "--out", "out").stdout)
    assert result["artifact"]["cfg_line"] == result["best"]["cfg_line"]
    assert Path("out/ttnn_config.py").exists() and Path("out/bundle/host.cpp").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--m", 0, "--k", 32, "--n", 32], "m is 0"),
        (["--m", "1e12", "--k", 32, "--n", 32], "16,777,216"),
        (["--m", 2**24, "--k", 2**24, "--n", 2**24], "limit"),
        (["--m", 32], "no value for k, n"),
        (["--m", "big", "--k", 32, "--n", 32], "use a number"),
        (["--board", "n999"], "n150"),
        (["--board", "missing.toml"], "cannot read"),
        (["--board", "n150", "--chip", "blackhole"], "drop one"),
        (["--b-dtype", "int8"], "bfp8"),
        (["--device-grid", "8"], "XxY"),
        (["--name", "\udcff"], "UTF-8"),
        (["--budget", 0], "budget"),
        (["--jobs", 0], "jobs"),
        (["--l1-reserved-bytes", 1_393_000], "no plan fits"),
        (["--a-memory", "l1_interleaved", "--batch", 64], "no plan fits"),
        (["--calibration", "missing.json"], "cannot read"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_the_earlier_result(cli, flags, cause):
    cli("run", *SMALL, "--out", "out")
    before = snapshot("out")
    refused = cli("run", *flags, "--json", "--out", "out")
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert cause in refused.stderr
    assert len(refused.stderr.splitlines()) == 1
    assert snapshot("out") == before


def test_out_must_be_a_folder(cli):
    Path("file").write_text("mine")
    assert "is a file" in cli("run", *SMALL, "--out", "file/below").stderr
    assert Path("file").read_text() == "mine"


def test_an_earlier_result_is_kept_with_its_edits_and_a_repeat_adds_no_copy(cli):
    cli("run", *SMALL, "--out", "out")
    cli("run", *SMALL, "--out", "out")
    assert not Path("out/earlier").exists()
    Path("out/bundle/notes.txt").write_text("mine")
    before = snapshot("out")
    assert "earlier/1" in cli("run", *SMALL, "--bias", "--out", "out").stdout
    assert snapshot("out/earlier/1") == {name: content for name, content in before.items() if name != ".lock"}
    assert not Path("out/bundle/notes.txt").exists()


@pytest.mark.parametrize("renames", range(13))
def test_a_failure_at_any_step_of_writing_leaves_the_earlier_result_whole(tmp_path, monkeypatch, renames):
    search, out = autotune.SearchSettings(budget=2), tmp_path / "out"
    autotune.run(Workload(m=64, k=64, n=64), search=search, out=out)
    before = {name: content for name, content in snapshot(out).items() if name != ".lock"}
    real, allowed = Path.rename, iter(range(renames))

    def failing(path, target):
        if next(allowed, None) is None:
            raise OSError("disk failure")
        return real(path, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(OSError, match="disk failure"):
        autotune.run(Workload(m=96, k=64, n=64), search=search, out=out)
    holder = out if (out / "result.json").exists() else out / "earlier/1"
    assert before.items() <= snapshot(holder).items()


def test_a_hostile_name_stays_text(cli):
    shown = cli("run", *SMALL, "--name", HOSTILE, "--out", "out")
    assert "[bold]x[/bold] \\x1b[31m\\nimport os" in shown.stdout
    assert json.loads(Path("out/result.json").read_text())["best"]["name"] == HOSTILE
    assert [path.name for path in Path().iterdir()] == ["out"]
    for name in ("ttnn_config.py", "bundle/run_ttnn.py", "bundle/host.cpp", "bundle/CMakeLists.txt"):
        assert "'c ../*/ <script>[bold]x[/bold] \x1b[31m\nimport os" not in Path("out", name).read_text()


def test_an_operand_row_with_other_fields_is_refused():
    row = dataclasses.asdict(autotune.run(Workload(m=64, k=64, n=64)).operands[0])
    with pytest.raises(InputError, match="bytes_moved"):
        OperandRow.from_json(row | {"extra": 1})


def imported_by(*arguments, cwd):
    script = "import sys\nfrom autotune.cli.main import main\nmain(standalone_mode=False)\nprint(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], cwd=cwd, capture_output=True, check=True
    )
    return set(done.stdout.decode().splitlines()[-1].split())


@pytest.mark.slow
def test_help_imports_no_heavy_library_and_run_no_scipy(tmp_path):
    heavy = {"numpy", "scipy", "polars", "optuna", "joblib", "plotly", "jinja2", "rich", "ttnn"}
    assert not imported_by("--help", cwd=tmp_path) & heavy
    assert imported_by("run", *SMALL, cwd=tmp_path) & heavy == heavy - {"joblib", "scipy", "plotly", "ttnn"}
