"""The printed movement kernels, run natively on a NoC that only counts, at sizes and in formats past the simulator."""

import subprocess
from collections import Counter
from random import Random

import pytest

from codegen.bundle import generate
from codegen.lowering.lower import lower
from codegen.printing.runtime_args import share
from codegen.records import MovementRole
from cost_models.defaults.completion import complete_plan
from cost_models.families import case_of
from cost_models.problem.hardware import BOARDS
from cost_models.problem.workload import Workload
from cost_models.vocabulary import DataFormat
from harness.generated_cases import KINDS, random_case
from tests.codegen.native import bundle_of, host_section, run_cpp

pytestmark = pytest.mark.usefixtures("toolchain")

ADDRESSES = {"a_address": 1, "b_address": 2, "bias_address": 3, "out_address": 4}
COUNTING_API = """
#define tt_l1_ptr
#define get_compile_time_arg_val(index) index
constexpr int noc_index = 0;
std::vector<uint32_t> arguments, common;
std::map<uint64_t, int> touches;
char* const l1 = (char*)mmap(nullptr, 1 << 21, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
template <typename T> T get_arg_val(int index) { return arguments.at(index); }
template <typename T> T get_common_arg_val(int index) { return common.at(index); }
template <bool> struct InterleavedAddrGen {
    uint64_t bank_base_address, page_size;
    uint64_t get_noc_addr(uint32_t tile) const { return bank_base_address << 32 | tile; }
};
template <int> void noc_async_read(uint64_t from, uint32_t, uint32_t) { ++touches[from]; }
template <int> void noc_async_write(uint32_t, uint64_t to, uint32_t) { ++touches[to]; }
void noc_async_write(uint32_t, uint64_t, uint32_t) {}
uint32_t get_write_ptr(int) { return (uintptr_t)l1; }
""" + "".join(
    f"int {name}(...) {{ return 0; }}\n"
    for name in (
        *("get_read_ptr", "get_semaphore", "get_noc_addr", "get_noc_multicast_addr", "noc_async_write_multicast"),
        *(f"cb_{verb}" for verb in ("reserve_back", "push_back", "wait_front", "pop_front")),
        *(f"noc_semaphore_{verb}" for verb in ("wait", "set", "inc", "set_multicast")),
        *(f"noc_async_{verb}" for verb in ("read_barrier", "write_barrier", "atomic_barrier", "writes_flushed")),
    )
)
DECLARED_API = """
#include <cstdint>
#define tt_l1_ptr
#define get_compile_time_arg_val(index) index
extern int noc_index, read_cmd_buf;
template <typename T> T get_arg_val(int);
template <typename T> T get_common_arg_val(int);
template <bool> struct InterleavedAddrGen {
    uint32_t bank_base_address, page_size;
    uint64_t get_noc_addr(uint32_t) const;
};
""" + "".join(
    f"template <int = 0> uint32_t {name}(...);\n"
    for name in (
        *("get_read_ptr", "get_write_ptr", "get_semaphore", "noc_cmd_buf_ready", "ncrisc_noc_set_transaction_id"),
        *(f"get_noc_{what}" for what in ("addr", "multicast_addr", "addr_from_bank_id")),
        *(f"cb_{verb}" for verb in ("reserve_back", "push_back", "wait_front", "pop_front")),
        *(f"noc_semaphore_{verb}" for verb in ("wait", "set", "inc", "set_multicast", "set_multicast_loopback_src")),
        *(f"noc_async_read{kind}" for kind in ("", "_barrier", "_barrier_with_trid")),
        *(f"noc_async_write{kind}" for kind in ("", "_barrier", "s_flushed", "_multicast", "_multicast_loopback_src")),
        "noc_async_atomic_barrier",
    )
)


@pytest.mark.slow
def test_the_kernels_of_random_plans_compile_without_a_warning(tmp_path):
    """The real compiler takes seconds for a bundle, so it sees few of the ways in which the templates combine."""
    random, sources = Random(0), [DECLARED_API]
    for index, kind in enumerate(KINDS * 5):
        bundle = generate(random_case(random, kind, most_tiles=6, most_side=4, formats=("bf16",)), name="test")
        movers = (kernel for kernel in bundle.artifact.kernels if isinstance(kernel.role, MovementRole))
        sources += [f"namespace plan_{index} {{", *map(in_namespace, movers), "}"]
    (tmp_path / "all.cpp").write_text("\n".join(sources))
    flags = ["-std=c++20", "-fsyntax-only", "-Wall", "-Werror", "-Wno-int-to-pointer-cast"]
    subprocess.run(["c++", *flags, "all.cpp"], cwd=tmp_path, check=True)


