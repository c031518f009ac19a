"""Made-up profiler files, in the layout of ops_perf_results*.csv."""

import csv

COMPUTE = "ComputeKernelConfig(math_fidelity=HiFi2;math_approx_mode=0;fp32_dest_acc_en=0;packer_l1_acc=1)"
REAL_PROFILES = {
    "bh_p100_deeplab_2025-12.csv": "p100a",
    "bh_pairformer_2026-08.csv": "p150",
    "wh_segformer_2024-10.csv": "n150",
}


def tensor(column, shape, memory="DRAM_INTERLEAVED", dtype="BFLOAT16", device=0):
    padded = (*shape[:2], *(-(-side // 32) * 32 for side in shape[2:]))
    sizes = {f"{column}_{axis}_PAD[LOGICAL]": f"{padded[at]}[{shape[at]}]" for at, axis in enumerate("WZYX")}
    return sizes | {
        f"{column}_LAYOUT": "TILE",
        f"{column}_DATATYPE": dtype,
        f"{column}_MEMORY": f"DEV_{device}_{memory}",
    }


def op(m=64, k=128, n=256, *, code="MatmulDeviceOperation", ns=1000, device=0, trace="", replay="", **attributes):
    recorded = {"compute_kernel_config": COMPUTE, "program_config": "std::nullopt", **attributes}
    return {
        "OP CODE": code,
        "OP TYPE": "tt_dnn_device",
        "DEVICE ID": device,
        "DEVICE ARCH": "wormhole_b0",
        "ATTRIBUTES": str(recorded).replace(",", ";"),
        "CORE COUNT": 8,
        "DEVICE KERNEL DURATION [ns]": ns,
        **tensor("INPUT_0", (1, 1, m, k), device=device),
        **tensor("INPUT_1", (1, 1, k, n), device=device),
        **tensor("OUTPUT_0", (1, 1, m, n), device=device),
        "METAL TRACE ID": trace,
        "METAL TRACE REPLAY SESSION ID": replay,
    }


def write_profile(path, rows):
    rows = [{"GLOBAL CALL COUNT": number} | row for number, row in enumerate(rows, 1)]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, dict.fromkeys(column for row in rows for column in row))
        writer.writeheader()
        writer.writerows(rows)
    return path
