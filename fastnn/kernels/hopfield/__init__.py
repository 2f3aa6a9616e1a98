"""Kernels of the Hopfield network."""

from .annealer import Annealer
from .bits import PatternBits, pack, signs, unpack
from .networks import MatrixNetwork, Network, PatternNetwork
from .recall import Relaxed, recall
from .relax import CYCLE, FIXED_POINT, UNFINISHED, Couplings, Dynamics, Probes, relax
from .rules import hebb, projection, storkey
