"""Kernels of the self-organizing map."""

from .batch import BatchRule
from .distance import COSINE, EUCLIDEAN, MANHATTAN, METRICS, NO_UNIT, Distance, distance_for, scan_units
from .grid import Grid
from .nearest import NearestUnits
from .neighbourhood import BUBBLE, CUT_GAUSSIAN, GAUSSIAN, NEIGHBOURHOODS
from .online import OnlineRule, Schedule
from .polish import PolishRule
from .screen import Screen, build_screen
from .search import SKIPPED, search_rows
from .sums import UnitSums
