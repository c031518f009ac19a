import ast
import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, fields, replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codegen.bundle import generate, program_hash
from codegen.printing.spatial_json import read_spatial
from codegen.records import Kernel, ProgramSummary, TensixArtifact
from cost_models.defaults.completion import complete_plan
from cost_models.errors import InputError
from cost_models.families import case_of
from cost_models.plans.batch import Plans
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from cost_models.records import Census
from tests.codegen.native import bundle_of, run_oracle

SAMPLE = Path(__file__).parents[1] / "samples/v1/spatial.json"
WORKLOAD, BOARD = Workload(m=768, k=384, n=2304, fidelity="HiFi4", packer_l1_acc=False), BOARDS["galaxy"]
PLAN = complete_plan(
    WORKLOAD, BOARD, {"family": "mcast_2d", "grid_y": 8, "in0_block_w": 12, "subblock_h": 1, "subblock_w": 3}
)


@pytest.fixture(scope="module")
def bundle():
    return generate(case_of(WORKLOAD, BOARD, PLAN), name="example")


@pytest.mark.parametrize(
    ("record", "names"),
    [
        (ProgramSummary, "name phase tensors stages buffers semaphores edges census provenance"),
        (Census, "buffer_templates fifos semaphores barrier_semaphores mcast_groups kernels sites"),
        (
            TensixArtifact,
            "name kernels host_cpp cmake runtime_arg_layout oracle_c census dprint_cores pass_marker cfg_line",
        ),
        (Kernel, "name role source launches compile_args"),
    ],
)
def test_records_have_the_fields_of_logos(record, names):
    assert [field.name for field in fields(record)] == names.split()


def test_the_files_and_the_summary(bundle):
    kernels = ["a_receiver", "a_sender", "b_receiver_writer", "b_sender_writer", "compute"]
    others = ["CMakeLists.txt", "host.cpp", "logos_oracle.c", "run_ttnn.py", "spatial.json"]
    assert sorted(bundle.files) == sorted([*others, *(f"kernels/{name}.cpp" for name in kernels)])
    summary = json.loads(json.dumps(asdict(bundle.summary)))
    # Each core has an edge through each of 3 buffers, and one for each of A, B and the output.
    assert list(summary.values())[:7] == ["example", "Verified", 3, 3 * 64, 3 * 64, 4, 6 * 64]
    assert bundle.artifact.cfg_line in bundle.files["host.cpp"]
    assert bundle.artifact.cfg_line in bundle.files["run_ttnn.py"]
    ast.parse(bundle.files["run_ttnn.py"])


def test_the_hash_covers_the_host_and_the_kernels_by_bare_name():
    files = {"kernels/writer.cpp": "w", "host.cpp": "h", "kernels/compute.cpp": "c", "spatial.json": "{}"}
    assert program_hash(files) == hashlib.sha256(b"compute.cpp\0c\0host.cpp\0h\0writer.cpp\0w\0").hexdigest()


def test_kernels_read_their_arguments_in_the_order_of_the_layout(bundle):
    for kernel in bundle.artifact.kernels:
        slots = bundle.artifact.runtime_arg_layout.kernels[kernel.name]
        assert kernel.source.count("get_arg_val") == len(slots)
        for index, slot in enumerate(slots):
            assert f" {slot.name} = get_arg_val<uint32_t>({index});" in kernel.source


def test_the_oracle_prints_the_published_checksum(bundle, toolchain, tmp_path):
    assert run_oracle(bundle, tmp_path) == "LOGOS_CHECKSUM -75\n"


def test_names_that_users_choose_reach_no_code(bundle):
    name = '*/ "); system("x") """\n../'
    files = generate(case_of(WORKLOAD, replace(BOARD, name=name), PLAN), name=name).files
    assert json.loads(files.pop("spatial.json"))["name"] == name
    assert files.items() < bundle.files.items()


def test_spatial_json_gives_back_what_was_generated():
    workload = replace(WORKLOAD, bias=True, b_dtype="bfp8")
    board = replace(BOARDS["p100a"], name="mine", l1_bytes=2**21).with_overrides(
        device_grid="9x9", l1_reserved_bytes=64
    )
    files = generate(case_of(workload, board, PLAN), name="example").files
    assert read_spatial(files["spatial.json"]) == (workload, board, PLAN)
    assert json.loads(files["spatial.json"])["program_hash"] == program_hash(files)


def test_the_first_format_still_opens_and_a_newer_one_is_refused():
    assert read_spatial(SAMPLE.read_text()) == (WORKLOAD, BOARD, PLAN)
    with pytest.raises(InputError, match=r"spatial\.json has format version 99"):
        read_spatial(json.dumps(json.loads(SAMPLE.read_text()) | {"format_version": 99}))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@given(st.data())
def test_any_spatial_json_gives_values_or_a_clear_error(data):
    document = json.loads(SAMPLE.read_text())
    part = data.draw(st.sampled_from([document, document["workload"], document["board"], document["plan"]]))
    part[data.draw(st.sampled_from([*part, "other"]))] = data.draw(JSON)
    with suppress(InputError):
        assert len(read_spatial(data.draw(st.just(json.dumps(document)) | JSON.map(json.dumps) | st.text()))) == 3


def test_an_illegal_plan_says_why_it_has_no_bundle():
    with pytest.raises(InputError, match=r"no bundle .* in0_block_w"):
        generate(case_of(WORKLOAD, BOARD, replace(PLAN, in0_block_w=5)), name="example")


def test_a_bias_that_ttnn_leaves_to_a_second_op_gets_room():
    workload = Workload(m=64, k=1024, n=64, batch=4, b_batched=True, bias=True)
    plans = Plans.of(plan := complete_plan(workload, BOARD, {"family": "reuse", "in0_block_w": 16}))
    spare = BOARD.l1_free_bytes - case_of(workload, BOARD, plans).buffer_bytes
    full = BOARD.with_overrides(l1_reserved_bytes=spare)
    kernel = generate(case_of(workload, full, plan), name="full").files["kernels/compute.cpp"]
    assert "cb_a = 0;  // 32 tiles" in kernel and "cb_b = 1;  // 64 tiles" in kernel  # A's buffer gave up a block


def test_an_n300_is_opened_with_ethernet_dispatch():
    hosts = {name: bundle_of(WORKLOAD, board=name).files["host.cpp"] for name in ("n150", "n300")}
    assert [name for name, host in hosts.items() if "DispatchCoreType::ETH" in host] == ["n300"]


def test_the_screen_says_when_a_bundle_is_slower_than_its_ttnn_config(cli, tmp_path):
    shape = ("--m", 8192, "--k", 1024, "--n", 4096, "--board", "p150")
    said = {
        family: "times as long as ttnn's" in cli("emit", *shape, "--family", family, "--out", tmp_path / family).stdout
        for family in ("minimal", "mcast_2d")
    }
    assert said == {"minimal": True, "mcast_2d": False}
