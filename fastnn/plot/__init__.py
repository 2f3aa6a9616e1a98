"""Plots on matplotlib axes. They need the `plot` extra."""

from .boundaries import boundaries
from .curves import capacity, energy_path, search, training_curve
from .forecasts import forecast
from .images import restoration
from .maps import class_shares, component_planes, hits, labels, umatrix, unit_values

__all__ = [
    "boundaries",
    "capacity",
    "class_shares",
    "component_planes",
    "energy_path",
    "forecast",
    "hits",
    "labels",
    "restoration",
    "search",
    "training_curve",
    "umatrix",
    "unit_values",
]
