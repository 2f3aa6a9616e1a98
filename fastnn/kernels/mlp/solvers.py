"""One step of Adam or of gradient descent with momentum, on a block of weights whose gradient is still in the cache."""

import math
from typing import NamedTuple

import numpy as np

from ..jit import inlined, inner
from ..simd import Lanes, lanewise, load, sqrt, store, total, width, zeros

# `GRADIENT` only adds up the gradient, and `LOSS` stops after the forward pass.
ADAM, MOMENTUM, NESTEROV, GRADIENT, LOSS = range(5)
# The share of a cosine schedule over which the rate first rises.
WARM_UP = 0.05


class Solver(NamedTuple):
    """How a step is taken. Pass floats as floats: other types would compile the kernel again."""

    kind: int = ADAM
    rate: float = 1e-3
    momentum: float = 0.9  # Also Adam's beta 1.
    beta_2: float = 0.999
    epsilon: float = 1e-8
    alpha: float = 0.0  # The L2 penalty, which is divided by the batch's total weight.
    weight_decay: float = 0.0
    cosine_steps: int = 0  # The length of a cosine schedule, or 0 for a constant rate.


class StepCounts(NamedTuple):
    """How many steps have been taken."""

    total: int = 0  # Since the moments were cleared, which Adam's correction of their bias needs.
    in_schedule: int = 0

    def after(self, n_steps: int) -> "StepCounts":
        return StepCounts(self.total + n_steps, self.in_schedule + n_steps)


class Rates(NamedTuple):
    """Of one step."""

    rate: float  # With Adam's correction.
    kept: float  # What weight decay leaves of a weight.


@inlined
def step_rates(solver: Solver, step: int, schedule_step: int) -> Rates:
    rate = solver.rate
    if solver.cosine_steps:
        progress = (schedule_step + 0.5) / solver.cosine_steps
        rate *= min(1.0, progress / WARM_UP) * (1 + math.cos(math.pi * min(progress, 1.0))) / 2
    kept = 1 - rate * solver.weight_decay
    if solver.kind == ADAM:
        rate *= math.sqrt(1 - solver.beta_2 ** (step + 1.0)) / (1 - solver.momentum ** (step + 1.0))
    return Rates(rate, kept)


@lanewise
def _flushed(x: Lanes) -> Lanes:
    """Zero where a square would be denormal, which some processors are very slow on."""
    return (abs(x) < (1e-16 if x.bits == 32 else 1e-140)).select(x.like(0), x)


@inner
def update_weights(
    state: tuple, rows: tuple, gradient: np.ndarray, solver: Solver, rate: float, kept: float, penalty: float
) -> float:
    """Step the weights at `rows` = (offset, count, stride, width), and return the sum of their squares before.

    `state` is (parameters, first moments, second moments). `gradient` starts at 0, and lacks the L2 `penalty`.
    """
    parameters, velocities, variances = state
    start, count, stride, n_units = rows
    zero = zeros(parameters, 1, 1)
    squares = zero
    floor = 1e-33 if parameters.itemsize == 4 else 1e-290
    for row in range(0, count * stride, stride):
        for k in range(row, row + n_units, width(zero)):
            weights = load(zero, parameters, start + k)
            velocity = load(zero, velocities, start + k)
            penalised = _flushed(load(zero, gradient, k) + weights * penalty)
            squares += weights * weights
            if solver.kind == ADAM:
                velocity = velocity * solver.momentum + penalised * (1 - solver.momentum)
                variance = (
                    load(zero, variances, start + k) * solver.beta_2
                    + floor
                    + penalised * penalised * (1 - solver.beta_2)
                )
                store(variance, variances, start + k)
                change = velocity * -rate / (sqrt(variance) + solver.epsilon)
            else:
                change = velocity = velocity * solver.momentum - penalised * rate
                if solver.kind == NESTEROV:
                    change = velocity * solver.momentum - penalised * rate
            store(_flushed(velocity), velocities, start + k)
            store(_flushed(weights * kept + change), parameters, start + k)
    return total(squares)
