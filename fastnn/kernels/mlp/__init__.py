"""Kernels of the multilayer perceptron."""

from .inputs import make_scaling, scale_inputs
from .layout import ACTIVATIONS, layer_views, make_layout, zero_parameters
from .predict import ALL_ROWS, predict, predict_rows
from .solvers import ADAM, MOMENTUM, NESTEROV, Solver
from .trainer import Trainer
