"""The vector width and tile shape that fit the processor Numba compiles for."""

import llvmlite.binding as llvm
from numba import config


def _registers(features: str, triple: str) -> tuple[int, int]:
    """The size in bytes of a vector register, and how many there are."""
    enabled = features.split(",") if config.ENABLE_AVX else []
    if "+avx512bw" in enabled:
        return 64, 32
    if "+avx2" in enabled:
        return 32, 16
    return 16, 32 if triple.startswith(("aarch64", "arm64")) else 16


VECTOR_BYTES, _N_REGISTERS = _registers(
    llvm.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES,
    llvm.get_process_triple(),
)
IS_X86 = llvm.get_process_triple().startswith("x86_64")
HAS_LANE_MASKS = VECTOR_BYTES == 64

# The sums, one row of the right operand and one broadcast value must all fit in the registers.
TILE_ROWS = 6
TILE_VECTORS = _N_REGISTERS // 8
