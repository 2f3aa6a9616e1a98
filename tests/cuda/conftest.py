"""Numba's simulator has no warps, and its barriers take milliseconds. Blocks of one thread need neither."""

import os

import numpy as np
import pytest

IS_SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
if IS_SIMULATED:
    from numba import cuda

    jit = cuda.jit
    cuda.jit = lambda *function, max_registers=None, **options: jit(*function, **options)


@pytest.fixture(autouse=True)
def one_thread_if_simulated(monkeypatch):
    if not IS_SIMULATED:
        return
    from numba.cuda.simulator.kernelapi import FakeCUDAModule, FakeCUDAShared

    from fastnn.kernels.cuda import confirm, launch, minima, search, teams

    monkeypatch.setattr(FakeCUDAShared, "array", lambda self, shape, dtype, alignment: np.empty(shape, str(dtype)))
    monkeypatch.setattr(FakeCUDAModule, "syncthreads", lambda self: None)
    monkeypatch.setattr(FakeCUDAModule, "ballot_sync", lambda self, mask, is_true: int(is_true), raising=False)
    monkeypatch.setattr(launch, "MOST_BLOCKS", 2)
    monkeypatch.setattr(launch, "THREADS", 1)
    monkeypatch.setattr(teams, "SIZE", 1)
    monkeypatch.setattr(confirm, "_KEYS_PER_THREAD", 16)
    tile = {"TILE_ROWS": 2, "ROWS_PER_THREAD": 2, "TILE_GROUPS": 1, "TILE_THREADS": 1, "TILE_UNITS": 16}
    for module in confirm, minima, search:
        for name in tile.keys() & vars(module).keys():
            monkeypatch.setattr(module, name, tile[name])
