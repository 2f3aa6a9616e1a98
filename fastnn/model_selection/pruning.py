"""`PrunedMLP`: cutting a network down for as long as it does about as well."""

from collections.abc import Collection
from typing import Self

from ..data.arguments import check_choice, check_real, check_threads
from ..data.blocks import weighted_rows
from ..data.fitting import all_or_nothing, progress
from ..data.sources.memory import MemorySource, read_labelled
from ..data.splits import stratified_split
from ..data.types import RandomStateLike, TableLike, VectorLike
from ..kernels.threads import larger_job
from ..mlp.base import BaseMLP
from . import schema
from .chosen import ChosenNetwork, seeded_mlp
from .pruner import Pruner

_STEPS = ("inputs", "units", "weights")


class PrunedMLP(ChosenNetwork):
    """Trains one network, then cuts and retrains it for as long as its validation loss stays near the best.

    Parameters
    ----------
    estimator : MLPClassifier or MLPRegressor
    prune : some of ("inputs", "units", "weights")
        Pruned inputs and units are gone from the network. Pruned weights are zeros.
    validation_fraction : float
    tolerance : float
        How many standard errors the validation loss may lie above the best so far.
    random_state : int, RandomState or None
        Replaces the estimator's.
    verbose : bool

    Attributes
    ----------
    best_estimator_ : MLPClassifier or MLPRegressor
        The pruned network. It takes only `columns_`.
    columns_, support_
        The columns that are left, by name and as a mask.
    n_parameters_ : int
        The weights and biases that are not zero.
    history_ : list of dicts
        The sizes and the validation loss after each cut that was kept.

    References
    ----------
    Hassibi and Stork (1993), "Second order derivatives for network pruning: optimal brain surgeon".

    Examples
    --------
    >>> import numpy as np
    >>> from fastnn import MLPRegressor
    >>> X = np.random.default_rng(0).normal(size=(1000, 8))
    >>> PrunedMLP(MLPRegressor(), random_state=0).fit(X, X[:, 2] * X[:, 5]).columns_
    [2, 5]
    """

    __module__ = "fastnn"
    _schema = schema.PRUNED_MLP

    def __init__(
        self,
        estimator: BaseMLP,
        prune: str | Collection[str] = _STEPS,
        *,
        validation_fraction: float = 0.2,
        tolerance: float = 0.5,
        random_state: RandomStateLike = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.prune = prune
        self.validation_fraction = validation_fraction
        self.tolerance = tolerance
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Train a network on most of the rows, and prune it as far as the others allow.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        self
        """
        model = seeded_mlp(self).set_params(n_networks=1)
        given_steps = self.prune if isinstance(self.prune, list | tuple | set) else [self.prune]
        steps = {check_choice("prune", step, _STEPS) for step in given_steps}
        tolerance = check_real("tolerance", self.tolerance)
        fraction = check_real("validation_fraction", self.validation_fraction, 0, 1, "()")
        rows = read_labelled(self, X, y, sample_weight)

        targets = model._fit_target_encoder(MemorySource(rows), None).transform(rows.targets, rows.weights)
        used = weighted_rows(len(targets.values), targets.weights)
        split = stratified_split(used, targets.strata, fraction, model.random_state)
        training = rows.with_rows(split.training)
        validation = rows.with_rows(split.validation)

        with larger_job(), progress(None, "Pruning", "fit", self.verbose) as advance:
            mlp = model.fit(training.table, training.y, training.weights)._state_
            n_threads = check_threads(model.n_threads)
            pruner = Pruner(mlp, model.get_params(), training, validation, tolerance, n_threads, advance)
            n_layers = len(mlp.networks.widths) - 1
            if "inputs" in steps:
                pruner.prune_inputs()
            if "units" in steps:
                for layer in range(1, n_layers):
                    pruner.prune_units(layer)
            if "weights" in steps:
                for layer in range(n_layers):
                    pruner.prune_weights(layer)

        pruned, columns, *_ = pruner.stage
        names = None if rows.table.names is None else [rows.table.names[column] for column in columns]
        best = model._with_state(pruned, names, hidden_layer_sizes=pruned.networks.widths[1:-1])
        with all_or_nothing(self):
            self._store_choice(best, rows.table, columns)
            self.history_ = pruner.history
        return self
