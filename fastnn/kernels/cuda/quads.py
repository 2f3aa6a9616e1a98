"""Quads: the four neighbouring threads of a warp that share a row, as they do in the tensor cores' products."""

from numba import cuda, uint32

from .launch import WARP, inlined

SIZE = 4


@inlined
def member() -> int:
    """This thread's index in its quad."""
    return cuda.threadIdx.x % SIZE


@inlined
def index_in_warp() -> int:
    return cuda.threadIdx.x % WARP // SIZE


@inlined
def index() -> int:
    """This quad's index in the launch."""
    return cuda.grid(1) // SIZE


@inlined
def count() -> int:
    return cuda.gridsize(1) // SIZE


@inlined
def from_partner(value: float, step: int) -> float:
    """The value of the member whose index differs from this one's in the bits of `step`."""
    lanes = uint32(0b1111 << (index_in_warp() * SIZE))
    return cuda.shfl_xor_sync(lanes, value, step)


@inlined
def total(value: float) -> float:
    """The sum over the quad. Every member gets the same bits."""
    value += from_partner(value, 1)
    return value + from_partner(value, 2)


@inlined
def minimum(value: float) -> float:
    value = min(value, from_partner(value, 1))
    return min(value, from_partner(value, 2))
