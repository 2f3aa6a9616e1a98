"""Every race, by name."""

from . import annealing, dense, hopfield, mlp, som

RACES = som.RACES | mlp.RACES | hopfield.RACES | dense.RACES | annealing.RACES
