"""Kernels detect each function that a release of TT-Metalium may know by another name.

experiments/kernel_headers.py compiles whole kernels against real wheels. Here, a few lines declare what each of those
wheels was found to have, so that CI need not install them.
"""

import pytest

from cost_models.problem.workload import Workload
from tests.codegen.native import bundle_of, run_cpp

RENAMED = {  # what kernels call: its older name, and its number of arguments
    "matmul_block_init": ("mm_block_init_short", 6),
    "add_bcast_rows_init": ("add_bcast_rows_init_short", 2),
    "copy_init": ("copy_tile_to_dst_init_short", 1),
    "transpose_init": ("transpose_wh_init_short", 1),
    "transpose_tile": ("transpose_wh_tile", 3),
}
LACKS = {  # by release
    "0.68.0": set(RENAMED),
    "0.75.0": {"add_bcast_rows_init", "copy_init"},
    "0.77.0": {"copy_init"},
    "0.81.1": set(),
}
RELU = {
    False: 'enum ReluType { NO_RELU, ZERO_RELU }; void llk_pack_relu_config(uint32_t on) { printf("relu%u ", on); }',
    True: """enum class ReluType { NO_RELU, ZERO_RELU };
struct ReluConfig { uint32_t on; static ReluConfig zero() { return {1}; } static ReluConfig none() { return {0}; } };
void pack_relu_config(const ReluConfig& config) { printf("relu%u ", config.on); }""",
}


def declared(name, arguments):
    return f'void {name}({", ".join(["uint32_t"] * arguments)}) {{ printf("{name} "); }}'


@pytest.mark.slow
@pytest.mark.parametrize("release", LACKS)
def test_each_call_reaches_the_function_that_the_release_has(release, tmp_path):
    workload = Workload(m=64, k=256, n=64, bias=True, activation="relu", transpose_a=True, packer_l1_acc=False)
    source = bundle_of(workload, {"family": "mcast_2d", "in0_block_w": 2}).files["kernels/compute.cpp"]
    stand_ins = source[source.index("// Stand-ins") : source.index("\nnamespace {")]
    names = {older if name in LACKS[release] else name: count for name, (older, count) in RENAMED.items()}
    is_oldest = release == "0.68.0"
    start = {"mm_block_init": 7} if is_oldest else {"compute_kernel_hw_startup": 3}
    calls = {"mm_block_init": 7} | {name: count for name, (_, count) in RENAMED.items()}
    printed = run_cpp(
        tmp_path,
        "#define ALWI inline\n#define PACK(call) call\nnamespace ckernel {",
        *(declared(*each) for each in (start | names).items()),
        RELU[not is_oldest],
        "}\nusing namespace ckernel;",
        stand_ins,
        "int main() { constexpr uint32_t cb = 1;",
        *(f"{name}({', '.join(['cb'] * count)});" for name, count in calls.items()),
        "pack_relu(true); pack_relu(false); }",
    )
    assert printed.split() == [*start, *["matmul_block_init"] * (not is_oldest), *names, "relu1", "relu0"]
