import importlib.util
import re

import numpy as np
import pytest

from fastnn import SOM

from ..test_hosts import run

needs_the_extra = pytest.mark.skipif(importlib.util.find_spec("numba_cuda") is None, reason="needs the cuda extra")


@needs_the_extra
def test_the_kernels_on_the_simulator():
    output = run("-m", "pytest", "-qx", "-p", "no:cacheprovider", "-m", "cuda", "tests/cuda", NUMBA_ENABLE_CUDASIM="1")
    assert "passed" in output
    assert "skipped" not in output


@needs_the_extra
def test_every_kernel_compiles_to_ptx():
    lines = dict(line.split(" ", 1) for line in run("-m", "tests.cuda.compiling").splitlines())
    assert len(lines) == 9
    # The screen's rows must be in registers, and its arithmetic in float32.
    assert re.fullmatch(r"local 0, fma.rn.f32 (\d{3}|[6-9]\d), fma.rn.f64 0", lines["screen"])


_FAILING_FIT = """
import fastnn
try:
    fastnn.SOM(device="cuda").fit([[0.0], [1.0]])
except (ImportError, RuntimeError) as error:
    print(error)
"""


@needs_the_extra
def test_a_missing_gpu_and_a_missing_compiler_are_told_apart():
    assert "no NVIDIA GPU" in run("-c", _FAILING_FIT, CUDA_VISIBLE_DEVICES="")
    without_compiler = "from numba.cuda.cudadrv import nvvm\nnvvm.is_available = lambda: False"
    assert "cannot load NVVM" in run("-c", without_compiler + _FAILING_FIT, CUDA_VISIBLE_DEVICES="")


def test_no_extra_is_an_error_and_the_map_works_on_the_processor(monkeypatch):
    som = SOM((2, 2)).fit(X := np.eye(4)).set_params(device="cuda")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    for call in som.fit, som.predict:
        with pytest.raises(ImportError, match="`cuda` extra"):
            call(X)
    assert len(som.set_params(device="cpu").predict(X)) == 4
