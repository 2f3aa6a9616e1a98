"""Compiles every kernel for an H100, which needs no card, and prints what its PTX holds."""

from unittest import mock

from numba import boolean, cuda, float32, float64, int32, int64
from numba.types import Tuple

from fastnn.kernels.cuda import confirm, features, minima, rows, sums

VECTOR, MATRIX, CUBE = float64[::1], float64[:, ::1], float64[:, :, ::1]
SHORTS, TABLE, WINNERS, LISTS = float32[:, ::1], float32[::1], int64[:, ::1], (int32[:, ::1], int32[::1])


def signatures(X):
    placed, described = (X, VECTOR, boolean), Tuple((SHORTS, MATRIX, SHORTS))
    screened = Tuple((TABLE, TABLE, TABLE, float64, float64))
    return {
        features.describe: (*placed, VECTOR, float64, CUBE, int64, float64, SHORTS, MATRIX),
        minima.group_minima: (SHORTS, TABLE, SHORTS),
        confirm.confirming(2): (Tuple(placed), MATRIX, screened, described, boolean, WINNERS, MATRIX),
        sums.link_rows: (WINNERS, int64, int64, *LISTS),
        sums.add_rows: (X, VECTOR, boolean, int64, *LISTS, boolean, CUBE),
        sums.add_tables: (CUBE, int64, int64, MATRIX),
        rows.gather: (X, int64[::1], X.copy(layout="C")),
        rows.moments: (X, VECTOR, boolean, CUBE),
    }


def ptx_of(kernel, signature):
    # Compiling a device function asks the card for its version.
    with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=mock.Mock(compute_capability=(9, 0))):
        return cuda.compile_ptx(kernel.py_func, signature, cc=(9, 0))[0]


if __name__ == "__main__":
    kinds = float32[:, ::1], float64[:, :], int32[::1, :]
    for kernel, signature in dict.fromkeys(pair for X in kinds for pair in signatures(X).items()):
        ptx = ptx_of(kernel, signature)
        counts = (f"{word} {ptx.count(word)}" for word in ("ld.local", "ld.shared.v4", "fma.rn.f32", "fma.rn.f64"))
        print(kernel.py_func.__name__, ", ".join(counts))
