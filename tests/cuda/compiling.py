"""Compiles every kernel for the oldest GPU and for an H100, which needs neither, and prints what the PTX holds."""

import sys
from unittest import mock

import numpy as np
from numba import cuda

from fastnn.kernels.cuda import batch, confirm, features, launch, moments, rows, screen, space, sums
from fastnn.kernels.som import Grid


def array(dtype, ndim=1):
    return np.empty((2,) * ndim, dtype)


def example_arguments(X):
    vector, matrix, cube = (array(np.float64, ndim) for ndim in (1, 2, 3))
    words, lengths, terms, indices = array(np.uint32), array(np.float32), array(np.float32, 2), array(np.int32)
    winners, lines = array(np.int64, 2), Grid((2, 2)).lines
    metric, frame = space.DeviceSpace(vector, False), features.Frame(vector, 1.0, False, 1)
    encoded = screen.EncodedRows(words, lengths), screen.EncodedUnits(words, terms, 1, 1.0)
    open_rows = screen.OpenRows(indices, indices, lengths, array(np.uint32, 2))
    return {
        launch._clear: (vector,),
        rows.gather_rows: (X, array(np.int64), array(X.dtype, 2)),
        moments.add_moments: (X, vector, cube),
        space.inspect_rows: (X, metric, indices),
        features.encode_rows: (X, metric, frame, words, lengths),
        features.encode_units: (matrix, metric, frame, 1.0, words, terms),
        screen.screen_rows: (*encoded, True, winners, open_rows),
        screen.mark_candidates: (*encoded, open_rows),
        confirm.measure_candidates: (X, matrix, metric, open_rows, winners, matrix),
        sums.link_rows: (winners, 1, array(np.int32, 2), indices),
        sums.add_lists: (X, vector, indices, indices, matrix),
        sums.add_tables: (matrix, vector),
        batch.smooth_along_lines: (matrix, lines, 1.0, cube),
        batch.smooth_across_lines: (cube, lines, 1.0, matrix),
        batch.smooth_within_reach: (matrix, lines, 1.0, 1.0, matrix),
        batch.move_to_means: (matrix, matrix, matrix),
    }


def every_ptx(version, matrices):
    from numba.cuda.typing.typeof import typeof

    calls = (call for X in matrices for call in example_arguments(X).items())
    gpu = mock.Mock(compute_capability=version)
    # Compiling a device function asks the GPU for its version.
    with (
        mock.patch("numba.cuda.dispatcher.get_current_device", return_value=gpu),
        mock.patch("numba.cuda.get_current_device", return_value=gpu),
    ):
        for kernel, types in dict.fromkeys((kernel, tuple(map(typeof, values))) for kernel, values in calls):
            yield kernel.py_func.__name__, cuda.compile_ptx(kernel.py_func, types, cc=version)[0]


if __name__ == "__main__":
    matrices = array(np.float32, 2), array(np.int32, 2).T, np.empty((4, 4), bool)[::2, ::2]
    for name, ptx in every_ptx(tuple(map(int, sys.argv[1:])), matrices):
        print(name, ", ".join(f"{word} {ptx.count(word)}" for word in ("local", "mma.sync", "call")))
