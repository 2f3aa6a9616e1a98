"""Starting a kernel. Each loops over its items, so any number of threads does."""

from typing import Any, TypeAlias

from ..jit import Compiled

# numba-cuda has no types to check against.
DeviceArray: TypeAlias = Any
Stream: TypeAlias = Any

# numba-cuda warns of a launch with fewer blocks.
THREADS = 128
MIN_BLOCKS = 128
MAX_BLOCKS = 2**16


def launch(kernel: Compiled, n_items: int, stream: Stream, *arguments: object) -> None:
    kernel[min(MAX_BLOCKS, max(MIN_BLOCKS, -(-n_items // THREADS))), THREADS, stream](*arguments)
