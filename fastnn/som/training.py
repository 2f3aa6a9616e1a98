"""Training a map: from rows and hyperparameters to a fitted state."""

import numpy as np

from ..data.checkpoints import CheckpointFile
from ..data.fitting import progress
from ..kernels.som import Schedule
from .batch import BatchLearner
from .curve import TrainingCurve
from .devices.base import Device, LoadedRows
from .hyperparameters import Hyperparameters
from .initialization import InitialMap, initialize_map
from .online import OnlineLearner
from .polishing import POLISH_EPOCHS
from .problem import Learner, Problem
from .state import FittedMap


def train_map(
    device: Device,
    rows: LoadedRows,
    hyperparameters: Hyperparameters,
    seed: int,
    verbose: bool = False,
    checkpoint: CheckpointFile | None = None,
) -> FittedMap:
    """Train a new map, or go on with the fit that the checkpoint holds."""
    resumed = checkpoint if checkpoint is not None and checkpoint.state else None
    if resumed is not None:
        seed = int(resumed.state["seed"])
    initial, sample = initialize_map(rows.source, rows.statistics, hyperparameters, seed, False, rows.n_threads)
    n_rule_epochs = hyperparameters.epochs_for(initial.grid, rows.source.n_weighted)
    n_epochs = n_rule_epochs + (POLISH_EPOCHS if initial.is_polished else 0)
    start = _starting_state(initial, hyperparameters, seed, n_steps=rows.source.n_weighted * n_epochs)

    problem = _problem(rows, start, hyperparameters)
    curve = TrainingCurve(problem, sample)
    if resumed is not None:
        curve.errors = [float(error) for error in resumed.state["errors"]]
    codebook = initial.codebook
    if n_epochs:
        learner: Learner
        if hyperparameters.is_online:
            learner = OnlineLearner(problem, start, curve, resumed)
        else:
            sigmas = np.geomspace(*start.sigma, n_rule_epochs)
            learner = BatchLearner(device, rows, problem, codebook, sigmas, curve, resumed)
        _run_epochs(learner, curve, n_epochs, seed, verbose, checkpoint)
        codebook = learner.codebook()
    curve.add_codebook(codebook)
    if checkpoint is not None:
        checkpoint.finish()

    return start._replace(
        weights=codebook.reshape(start.weights.shape),
        n_rows_seen=start.schedule.n_steps,
        n_epochs=n_epochs,
        training_curve=np.array(curve.errors),
    )


def start_stream(rows: LoadedRows, hyperparameters: Hyperparameters, seed: int) -> FittedMap:
    """An untrained map that suits the first rows of a stream."""
    initial, _ = initialize_map(rows.source, rows.statistics, hyperparameters, seed, True, rows.n_threads)
    return _starting_state(initial, hyperparameters, seed, hyperparameters.schedule_rows)


def continue_stream(state: FittedMap, rows: LoadedRows, hyperparameters: Hyperparameters) -> FittedMap:
    """One pass of the online rule over more rows."""
    if not state.n_rows_seen:  # A fit of no epochs has left no schedule to follow.
        state = state._replace(schedule=Schedule(state.sigma, hyperparameters.rate, hyperparameters.schedule_rows))
    learner = OnlineLearner(_problem(rows, state, hyperparameters), state)
    learner.run_epoch()
    return state._replace(weights=learner.codebook().reshape(*state.grid.shape, -1), n_rows_seen=learner.n_rows_seen)


def _starting_state(initial: InitialMap, hyperparameters: Hyperparameters, seed: int, n_steps: int) -> FittedMap:
    sigma = hyperparameters.sigma_for(initial.grid)
    return FittedMap(
        weights=initial.codebook.reshape(*initial.grid.shape, -1),
        grid=initial.grid,
        space=initial.space,
        sigma=sigma,
        schedule=Schedule(sigma, hyperparameters.rate, n_steps),
        n_rows_seen=0,
        seed=seed,
        typical_weight=initial.typical_weight,
    )


def _problem(rows: LoadedRows, state: FittedMap, hyperparameters: Hyperparameters) -> Problem:
    return Problem(rows.source, rows.statistics, state.grid, state.space, hyperparameters.neighbourhood, rows.n_threads)


def _run_epochs(
    learner: Learner, curve: TrainingCurve, n_epochs: int, seed: int, verbose: bool, checkpoint: CheckpointFile | None
) -> None:
    first_epoch = len(curve.errors)
    with progress(n_epochs, "SOM", "epoch", verbose) as advance:
        advance(first_epoch)
        for epoch in range(first_epoch, n_epochs):
            learner.run_epoch(epoch)
            if checkpoint is not None and checkpoint.is_due():
                checkpoint.write(learner.checkpoint_state() | {"errors": curve.errors, "seed": seed})
            advance(error=curve.errors[-1])
