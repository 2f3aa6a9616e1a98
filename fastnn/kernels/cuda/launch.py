"""Compiling and starting the GPU's kernels. Each loops over its items, so any number of whole warps will do."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numba import cuda

from ..jit import cached

# numba-cuda has no types to check against.
DeviceArray: TypeAlias = Any
Stream: TypeAlias = Any
Kernel: TypeAlias = Any

WARP = 32
THREADS = 128
MIN_BLOCKS = 128  # numba-cuda warns of a launch with fewer.
MAX_BLOCKS = 2**16


def kernel(function: Callable) -> Kernel:
    """Compile an entry point on first use, and cache it on disk."""
    return cached(cuda.jit, function)


def inlined(function: Callable) -> Callable:
    """Compile a part of a kernel. It is merged into its caller, so that small arrays stay in registers."""
    return cuda.jit(function, device=True, forceinline=True)


def launch(kernel: Kernel, n_threads: int, stream: Stream, *arguments: object) -> None:
    """Queue a kernel that has work for `n_threads` threads."""
    n_blocks = min(max(-(-n_threads // THREADS), MIN_BLOCKS), MAX_BLOCKS)
    kernel[n_blocks, THREADS, stream](*arguments)


def to_device(array: np.ndarray, stream: Stream) -> DeviceArray:
    """A copy on the GPU. It is writable whatever the source was, so that no kernel is compiled twice."""
    return cuda.to_device(np.require(array, requirements=["C", "W"]), stream)


def to_host(array: DeviceArray, stream: Stream) -> np.ndarray:
    """A copy on the host, once all the work on the stream is done."""
    copy = array.copy_to_host(stream=stream)
    stream.synchronize()
    return copy


@kernel
def _clear(values: DeviceArray) -> None:
    for index in range(cuda.grid(1), values.shape[0], cuda.gridsize(1)):
        values[index] = 0


def clear(values: DeviceArray, stream: Stream) -> None:
    """Queue the zeroing of a flat array."""
    launch(_clear, values.shape[0], stream, values)
