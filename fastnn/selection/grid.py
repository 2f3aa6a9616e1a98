"""Running the fits of a search, choosing among them, and showing the table."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..data.arguments import check_threads
from ..data.fitting import check_fitted, progress
from ..kernels.threads import map_together
from .losses import mean_and_error
from .text import text_table

CRITERIA = ("cv", "aic", "sic")


class GridResults:
    """A search's loop and its results."""

    criterion: str
    verbose: bool
    n_threads: int | None

    def _search(self, candidates: list[dict], splits: list, evaluate: Callable) -> None:
        """`evaluate(candidate, split, n_threads)` gives a loss and a number of parameters."""
        if not candidates or not splits:
            raise ValueError("There is nothing to search: param_grid and cv must not be empty.")
        if self.criterion == "cv" and len(splits) < 2:
            raise ValueError("cv must give at least two splits, or there is no standard error.")
        jobs = [(c, split) for c in candidates for split in splits]
        n_threads = check_threads(self.n_threads)
        with progress(len(jobs), "Search", "fit", self.verbose) as advance, warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # The final fit warns once.

            def run(job: tuple) -> tuple[float, int]:
                result = evaluate(*job, max(1, n_threads // len(jobs)))
                advance()
                return result

            results = np.reshape(map_together(run, jobs, n_threads), (len(candidates), len(splits), 2))
        if not np.isfinite(results).all():
            raise ValueError(f"A loss is not finite for {candidates[np.isfinite(results).all(axis=(1, 2)).argmin()]}.")
        losses, errors = np.transpose([mean_and_error(row) for row in results[..., 0]])
        sizes = results[..., 1].max(axis=1).astype(np.intp)
        self.results_ = {"params": candidates, "n_parameters": sizes, "loss": losses, "standard_error": errors}
        self.threshold_ = float(losses.min() + errors[losses.argmin()])
        self.best_index_ = min(
            np.flatnonzero(losses <= self.threshold_).tolist(),
            key=lambda index: (sizes[index], -candidates[index].get("alpha", 0), losses[index]),
        )
        self.best_params_ = candidates[self.best_index_]

    def table(self) -> str:
        """The results as text, from the simplest model to the largest."""
        check_fitted(self)
        candidates, sizes, losses, errors = self.results_.values()
        names = sorted({name for candidate in candidates for name in candidate})
        is_cv = self.criterion == "cv"
        rows = [
            [
                *(candidates[i].get(name, "") for name in names),
                sizes[i],
                f"{losses[i]:.4g} ± {errors[i]:.2g}" if is_cv else f"{losses[i]:.1f}",
                "chosen" if i == self.best_index_ else "lowest" if i == np.argmin(losses) else "",
            ]
            for i in np.lexsort((losses, sizes))
        ]
        return text_table([*names, "parameters", "loss" if is_cv else self.criterion.upper(), ""], rows)
