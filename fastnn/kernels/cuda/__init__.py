"""The batch map on NVIDIA GPUs. These modules need numba-cuda."""
