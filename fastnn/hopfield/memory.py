"""`Hopfield`: storing patterns. `recalling.py` has what a fitted memory does."""

import math
import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from ..data.arguments import check_choice, check_integer, check_real, check_threads, is_auto
from ..data.fitting import all_or_nothing, check_fitted, draw_seed
from ..kernels import hopfield as kernels
from .couplings import check_dense_size, check_thresholds, check_weights
from .diagnosis import MemoryWarning, faults
from .recalling import Recalling
from .states import Form, States, read_states

_RULES = ("projection", "hebb", "incremental", "storkey")
_INCREMENTS_PER_PATTERN = 100


class Hopfield(Recalling, BaseEstimator):
    """An associative memory of binary patterns.

    Patterns and probes may be booleans, 0 and 1, or -1 and +1, and each may have any shape.

    Parameters
    ----------
    rule : {"projection", "hebb", "incremental", "storkey"}
        Only projection holds correlated patterns, such as images. "incremental" is Hebb's rule by steps: each picks
        a pattern at random, and adds `learning_rate` times its outer product.
    update : {"async", "sync"}
        One neuron at a time in the order of their numbers, or all at once.
    temperature : float
        Above 0, a neuron takes +1 with probability 1 / (1 + exp(-2 field / temperature)), for `max_sweeps` sweeps.
    thresholds : float, array or None
        Added to the local fields.
    max_sweeps : int
    n_increments : int or "auto"
        The steps of the incremental rule, in each call that stores patterns; by default 100 for each.
    learning_rate : float or "auto"
        By default 1 / (100 n), which gives Hebb's weights on average.
    random_state : int, RandomState or None
    verbose : bool
        Show a progress bar during recall.
    n_threads : int or None

    Attributes
    ----------
    patterns_ : array
        What is stored, as -1 and +1.
    weights_ : array of shape (n_neurons, n_neurons)
        Built when asked for; recall does not need it.
    thresholds_ : array of shape (n_neurons,)
    unstable_patterns_ : array
        The numbers of the stored patterns that are not fixed points.

    Examples
    --------
    >>> memory = Hopfield().fit([[1, 1, 1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 1, 0, 1, 0]])
    >>> memory.recall([1, 1, 1, 0, 0, 0, 0, 0]).tolist()
    [1, 1, 1, 1, 0, 0, 0, 0]
    """

    def __init__(
        self,
        rule: str = "projection",
        update: str = "async",
        *,
        temperature: float = 0.0,
        thresholds: Any = None,
        max_sweeps: int = 100,
        n_increments: int | str = "auto",
        learning_rate: float | str = "auto",
        random_state: Any = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.rule = rule
        self.update = update
        self.temperature = temperature
        self.thresholds = thresholds
        self.max_sweeps = max_sweeps
        self.n_increments = n_increments
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    @classmethod
    def from_weights(cls, weights: Any, thresholds: Any = None, **arguments: Any) -> Self:
        """A network with the given symmetric weights, whose diagonal must be zero. It has no stored patterns."""
        weights = check_weights(weights)
        check_dense_size(n_neurons := weights.shape[0], "A network from weights")
        if weights.diagonal().any():
            raise ValueError("weights must have a zero diagonal: a neuron is not coupled to itself.")
        model = cls(thresholds=thresholds, **arguments)
        model._begin(Form((n_neurons,)))
        model._network_ = kernels.MatrixNetwork(weights.toarray() if sparse.issparse(weights) else weights)
        model._patterns_, model.unstable_patterns_ = None, np.empty(0, np.intp)
        return model

    def fit(self, patterns: Any, y: Any = None) -> Self:
        """Store these patterns, one to a row, in place of any others. Warns if they cannot all be held."""
        with all_or_nothing(self):
            states = read_states(patterns, "patterns")
            self._begin(states.form)
            self._store(states.up, self._counts(states, 0))
        return self

    def partial_fit(self, patterns: Any, y: Any = None) -> Self:
        """Store more patterns."""
        if not self.__sklearn_is_fitted__():
            return self.fit(patterns)
        with all_or_nothing(self, afresh=False):
            held, states = self._stored(), read_states(patterns, "patterns", self._form_)
            self._store(np.vstack([held, states.up]), np.append(self._counts_, self._counts(states, len(held))))
        return self

    def forget(self, index: Any) -> Self:
        """Remove the stored pattern with this number, or several. Later ones move up."""
        with all_or_nothing(self, afresh=False):
            held, numbers = self._stored(), np.asarray(index)
            if numbers.dtype.kind not in "iu" or not ((-len(held) <= numbers) & (numbers < len(held))).all():
                raise ValueError(f"index must be the number of one of the {len(held)} stored patterns; got {index!r}.")
            if not len(kept := np.delete(np.arange(len(held)), numbers)):
                raise ValueError("A memory cannot forget all its patterns; call fit to replace them.")
            self._store(held[kept], self._counts_[kept])
        return self

    @property
    def weights_(self) -> np.ndarray:
        check_fitted(self)
        check_dense_size(self.n_features_in_, "weights_")
        return self._network_.matrix()

    @property
    def patterns_(self) -> np.ndarray:
        check_fitted(self)
        words = np.empty((0, 0), np.uint64) if self._patterns_ is None else self._patterns_.words
        return kernels.signs(words, self.n_features_in_).reshape(-1, *self._form_.shape)

    def _stored(self) -> np.ndarray:
        check_fitted(self)
        if self._patterns_ is None:
            raise ValueError("A network made from weights has no stored patterns to add to or forget.")
        return self._patterns_.words

    def _begin(self, form: Form) -> None:
        self._dynamics()
        self._form_ = form
        self.n_features_in_ = math.prod(form.shape)
        self._seed_ = draw_seed(self.random_state)
        self.thresholds_ = check_thresholds(self.thresholds, self.n_features_in_)

    def _counts(self, states: States, n_earlier: int) -> np.ndarray:
        """How often each new pattern is added."""
        n_new = len(states.up)
        if self.rule != "incremental":
            return np.ones(n_new, np.intp)
        is_given = not is_auto(self.n_increments)
        n_steps = check_integer("n_increments", self.n_increments, 1) if is_given else _INCREMENTS_PER_PATTERN * n_new
        return np.random.default_rng([self._seed_, n_earlier]).multinomial(n_steps, np.full(n_new, 1 / n_new))

    def _store(self, words: np.ndarray, counts: np.ndarray) -> None:
        rule = check_choice("rule", self.rule, _RULES)
        n_threads = check_threads(self.n_threads)
        n_neurons = self.n_features_in_
        patterns = kernels.PatternBits(words, n_neurons)
        if rule == "storkey" or len(words) > n_neurons:
            check_dense_size(n_neurons, f"Storing {len(words)} patterns by rule={rule!r}")
        if rule == "projection":
            check_dense_size(min(len(words), n_neurons), "rule='projection'")
            self._network_ = kernels.projection(patterns, n_threads)
        elif rule == "storkey":
            self._network_ = kernels.storkey(patterns, n_threads)
        elif rule == "hebb":
            self._network_ = kernels.hebb(patterns, np.ones(len(words), np.intp), 1 / n_neurons, n_threads)
        else:
            rate = 1 / (_INCREMENTS_PER_PATTERN * n_neurons) if is_auto(self.learning_rate) else self.learning_rate
            self._network_ = kernels.hebb(
                patterns, counts, check_real("learning_rate", rate, 0, math.inf, "()"), n_threads
            )
        self._patterns_, self._counts_ = patterns, counts
        after = kernels.recall(self._network_, words, thresholds=self.thresholds_, sweeps=range(1), n_threads=n_threads)
        self.unstable_patterns_ = np.flatnonzero(after.sweeps)
        for fault in faults(patterns, self.unstable_patterns_, rule, n_threads):
            warnings.warn(fault, MemoryWarning, stacklevel=3)