def in_namespace(kernel):
    return f"namespace {kernel.name} {{\n{kernel.source}\n}}"


@pytest.mark.parametrize(
    ("shape", "plan", "board"),
    [
        ({"m": 2048, "k": 4096, "n": 14336, "b_dtype": "bfp8"}, {}, "p150"),
        (
            {"m": 90, "k": 6100, "n": 700},
            {"family": "custom", "k_splits": 6, "in0_block_w": 5, "out_block_w": 1},
            "p150",
        ),
        ({"m": 1500, "k": 1100, "n": 3000, "batch": 2, "bias": True}, {"family": "minimal", "out_block_h": 4}, "p150"),
        (
            {"m": 197, "k": 197, "n": 64, "batch": 70, "b_batched": True, "transpose_b": True},
            {"family": "reuse"},
            "n150",
        ),
        (
            {"m": 700, "k": 500, "n": 900, "batch": 3, "transpose_a": True},
            {"family": "custom", "a_sharing": "replicated", "b_sharing": "chain", "out_block_h": 1, "out_block_w": 2},
            "n150",
        ),
    ],
)
def test_each_tile_is_read_as_often_as_the_model_says_and_written_once(shape, plan, board, tmp_path):
    workload, bundle = Workload(**shape), bundle_of(Workload(**shape), plan, board)
    plan = complete_plan(workload, BOARDS[board], plan)
    calls = []
    for site in lower(case_of(workload, BOARDS[board], plan), name="test").sites:
        for stage in site.stages[:2]:
            slots = bundle.artifact.runtime_arg_layout.kernels[stage.name]
            values = [share(site, slot.name) for slot in slots]
            calls.append(f"{{{stage.name}::kernel_main, {{{str(values)[1:-1]}}}}},")
    main = f"""
    struct {{ void (*kernel)(); std::vector<uint32_t> values; }} calls[] = {{{"".join(calls)}}};
    int main() {{
        common = {{{", ".join(str(ADDRESSES[slot.name]) for slot in bundle.artifact.runtime_arg_layout.common)}}};
        for (auto& call : calls) arguments = call.values, call.kernel();
        for (auto [place, count] : touches) std::printf("%lu %u %d\\n", place >> 32, uint32_t(place), count);
    }}"""
    movers = [in_namespace(kernel) for kernel in bundle.artifact.kernels if isinstance(kernel.role, MovementRole)]
    touched = {address: Counter() for address in ADDRESSES.values()}
    for line in run_cpp(tmp_path, COUNTING_API, *movers, main).splitlines():
        address, tile, count = map(int, line.split())
        touched[address][tile] = count
    flow = case_of(workload, BOARDS[board], plan).flow
    assert touched[1] == dict.fromkeys(range(workload.a_bytes // workload.a_dtype.tile_bytes), flow.a.copies)
    assert touched[2] == dict.fromkeys(range(workload.b_bytes // workload.b_dtype.tile_bytes), flow.b.copies)
    assert list(touched[3]) == list(range(workload.n_tiles if workload.bias else 0))
    assert touched[4] == dict.fromkeys(range(workload.out_bytes // workload.out_dtype.tile_bytes), 1)


@pytest.mark.parametrize(
    ("a_dtype", "k", "transpose_a"),
    [(DataFormat.BFP8, 5, False), (DataFormat.BFP4, 21, False), (DataFormat.BFP4, 19, True)],
)
def test_block_float_padding_is_cleared(a_dtype, k, transpose_a, tmp_path):
    bundle = bundle_of(Workload(m=32, k=k, n=32, a_dtype=a_dtype, transpose_a=transpose_a))
    main = """
    int main() {
        const Words words = tilize(a_tensor, [](Place) { return -3.0f; });
        std::memcpy(l1, words.data(), words.size() * 4);
        a_reader::clear_padding((uintptr_t)l1);
        for_each_line(a_tensor, [](size_t, unsigned line, Place at) {
            const Line values = decode(a_tensor, (uint32_t*)l1, line);
            for (float value : values) std::printf("%zu %zu %g\\n", at.row, at.column++, value);
        });
    }"""
    reader = in_namespace(bundle.artifact.kernels[0])
    printed = run_cpp(tmp_path, COUNTING_API, host_section(bundle, "Tiles", "The device"), reader, main)
    elements = [tuple(map(int, line.split())) for line in printed.splitlines()]
    assert len(elements) == 32 * 32
    assert all(value == (-3 if (row if transpose_a else column) < k else 0) for row, column, value in elements)
