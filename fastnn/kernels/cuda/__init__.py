"""The batch map on NVIDIA GPUs. The kernels use only plain arrays, `cuda.grid` and local arrays."""
