import os

if os.environ.get("NUMBA_ENABLE_CUDASIM") == "1":
    from . import simulator

    simulator.complete()
