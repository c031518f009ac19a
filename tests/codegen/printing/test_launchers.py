"""The checks of host.cpp and run_ttnn.py, fed right and wrong results in every format, with no device."""

import json

import pytest

from autotune.support.files import write_text
from codegen.printing.self_check import SelfCheck
from cost_models.problem.workload import Workload
from cost_models.vocabulary import DataFormat
from tests.codegen.native import bundle_of, host_section, run_cpp, run_oracle

pytestmark = pytest.mark.usefixtures("toolchain")

SHAPE = {"m": 300, "k": 200, "n": 70, "batch": 2, "b_batched": True, "bias": True}
WORKLOADS = [
    Workload(**SHAPE, out_dtype="fp32", activation="relu", transpose_a=True),
    Workload(**SHAPE, out_dtype="bf16", activation="gelu", transpose_b=True),
    Workload(**SHAPE, out_dtype="bfp8", activation="silu"),
    Workload(**SHAPE, out_dtype="bfp4", activation="relu"),
]
FAULTS = ("none", "tile", "bias", "activation", "last_product")

# A device that works by the definition, from the tensors as they are stored, but for one fault.
CPP_DEVICE = """
Words device(const Inputs& in, std::string fault) {
    return tilize(out_tensor, [&](Place at) {
        if (fault == "tile" && at.batch == 1 && at.row / 32 == 8 && at.column < 32) at.row -= 7 * 32;
        double sum = fault == "bias" ? 0 : in.bias(at);
        for (size_t i = 0; i < k - (fault == "last_product"); ++i) {
            sum += in.a(transpose_a ? Place{at.batch, i, at.row} : Place{at.batch, at.row, i}) *
                   in.b(transpose_b ? Place{at.batch, at.column, i} : Place{at.batch, i, at.column});
        }
        return fault == "activation" ? sum : activation(sum);
    });
}
int main() {
    for (std::string fault : {FAULTS}) {
        const Inputs fill = reference_inputs(), noise = random_inputs(1);
        const Comparison reference = compare(fill, device(fill, fault)), random = compare(noise, device(noise, fault));
        std::printf("[%f, %f, %zu, %f]\\n", reference.golden, reference.pcc(), random.wrong, random.pcc());
    }
}
"""
PYTHON_DEVICE = """
import json, runpy, numpy as np, ttnn
ttnn.open_device(device_id=0)
bundle = runpy.run_path(PATH)
def device(inputs, fault):
    a, b = inputs.rows[inputs.row_picks], inputs.columns[inputs.column_picks].swapaxes(1, 2)
    end = -1 if fault == "last_product" else None
    sums = a[..., :end].astype(float) @ b[:, :end] + (0 if fault == "bias" else inputs.bias)
    if fault == "tile":
        sums[1, 256:288, :32] = sums[1, 32:64, :32]
    out = np.float32(sums if fault == "activation" else bundle["activation"](sums))
    stored = ttnn.Tensor(out, data_type=bundle["TENSORS"]["out"][1], layout=ttnn.TILE_LAYOUT)
    return bundle["compare"](inputs, bundle["download"](stored))
for fault in FAULTS:
    reference, random = device(bundle["reference_inputs"](), fault), device(bundle["random_inputs"](1), fault)
    print(json.dumps([reference.golden, reference.pcc, random.wrong, random.pcc]))
"""


def host_results(bundle, folder, faults=FAULTS):
    main = CPP_DEVICE.replace("FAULTS", json.dumps(faults)[1:-1])
    printed = run_cpp(folder, host_section(bundle, "Tiles", "The device"), main)
    return dict(zip(faults, map(json.loads, printed.splitlines()), strict=True))


def assert_tells_right_from_wrong(workload, results):
    _, reference_pcc, wrong, random_pcc = results["none"]
    assert wrong == 0
    assert min(reference_pcc, random_pcc) >= SelfCheck.of(workload).pcc_floor
    assert [fault for fault in FAULTS[1:] if results[fault][2] == 0] == []
    assert results["tile"][:2] == results["none"][:2]  # the reference fill repeats every 7 tile rows


