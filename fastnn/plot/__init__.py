"""Plots on matplotlib axes. They need the `plot` extra."""

from .curves import capacity, energy_path, training_curve
from .images import restoration
from .maps import class_shares, component_planes, hits, labels, umatrix, unit_values

__all__ = [
    "capacity",
    "class_shares",
    "component_planes",
    "energy_path",
    "hits",
    "labels",
    "restoration",
    "training_curve",
    "umatrix",
    "unit_values",
]
