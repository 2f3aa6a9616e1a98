"""Starting a kernel. Each loops over its items, so any number of threads does."""

from typing import Any

# numba-cuda warns of a launch with fewer blocks.
THREADS, FEWEST_BLOCKS, MOST_BLOCKS = 128, 128, 2**16


def launch(kernel: Any, n_items: int, stream: Any, *arguments: Any) -> None:
    kernel[min(MOST_BLOCKS, max(FEWEST_BLOCKS, -(-n_items // THREADS))), THREADS, stream](*arguments)
