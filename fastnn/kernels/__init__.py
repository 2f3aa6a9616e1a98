"""Compiled kernels: arrays in, arrays out. They import only NumPy, Numba and llvmlite."""
