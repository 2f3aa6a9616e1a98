"""The batch map on NVIDIA cards. The kernels use only plain arrays, `cuda.grid` and local arrays."""
