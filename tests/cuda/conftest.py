import os

import pytest

IS_SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
if IS_SIMULATED:
    from . import simulator

    simulator.complete()


@pytest.fixture
def whole_blocks():
    """Ask for this to simulate blocks of their real size, which is slow."""


@pytest.fixture(autouse=True)
def blocks_of_one_thread_if_simulated(request, monkeypatch):
    if not IS_SIMULATED:
        return
    from fastnn.kernels.cuda import confirm, launch, minima, search, teams

    monkeypatch.setattr(launch, "MOST_BLOCKS", 2)
    if "whole_blocks" in request.fixturenames:
        monkeypatch.setattr(launch, "THREADS", 64)
        return
    monkeypatch.setattr(launch, "THREADS", 1)
    monkeypatch.setattr(teams, "SIZE", 1)
    monkeypatch.setattr(confirm, "_KEYS_PER_THREAD", 16)
    tile = {"TILE_ROWS": 2, "ROWS_PER_THREAD": 2, "TILE_GROUPS": 1, "TILE_THREADS": 1, "TILE_UNITS": 16}
    for module in confirm, minima, search:
        for name in tile.keys() & vars(module).keys():
            monkeypatch.setattr(module, name, tile[name])
