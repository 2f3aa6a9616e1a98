"""Teams: a few neighbouring threads of a warp that share one row, so that they read whole sectors of memory."""

from typing import Any

from numba import cuda, uint32

# A power of two that divides a group of units.
SIZE = 8


@cuda.jit(device=True)
def member() -> int:
    """This thread's place in its team."""
    return cuda.threadIdx.x & SIZE - 1


@cuda.jit(device=True)
def number() -> int:
    return cuda.grid(1) // SIZE


@cuda.jit(device=True)
def count() -> int:
    return cuda.gridsize(1) // SIZE


@cuda.jit(device=True)
def _first_lane() -> int:
    return (cuda.threadIdx.x & 31) - member()


@cuda.jit(device=True)
def _mask() -> int:
    return uint32(((1 << SIZE) - 1) << _first_lane())


@cuda.jit(device=True)
def total(value: Any) -> Any:
    """Every member gets the same bits."""
    for power in range(4):
        if 1 << power < SIZE:
            value += cuda.shfl_xor_sync(_mask(), value, 1 << power)
    return value


@cuda.jit(device=True)
def least(value: Any) -> Any:
    for power in range(4):
        if 1 << power < SIZE:
            value = min(value, cuda.shfl_xor_sync(_mask(), value, 1 << power))
    return value


@cuda.jit(device=True)
def votes(is_true: bool) -> int:
    """A bit for each member."""
    return uint32(cuda.ballot_sync(_mask(), is_true)) >> _first_lane() & (1 << SIZE) - 1
