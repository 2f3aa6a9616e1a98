"""Compiles every kernel for an H100, which needs no card, and prints what its PTX holds."""

from unittest import mock

from numba import boolean, cuda, float32, float64, int32, int64

from fastnn.kernels.cuda import batch, rows, search

VECTOR, MATRIX, CUBE, SHORT, PLACES = float64[::1], float64[:, ::1], float64[:, :, ::1], float32[::1], int64[::1]
FEATURES, WINNERS = float32[:, ::1], int64[:, ::1]


def signatures(X):
    placed, screened = (X, VECTOR, boolean), (SHORT, SHORT, FEATURES, VECTOR, PLACES, SHORT)
    return {
        search.project: (*placed, VECTOR, float64, VECTOR, FEATURES, VECTOR),
        search.screen: (FEATURES, int64, SHORT, SHORT, PLACES, SHORT),
        search.confirm: (*placed, MATRIX, float64, *screened, WINNERS, MATRIX),
        batch.clear: (VECTOR,),
        batch.add_rows: (X, WINNERS, VECTOR, boolean, CUBE),
        batch.add_tables: (CUBE, MATRIX),
        batch.smooth: (MATRIX, MATRIX, VECTOR, int64, float64, MATRIX),
        rows.gather: (X, PLACES, X.copy(layout="C")),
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
        counts = (f"{word} {ptx.count(word)}" for word in ("local", "fma.rn.f32", "fma.rn.f64"))
        print(kernel.py_func.__name__, ", ".join(counts))
