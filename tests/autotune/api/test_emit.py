import json
from pathlib import Path

SHIPPED_FILE = Path(__file__).parents[3] / "cost_models/cycles/shipped_calibration.json"
SHAPE = ["--m", 128, "--k", 128, "--n", 128]
PLAN = ["--grid-x", 2, "--grid-y", 2, "--per-core-m", 2, "--per-core-n", 2, "--subblock-h", 2, "--subblock-w", 2]


def test_a_row_of_a_result_gives_the_code_that_run_gave(cli):
    cli("run", *SHAPE, "--name", "layer", "--out", "run")
    files = json.loads(cli("emit", "--from", "run", "--row", "layer", "--out", "again", "--json").stdout)["files"]
    assert len(files) > 6
    for file in files:
        assert Path(file).read_bytes() == Path("run", Path(file).relative_to("again")).read_bytes()


def test_a_custom_plan_gets_a_bundle_and_no_ttnn_config(cli):
    sharing = ["--a-sharing", "chain", "--b-sharing", "replicated", "--buffer-depth", 3]
    emitted = cli("emit", *SHAPE, "--family", "custom", *PLAN, "--in0-block-w", 1, *sharing, "--out", "out")
    assert "ttnn cannot run" in emitted.stdout
    assert json.loads(Path("out/bundle/spatial.json").read_text())["plan"]["buffer_depth"] == 3
    assert not Path("out/ttnn_config.py").exists()


def test_an_illegal_plan_writes_nothing(cli):
    refused = cli("emit", *SHAPE, "--family", "mcast_2d", *PLAN, "--in0-block-w", 3, "--out", "out")
    assert refused.exit_code == 2
    assert "autotune explain" in refused.stderr
    assert not Path("out").exists()


def test_the_folder_of_a_run_is_left_alone(cli):
    cli("run", *SHAPE, "--out", "run")
    assert "holds a run" in cli("emit", *SHAPE, "--out", "run").stderr


def test_a_table_of_several_rows_needs_one_named(cli):
    Path("table.csv").write_text("name,m,k,n\nup,64,64,128\ndown,64,128,64\n")
    assert "--row" in cli("emit", "--from", "table.csv").stderr
    assert "--row" in cli("emit", "--from", "table.csv", "--row", 3).stderr
    assert cli("emit", "--from", "table.csv", "--row", 2).exit_code == 0
    assert json.loads(Path("generated/bundle/spatial.json").read_text())["workload"]["k"] == 128


def test_the_bundles_time_is_by_the_calibration_that_is_given(cli):
    stored = json.loads(SHIPPED_FILE.read_text())
    for chip in stored["constants"].values():
        chip["launch_cycles"] = 5000
    Path("slow_launch.json").write_text(json.dumps(stored))

    def time_ratio(*flags):
        report = cli("emit", *SHAPE, "--family", "minimal", "--json", *flags).stdout
        return json.loads(report)["bundle_time_ratio"]

    assert abs(time_ratio("--calibration", "slow_launch.json") - 1) < 0.9 * abs(time_ratio() - 1)


def test_the_warnings_of_the_plan_are_shown_and_a_throttle_reaches_the_kernel(cli):
    shown = cli("emit", "--m", 1024, "--k", 64, "--n", 1024, "--family", "mcast_2d", "--throttle-level", 5).stdout
    assert "di_dt" in shown
    assert "#define MM_THROTTLE 5" in Path("generated/bundle/kernels/compute.cpp").read_text()


def test_a_generated_kernel_is_priced_as_throttled_even_on_few_wormhole_cores(cli):
    def time_ns(family, level):
        flags = ["--m", 2048, "--k", 512, "--n", 2048, "--fidelity", "HiFi4", "--grid-x", 4, "--grid-y", 4]
        blocks = ["--out-block-h", 4, "--out-block-w", 4, "--family", family, "--throttle-level", level]
        return json.loads(cli("explain", *flags, *blocks, "--json").stdout)["config"]["predicted_ns"]

    assert time_ns("custom", 5) > 1.5 * time_ns("custom", 0)
    assert time_ns("mcast_2d", 5) == time_ns("mcast_2d", 0)
