"""`Hopfield`: an associative memory of binary patterns."""

import hashlib
import math
import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..data.arguments import check_choice, check_integer, check_real, check_threads, is_auto
from ..data.blocks import block_rows
from ..data.fitting import all_or_nothing, check_fitted, draw_seed, progress
from ..data.types import Auto, RandomStateLike, TableLike, VectorLike
from ..kernels import hopfield as kernels
from ..schema import SavedEstimator
from . import schema
from .couplings import check_dense_size, check_thresholds, check_weights
from .diagnosis import MemoryWarning, faults, nearest_patterns
from .states import Form, States, per_state, read_mask, read_states

_RULES = ("projection", "hebb", "incremental", "storkey")
_INCREMENTS_PER_PATTERN = 100


class RecallReport(NamedTuple):
    """What became of each probe."""

    states: np.ndarray
    energies: np.ndarray
    sweeps: np.ndarray  # How many it took to reach the state.
    converged: np.ndarray  # Whether the state is a fixed point.
    cycling: np.ndarray  # Whether synchronous updates swap it with one other state for ever.
    pattern: np.ndarray  # The stored pattern that the state or its inverse equals, or -1.
    inverse: np.ndarray
    spurious: np.ndarray  # Whether it is a fixed point, but neither a pattern nor an inverse.
    nearest: np.ndarray  # The stored pattern that the state or its inverse is most like, or -1 if there are none.
    overlap: np.ndarray  # With that pattern, from -1 to 1.


