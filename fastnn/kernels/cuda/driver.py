"""Questions for the CUDA driver that numba-cuda's public names do not answer."""

from numba import cuda
from numba.cuda.cudadrv import driver, nvvm

from .launch import DeviceArray


def check_gpu(advice: str) -> None:
    """Raise if the kernels cannot run. `cuda.is_available` alone would not say what is missing."""
    if not cuda.is_available():
        if not nvvm.is_available():
            raise ImportError(
                "device='cuda' cannot load NVVM, CUDA's compiler library. "
                f"Install fastnn's `cuda` extra, which brings it. {advice}"
            )
        raise RuntimeError(f"device='cuda' found no NVIDIA GPU, or no driver for it. {advice}")


def gpu_of(array: DeviceArray) -> int:
    """The number of the GPU whose memory holds an array that is not empty."""
    attribute = driver.binding.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    address = array.__cuda_array_interface__["data"][0]
    return int(driver.driver.cuPointerGetAttribute(attribute, address))
