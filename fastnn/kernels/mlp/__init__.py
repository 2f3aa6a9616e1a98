"""Kernels of the multilayer perceptron."""

from .inputs import make_scaling, scale_inputs
from .layout import ACTIVATIONS, layer_views, make_layout, zero_parameters
from .losses import HUBER, KernelLoss
from .predict import ALL_ROWS, predict, predict_rows
from .solvers import ADAM, MOMENTUM, NESTEROV, Solver, StepCounts
from .trainer import Trainer
