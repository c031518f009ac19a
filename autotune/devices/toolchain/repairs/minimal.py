"""`minimal_matmul`'s compute kernel, as the older compiler can build it.

It includes SFPU headers, which that compiler cannot read, for fusions that autotune never asks for. Declarations stand
in for them, so such a fusion fails to build and cannot compute wrongly.
"""

import re
from pathlib import Path

KERNEL = Path("cpp/ttnn/operations/experimental/minimal_matmul/device/kernels/compute_metal2.cpp")
_SFPU_INCLUDE = re.compile(r'#include ".*(compute_kernel_api|binop_with_scalar|binary_sfpu|swiglu_sfpu)\.h(pp)?"\n')
_DECLARATIONS = """#include <cstdint>
void binop_with_scalar_tile_init();
void mul_unary_tile(uint32_t, uint32_t);
void mul_binary_tile_init();
void mul_binary_tile(uint32_t, uint32_t, uint32_t);
void minimal_matmul_swiglu_tile_init();
template <bool> void minimal_matmul_swiglu_tile(uint32_t, uint32_t, uint32_t);
"""


def overlay_operations(overlay: Path, operations: Path) -> None:
    """Make `overlay` a view of the wheel's `ttnn` folder, in which only that kernel differs."""
    for folder, following in zip(reversed(KERNEL.parents), KERNEL.parts, strict=True):
        (overlay / folder).mkdir(parents=True)
        for entry in (operations / folder).iterdir():
            if entry.name != following:
                (overlay / folder / entry.name).symlink_to(entry)
    source = (operations / KERNEL).read_text(encoding="utf-8")
    (overlay / KERNEL).write_text(_DECLARATIONS + _SFPU_INCLUDE.sub("", source), encoding="utf-8")
