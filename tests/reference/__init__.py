"""Slow, obvious float64 versions of the kernels, written from the formulas."""
