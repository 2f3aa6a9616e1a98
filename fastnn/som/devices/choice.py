"""The one place where a map chooses its device. Nothing of CUDA is imported unless it is asked for."""

import importlib.util

from ...data.arguments import check_choice
from .base import Device
from .cpu import CpuDevice

_CPU = CpuDevice()
_ADVICE = "To use the CPU, even for a fitted map, call set_params(device='cpu')."


def device_for(name: str) -> Device:
    """Raises if a GPU is asked for and cannot be had."""
    if check_choice("device", name, ("cpu", "cuda")) == "cpu":
        return _CPU
    if importlib.util.find_spec("numba_cuda") is None:
        raise ImportError(f"device='cuda' needs fastnn's `cuda` extra, which installs numba-cuda. {_ADVICE}")
    from ...kernels.cuda.driver import check_gpu

    check_gpu(_ADVICE)
    from .cuda import CudaDevice

    return CudaDevice()
