"""Compiles the matrix product for a processor, present or not, and prints each inner loop's counts."""

import re
import sys
from unittest import mock

import llvmlite.binding as llvm
import numpy as np
from numba import config, njit, typeof

# The triple, the processor, its features, and patterns for a vector multiply-add and for a vector on the stack.
TARGETS = {
    "avx512": (
        "x86_64-linux-gnu",
        "skylake-avx512",
        "+avx2,+avx512bw",
        r"vfmadd\w+p[sd].*zmm",
        r"mm.*\(%rsp\)|\(%rsp\).*mm",
    ),
    "avx2": ("x86_64-linux-gnu", "haswell", "+avx2", r"vfmadd\w+p[sd].*ymm", r"ymm.*\(%rsp\)|\(%rsp\).*ymm"),
    "arm": ("aarch64-linux-gnu", "neoverse-n1", "+neon", r"fmla\s+v\d+\.(4s|2d)", r"\bq\d+.*\[(sp|x29)"),
}


def assembly(triple, processor, features, dtype):
    njit(lambda: 0)()  # Numba sets itself up for the real processor first.
    with (
        mock.patch.object(llvm, "get_process_triple", return_value=triple),
        mock.patch.object(config, "CPU_FEATURES", features),
    ):
        from fastnn.kernels import matmul

    @njit(fastmath={"contract"}, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    def product(a, b, out, size, step):
        matmul.multiply((a, step, step, step), (b, step, step), (out, step, step), size, step, (b, step))

    product.compile(signature := tuple(map(typeof, (*np.zeros((3, 1), dtype), (1, 1, 1), 1))))
    code = re.sub(
        r'target (triple|datalayout) = .*|"target-(cpu|features)"="[^"]*"', "", product.inspect_llvm(signature)
    )
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return (
        llvm.Target.from_triple(triple)
        .create_target_machine(processor, features, opt=3)
        .emit_assembly(llvm.parse_assembly(code))
    )


if __name__ == "__main__":
    *target, multiply_add, spill = TARGETS[sys.argv[1]]
    for dtype in np.float32, np.float64:
        # An inner loop is a block that branches to its own label.
        for label, body in re.findall(r"^(\.LBB\w+):(.*?)(?=^\.LBB|\Z)", assembly(*target, dtype), re.S | re.M):
            if (end := re.search(re.escape(label) + r"\b", body)) and (
                count := len(re.findall(multiply_add, loop := body[: end.end()]))
            ):
                print(dtype.__name__, count, len(re.findall(spill, loop)), loop.count("\n"))
