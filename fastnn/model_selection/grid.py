"""Running the fits of a search, choosing among them, and showing the table."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..data.fitting import check_fitted, progress
from ..kernels.threads import map_together
from .criteria import mean_and_error
from .text import text_table

ParamGrid: TypeAlias = dict[str, Sequence] | list[dict[str, Sequence]]
Fold = TypeVar("Fold")


class Trial(NamedTuple):
    """One candidate on one fold."""

    loss: float
    n_parameters: int


class GridResults(NamedTuple):
    """An entry for each candidate."""

    params: list[dict]
    n_parameters: np.ndarray
    loss: np.ndarray
    standard_error: np.ndarray

    @property
    def threshold(self) -> float:
        return float(self.loss.min() + self.standard_error[self.loss.argmin()])

    @property
    def best_index(self) -> int:
        """The simplest, and then the most penalised, within one standard error of the lowest loss."""
        good = np.flatnonzero(self.loss <= self.threshold).tolist()
        return min(good, key=lambda i: (self.n_parameters[i], -self.params[i].get("alpha", 0), self.loss[i]))


def run_grid(
    evaluate: Callable[[dict, Fold, int], Trial],
    candidates: list[dict],
    folds: list[Fold],
    is_cv: bool,
    n_threads: int,
    verbose: bool,
) -> GridResults:
    """Call `evaluate(candidate, fold, n_threads)` for every pair, side by side."""
    if not candidates or not folds:
        raise ValueError("There is nothing to search: param_grid and cv must not be empty.")
    if is_cv and len(folds) < 2:
        raise ValueError("cv must give at least two splits, or there is no standard error.")
    pairs = [(candidate, fold) for candidate in candidates for fold in folds]
    n_threads_each = max(1, n_threads // len(pairs))
    with progress(len(pairs), "Search", "fit", verbose) as advance, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The final fit warns once.

        def run(pair: tuple[dict, Fold]) -> Trial:
            trial = evaluate(*pair, n_threads_each)
            advance()
            return trial

        trials = map_together(run, pairs, n_threads)
    losses = np.reshape([trial.loss for trial in trials], (len(candidates), len(folds)))
    sizes = np.reshape([trial.n_parameters for trial in trials], losses.shape)
    is_finite = np.isfinite(losses).all(axis=1)
    if not is_finite.all():
        raise ValueError(f"A loss is not finite for {candidates[is_finite.argmin()]}.")
    means, errors = np.transpose([mean_and_error(by_fold) for by_fold in losses])
    return GridResults(candidates, sizes.max(axis=1), means, errors)


def model_arguments(candidate: dict) -> dict:
    return {name: value for name, value in candidate.items() if name != "columns"}


class GridResultsMixin:
    """The results of a search."""

    criterion: str

    def _store_results(self, results: GridResults) -> None:
        self.results_ = results._asdict()
        self.threshold_ = results.threshold
        self.best_index_ = results.best_index
        self.best_params_ = results.params[self.best_index_]

    def table(self) -> str:
        """The results, from the simplest model to the largest.

        Returns
        -------
        table : str
        """
        check_fitted(self)
        candidates, sizes, losses, errors = self.results_.values()
        names = sorted({name for candidate in candidates for name in candidate})
        is_cv = self.criterion == "cv"
        remarks = {int(np.argmin(losses)): "lowest", self.best_index_: "chosen"}
        rows = []
        for index in np.lexsort((losses, sizes)):
            loss = f"{losses[index]:.4g} ± {errors[index]:.2g}" if is_cv else f"{losses[index]:.1f}"
            arguments = [candidates[index].get(name, "") for name in names]
            rows.append([*arguments, sizes[index], loss, remarks.get(index, "")])
        return text_table([*names, "parameters", "loss" if is_cv else self.criterion.upper(), ""], rows)