@pytest.mark.slow
@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda workload: workload.out_dtype)
def test_both_launchers_tell_right_from_wrong_and_agree_with_the_oracle(workload, run_on_mock, tmp_path):
    bundle = bundle_of(workload)
    write_text(script := tmp_path / "run_ttnn.py", bundle.files["run_ttnn.py"])
    printed = run_on_mock("n150", f"PATH, FAULTS = {str(script)!r}, {FAULTS}\n{PYTHON_DEVICE}")
    through_ttnn = dict(zip(FAULTS, map(json.loads, printed.splitlines()), strict=True))
    through_host = host_results(bundle, tmp_path)
    assert_tells_right_from_wrong(workload, through_ttnn)
    assert_tells_right_from_wrong(workload, through_host)
    assert run_oracle(bundle, tmp_path) == f"LOGOS_CHECKSUM {through_host['none'][0]:.0f}\n"
    assert through_host["none"][0] == through_ttnn["none"][0]


@pytest.mark.slow
def test_the_hosts_golden_checksum_is_the_published_one(tmp_path):
    assert host_results(bundle_of(Workload(m=768, k=384, n=2304)), tmp_path, ["none"])["none"][0] == -75


def test_the_host_packs_every_format_as_ttnn_does(run_on_mock, tmp_path):
    main = """
    int main() {
        for (Format format : {Format::fp32, Format::bf16, Format::bfp8, Format::bfp4}) {
            auto value = [](Place at) { return (at.batch * 2000 + at.row * 50 + at.column) % 15 / 4.f - 1.75f; };
            const Words words = tilize(Tensor{format, false, 2, 40, 50}, value);
            for (size_t i = 0; i < words.size() * 4; ++i) std::printf("%02x", ((const uint8_t*)words.data())[i]);
            std::puts("");
        }
    }"""
    script = """
import numpy as np, ttnn
ttnn.open_device(device_id=0)
values = np.float32((np.arange(4000).reshape(2, 40, 50) % 15 - 7) / 4)
for dtype in (ttnn.float32, ttnn.bfloat16, ttnn.bfloat8_b, ttnn.bfloat4_b):
    tensor = ttnn.Tensor(values, data_type=dtype, layout=ttnn.TILE_LAYOUT, pad_value=1.0)
    print(np.from_dlpack(tensor.host_buffer().get_shard(ttnn.MeshCoordinate(0, 0))).tobytes().hex())
"""
    ours = run_cpp(tmp_path, host_section(bundle_of(WORKLOADS[0]), "Tiles", "The matmul"), main).split()
    assert [len(text) // 2 for text in ours] == [8 * data_format.tile_bytes for data_format in DataFormat]
    assert ours == run_on_mock("n150", script).split()


def test_run_ttnn_refuses_a_small_device_and_other_tensors_and_times_by_trace(run_on_mock, tmp_path):
    for name, board in (("large", "p150"), ("small", "n150")):
        for path, text in bundle_of(Workload(m=320, k=64, n=352), board=board).files.items():
            write_text(tmp_path / name / path, text)
    script = f"""
import runpy, ttnn
device = ttnn.open_device(device_id=0, trace_region_size=2**22)
large, small = (runpy.run_path({str(tmp_path)!r} + f"/{{name}}/run_ttnn.py") for name in ("large", "small"))
print("exit", large["run"](device))
tensors = small["allocate"](device)
try:
    small["matmul"](**tensors | {{"a": tensors["b"]}})
except ValueError as error:
    print(error)
# A mock device can open and close a trace, but neither record a program in it nor replay it.
small["print_time"].__globals__["matmul"], ttnn.execute_trace = dict, lambda *arguments, **options: None
small["print_time"](device, 5)
"""
    printed = run_on_mock("n150", script)
    assert "LOGOS_GRID_MISMATCH device=8x8 placed=11x10\nexit 2" in printed
    assert "these kernels need a as (1, 320, 64)" in printed
    assert printed.endswith("timing=host_trace calls_per_sync=5\n")