class Hopfield(SavedEstimator):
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

    References
    ----------
    Hopfield (1982), "Neural networks and physical systems with emergent collective computational abilities".
    Personnaz, Guyon and Dreyfus (1985), "Information storage and retrieval in spin-glass like neural networks".
    Storkey (1997), "Increasing the capacity of a Hopfield network without sacrificing functionality".

    Examples
    --------
    >>> memory = Hopfield().fit([[1, 1, 1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 1, 0, 1, 0]])
    >>> memory.recall([1, 1, 1, 0, 0, 0, 0, 0]).tolist()
    [1, 1, 1, 1, 0, 0, 0, 0]
    """

    __module__ = "fastnn"
    _schema = schema.MEMORY
    _network_: kernels.Network
    _patterns_: kernels.PatternBits | None

    def __init__(
        self,
        rule: str = "projection",
        update: str = "async",
        *,
        temperature: float = 0.0,
        thresholds: ArrayLike | None = None,
        max_sweeps: int = 100,
        n_increments: int | Auto = "auto",
        learning_rate: float | Auto = "auto",
        random_state: RandomStateLike = None,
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
    def from_weights(cls, weights: TableLike, thresholds: ArrayLike | None = None, **arguments: Any) -> Self:
        """A network with the given weights. It has no stored patterns.

        Parameters
        ----------
        weights : array or sparse matrix of shape (n_neurons, n_neurons)
            Symmetric, with a zero diagonal.
        thresholds : float, array or None
        **arguments
            Any others of `Hopfield`.

        Returns
        -------
        memory : Hopfield
        """
        weights = check_weights(weights)
        n_neurons = weights.shape[0]
        check_dense_size(n_neurons, "A network from weights")
        if weights.diagonal().any():
            raise ValueError("weights must have a zero diagonal: a neuron is not coupled to itself.")
        model = cls(thresholds=thresholds, **arguments)
        model._begin(Form((n_neurons,)))
        model._network_ = kernels.MatrixNetwork(weights.toarray() if sparse.issparse(weights) else weights)
        model._patterns_ = None
        model.unstable_patterns_ = np.empty(0, np.intp)
        return model

    def fit(self, patterns: TableLike, y: VectorLike = None) -> Self:
        """Store these patterns, one to a row, in place of any others. Warns if they cannot all be held.

        Parameters
        ----------
        patterns : array-like of shape (n_patterns, ...)
        y : ignored

        Returns
        -------
        self
        """
        with all_or_nothing(self):
            states = read_states(patterns, "patterns")
            self._begin(states.form)
            self._store(states.up, self._counts(states, 0))
        return self

    def partial_fit(self, patterns: TableLike, y: VectorLike = None) -> Self:
        """Store more patterns.

        Parameters
        ----------
        patterns : array-like of shape (n_patterns, ...)
        y : ignored

        Returns
        -------
        self
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(patterns)
        with all_or_nothing(self, afresh=False):
            held = self._stored()
            states = read_states(patterns, "patterns", self._form_)
            self._store(np.vstack([held, states.up]), np.append(self._counts_, self._counts(states, len(held))))
        return self

    def forget(self, index: ArrayLike) -> Self:
        """Remove stored patterns. Later ones move up.

        Parameters
        ----------
        index : int or array of int

        Returns
        -------
        self
        """
        with all_or_nothing(self, afresh=False):
            held = self._stored()
            numbers = np.asarray(index)
            if numbers.dtype.kind not in "iu" or not ((-len(held) <= numbers) & (numbers < len(held))).all():
                raise ValueError(f"index must be the number of one of the {len(held)} stored patterns; got {index!r}.")
            kept = np.delete(np.arange(len(held)), numbers)
            if not len(kept):
                raise ValueError("A memory cannot forget all its patterns; call fit to replace them.")
            self._store(held[kept], self._counts_[kept])
        return self

    @property
    def weights_(self) -> np.ndarray:
        """The matrix of couplings, built when it is asked for."""
        check_fitted(self)
        check_dense_size(self.n_features_in_, "weights_")
        return self._network_.matrix()

    @property
    def patterns_(self) -> np.ndarray:
        """What is stored, as -1 and +1."""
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
        self._patterns_ = patterns
        self._counts_ = counts
        after = kernels.recall(self._network_, words, thresholds=self.thresholds_, sweeps=range(1), n_threads=n_threads)
        self.unstable_patterns_ = np.flatnonzero(after.sweeps)
        for fault in faults(patterns, self.unstable_patterns_, rule, n_threads):
            warnings.warn(fault, MemoryWarning, stacklevel=3)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_network_")

    def _dynamics(self) -> dict:
        return {
            "synchronous": check_choice("update", self.update, ("async", "sync")) == "sync",
            "temperature": check_real("temperature", self.temperature),
            "sweeps": range(check_integer("max_sweeps", self.max_sweeps, 1)),
            "n_threads": check_threads(self.n_threads),
        }

    def _read_probes(self, probes: TableLike, clamp: TableLike, missing: TableLike) -> tuple[States, dict]:
        """The probes, and the arguments of the kernel that have a row for each."""
        check_fitted(self)
        states = read_states(probes, "probes", self._form_, True, missing, check_threads(self.n_threads))
        unknown = np.zeros_like(states.up) if states.unknown is None else states.unknown
        rows = {"up": states.up, "unknown": unknown}
        if clamp is True:
            rows["clamped"] = ~unknown
        elif clamp is not None and clamp is not False:
            rows["clamped"] = kernels.pack(read_mask(clamp, "clamp", states.form, len(unknown))) & ~unknown
        if self.temperature:
            # The noise follows from the probe itself, so that the rest of its batch cannot matter.
            seed = self._seed_.to_bytes(8)
            digests = b"".join(hashlib.blake2b(row.tobytes(), digest_size=8, key=seed).digest() for row in rows["up"])
            rows["keys"] = np.frombuffer(digests, np.uint64)
        return states, rows

    def _relax(self, rows: dict) -> kernels.Relaxed:
        n_probes = len(rows["up"])
        dynamics = self._dynamics()
        parts = []
        with progress(n_probes, "Hopfield", "probe", self.verbose) as advance:
            step = max(200, n_probes // 20) if self.verbose else n_probes
            for start in range(0, n_probes, step):
                some = {name: array[start : start + step] for name, array in rows.items()}
                parts.append(kernels.recall(self._network_, thresholds=self.thresholds_, **some, **dynamics))
                advance(len(some["up"]))
        return kernels.Relaxed(*map(np.concatenate, zip(*parts, strict=True)))

    def recall(self, probes: TableLike, *, clamp: TableLike = None, missing: TableLike = None) -> np.ndarray:
        """The state that each probe settles in.

        Parameters
        ----------
        probes : array-like of shape (n_probes, ...), or one probe
        clamp : mask, True or None
            The neurons that may not change; with True, all the known ones.
        missing : mask or None
            The unknown neurons, as NaN in a probe marks them too. Each counts as 0 until its first update.

        Returns
        -------
        states : array
            In the form of the probes.
        """
        states, rows = self._read_probes(probes, clamp, missing)
        return states.like(self._relax(rows).states)

    def report(self, probes: TableLike, *, clamp: TableLike = None, missing: TableLike = None) -> RecallReport:
        """Recall, and say what happened to each probe.

        Parameters
        ----------
        probes : array-like of shape (n_probes, ...), or one probe
        clamp : mask, True or None
            The neurons that may not change; with True, all the known ones.
        missing : mask or None
            The unknown neurons, as NaN in a probe marks them too. Each counts as 0 until its first update.

        Returns
        -------
        report : RecallReport
            For each probe its `states`, `energies` and `sweeps`; whether it `converged` or is `cycling`; the `pattern`
            that it equals, perhaps as its `inverse`; whether it is `spurious`; the `nearest` pattern and the `overlap`.
        """
        states, rows = self._read_probes(probes, clamp, missing)
        words, sweeps, outcomes = self._relax(rows)
        if self._patterns_ is None:
            nearest = np.full(len(words), -1)
            overlap = np.zeros(len(words))
        else:
            nearest, overlap = nearest_patterns(self._patterns_, words, check_threads(self.n_threads))
        converged = outcomes == kernels.FIXED_POINT
        is_stored = abs(overlap) == 1
        return RecallReport(
            states.like(words),
            self._energies(words),
            sweeps,
            converged,
            cycling=outcomes == kernels.CYCLE,
            pattern=np.where(is_stored, nearest, -1),
            inverse=overlap == -1,
            spurious=converged & ~is_stored & (nearest >= 0),
            nearest=nearest,
            overlap=overlap,
        )

    def _energies(self, words: np.ndarray) -> np.ndarray:
        energies = np.empty(len(words))
        n_threads = check_threads(self.n_threads)
        step = block_rows(self.n_features_in_)
        for start in range(0, len(words), step):
            block = words[start : start + step]
            own = energies[start : start + step]
            np.divide(self._network_.quadratic_form(block, n_threads), -2, out=own)
            if self.thresholds_.any():
                own -= (kernels.signs(block, self.n_features_in_) * self.thresholds_).sum(axis=1)
        return energies

    def energy(self, states: TableLike) -> np.ndarray | float:
        """-x'Wx / 2 - x'v for each state, taken as -1 and +1.

        Parameters
        ----------
        states : array-like of shape (n_states, ...), or one state

        Returns
        -------
        energies : array of shape (n_states,)
            A number for a single state.
        """
        check_fitted(self)
        read = read_states(states, "states", self._form_, n_threads=check_threads(self.n_threads))
        return per_state(self._energies(read.up), read.shape, self._form_)

    def energy_path(self, probe: TableLike, *, clamp: TableLike = None) -> np.ndarray:
        """The energy of one probe, and then after each flip of its recall; under synchronous updates, each sweep.

        Parameters
        ----------
        probe : array-like
        clamp : mask, True or None
            The neurons that may not change; with True, all the known ones.

        Returns
        -------
        energies : array
        """
        _, rows = self._read_probes(probe, clamp, None)
        if len(rows["up"]) > 1 or rows["unknown"].any():
            raise ValueError("energy_path takes one probe, with no unknown neurons.")
        dynamics = self._dynamics()
        n_sweeps = self._relax(rows).sweeps[0]
        path = [self._energies(rows["up"])]
        for sweep in range(n_sweeps):
            before = rows["up"]
            dynamics["sweeps"] = range(sweep, sweep + 1)
            rows["up"] = after = kernels.recall(self._network_, thresholds=self.thresholds_, **rows, **dynamics).states
            if dynamics["synchronous"]:
                path.append(self._energies(after))
                continue
            # Neurons are updated in order, so the state after a flip is the new one up to there and the old one beyond.
            flips = np.flatnonzero(kernels.unpack(before ^ after, self.n_features_in_))
            step = block_rows(self.n_features_in_)
            for start in range(0, len(flips), step):
                done = kernels.pack(np.arange(self.n_features_in_) <= flips[start : start + step, None])
                path.append(self._energies(after & done | before & ~done))
        return np.concatenate(path)
