"""Every race, by name."""

from . import annealing, dense, hopfield, mlp, search, som

RACES = som.RACES | mlp.RACES | search.RACES | hopfield.RACES | dense.RACES | annealing.RACES
